/* The tasks of a run: the one of --task, or those of --tasks. */
#pragma once

#include "cli/command.h"
#include "policy/util/buf.h"
#include "policy/util/digest.h"

struct job {
    char *name;        /* the file's name, or the item's number in its checklist */
    char *text;        /* NULL for a command that is given no task */
    char *title;       /* the first line */
    struct digest key; /* tells the task from others, and from an edited version of itself */
    bool ticked;       /* "- [x]" */
};

struct job_list {
    struct job *items;
    size_t count;
};

/* A run with neither option has one task, which is its command. */
MUST_USE int job_list_read(const struct arguments *arguments, struct job_list *out, struct error *err);
void job_list_free(struct job_list *list);
