/* Writes files' changes as `git diff` does, or as `git diff --stat` does. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"

#include <stdbool.h>
#include <stdint.h>

struct patch_style {
    bool stat;
    bool binary;   /* binary files are part of the patch */
    bool terminal; /* control characters are escaped, so the result is for reading only */
    bool colour;
};

struct patch_writer {
    FILE *out;
    struct patch_style style;
    int name_width;
    size_t files, insertions, deletions;
};

struct patch_side {
    const char *path; /* relative */
    uint32_t mode;    /* as git has it; 0 when there is no file */
    uint64_t size;
    struct buf text;
};

/* A file's mode as git has it, or 0 for what git does not track. */
uint32_t git_mode(uint32_t mode);

/* Appends PREFIX and the path, in quotes where git would use them. */
void patch_quote(struct buf *out, const char *prefix, const char *path);

/* Writes lines that are no part of a patch. `git apply` passes over them if they come first. */
void patch_write_remarks(const struct patch_writer *writer, const struct buf *lines);

MUST_USE int patch_write_file(struct patch_writer *writer, const struct patch_side *before,
                              const struct patch_side *after, struct error *err);

/* Under --stat, the sides need no text. */
void patch_write_binary(struct patch_writer *writer, const struct patch_side *before,
                        const struct patch_side *after);
void patch_write_totals(const struct patch_writer *writer);
