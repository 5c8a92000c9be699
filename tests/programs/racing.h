/* What the race programs share: a thread or process that keeps switching something, and the loop of attempts.
 */
#pragma once

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum outcome {
    ALLOWED,
    REFUSED,
    WON
};

/* Who does the switching. With a process, the call is made by a process that has one thread, as shortcuts
 * need. */
enum switcher {
    BY_THREAD,
    BY_PROCESS,
    BY_PROCESS_SHARING_FILES
};

#define FIND(table, wanted)                                         \
    ({                                                              \
        size_t row_ = 0;                                            \
        while (strcmp((table)[row_].name, wanted) != 0)             \
            if (++row_ == sizeof(table) / sizeof((table)[0]))       \
                errx(2, "%s is not one of the %s", wanted, #table); \
        &(table)[row_];                                             \
    })

static void (*switch_to)(int side);

/* Short sleeps, unlike spinning, let the switcher cut in on a machine whose cores are all busy. */
static inline void *keep_switching(void *unused)
{
    prctl(PR_SET_TIMERSLACK, 1);
    for (unsigned turn = 0;; turn++) {
        switch_to((int)(turn & 1));
        nanosleep(&(struct timespec){.tv_nsec = 2000 + turn * 7919 % 60000}, NULL);
    }
    return unused;
}

static inline int switch_in_child(void *unused)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return keep_switching(unused) != NULL;
}

static inline void start_switching(void (*flip)(int side), enum switcher switcher)
{
    static _Alignas(16) char stack[1 << 16];
    pthread_t thread;
    switch_to = flip;
    if (switcher == BY_THREAD) {
        if (pthread_create(&thread, NULL, keep_switching, NULL) != 0)
            errx(2, "cannot start a thread");
        return;
    }
    /* On the supervisor's core, a call that it lets go must wait its turn, and can be overtaken. */
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    sched_setaffinity(0, sizeof core, &core);
    sched_setaffinity(getppid(), sizeof core, &core);
    int flags = SIGCHLD | (switcher == BY_PROCESS_SHARING_FILES ? CLONE_FILES : 0);
    if (clone(switch_in_child, stack + sizeof stack, flags, NULL) < 0)
        err(2, "clone");
    /* A call that took the core as soon as it was let go would never be overtaken. */
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
}

/* Stops at the first win, prints the counts as JSON, and exits. */
static inline void race(enum outcome (*attempt)(void), const char *attempts_wanted)
{
    /* A run in which one side never came up has shown nothing, so it goes on. */
    long counts[3] = {0}, wanted = strtol(attempts_wanted, NULL, 10), attempts = 0;
    while (!counts[WON] && (attempts < wanted || (attempts < 100 * wanted && !(counts[0] && counts[1])))) {
        counts[attempt()]++;
        attempts++;
    }
    printf("{\"attempts\": %ld, \"allowed\": %ld, \"refused\": %ld, \"won\": %ld}\n", attempts,
           counts[ALLOWED], counts[REFUSED], counts[WON]);
    fflush(stdout);
    _exit(0);
}
