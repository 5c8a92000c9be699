/* Reads objects from a git repository that the session can write. Nothing is run and no config is read, and
 * an object is given out only if it has the hash that was asked for. */
#pragma once

#include "policy/util/buf.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    OBJECT_ID_SHA1 = 20,
    OBJECT_ID_SHA256 = 32
};

/* Unused bytes are zero, so two ids can be compared whole. */
struct object_id {
    uint8_t size;
    uint8_t bytes[OBJECT_ID_SHA256];
};

/* Numbered as in a pack. */
enum object_type {
    OBJECT_NONE,
    OBJECT_COMMIT,
    OBJECT_TREE,
    OBJECT_BLOB,
    OBJECT_TAG
};

struct object_id object_id_of(size_t id_size, enum object_type type, const char *contents, size_t length);

/* Reads the run of hexadecimal digits at `text`. False unless it is as long as an id. */
bool object_id_parse(const char *text, struct object_id *out);

struct objects;

/* `directory` is a repository's objects/. The packs that it has now are used, and those of its alternates. */
MUST_USE struct objects *objects_open(const char *directory);
void objects_close(struct objects *objects);

/* Replaces `out` with the object's contents. OBJECT_NONE when it is missing, damaged, forged or huge. */
enum object_type objects_read(struct objects *objects, const struct object_id *id, struct buf *out);
