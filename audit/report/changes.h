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

/* Both lists are capped, and put the workspace first. A directory counts, with a final "/", only when
 * nothing below it does. */
struct change_list {
    uint64_t count;
    struct strv paths;
    struct change_group *groups;
    size_t group_count;
};

struct change_tracker;

struct change_tracker *changes_new(void);
void changes_free(struct change_tracker *tracker);

/* Takes a file request that succeeded. A path that no `listed` request touches is left out of the lists. */
void changes_add(struct change_tracker *tracker, const struct request *request, bool listed);

/* True when there were too many paths to follow, so that the counts are lower bounds. */
bool changes_overflowed(const struct change_tracker *tracker);

/* A directory's path ends with "/". */
typedef bool change_filter(const struct places *places, const char *path);

/* Leaves out the paths for which `ignore`, which may be NULL, is true. */
void changes_list(const struct change_tracker *tracker, const struct places *places, enum change_kind change,
                  change_filter *ignore, struct change_list *out);
void change_list_free(struct change_list *list);

const char *change_name(enum change_kind change);
