#include "tracer/staging/objects.h"

#include "policy/git/layout.h"
#include "policy/util/alloc.h"
#include "policy/util/strv.h"
#include "policy/util/text.h"
#include "tracer/staging/pack.h"

#include <limits.h>
#include <nettle/base16.h>
#include <nettle/nettle-meta.h>
#include <nettle/sha2.h>

enum {
    MAX_DIRECTORIES = 8,
    MAX_PACKS = 256
};

static const char *const type_names[] = {
    [OBJECT_COMMIT] = "commit", [OBJECT_TREE] = "tree", [OBJECT_BLOB] = "blob", [OBJECT_TAG] = "tag"};

struct objects {
    struct strv directories;
    struct pack *packs[MAX_PACKS];
    size_t pack_count;
};

struct object_id object_id_of(size_t id_size, enum object_type type, const char *contents, size_t length)
{
    const struct nettle_hash *hash = id_size == OBJECT_ID_SHA1 ? &nettle_sha1 : &nettle_sha256;
    AUTO_FREE void *state = xmalloc(hash->context_size);
    AUTO_FREE char *header = xasprintf("%s %zu", type_names[type], length);
    struct object_id id = {.size = (uint8_t)hash->digest_size};
    hash->init(state);
    hash->update(state, strlen(header) + 1, (const uint8_t *)header);
    hash->update(state, length, (const uint8_t *)contents);
    hash->digest(state, id.size, id.bytes);
    return id;
}

bool object_id_parse(const char *text, struct object_id *out)
{
    size_t digits = strspn(text, "0123456789abcdef"), size = digits / 2;
    if (digits % 2 || (size != OBJECT_ID_SHA1 && size != OBJECT_ID_SHA256))
        return false;
    struct base16_decode_ctx decoder;
    base16_decode_init(&decoder);
    *out = (struct object_id){.size = (uint8_t)size};
    return base16_decode_update(&decoder, &size, out->bytes, digits, text);
}

static void add_packs(struct objects *objects, const char *directory)
{
    AUTO_FREE char *packs = xasprintf("%s/pack", directory);
    AUTO_DIR DIR *entries = opendir(packs);
    for (const struct dirent *entry;
         entries && objects->pack_count < MAX_PACKS && (entry = readdir(entries));) {
        struct pack *pack = text_ends_with(entry->d_name, ".idx") ? pack_open(packs, entry->d_name) : NULL;
        if (pack)
            objects->packs[objects->pack_count++] = pack;
    }
}

static void add_alternates(struct objects *objects, const char *directory)
{
    AUTO_BUF struct buf text = {0};
    if (!git_file_read(directory, "info/alternates", (size_t)MAX_DIRECTORIES * PATH_MAX, &text))
        return;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
        AUTO_FREE char *other = git_path_resolve(directory, line);
        if (other && objects->directories.count < MAX_DIRECTORIES)
            strv_add_unique(&objects->directories, other);
    }
}

struct objects *objects_open(const char *directory)
{
    struct objects *objects = xcalloc(1, sizeof *objects);
    strv_add(&objects->directories, directory);
    for (size_t i = 0; i < objects->directories.count; i++) {
        add_packs(objects, objects->directories.items[i]);
        add_alternates(objects, objects->directories.items[i]);
    }
    return objects;
}

void objects_close(struct objects *objects)
{
    if (!objects)
        return;
    for (size_t i = 0; i < objects->pack_count; i++)
        pack_close(objects->packs[i]);
    strv_free(&objects->directories);
    free(objects);
}

/* A loose object is the deflated form of "TYPE SIZE", a NUL and the contents. */
static enum object_type read_loose(const char *directory, const struct object_id *id, struct buf *out)
{
    char hex[2 * sizeof id->bytes + 1] = "";
    base16_encode_update(hex, id->size, id->bytes);
    AUTO_FREE char *name = xasprintf("%.2s/%s", hex, hex + 2);
    struct stat info;
    AUTO_CLOSE int fd = git_file_open(directory, name, &info);
    AUTO_BUF struct buf whole = {0};
    if (fd < 0 || !deflated_read(fd, 0, &whole))
        return OBJECT_NONE;
    size_t header = strlen(buf_str(&whole)) + 1;
    for (enum object_type type = OBJECT_COMMIT; type <= OBJECT_TAG && header <= whole.length; type++) {
        if (!text_after(whole.data, type_names[type]))
            continue;
        buf_set(out, "");
        buf_add(out, whole.data + header, whole.length - header);
        return type;
    }
    return OBJECT_NONE;
}

enum object_type objects_read(struct objects *objects, const struct object_id *id, struct buf *out)
{
    for (size_t i = 0; i < objects->pack_count + objects->directories.count; i++) {
        enum object_type type =
            i < objects->pack_count
                ? pack_read(objects->packs[i], id, out)
                : read_loose(objects->directories.items[i - objects->pack_count], id, out);
        if (type == OBJECT_NONE)
            continue;
        struct object_id actual = object_id_of(id->size, type, buf_str(out), out->length);
        if (memcmp(&actual, id, sizeof actual) == 0)
            return type;
    }
    return OBJECT_NONE;
}
