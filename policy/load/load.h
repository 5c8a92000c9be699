/* The steps from text to rules, shared by the files of policy/load/. */
#pragma once

#include "policy/model.h"
#include "policy/util/yaml.h"

enum {
    POLICY_MAX_PATTERNS = 200000, /* after variables and braces */
    POLICY_MAX_PATTERN_BYTES = 8 << 20,
    POLICY_MAX_RULES = 50000,
    POLICY_MAX_EXTENDS_DEPTH = 16,
};

/* surroundings.c: the environment, and the variables that are worked out from the context. */
void variables_take_context(struct policy *policy, const struct policy_context *context);

/* variables.c */
void variables_set(struct policy *policy, const char *name, const char *value);

/* Appends what the text stands for: one result, or one for each item of a ${LIST[@]}. With `as_glob`,
 * values are escaped. */
MUST_USE int variables_expand(struct policy *policy, const char *text, bool as_glob, struct strv *out,
                              struct error *err);

/* The same for text that must have exactly one plain result, which the caller frees. */
MUST_USE int variables_expand_one(struct policy *policy, const char *text, char **out, struct error *err);

/* paths.c */

/* Makes a path or glob absolute and drops ".", "..", doubled and trailing slashes. The caller frees it. */
MUST_USE int path_complete(struct policy *policy, const char *text, bool is_glob, char **out,
                           struct error *err);

/* The absolute path with the symlinks of its existing part resolved. It lives as long as the policy. */
const char *links_resolve(struct policy *policy, const char *path);

/* fields.c */

/* Counts a glob or a regular expression against the policy's limits. */
MUST_USE int policy_count_pattern(struct policy *policy, size_t bytes, struct error *err);

/* Adds one entry to a list of the rule, as written and compiled. */
MUST_USE int rule_add_entry(struct policy *policy, struct rule *rule, enum field field, const char *text,
                            struct error *err);
MUST_USE int rule_set_target_pattern(struct policy *policy, struct rule *rule, const char *text,
                                     struct error *err);

/* keywords.c: the entries that are not patterns. Each gives the set that one word stands for. */
MUST_USE int operations_parse(enum request_kind kind, const char *word, uint32_t *out, struct error *err);
MUST_USE int signals_parse(const char *word, uint64_t *out, struct error *err);
MUST_USE int unless_parse(const char *word, uint32_t *out, struct error *err);
MUST_USE int subnet_parse(const char *text, struct subnet *out, struct error *err);
MUST_USE int port_range_parse(const char *text, struct port_range *out, struct error *err);

/* rules.c */
MUST_USE int rule_read(struct policy *policy, enum request_kind kind, const struct yaml_value *map,
                       struct rule **out, struct error *err);

/* Reads optional prose, which may be "". A text that is given replaces *out, which the caller frees. */
MUST_USE int prose_read(const struct yaml_value *value, char **out, struct error *err);

/* settings.c */

/* Applies all of a document but its rules and `extends`. */
MUST_USE int settings_read(struct policy *policy, const struct yaml_value *document, struct error *err);

/* Notes those of the NULL-terminated keys that the map holds. `section` may be NULL. */
void note_unenforced(struct policy *policy, const struct yaml_value *map, const char *section,
                     const char *const *keys);

/* Sets a variable in a list of NAME=VALUE. */
void env_inject_set(struct strv *inject, const char *name, const char *value);

/* secrets.c */
MUST_USE int secrets_read(struct policy *policy, const struct yaml_value *list, struct error *err);

/* http_services.c: what the services mean for the rules of one kind, and for the settings. */
MUST_USE int http_services_read_rules(struct policy *policy, enum request_kind kind,
                                      const struct yaml_value *list, struct rule_list *out,
                                      struct error *err);
MUST_USE int http_services_read_settings(struct policy *policy, const struct yaml_value *list,
                                         struct error *err);

/* reroutes.c */
MUST_USE int reroutes_read(struct policy *policy, const struct yaml_value *document, struct error *err);
