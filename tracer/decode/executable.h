/* What the kernel will run for a file: the file itself, or a script's interpreter. */
#pragma once

#include "tracer/task/task.h"

struct executable {
    int error; /* why the exec is bound to fail, or 0 */
    enum refusal refusal;
    struct buf interpreter; /* resolved; empty unless the file is a script */
    struct strv prefix;     /* the words that the kernel puts before a script's name */
    struct identity image;  /* the file that ends up mapped */
};

/* Fills a zeroed *out. */
void executable_inspect(struct task *task, const struct lookup *file, struct executable *out);
void executable_free(struct executable *executable);
