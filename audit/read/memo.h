/* Remembers recent calls that needed no attention, so that their repeats can be skipped: most of a long
 * session is repeats. It forgets freely, and serves one record. */
#pragma once

#include "audit/read/reader.h"

#define MEMO_SLOTS (1U << 15)

/* Starts zeroed. It is too large for the stack. */
struct memo {
    uint64_t slots[MEMO_SLOTS];
};

static inline uint64_t memo_key(const struct recorded_event *event)
{
    return (uint64_t)event->shape_id << 32 | event->target_id;
}

static inline size_t memo_slot(const struct recorded_event *event)
{
    return (event->shape_id * 0x9e3779b1U + event->target_id) % MEMO_SLOTS;
}

/* Whether an event with the same request and verdict was added. Its result may differ. */
static inline bool memo_has(const struct memo *memo, const struct recorded_event *event)
{
    return event->shape_id && memo->slots[memo_slot(event)] == memo_key(event);
}

static inline void memo_add(struct memo *memo, const struct recorded_event *event)
{
    memo->slots[memo_slot(event)] = memo_key(event);
}
