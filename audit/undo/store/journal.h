/* Writing and reading the records of a journal. format.h says what they mean. */
#pragma once

#include "audit/undo/store/format.h"
#include "policy/util/error.h"

struct journal {
    int fd;
    struct journal_header *header; /* mapped, so what another process writes there shows */
    uint64_t length;               /* of what is safely written */
    struct buf pending;            /* records that wait for journal_flush() */
    char *window; /* a mapping of the file around `length`, so that appending takes no system call */
    uint64_t window_start, window_end;
};

/* Makes the file. Returns -1 with errno set; journal_close() must follow in either case. */
MUST_USE int journal_create(struct journal *journal, int dir, const char *name, uint64_t device);
void journal_close(struct journal *journal);

/* Adds a record of a fixed part and a tail, one of which may be empty. A NUL follows the tail. */
void journal_add(struct journal *journal, enum record_type type, const void *fixed, size_t fixed_size,
                 const void *tail, size_t tail_size);
void journal_add_text(struct journal *journal, enum record_type type, const char *text);
void journal_add_about(struct journal *journal, enum record_type type, const void *fixed, size_t fixed_size,
                       const char *path);
void journal_add_name(struct journal *journal, const struct name_record *name, const char *path,
                      const char *link_text);
/* Says what is at the path now, if anything is. */
void journal_add_end(struct journal *journal, const char *path, bool final);
void journal_add_xattrs(struct journal *journal, struct xattrs_record record, const char *path,
                        const struct buf *xattrs);

/* After a failure, with errno set, the file is as before and the records are still pending. */
MUST_USE int journal_flush(struct journal *journal);

/* Overwrites a field of the header. */
int journal_patch(int fd, size_t offset, const void *bytes, size_t size);

/* A journal mapped for reading. */
struct journal_view {
    const char *bytes;
    size_t length;
    size_t start, end; /* of the records that can be trusted */
    unsigned format;
    bool damaged; /* more records were written, and they are lost */
};

struct record {
    enum record_type type;
    const char *body; /* aligned for any of the stored structs, and followed by a NUL */
    size_t size;
};

MUST_USE int journal_map(int fd, struct journal_view *out, struct error *err);
void journal_unmap(struct journal_view *view);

/* Reads the record at *offset, which begins as the view's `start`, and moves on. False at the end. */
bool journal_next(const struct journal_view *view, size_t *offset, struct record *record);
