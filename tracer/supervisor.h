/* The tracer's state, for the files of tracer/ alone. */
#pragma once

#include "policy/util/map.h"
#include "tracer/decode/peers.h"
#include "tracer/loop/waiter.h"
#include "tracer/path/folding.h"
#include "tracer/session/lifetime.h"
#include "tracer/task/places.h"
#include "tracer/task/task.h"
#include "tracer/tracer.h"

#include <pthread.h>
#include <sys/resource.h>

/* A build for tests leaves the races open, to show that the tests can win them. */
#ifdef AGENTTRACE_TEST_UNPINNED
#define PINNING false
#else
#define PINNING true
#endif

struct answer {
    uint64_t ticket;
    bool proceed;
};

struct tracer {
    struct tracer_options options;
    struct host host;
    struct places places;
    struct plain_name plain_name;
    uid_t user;
    struct identity stdio[3];  /* what the command inherited */
    unsigned stdio_writable;   /* one bit for each */
    struct rlimit descriptors; /* the limit that commands get */

    struct task *tasks;
    unsigned processes;
    unsigned unclaimed;

    bool room_freed; /* tasks that wait for the pinned area can try again */
    uint64_t last_image, last_serial, last_ticket;
    uint64_t calls; /* judged so far */
    struct tree_history history;
    struct waiter waiter;
    int64_t next_look_ns; /* see loop/sleepers.h */
    struct area_writer area_writer;
    struct tree_lock tree_lock;
    struct freeze_count freeze; /* freezes of the whole session, and the tasks that any freeze awaits */
    bool freeze_completed;      /* tasks that wait for a freeze can try again */
    struct lifetime lifetime;
    struct staging *staging;

    struct buf scratch; /* for a lookup */
    struct buf pinned;  /* the arguments of the call being judged */

    pthread_mutex_t lock; /* for the rest, which other threads use */
    struct map by_id;
    struct peers peers;
    struct answer *answers;
    size_t answer_count;
};
