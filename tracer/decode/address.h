/* Judging a socket address, by family. */
#pragma once

#include "tracer/task/task.h"

#include <sys/socket.h>

/* The supervisor's copy of a call's address, which the kernel then gets. */
struct destination {
    struct sockaddr_storage address;
    socklen_t length;
    int socket; /* a duplicate of the task's, or -1 */
    int type;
    uint64_t inode;
};

/* Each may rewrite the address. */
MUST_USE enum step judge_ip_address(struct task *task, struct destination *destination);
MUST_USE enum step judge_unix_address(struct task *task, struct destination *destination);

/* Replaces `name` with the path, or with "@" and the abstract name, in which "@" stands for a NUL. */
void unix_address_name(const struct destination *destination, struct buf *name);
