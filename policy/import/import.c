#include "policy/import.h"

#include "policy/import/format.h"
#include "policy/import/writer.h"
#include "policy/util/escape.h"
#include "policy/util/text.h"

static void add_header(struct import *import, const struct format *format, const char *source)
{
    AUTO_FREE char *body = buf_take(&import->yaml);
    buf_printf(&import->yaml, "# Imported from %s: ", format->name);
    escape_terminal(&import->yaml, path_basename(source));
    buf_add_str(&import->yaml, import->lost.count ? "\n# Not carried over:\n" : "\n");
    for (size_t i = 0; i < import->lost.count; i++)
        escape_line(&import->yaml, "#   %s", import->lost.items[i]);
    buf_printf(&import->yaml,
               "# To keep credential stores and start-up files closed too, add these two lines:\n"
               "#   extends: protections\n#   merge: append\n%s%s",
               format->import == import_agentsh ? "" : "version: 1\nname: imported\n", body);
}

static int refuse(const struct yaml_value *documents, struct error *err)
{
    const char *known = "settings of sandbox-runtime or Claude Code, and policies of OpenShell or agentsh";
    for (size_t i = 0; i < documents->count; i++) {
        const struct yaml_value *document = documents->items[i];
        const struct format *format = format_detect(document);
        if (format)
            return error_set(err, 0, "%s looks like %s; only %s can be imported", documents->source,
                             format->name, known);
        if (format_has_rules(document) || yaml_get(document, "extends"))
            return error_set(err, 0, "%s is an agenttrace policy already: pass it to --policy",
                             documents->source);
    }
    return error_set(err, 0, "%s is in no known format; %s can be imported", documents->source, known);
}

int policy_import(const struct yaml_file *file, struct import *out, struct error *err)
{
    const struct yaml_value *documents = yaml_documents(file);
    const struct format *imported = NULL;
    for (size_t i = 0; i < documents->count; i++) {
        const struct yaml_value *document = documents->items[i], *kind = yaml_get(document, "kind");
        const struct format *format = format_detect(document);
        if (imported || !format || !format->import) {
            import_lose(out, document, "another document (kind: %s) was skipped", kind ? kind->text : "none");
            continue;
        }
        imported = format;
        if (format->import(document, out, err) < 0)
            return -1;
    }
    if (!imported)
        return refuse(documents, err);
    add_header(out, imported, documents->source);
    return 0;
}

void import_free(struct import *import)
{
    buf_free(&import->yaml);
    strv_free(&import->lost);
}
