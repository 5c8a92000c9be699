/* The formats are those of gitformat-pack(5), with version 2 indexes. Files are read and not mapped, because
 * a mapped file that the session cuts short would kill the supervisor. */
#include "tracer/staging/pack.h"

#include "policy/git/layout.h"
#include "policy/util/alloc.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>

enum {
    OBJECT_MAX = 16 << 20,
    WORK_MAX = 256 << 20, /* bytes made for one object, over its whole chain of deltas */
    CHAIN_MAX = 1000,
    CACHE_SLOTS = 256,
    CACHED_MAX = 64 << 10,
    INDEX_HEADER = 8,
    FANOUT = 256,
    DELTA_BY_OFFSET = 6,
    DELTA_BY_ID = 7,
    MORE = 0x80, /* in a byte of a number: another follows */
};

struct cached {
    off_t offset;
    enum object_type type;
    struct buf contents;
};

struct pack {
    int index, data;
    uint32_t fanout[FANOUT]; /* how many ids start with this byte or a lower one; big-endian */
    size_t id_size, work;
    struct cached cache[CACHE_SLOTS]; /* neighbouring trees share most of their chain */
};

/* Past the end it yields zeros, which end every number. */
struct cursor {
    const uint8_t *at, *end;
};

static uint8_t next_byte(struct cursor *cursor)
{
    return cursor->at < cursor->end ? *cursor->at++ : 0;
}

static void skip_number(struct cursor *cursor)
{
    while (next_byte(cursor) & MORE)
        continue;
}

static bool read_exactly(int fd, void *out, size_t size, uint64_t offset)
{
    return pread(fd, out, size, (off_t)offset) == (ssize_t)size;
}

