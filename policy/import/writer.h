/* What the importers share. Each appends its sections to import->yaml. */
#pragma once

#include "policy/import.h"

#define IMPORT_READING "read, list"
#define IMPORT_CHANGING "write, create, delete, rmdir, mkdir, rename, link, symlink, chmod, chown, mknod"

MUST_USE int import_sandbox_runtime(const struct yaml_value *settings, struct import *out, struct error *err);
MUST_USE int import_openshell(const struct yaml_value *document, struct import *out, struct error *err);

void import_lose(struct import *import, const struct yaml_value *where, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Lists as lost each key of the map that is not among the NULL-terminated `handled`. NULL is an empty
 * map; anything else that is no map is an error. */
MUST_USE int import_lose_others(struct import *import, const struct yaml_value *map,
                                const char *const *handled, struct error *err);

/* A map's value, or NULL if it is absent or empty: other tools take both for "not set". */
const struct yaml_value *import_get(const struct yaml_value *map, const char *key);

/* Appends a glob for each listed path, in which only * ? and [ are special, with `suffix` after it. */
MUST_USE int import_paths(const struct yaml_value *list, const char *suffix, struct strv *out,
                          struct error *err);

/* A rule is a name, then any lists (an empty one is left out), then a decision. */
void import_start_rule(struct buf *out, const char *name);
void import_add_list(struct buf *out, const char *key, const struct strv *list);
void import_end_rule(struct buf *out, const char *decision);

/* A whole rule, unless there are no paths. `operations` may be NULL. */
void import_path_rule(struct buf *out, const char *name, const struct strv *paths, const char *operations,
                      const char *decision);

/* Appends the rules under their key, unless there are none. */
void import_section(struct import *import, const char *key, const struct buf *rules);
