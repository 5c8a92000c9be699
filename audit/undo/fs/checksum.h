/* Checksums that tell a damaged store from a whole one: the first 64 bits of SHA-256. */
#pragma once

#include "audit/undo/fs/copy.h"

#include <nettle/sha2.h>

uint64_t checksum_finish(struct sha256_ctx *state);

/* `position` is part of the sum, so that the right bytes in the wrong place do not pass. */
uint64_t checksum_bytes(uint64_t position, const void *bytes, size_t size);

/* The holes of a sparse file cost nothing, and count as the zeros that they stand for. Returns -1 with errno
 * set. */
MUST_USE int checksum_contents(const struct contents *contents, uint64_t *out);
