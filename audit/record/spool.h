/* The spool: a ring of entries in a mapped file beside the database, so that an append is a memory copy
 * that survives kill -9. Positions count bytes from the session's start and never wrap. The supervisor's
 * lock on this file is what makes a session live. Callers do their own locking between threads. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"

#include <stdbool.h>
#include <stdint.h>

#define SPOOL_SUFFIX "-spool"

struct spool;

/* Makes the spool of `database` with all of its disk space, and takes the supervisor's lock. */
MUST_USE int spool_create(const char *database, const char *session_id, struct spool **out,
                          struct error *err);

/* Opens the spool that a dead supervisor left. Returns 1, 0 when there is none, or -1. Waits while another
 * process recovers it. The spool is writable only if it belongs to this user. */
MUST_USE int spool_open_orphan(const char *database, struct spool **out, struct error *err);

bool spool_is_held(const char *database);
bool spool_is_held_by(const char *database, const char *session_id);
bool spool_is_writable(const struct spool *spool);
const char *spool_session_id(const struct spool *spool);

/* The record format of its entries. */
int spool_format(const struct spool *spool);

/* Bytes that are not yet released, and the most that there can be. */
size_t spool_used(const struct spool *spool);
size_t spool_capacity(const struct spool *spool);

/* The position after the last entry. */
uint64_t spool_end(const struct spool *spool);

/* Returns false, having done nothing, when there is no room. */
MUST_USE bool spool_append(struct spool *spool, const struct buf *entry);

/* Enlarges an empty spool to hold this entry. */
MUST_USE int spool_grow(struct spool *spool, const struct buf *entry, struct error *err);

/* A spool starts small. If it is empty and the disk has room, this gives it a busy session's size. */
void spool_make_ample(struct spool *spool);

/* Replaces `frames` with all that lies after the position `from`, for spool_next_entry(). */
MUST_USE int spool_read(const struct spool *spool, uint64_t from, struct buf *frames, struct error *err);

struct spool_cursor {
    const char *at;
    const char *end;
    uint64_t position; /* of `at` */
};

/* Returns false at the end, or at an entry that a power failure tore. */
bool spool_next_entry(struct spool_cursor *cursor, const char **entry, size_t *length);

/* Frees the room before `position`, once the database holds what was there. */
void spool_release(struct spool *spool, uint64_t position);

/* Gives disk space back, so that a record can be completed on a full disk: the reserve that was set aside
 * for this, and the ring too if it is empty. Nothing more can be appended. */
void spool_yield_space(struct spool *spool);

void spool_remove(struct spool *spool);
void spool_close(struct spool *spool); /* takes NULL */

static inline void spool_cleanup(struct spool **spool)
{
    spool_close(*spool);
}
#define AUTO_SPOOL CLEANUP(spool_cleanup)
