#include "policy/import/writer.h"

#include "policy/util/alloc.h"
#include "policy/util/suggest.h"
#include "policy/util/text.h"

#include <stdarg.h>
#include <strings.h>

void import_lose(struct import *import, const struct yaml_value *where, const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    strv_add_owned(&import->lost, xasprintf("%s:%u: %s", path_basename(where->source), where->line, text));
}

int import_lose_others(struct import *import, const struct yaml_value *map, const char *const *handled,
                       struct error *err)
{
    if (map && map->type != YAML_MAP)
        return yaml_check_keys(map, handled, err);
    for (size_t i = 0; map && i < map->count; i++) {
        const struct yaml_value *item = map->items[i];
        size_t known = 0;
        while (handled[known] && strcasecmp(handled[known], item->key) != 0)
            known++;
        if (handled[known] && yaml_get(map, item->key) != item)
            return yaml_fail(item, err, "duplicate key \"%s\"", item->key);
        if (handled[known])
            continue;
        const char *closest = suggest_closest(item->key, handled, known);
        if (closest)
            import_lose(import, item, "%s is not known (a slip for %s?)", item->key, closest);
        else
            import_lose(import, item, "%s has no counterpart", item->key);
    }
    return 0;
}

const struct yaml_value *import_get(const struct yaml_value *map, const char *key)
{
    const struct yaml_value *value = yaml_get(map, key);
    return value && value->type != YAML_EMPTY ? value : NULL;
}

void import_escape(const char *text, const char *wildcards, struct buf *out)
{
    for (const char *at = text; *at; at++)
        buf_printf(out, "%s%c", strchr("{}\\$*?[]", *at) && !strchr(wildcards, *at) ? "\\" : "", *at);
}

void import_add_tree(struct strv *list, const char *glob)
{
    AUTO_BUF struct buf tree = {0};
    buf_add_str(&tree, glob);
    while (text_ends_with(buf_str(&tree), "/"))
        buf_truncate(&tree, tree.length - 1);
    buf_add_str(&tree, text_ends_with(buf_str(&tree), "/**") ? "" : "/**");
    strv_add_unique(list, tree.data);
}

static size_t length_of(const struct strv *list)
{
    return list ? list->count : 0;
}

void import_add_list(struct buf *out, int indent, const char *key, const struct strv *list)
{
    if (length_of(list) > 0)
        buf_printf(out, "%*s%s:\n", indent, "", key);
    for (size_t i = 0; i < length_of(list); i++) {
        buf_printf(out, "%*s- ", indent + 2, "");
        yaml_quote(list->items[i], out);
        buf_add_char(out, '\n');
    }
}

void import_add_rule(struct buf *out, const struct import_rule *rule)
{
    if (!length_of(rule->paths) && !length_of(rule->commands) && !length_of(rule->domains) &&
        !length_of(rule->cidrs))
        return;
    buf_add_str(out, "  - name: ");
    yaml_quote(rule->name, out);
    buf_add_char(out, '\n');
    import_add_list(out, 4, "commands", rule->commands);
    import_add_list(out, 4, "args_patterns", rule->args_patterns);
    import_add_list(out, 4, "domains", rule->domains);
    import_add_list(out, 4, "cidrs", rule->cidrs);
    import_add_list(out, 4, "ports", rule->ports);
    import_add_list(out, 4, "methods", rule->methods);
    import_add_list(out, 4, "paths", rule->paths);
    import_add_list(out, 4, "except", rule->except);
    import_add_list(out, 4, "programs", rule->programs);
    if (rule->operations)
        buf_printf(out, "    operations: [%s]\n", rule->operations);
    if (rule->unless)
        buf_printf(out, "    unless: %s\n", rule->unless);
    if (rule->flag)
        buf_printf(out, "    %s: true\n", rule->flag);
    buf_printf(out, "    decision: %s\n", rule->decision);
}

void import_section(struct import *import, const char *key, const struct buf *rules)
{
    if (rules->length > 0)
        buf_printf(&import->yaml, "\n%s:\n%s", key, rules->data);
}
