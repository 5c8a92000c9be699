/* A running gate with a sink that remembers its rows, a resolver that knows only made-up names, and a
 * listener to play the server. The test drives both ends through blocking sockets. */
#pragma once

#include "policy/policy.h"
#include "tracer/gate/gate.h"

#define RIG_ROWS_MAX 16
#define RIG_CLIENT_PID 4242

struct rig_row {
    char target[ENDPOINT_SIZE];
    char rule[64];
    enum decision decision;
    int pid;
    int result;
    uint64_t sent, received;
};

struct rig {
    struct policy *policy;
    struct gate *gate;
    int listener;
    uint16_t port;    /* the listener's */
    bool sink_fails;  /* set it before a client connects */
    size_t row_count; /* read the rows after rig_stop() */
    struct rig_row rows[RIG_ROWS_MAX];
    int sockets[32];
    size_t socket_count;
};

/* The resolver gives 127.0.0.1 for every name but "missing.*", which it does not find, and "slow.*", which
 * blocks until rig_free(). It counts its calls. */
unsigned rig_lookups(void);

/* `options` may set the time-out, the approvals and audit_only. An upstream proxy gets the listener's port.
 */
void rig_start(struct rig *rig, const char *policy, struct gate_options options);
void rig_stop(struct rig *rig);
void rig_free(struct rig *rig);

/* The listener stops listening. */
void rig_refuse_connections(struct rig *rig);

/* The rig closes the sockets that these return. */
int rig_stranger(struct rig *rig);
int rig_client(struct rig *rig);
int rig_accept(struct rig *rig);

/* Opens a CONNECT tunnel to the listener by the name `host`. */
void rig_tunnel(struct rig *rig, const char *host, int *client, int *server);

void rig_send(int fd, const char *format, ...) PRINTF_LIKE(2, 3);

/* Reads exactly this text. */
void rig_expect(int fd, const char *format, ...) PRINTF_LIKE(2, 3);
void rig_expect_end(int fd);

/* Reads one of the gate's own replies, and checks its status and that its body holds `words`. */
void rig_expect_refusal(int fd, int status, const char *words);
