/* What the importers share. Each appends its sections to import->yaml. */
#pragma once

#include "policy/import.h"

#define IMPORT_READING "read, list"
#define IMPORT_CHANGING "write, create, delete, rmdir, mkdir, rename, link, symlink, chmod, chown, mknod"

MUST_USE int import_agentsh(const struct yaml_value *document, struct import *out, struct error *err);
MUST_USE int import_claude_code(const struct yaml_value *document, struct import *out, struct error *err);
MUST_USE int import_openshell(const struct yaml_value *document, struct import *out, struct error *err);
MUST_USE int import_sandbox_runtime(const struct yaml_value *document, struct import *out, struct error *err);

void import_lose(struct import *import, const struct yaml_value *where, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Lists as lost each key of the map that is not among the NULL-terminated `handled`. NULL is an empty
 * map; anything else that is no map is an error. */
MUST_USE int import_lose_others(struct import *import, const struct yaml_value *map,
                                const char *const *handled, struct error *err);

/* A map's value, or NULL if it is absent or empty: other tools take both for "not set". */
const struct yaml_value *import_get(const struct yaml_value *map, const char *key);

/* Appends a glob in which only those of * ? [ ] that `wildcards` lists keep their meaning. */
void import_escape(const char *text, const char *wildcards, struct buf *out);

/* Adds a glob for all that `glob` matches, and all below that. */
void import_add_tree(struct strv *list, const char *glob);

/* Any field but the name and the decision may be NULL. */
struct import_rule {
    const char *name;
    const struct strv *paths, *except, *commands, *args_patterns, *domains, *cidrs, *ports, *methods,
        *programs;
    const char *operations; /* separated by commas */
    const char *unless;
    const char *flag; /* a key that is set to true */
    const char *decision;
};

/* Appends the rule, unless it has no path, command, domain or CIDR, and so would be about nothing. */
void import_add_rule(struct buf *out, const struct import_rule *rule);
void import_add_list(struct buf *out, int indent, const char *key, const struct strv *list);

/* Appends the rules under their key, unless there are none. */
void import_section(struct import *import, const char *key, const struct buf *rules);
