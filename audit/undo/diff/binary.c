#include "audit/undo/diff/binary.h"

#include <nettle/sha1.h>
#include <sys/param.h>
#include <zlib.h>

#define LINE_BYTES 52

static void add_object_name(struct buf *out, const struct patch_side *side)
{
    uint8_t digest[SHA1_DIGEST_SIZE] = {0};
    if (side->mode) {
        char head[32];
        int length = snprintf(head, sizeof head, "blob %zu", side->text.length);
        struct sha1_ctx state;
        sha1_init(&state);
        sha1_update(&state, (size_t)length + 1, (const uint8_t *)head);
        sha1_update(&state, side->text.length, (const uint8_t *)buf_str(&side->text));
        sha1_digest(&state, sizeof digest, digest);
    }
    for (size_t i = 0; i < sizeof digest; i++)
        buf_printf(out, "%02x", digest[i]);
}

/* git wants a zlib stream, and takes one whose blocks are not compressed. */
static void wrap(const struct buf *bytes, struct buf *out)
{
    uLongf length = compressBound(bytes->length);
    if (compress2((Bytef *)buf_reserve(out, length), &length, (const Bytef *)buf_str(bytes), bytes->length,
                  Z_NO_COMPRESSION) != Z_OK)
        abort(); /* out of memory, as in xmalloc() */
    buf_truncate(out, length);
}

/* A letter for the number of bytes, then five digits of base 85 for every four. */
static void add_line(struct buf *out, const uint8_t *bytes, size_t size)
{
    static const char digits[] =
        "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    buf_add_char(out, digits[9 + size]);
    for (size_t at = 0; at < size; at += 4) {
        uint32_t value = 0;
        char group[5];
        for (size_t i = at; i < at + 4; i++)
            value = value << 8 | (i < size ? bytes[i] : 0);
        for (size_t i = sizeof group; i-- > 0; value /= 85)
            group[i] = digits[value % 85];
        buf_add(out, group, sizeof group);
    }
    buf_add_char(out, '\n');
}

static void add_literal(struct buf *out, const struct buf *bytes)
{
    AUTO_BUF struct buf stream = {0};
    wrap(bytes, &stream);
    buf_printf(out, "literal %zu\n", bytes->length);
    for (size_t at = 0; at < stream.length; at += LINE_BYTES)
        add_line(out, (const uint8_t *)stream.data + at, MIN(LINE_BYTES, stream.length - at));
    buf_add_char(out, '\n');
}

void binary_patch_add(struct buf *out, const struct patch_side *before, const struct patch_side *after)
{
    buf_add_str(out, "index ");
    add_object_name(out, before);
    buf_add_str(out, "..");
    add_object_name(out, after);
    if (before->mode == after->mode)
        buf_printf(out, " %06o", after->mode);
    buf_add_str(out, "\nGIT binary patch\n");
    add_literal(out, &after->text);
    add_literal(out, &before->text);
}
