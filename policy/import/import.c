#include "policy/import/writer.h"

#include "policy/glob.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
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

int import_paths(const struct yaml_value *list, const char *suffix, struct strv *out, struct error *err)
{
    AUTO_STRV struct strv paths = {0};
    if (yaml_texts(list, &paths, err) < 0)
        return -1;
    for (size_t i = 0; i < paths.count; i++) {
        struct buf glob = {0};
        for (const char *at = paths.items[i]; *at; at++)
            buf_printf(&glob, "%s%c", strchr("{}\\$", *at) ? "\\" : "", *at);
        while (*suffix && text_ends_with(buf_str(&glob), "/"))
            buf_truncate(&glob, glob.length - 1);
        buf_add_str(&glob, text_ends_with(buf_str(&glob), suffix) ? "" : suffix);
        strv_add_owned(out, buf_take(&glob));
    }
    return 0;
}

void import_start_rule(struct buf *out, const char *name)
{
    buf_add_str(out, "  - name: ");
    yaml_quote(name, out);
    buf_add_char(out, '\n');
}

void import_add_list(struct buf *out, const char *key, const struct strv *list)
{
    if (list->count > 0)
        buf_printf(out, "    %s:\n", key);
    for (size_t i = 0; i < list->count; i++) {
        buf_add_str(out, "      - ");
        yaml_quote(list->items[i], out);
        buf_add_char(out, '\n');
    }
}

void import_end_rule(struct buf *out, const char *decision)
{
    buf_printf(out, "    decision: %s\n", decision);
}

void import_path_rule(struct buf *out, const char *name, const struct strv *paths, const char *operations,
                      const char *decision)
{
    if (paths->count == 0)
        return;
    import_start_rule(out, name);
    import_add_list(out, "paths", paths);
    if (operations)
        buf_printf(out, "    operations: [%s]\n", operations);
    import_end_rule(out, decision);
}

void import_section(struct import *import, const char *key, const struct buf *rules)
{
    if (rules->length > 0)
        buf_printf(&import->yaml, "\n%s:\n%s", key, rules->data);
}

static bool has_openshell_keys(const struct yaml_value *map)
{
    return yaml_get(map, "filesystem_policy") || yaml_get(map, "network_policies") ||
           yaml_get(map, "landlock");
}

/* The map that holds an OpenShell policy's keys, or NULL. */
static const struct yaml_value *openshell_body(const struct yaml_value *document)
{
    const struct yaml_value *kind = yaml_get(document, "kind");
    if (!kind)
        return has_openshell_keys(document) ? document : NULL;
    if (strcasecmp(kind->text, "policy") != 0)
        return NULL;
    const struct yaml_value *inner = yaml_get(document, "spec") ?: yaml_get(document, "policy");
    return has_openshell_keys(inner) ? inner : document;
}

/* The map that holds sandbox-runtime's keys, or NULL. Claude Code keeps them under "sandbox". */
static const struct yaml_value *sandbox_runtime_body(const struct yaml_value *document)
{
    const struct yaml_value *body = yaml_get(document, "sandbox") ?: document;
    return !yaml_get(document, "kind") && (yaml_get(body, "filesystem") || yaml_get(body, "network")) ? body
                                                                                                      : NULL;
}

static void add_header(struct import *import, const char *tool, const char *source)
{
    AUTO_FREE char *body = buf_take(&import->yaml);
    buf_printf(&import->yaml, "# Imported from %s: ", tool);
    escape_terminal(&import->yaml, path_basename(source));
    buf_add_str(&import->yaml, import->lost.count ? "\n# Not carried over:\n" : "\n");
    for (size_t i = 0; i < import->lost.count; i++) {
        buf_add_str(&import->yaml, "#   ");
        escape_terminal(&import->yaml, import->lost.items[i]);
        buf_add_char(&import->yaml, '\n');
    }
    buf_add_str(&import->yaml,
                "# To keep credential stores and start-up files closed too, add: extends: protections\n");
    buf_printf(&import->yaml, "version: 1\nname: imported\n%s", body);
}

int policy_import(const struct yaml_file *file, struct import *out, struct error *err)
{
    const struct yaml_value *documents = yaml_documents(file);
    const char *tool = NULL;
    for (size_t i = 0; i < documents->count; i++) {
        const struct yaml_value *document = documents->items[i], *body = NULL;
        int result = 0;
        if (!tool && (body = openshell_body(document))) {
            tool = "OpenShell";
            result = import_openshell(body, out, err);
        } else if (!tool && (body = sandbox_runtime_body(document))) {
            tool = "sandbox-runtime";
            result = import_sandbox_runtime(body, out, err);
        } else {
            const struct yaml_value *kind = yaml_get(document, "kind");
            import_lose(out, document, "another document (kind: %s) was skipped", kind ? kind->text : "none");
        }
        static const char *const wrapper[] = {"sandbox",    "spec",     "policy", "kind",
                                              "apiVersion", "metadata", "name",   NULL};
        if (result < 0 || (body && body != document && import_lose_others(out, document, wrapper, err) < 0))
            return -1;
    }
    if (!tool)
        return error_set(
            err, 0,
            "%s: neither sandbox-runtime settings (filesystem, network) nor an OpenShell policy "
            "(filesystem_policy, network_policies); an agentsh policy needs no import: pass it to --policy",
            documents->source);
    add_header(out, tool, documents->source);
    return 0;
}

void import_free(struct import *import)
{
    buf_free(&import->yaml);
    strv_free(&import->lost);
}
