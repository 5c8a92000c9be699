/* The supervisor's hold on the relay: starts that process, sets it up, and notices its end. */
#pragma once

#include "tracer/gate/channel.h"
#include "tracer/gate/gate.h"

#include <stdatomic.h>

/* Its owner fills the first group and zeroes the rest. */
struct link {
    const struct gate_options *options;
    const struct strv *names; /* for which the CA may sign */
    struct loop *loop;
    message_handler *handler; /* gets NULL once the process has ended, and `failure` says why */
    void *context;

    _Atomic uint64_t *awakenings; /* shared with the relay; see MESSAGE_RELEASE */
    int shared;                   /* the descriptor of that memory */
    struct channel *channel;
    pid_t pid; /* 0 unless it runs */
    bool ready;
    struct buf certificate; /* the CA's, once it is ready */
    struct error failure;   /* why it does not run; "" before its start */
};

MUST_USE int link_init(struct link *link, struct error *err);

/* Starts the relay unless that was done before, and tells whether it runs. Only the calling thread can wait
 * for the process, so the tracer's never meets it. */
bool link_start(struct link *link);

/* Takes over the message's descriptor. */
void link_send(struct link *link, const struct message *message);

/* Kills the process, if it still runs, and waits for it. */
void link_end(struct link *link);
void link_free(struct link *link);
