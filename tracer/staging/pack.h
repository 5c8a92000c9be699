/* Reads git's pack files, which may hold anything at all. The caller checks each object's hash. */
#pragma once

#include "tracer/staging/objects.h"

#include <sys/types.h>

struct pack;

/* Opens the index DIRECTORY/NAME.idx and the pack beside it; NULL if either is missing. */
MUST_USE struct pack *pack_open(const char *directory, const char *index_name);
void pack_close(struct pack *pack);

/* Replaces `out` with what the pack offers under this id, or returns OBJECT_NONE. */
enum object_type pack_read(struct pack *pack, const struct object_id *id, struct buf *out);

/* Replaces `out` with the zlib stream at `offset`. False if it is damaged, or too large for a tree. */
MUST_USE bool deflated_read(int fd, off_t offset, struct buf *out);
