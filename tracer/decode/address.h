/* The requests that a socket address makes, by its family. */
#pragma once

#include "policy/util/address.h"
#include "tracer/task/task.h"

#include <sys/socket.h>

/* What was read for a call on a socket. It is the plan's state. */
struct socket_call {
    struct sockaddr_storage address; /* the supervisor's copy, which the kernel then gets */
    socklen_t length;
    struct msghdr header; /* of sendmsg and sendmmsg */
    bool tells_hook;      /* the network hook sees the call before it runs */

    int duplicate; /* of the task's descriptor, or -1 where that cannot be had */
    uint64_t inode;
    int type;   /* SOCK_STREAM and so on; 0 for a unix socket whose type is unknown */
    int family; /* known for listen only */
};

/* Each adds the address's requests and premises to the task's plan. */
void address_add_ip(struct task *task, struct socket_call *socket);
void address_add_unix(struct task *task, struct socket_call *socket);

/* Turns the address into the one that the kernel gets, once the call is granted. */
void address_prepare(struct task *task, struct socket_call *socket);

/* The request that listening on an unbound socket of this IP family amounts to. It points into `target`. */
struct request address_implicit_bind(int family, char target[ENDPOINT_SIZE]);

/* Replaces `name` with the path, or with "@" and the abstract name, in which "@" stands for a NUL. */
void unix_address_name(const struct socket_call *socket, struct buf *name);
