/* The net effect of a session on files: one that was made and removed again does not count. */
#pragma once

#include "audit/format/places.h"
#include "policy/request.h"
#include "policy/util/strv.h"

enum change_kind {
    CHANGE_CREATED,
    CHANGE_CHANGED,
    CHANGE_DELETED,
    CHANGE_COUNT
};

/* One file, or a directory (ending in "/") that stands for the `count` files below it. */
struct change_group {
    char *path;
    uint64_t count;
};

/* Changes that would bury the project's own files are set aside, and only counted. */
enum aside {
    ASIDE_NONE,
    ASIDE_GIT,
    ASIDE_CACHE,
    ASIDE_SCRATCH,
    ASIDE_COUNT
};

/* The lists are capped, and put the workspace first. A directory counts, with a final "/", only when
 * nothing below it does. */
struct change_list {
    uint64_t count;
    struct strv paths;
    struct change_group *groups;
    size_t group_count;
    uint64_t aside[ASIDE_COUNT]; /* not part of the above */
    struct strv aside_paths;
};

struct change_tracker;

struct change_tracker *changes_new(void);
void changes_free(struct change_tracker *tracker);

/* Takes a file request that succeeded. A path that no `listed` request touches is left out of the lists. */
void changes_add(struct change_tracker *tracker, const struct request *request, bool listed);

/* True when there were too many paths to follow, so that the counts are lower bounds. */
bool changes_overflowed(const struct change_tracker *tracker);

/* Tells what to set aside. A directory's path ends with "/". */
struct change_sorter {
    const struct places *places;
    enum aside (*sort)(const struct change_sorter *sorter, const char *path); /* NULL: nothing */
    const void *context;
};

void changes_list(const struct change_tracker *tracker, const struct change_sorter *sorter,
                  enum change_kind change, struct change_list *out);

/* With those set aside. */
uint64_t change_list_total(const struct change_list *list);
void change_list_free(struct change_list *list);

const char *change_name(enum change_kind change);
