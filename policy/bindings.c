/* A policy's surroundings as JSON, for the record. JSON holds only UTF-8, so each text has its other
 * bytes, and its backslashes, written as \xHH. */
#include "policy/load/load.h"
#include "policy/util/alloc.h"
#include "policy/util/utf8.h"

#include <ctype.h>
#include <jansson.h>
#include <string.h>

static char *encode(const char *text)
{
    AUTO_BUF struct buf out = {0};
    while (*text) {
        const char *start = text;
        uint32_t c = utf8_take(&text);
        if (c == '\\' || utf8_is_stray(c))
            buf_printf(&out, "\\x%02x", (unsigned char)*start);
        else
            buf_add(&out, start, (size_t)(text - start));
    }
    return xstrdup(buf_str(&out));
}

static char *decode(const char *text)
{
    char *out = xstrdup(text), *end = out;
    for (; *text; text++) {
        bool escape = text[0] == '\\' && text[1] == 'x' && isxdigit((unsigned char)text[2]) &&
                      isxdigit((unsigned char)text[3]);
        *end++ = (char)(escape ? strtol((char[]){text[2], text[3], 0}, NULL, 16) : *text);
        text += escape ? 3 : 0;
    }
    *end = '\0';
    return out;
}

static void put(json_t *object, const char *key, const char *value)
{
    if (!value || !*value)
        return;
    AUTO_FREE char *encoded_key = encode(key);
    AUTO_FREE char *encoded_value = encode(value);
    if (!json_object_get(object, encoded_key))
        json_object_set_new(object, encoded_key, json_string(encoded_value));
}

void policy_print_bindings(const struct policy *policy, struct buf *out)
{
    json_t *variables = json_object(), *links = json_object(), *origins = json_object();
    json_t *protected = json_array();
    for (size_t i = 0; i < policy->used_variables.count; i++)
        put(variables, policy->used_variables.items[i],
            policy_variable(policy, policy->used_variables.items[i]));
    for (const struct map_entry *link = NULL; (link = map_next(&policy->links, link));)
        put(links, link->key, link->value);
    for (size_t i = 0, count = policy_rule_count(policy); i < count; i++) {
        const struct rule *rule = policy_rule_at(policy, i);
        AUTO_FREE char *key = xasprintf("%s %s", rule_section_keys[rule->kind], rule->name);
        AUTO_FREE char *origin = xasprintf("%u %s", rule->line, rule->source);
        put(origins, key, origin);
    }
    for (size_t i = 0; i < policy->protection_count; i++) {
        const struct protection *protection = &policy->protections[i];
        AUTO_FREE char *path = encode(protection->path);
        json_array_append_new(protected, json_pack("{s:s, s:b, s:b}", "path", path, "hidden",
                                                   protection->hidden, "side_files", protection->side_files));
    }
    json_t *root = json_pack("{s:o, s:o, s:o, s:o}", "variables", variables, "links", links, "protected",
                             protected, "origins", origins);
    if (policy->number)
        json_object_set_new(root, "number", json_integer(policy->number));
    AUTO_FREE char *text = json_dumps(root, JSON_COMPACT);
    json_decref(root);
    buf_add_str(out, text ?: "{}");
}

static void take_texts(json_t *object, struct map *out)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(object, key, value)
    {
        if (json_string_length(value) == 0)
            continue;
        AUTO_FREE char *name = decode(key);
        struct map_entry *entry = map_entry_str(out, name);
        free(entry->value);
        entry->value = decode(json_string_value(value));
    }
}

int policy_new_recorded(const char *bindings, struct policy **out, struct error *err)
{
    json_error_t problem;
    json_auto_t *root = json_loads(bindings ?: "", 0, &problem);
    if (!root)
        return error_set(err, 0, "the recorded variables are damaged: %s", problem.text);
    AUTO_POLICY struct policy *policy = policy_new_bare();
    policy->recorded = true;
    policy->number = (uint32_t)json_integer_value(json_object_get(root, "number"));
    take_texts(json_object_get(root, "variables"), &policy->variables);
    take_texts(json_object_get(root, "links"), &policy->links);
    take_texts(json_object_get(root, "origins"), &policy->origins);
    for (const struct map_entry *variable = NULL; (variable = map_next(&policy->variables, variable));)
        strv_add(&policy->used_variables, variable->key);
    const json_t *protected = json_object_get(root, "protected");
    for (size_t i = 0; i < json_array_size(protected); i++) {
        const json_t *item = json_array_get(protected, i);
        const char *path = json_string_value(json_object_get(item, "path"));
        if (!path || path[0] != '/')
            return error_set(err, 0, "the recorded protected paths are damaged");
        *ARRAY_PUSH(policy->protections, policy->protection_count) = (struct protection){
            .path = decode(path),
            .hidden = json_is_true(json_object_get(item, "hidden")),
            .side_files = json_is_true(json_object_get(item, "side_files")),
        };
    }
    *out = TAKE(policy);
    return 0;
}
