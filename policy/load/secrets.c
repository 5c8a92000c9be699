/* Reads `secrets`. A later layer's entry replaces an earlier one of the same name. */
#include "policy/load/load.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

void secret_entry_free(struct secret_entry *entry)
{
    strv_free(&entry->hosts);
    strv_free(&entry->command);
    rule_free(entry->rule);
    char *texts[] = {entry->name, entry->variable, entry->file, entry->header, entry->user};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
}

static int read_file_name(struct policy *policy, const struct yaml_value *value, char **out,
                          struct error *err)
{
    const char *written = NULL;
    AUTO_FREE char *expanded = NULL;
    if (yaml_text(value, &written, err) < 0)
        return -1;
    /* A repository's policy that is not trusted is only checked, in a policy without variables. */
    if (written && policy->variables.count &&
        (variables_expand_one(policy, written, &expanded, err) < 0 ||
         path_complete(policy, expanded, false, out, err) < 0))
        return yaml_locate(value, err);
    return 0;
}

static int read_programs(struct policy *policy, const struct yaml_value *list, struct secret_entry *entry,
                         struct error *err)
{
    AUTO_STRV struct strv programs = {0};
    if (yaml_texts(list, &programs, err) < 0)
        return -1;
    if (list && !programs.count)
        return yaml_fail(list, err, "programs has an empty value");
    for (size_t i = 0; list && i < programs.count; i++) {
        if (text_equal(programs.items[i], SECRET_AGENT_PROGRAM)) {
            entry->for_agent = true;
            strv_add(&entry->rule->written[FIELD_PROGRAMS], programs.items[i]);
        } else if (rule_add_entry(policy, entry->rule, FIELD_PROGRAMS, programs.items[i], err) < 0) {
            return yaml_locate(list, err);
        }
    }
    return 0;
}

static int check_entry(const struct yaml_value *map, const struct secret_entry *entry, struct error *err)
{
    int sources = !!entry->variable + !!entry->file + !!entry->command.count;
    const char *header = entry->header;
    if (!entry->name)
        return yaml_fail(map, err, "a secret has no name");
    if (sources > 1)
        return yaml_fail(map, err, "secret %s takes only one of variable, file and command", entry->name);
    if (header && entry->user)
        return yaml_fail(map, err, "secret %s takes only one of header and user", entry->name);
    if (!entry->hosts.count && (sources || header || entry->user))
        return yaml_fail(map, err, "secret %s has no hosts", entry->name);
    if (header && (*header == ':' || header[strcspn(header, ": \t")] != ':' || strpbrk(header, "\r\n") ||
                   !strstr(header, SECRET_PLACEHOLDER)))
        return yaml_fail(map, err, "a secret's header is one line like \"X-Api-Key: %s\"",
                         SECRET_PLACEHOLDER);
    return 0;
}

static int read_entry(struct policy *policy, const struct yaml_value *map, struct secret_entry *entry,
                      struct error *err)
{
    entry->rule = rule_new(KIND_HTTP, map->source, map->line);
    if (yaml_check_keys(
            map, YAML_WORDS("name", "hosts", "variable", "file", "command", "header", "user", "programs"),
            err) < 0 ||
        prose_read(yaml_get(map, "name"), &entry->name, err) < 0 ||
        yaml_texts(yaml_get(map, "hosts"), &entry->hosts, err) < 0 ||
        prose_read(yaml_get(map, "variable"), &entry->variable, err) < 0 ||
        read_file_name(policy, yaml_get(map, "file"), &entry->file, err) < 0 ||
        yaml_texts(yaml_get(map, "command"), &entry->command, err) < 0 ||
        prose_read(yaml_get(map, "header"), &entry->header, err) < 0 ||
        prose_read(yaml_get(map, "user"), &entry->user, err) < 0 ||
        read_programs(policy, yaml_get(map, "programs"), entry, err) < 0)
        return -1;
    return check_entry(map, entry, err);
}

int secrets_read(struct policy *policy, const struct yaml_value *list, struct error *err)
{
    for (size_t i = 0; i < yaml_length(list); i++) {
        struct secret_entry entry = {0};
        if (read_entry(policy, yaml_item(list, i), &entry, err) < 0) {
            secret_entry_free(&entry);
            return -1;
        }
        size_t place = 0;
        while (place < policy->secret_count && !text_equal(policy->secrets[place].name, entry.name))
            place++;
        if (place == policy->secret_count)
            *ARRAY_PUSH(policy->secrets, policy->secret_count) = (struct secret_entry){0};
        secret_entry_free(&policy->secrets[place]);
        policy->secrets[place] = entry;
    }
    return 0;
}

const struct secret_entry *policy_secret_at(const struct policy *policy, size_t index)
{
    return index < policy->secret_count ? &policy->secrets[index] : NULL;
}

bool secret_entry_limits_programs(const struct secret_entry *entry)
{
    return entry->rule->written[FIELD_PROGRAMS].count > 0;
}

bool secret_entry_lists_program(const struct secret_entry *entry, const char *program)
{
    return pattern_list_match(&entry->rule->programs, program);
}
