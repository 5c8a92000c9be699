/* The pinned area: read-only pages at the bottom of each tracee's address space. The supervisor
 * writes checked arguments there through /proc/PID/mem, where no thread can change them. */
#pragma once

#include "policy/util/cleanup.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Above the usual vm.mmap_min_addr, and below where programs load. */
enum {
    AREA_START = 0x10000,
    AREA_END = 0x1f0000
};

enum area_state {
    AREA_ABSENT,
    AREA_UNSURE, /* forked while the parent's was being mapped */
    AREA_MAPPING,
    AREA_READY,
    AREA_UNAVAILABLE,
};

/* The part of an area that one call uses. */
struct slot {
    struct slot *next;
    uint32_t address; /* 0: none */
    uint32_t size;
};

/* An address space, shared by threads and by a vfork child. */
struct space {
    unsigned references;
    enum area_state area;
    int memory;         /* /proc/PID/mem, opened at the first write */
    struct slot *slots; /* by address */
    unsigned slot_count;
    bool executable;  /* the area may hold code */
    unsigned waiters; /* tasks parked for the area, or for room in it */
};

MUST_USE struct space *space_new(enum area_state area);
struct space *space_share(struct space *space);
void space_release(struct space *space);

/* False when the area has no room. */
MUST_USE bool slot_reserve(struct space *space, struct slot *slot, uint32_t size);
void slot_release(struct space *space, struct slot *slot);

/* Writes into read-only memory of the task `tid`. Returns -1 with errno set. */
MUST_USE int space_write(struct space *space, pid_t tid, uint64_t address, const void *bytes, size_t length);
