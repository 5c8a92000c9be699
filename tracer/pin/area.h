/* The pinned area: read-only pages at a fixed address in each tracee. The supervisor writes checked arguments
 * there, where no thread can change them, and points the call at that copy. */
#pragma once

#include "policy/util/cleanup.h"
#include "tracer/arch/registers.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define AREA_SIZE (UINT64_C(2) << 20)
#define AREA_END (AREA_START + AREA_SIZE)

/* The filter cannot add a call's length to its address. So it stops a call on memory that either starts
 * within AREA_MARGIN of the area, or is at least that long. */
#define AREA_MARGIN (UINT64_C(1) << 32)
#define AREA_SURROUNDINGS (AREA_START - AREA_MARGIN)
#define AREA_SURROUNDINGS_MASK (ADDRESS_MASK & ~(2 * AREA_MARGIN - 1))
_Static_assert((AREA_SURROUNDINGS & AREA_SURROUNDINGS_MASK) == AREA_SURROUNDINGS,
               "the filter masks addresses");

bool area_overlaps(uint64_t start, uint64_t length);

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
    uint64_t address; /* 0: none */
    uint32_t size;
};

/* An open /proc/PID/mem. */
struct memory_file {
    struct space *space; /* NULL: not in use */
    int fd;
};

/* An address space, shared by threads and by a vfork child. */
struct space {
    unsigned references;
    enum area_state area;
    struct memory_file *file; /* or NULL */
    struct slot *slots;       /* by address */
    unsigned slot_count;
    bool executable;  /* the area may hold code */
    unsigned waiters; /* tasks parked for the area, or for room in it */
};

/* Only the latest few spaces keep their file open, so that the supervisor's limit on descriptors is no limit
 * on the session's processes. */
struct area_writer {
    struct memory_file files[32];
    unsigned next;
    bool files_refused; /* the kernel runs with proc_mem.force_override=never */
};

MUST_USE struct space *space_new(enum area_state area);
struct space *space_share(struct space *space);
void space_release(struct space *space);

/* False when the area has no room. */
MUST_USE bool slot_reserve(struct space *space, struct slot *slot, uint32_t size);
void slot_release(struct space *space, struct slot *slot);

/* Fills the start of a slot of the stopped task `tid`. Returns -1 with errno set. */
MUST_USE int area_write(struct area_writer *writer, struct space *space, pid_t tid, const struct slot *slot,
                        const void *bytes, size_t length);
