/* Choosing how a call is run, so that what was checked is what runs.
 *
 * Take open("d/f"). The verdict is about the file /work/d/f. That rests on three premises: the string still
 * reads "d/f", the working directory is still /work, and "d" has not become a symlink. Another thread could
 * change any of them between the verdict and the kernel's own look. A decoder therefore lists the premises,
 * and route_choose() finds a holder for each: something that keeps it true until the kernel has acted.
 *
 * The table in route.c is the only place that says which holder can hold which premise. */
#pragma once

#include <stdbool.h>

/* The facts that a verdict can rest on. A fact on which the verdict is the same either way is no premise. */
enum premise {
    RESTS_ON_CONSENT = 1 << 0,    /* the user's answer to this request */
    RESTS_ON_OTHERS = 1 << 1,     /* another process's descriptor or working directory, reached by /proc */
    RESTS_ON_DESCRIPTOR = 1 << 2, /* what the task's own descriptor or working directory refers to */
    RESTS_ON_SOCKET = 1 << 3,     /* a socket's type, its network namespace, and whether it is bound */
    RESTS_ON_LAYOUT = 1 << 4,     /* no other call is in the middle of a path that this one redirects */
    RESTS_ON_ENTRY = 1 << 5,      /* whether the name exists, and whether it is a directory */
    RESTS_ON_OBJECT = 1 << 6,     /* nothing is moved or mounted onto the name */
    RESTS_ON_NAME = 1 << 7,       /* the path leads to the name that was judged */
    RESTS_ON_BYTES = 1 << 8,      /* the bytes of an argument in the task's memory */
};

/* The means of keeping a premise true, from the cheapest to the dearest. */
enum holder {
    BY_NO_SHARER = 1 << 0,     /* no other task shares the descriptors or the working directory */
    BY_NO_SYMLINKS = 1 << 1,   /* an open becomes openat2(RESOLVE_NO_SYMLINKS) of the resolved name */
    BY_SECOND_LOOK = 1 << 2,   /* an exec is judged again once its program and arguments are final */
    BY_PINNED_AREA = 1 << 3,   /* the kernel reads a copy that the task cannot write; see pin/area.h */
    BY_ROW = 1 << 4,           /* the call's row keeps the request itself, and ends with the call */
    BY_OPEN_FLAGS = 1 << 5,    /* an open gains O_EXCL if its file was missing, and loses O_CREAT if not */
    BY_RESOLVED_NAME = 1 << 6, /* the kernel gets the absolute name in place of a relative one */
    BY_SHARED_LOCK = 1 << 7,   /* the tree lock: no rename, link, symlink or mount runs meanwhile */
    BY_CALL_BY_NAME = 1 << 8,  /* a call on a descriptor becomes its twin that takes a name */
    BY_SOLE_LOCK = 1 << 9,     /* the tree lock, held alone: no other call changes the tree meanwhile */
    BY_FREEZE = 1 << 10,       /* the tasks that share descriptors or the working directory stand still */
    BY_FREEZE_OF_ALL = 1 << 11,
};

enum {
    /* These need nothing from the task or the call. */
    HOLDERS_ALWAYS = BY_ROW | BY_SHARED_LOCK | BY_SOLE_LOCK | BY_FREEZE | BY_FREEZE_OF_ALL,
    HOLDERS_LOCKING = BY_SHARED_LOCK | BY_SOLE_LOCK,
    HOLDERS_FREEZING = BY_FREEZE | BY_FREEZE_OF_ALL,
    /* With these the kernel gets a call that can fail where the task's own would not. */
    HOLDERS_REWRITING = BY_NO_SYMLINKS | BY_OPEN_FLAGS | BY_RESOLVED_NAME | BY_CALL_BY_NAME,
};

struct route_needs {
    unsigned premises;  /* of enum premise */
    unsigned available; /* of enum holder */
    bool may_shortcut;  /* the call and the task are fit for a shortcut; see pin/shortcut.h */
    bool may_keep_lock; /* and the task may keep the tree lock until its next stop */
};

struct call_route {
    unsigned holders; /* of enum holder */
    unsigned unheld;  /* premises that nothing available holds: the call must be refused */
    bool shortcut;    /* the call does without its second stop */
};

/* The cheapest route that holds every premise. */
struct call_route route_choose(const struct route_needs *needs);
