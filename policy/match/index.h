/* Finds the few path patterns that can match a path, among any number. Patterns hang in a tree of their
 * literal directories, and there under a literal piece of the rest. */
#pragma once

#include "policy/match/pattern.h"

struct rule;

struct index_entry {
    const struct rule *rule;
    const struct pattern *pattern;
    char *base;                 /* the pattern's literal directory, or its whole path */
    char *sample;               /* for a grant: what it names */
    const char *written_sample; /* for a grant's resolved twin: what the path as written names */
};

struct path_index {
    struct index_entry *entries; /* in the order in which they are tried */
    size_t count;
    struct index_node *root;
};

/* The length of the pattern's literal directory or whole path; 0 stands for the root. */
size_t pattern_base_length(const struct pattern *pattern);

/* Appends an entry, whose address holds until the next one is added. */
struct index_entry *index_add(struct path_index *index, const struct rule *rule,
                              const struct pattern *pattern);
void index_free(struct path_index *index);

typedef bool index_filter(const struct index_entry *entry, const void *context);

/* The first entry after `after` (NULL: from the start) that matches the path and passes the filter. */
const struct index_entry *index_find(const struct path_index *index, const char *path,
                                     const struct index_entry *after, index_filter *filter,
                                     const void *context);

typedef void index_visitor(const struct index_entry *entry, void *context);

/* Visits the entries whose base is the directory or above it, and with `below` also those below it. */
void index_visit(const struct path_index *index, const char *directory, bool below, index_visitor *visit,
                 void *context);
