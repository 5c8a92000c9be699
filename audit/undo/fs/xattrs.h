/* All the extended attributes of one object, ACLs included, as bytes that are equal when the attributes are.
 * No symlink is followed. Functions that return int give -1 with errno set. */
#pragma once

#include "audit/undo/fs/node.h"

/* For each attribute, by name: the name, a NUL, the value's length as a uint32_t, the value. */
struct xattrs {
    const char *bytes; /* NULL: not known */
    size_t size;
};

/* Replaces `out`. E2BIG when they are too many to keep. */
MUST_USE int xattrs_read(struct place place, struct buf *out);

/* False too when the object's cannot be read. */
bool xattrs_match(struct place place, struct xattrs wanted);

/* Gives the object just these attributes. It is left with `mode`, which an ACL is part of. */
MUST_USE int xattrs_restore(struct place place, struct xattrs wanted, uint32_t mode);
