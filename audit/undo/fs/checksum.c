#include "audit/undo/fs/checksum.h"

#include <string.h>
#include <sys/param.h>

#define BLOCK 4096
#define CHUNK (64 * BLOCK)

uint64_t checksum_finish(struct sha256_ctx *state)
{
    uint64_t sum = 0;
    sha256_digest(state, sizeof sum, (uint8_t *)&sum);
    return sum;
}

static void add_placed(struct sha256_ctx *state, uint64_t position, const void *bytes, size_t size)
{
    sha256_update(state, sizeof position, (const uint8_t *)&position);
    sha256_update(state, size, bytes);
}

uint64_t checksum_bytes(uint64_t position, const void *bytes, size_t size)
{
    struct sha256_ctx state;
    sha256_init(&state);
    add_placed(&state, position, bytes, size);
    return checksum_finish(&state);
}

/* Blocks of zeros are left out, so the sum is the same wherever a file system has put the holes. */
int checksum_contents(const struct contents *contents, uint64_t *out)
{
    static const char zeros[BLOCK];
    AUTO_BUF struct buf chunk = {0};
    struct sha256_ctx state;
    sha256_init(&state);
    for (uint64_t offset = 0; (offset = contents_next_data(contents, offset)) < contents->size;
         offset += CHUNK) {
        offset -= offset % BLOCK;
        buf_truncate(&chunk, 0);
        if (contents_read(contents, offset, CHUNK, &chunk) < 0)
            return -1;
        for (size_t at = 0; at < chunk.length; at += BLOCK) {
            size_t size = MIN(BLOCK, chunk.length - at);
            if (memcmp(chunk.data + at, zeros, size) != 0)
                add_placed(&state, offset + at, chunk.data + at, size);
        }
    }
    add_placed(&state, contents->size, "", 0);
    *out = checksum_finish(&state);
    return 0;
}
