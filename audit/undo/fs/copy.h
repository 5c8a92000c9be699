/* Copying and comparing the contents of files. Functions that return int give -1 with errno set. */
#pragma once

#include "audit/undo/fs/node.h"

#include <stdatomic.h>

/* A file's contents: a whole open file, or bytes in memory when `fd` is -1. */
struct contents {
    int fd;
    const char *bytes;
    uint64_t size;
};

#define NO_CONTENTS ((struct contents){.fd = -1, .bytes = ""})
#define AUTO_CONTENTS CLEANUP(contents_close)

void contents_close(struct contents *contents);

/* Opens the regular file `node` that is at `place`, or at `path`. */
MUST_USE int contents_open(struct place place, const struct node *node, struct contents *out);
MUST_USE int contents_open_path(const char *path, const struct node *node, struct contents *out);

/* contents_open() that also gets at a file whose mode shuts out its owner. */
MUST_USE int contents_open_as_owner(struct place place, const struct node *node, struct contents *out);

/* Appends at most `limit` bytes from `offset` on. */
MUST_USE int contents_read(const struct contents *contents, uint64_t offset, size_t limit, struct buf *out);

/* Where the holes that begin at `offset` end; `offset` itself when none does. */
uint64_t contents_next_data(const struct contents *contents, uint64_t offset);

/* The room that a copy takes, which for a sparse file is less than its size. */
uint64_t contents_disk_size(const struct contents *contents);

/* False too when one of them cannot be read. */
bool contents_equal(const struct contents *a, const struct contents *b);

/* Makes the file `to` with these contents and their extended attributes, by reflink where possible. It
 * appears whole or not at all, and replaces nothing. It gets the attributes of `like`, or is private when
 * that is NULL. Fails with ECANCELED once *cancel, which may be NULL, is set. */
MUST_USE int contents_copy(const struct contents *from, struct place to, const struct node *like,
                           const atomic_bool *cancel);

/* A rename that fails with EEXIST rather than replace anything. */
MUST_USE int move_to_free_name(struct place from, struct place to);