bool deflated_read(int fd, off_t offset, struct buf *out)
{
    uint8_t input[2048];
    const size_t step = 4 * sizeof input;
    z_stream stream = {0};
    int status = inflateInit(&stream);
    buf_set(out, "");
    while (status == Z_OK && out->length <= OBJECT_MAX && stream.total_in <= OBJECT_MAX) {
        ssize_t got = pread(fd, input, sizeof input, offset + (off_t)stream.total_in);
        stream.next_in = input;
        stream.avail_in = got > 0 ? (uInt)got : 0;
        stream.next_out = (Bytef *)buf_reserve(out, step);
        stream.avail_out = (uInt)step;
        status = inflate(&stream, Z_NO_FLUSH);
        buf_truncate(out, stream.total_out);
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END;
}

struct pack *pack_open(const char *directory, const char *index_name)
{
    AUTO_FREE char *name = xasprintf("%.*spack", (int)(strlen(index_name) - strlen("idx")), index_name);
    struct stat info;
    struct pack *pack = xcalloc(1, sizeof *pack);
    pack->index = git_file_open(directory, index_name, &info);
    pack->data = git_file_open(directory, name, &info);
    if (pack->data >= 0 && read_exactly(pack->index, pack->fanout, sizeof pack->fanout, INDEX_HEADER))
        return pack;
    pack_close(pack);
    return NULL;
}

void pack_close(struct pack *pack)
{
    close_fd(&pack->index);
    close_fd(&pack->data);
    for (size_t i = 0; i < CACHE_SLOTS; i++)
        buf_free(&pack->cache[i].contents);
    free(pack);
}

/* After the ids come a checksum for each, an offset for each, and the offsets that need 64 bits. */
static off_t offset_at(const struct pack *pack, uint64_t position)
{
    const uint32_t is_large = UINT32_C(1) << 31;
    uint64_t count = be32toh(pack->fanout[FANOUT - 1]), large = 0;
    uint32_t small = 0;
    uint64_t table = INDEX_HEADER + sizeof pack->fanout + count * (pack->id_size + sizeof small);
    if (!read_exactly(pack->index, &small, sizeof small, table + position * sizeof small))
        return 0;
    small = be32toh(small);
    if (!(small & is_large))
        return small;
    table += count * sizeof small + (small - is_large) * sizeof large;
    return read_exactly(pack->index, &large, sizeof large, table) ? (off_t)be64toh(large) : 0;
}

/* Where the object is in the pack, or 0. */
static off_t find(const struct pack *pack, const uint8_t *id)
{
    uint64_t low = id[0] ? be32toh(pack->fanout[id[0] - 1]) : 0, high = be32toh(pack->fanout[id[0]]);
    while (low < high) {
        uint8_t other[OBJECT_ID_SHA256];
        uint64_t middle = (low + high) / 2;
        if (!read_exactly(pack->index, other, pack->id_size,
                          INDEX_HEADER + sizeof pack->fanout + middle * pack->id_size))
            break;
        int order = memcmp(id, other, pack->id_size);
        if (order == 0)
            return offset_at(pack, middle);
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return 0;
}

/* A number of which only the bytes named by the bits of `present` are stored. */
static size_t read_sparse_number(struct cursor *cursor, unsigned present)
{
    size_t number = 0;
    for (unsigned shift = 0; present; present >>= 1, shift += 8)
        number |= present & 1 ? (size_t)next_byte(cursor) << shift : 0;
    return number;
}

static bool apply_delta(const struct buf *base, const struct buf *delta, struct buf *out)
{
    struct cursor cursor = {(const uint8_t *)delta->data, (const uint8_t *)delta->data + delta->length};
    skip_number(&cursor); /* the sizes of the base and the result */
    skip_number(&cursor);
    buf_set(out, "");
    while (cursor.at < cursor.end && out->length <= OBJECT_MAX) {
        uint8_t command = next_byte(&cursor);
        if (command & MORE) {
            size_t start = read_sparse_number(&cursor, command & 0xf);
            size_t length = read_sparse_number(&cursor, (command >> 4) & 7) ?: 0x10000;
            if (start + length > base->length)
                return false;
            buf_add(out, base->data + start, length);
        } else {
            if (command > cursor.end - cursor.at)
                return false;
            buf_add(out, cursor.at, command);
            cursor.at += command;
        }
    }
    return cursor.at == cursor.end;
}

static off_t read_base_offset(const struct pack *pack, unsigned kind, off_t offset, struct cursor *cursor)
{
    if (kind == DELTA_BY_ID) {
        if ((size_t)(cursor->end - cursor->at) < pack->id_size)
            return 0;
        cursor->at += pack->id_size;
        return find(pack, cursor->at - pack->id_size);
    }
    uint8_t byte = next_byte(cursor);
    uint64_t distance = byte & ~MORE;
    while (byte & MORE) {
        byte = next_byte(cursor);
        distance = (distance + 1) << 7 | (byte & ~MORE);
    }
    return distance < (uint64_t)offset ? offset - (off_t)distance : 0;
}

static enum object_type read_at(struct pack *pack, off_t offset, unsigned depth, struct buf *out)
{
    uint8_t header[64];
    if (offset <= 0 || depth > CHAIN_MAX)
        return OBJECT_NONE;
    struct cached *cached = &pack->cache[offset % CACHE_SLOTS];
    if (cached->offset == offset) {
        buf_set(out, "");
        buf_add(out, cached->contents.data, cached->contents.length);
        return cached->type;
    }
    ssize_t got = pread(pack->data, header, sizeof header, offset);
    if (got <= 0)
        return OBJECT_NONE;
    struct cursor cursor = {header, header + got};
    unsigned type = (header[0] >> 4) & 7;
    skip_number(&cursor);
    if (type == DELTA_BY_OFFSET || type == DELTA_BY_ID) {
        AUTO_BUF struct buf base = {0};
        AUTO_BUF struct buf delta = {0};
        type = read_at(pack, read_base_offset(pack, type, offset, &cursor), depth + 1, &base);
        if (!type || !deflated_read(pack->data, offset + (cursor.at - header), &delta) ||
            !apply_delta(&base, &delta, out))
            return OBJECT_NONE;
        pack->work += delta.length;
    } else if (type > OBJECT_TAG || !deflated_read(pack->data, offset + (cursor.at - header), out)) {
        return OBJECT_NONE;
    }
    pack->work += out->length;
    if (out->length <= CACHED_MAX) {
        cached->offset = offset;
        cached->type = type;
        buf_set(&cached->contents, "");
        buf_add(&cached->contents, out->data, out->length);
    }
    return pack->work <= WORK_MAX ? type : OBJECT_NONE;
}

enum object_type pack_read(struct pack *pack, const struct object_id *id, struct buf *out)
{
    pack->id_size = id->size;
    pack->work = 0;
    return read_at(pack, find(pack, id->bytes), 0, out);
}
