/* Whole-file reads and writes, and making directories. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"

#include <sys/types.h>

/* Replaces `out` with the file's contents. Returns -1 with errno set; EFBIG beyond `limit` bytes. */
MUST_USE int file_read_at(int dirfd, const char *path, size_t limit, struct buf *out);
MUST_USE int fd_read_all(int fd, size_t limit, struct buf *out);

/* Writes all of it, through short writes and EINTR. Returns -1 with errno set. */
MUST_USE int fd_write_all(int fd, const void *bytes, size_t length);

/* Replaces the file in one step: a reader sees the old contents or the new. */
MUST_USE int file_replace(const char *path, const void *bytes, size_t length, mode_t mode, struct error *err);

/* Makes the directory and its missing ancestors. */
MUST_USE int directory_make(const char *path, mode_t mode, struct error *err);
