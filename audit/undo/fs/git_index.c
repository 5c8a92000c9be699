/* The layout is that of gitformat-index(5), versions 2 to 4. */
#include "audit/undo/fs/git_index.h"

#include "audit/undo/fs/checksum.h"
#include "policy/util/text.h"

#include <nettle/macros.h>
#include <nettle/sha1.h>

enum {
    INDEX_SIZE_MAX = 256 << 20,
    HEADER_SIZE = 12,
    MODE_OFFSET = 24,
    OBJECT_OFFSET = 40, /* all before it, but for the mode, is what lstat() said */
    FLAG_EXTENDED = 0x4000,
    NAME_LENGTH_MASK = 0xfff,
};

bool git_index_is_named(const char *path)
{
    return text_equal(path_basename(path), "index");
}

/* The index does not say how long an object's name is. With the wrong length, the entries do not add up. */
static uint64_t checksum_entries(const uint8_t *bytes, size_t size, size_t object_size)
{
    struct sha256_ctx state;
    uint32_t version = READ_UINT32(bytes + 4);
    size_t at = HEADER_SIZE;
    sha256_init(&state);
    for (uint32_t count = READ_UINT32(bytes + 8); count > 0; count--) {
        size_t name = at + OBJECT_OFFSET + object_size + 2;
        if (name + 2 >= size)
            return 0;
        unsigned flags = READ_UINT16(bytes + name - 2);
        name += flags & FLAG_EXTENDED ? 2 : 0;
        /* In version 4 a number comes first, which says how much of the previous name to drop. */
        while (version == 4 && name < size && bytes[name++] & 0x80)
            continue;
        size_t length = strnlen((const char *)bytes + name, size - name), end = name + length + 1;
        if (end > size || (version < 4 && length < NAME_LENGTH_MASK && length != (flags & NAME_LENGTH_MASK)))
            return 0;
        sha256_update(&state, sizeof(uint32_t), bytes + at + MODE_OFFSET);
        sha256_update(&state, end - at - OBJECT_OFFSET, bytes + at + OBJECT_OFFSET);
        at = version == 4 ? end : at + ((end - at + 7) & ~(size_t)7);
    }
    /* The entries of a split index are in another file, which the extension "link" names. */
    return at + 4 > size || memcmp(bytes + at, "link", 4) == 0 ? 0 : checksum_finish(&state);
}

uint64_t git_index_checksum(const struct contents *contents)
{
    AUTO_BUF struct buf index = {0};
    if (contents->size > INDEX_SIZE_MAX || contents_read(contents, 0, INDEX_SIZE_MAX, &index) < 0 ||
        index.length < HEADER_SIZE || !text_after(index.data, "DIRC"))
        return 0;
    const uint8_t *bytes = (const uint8_t *)index.data;
    return checksum_entries(bytes, index.length, SHA1_DIGEST_SIZE)
               ?: checksum_entries(bytes, index.length, SHA256_DIGEST_SIZE);
}

uint64_t git_index_checksum_at(const char *path, const struct node *node)
{
    AUTO_CONTENTS struct contents contents = NO_CONTENTS;
    if (!git_index_is_named(path) || !S_ISREG(node->mode) || contents_open_path(path, node, &contents) < 0)
        return 0;
    return git_index_checksum(&contents);
}
