/* The weaker sources of an option's value: its AGENTTRACE_* variable, then config.yaml. */
#include "cli/options/arguments.h"

#include "cli/directories.h"
#include "policy/util/alloc.h"
#include "policy/util/suggest.h"
#include "policy/util/text.h"
#include "policy/util/yaml.h"

#include <ctype.h>

char *option_variable(const struct cli_option *option)
{
    char *name = xasprintf("AGENTTRACE_%s", option->name);
    for (char *c = name; *c; c++)
        *c = *c == '-' ? '_' : (char)toupper((unsigned char)*c);
    return name;
}

/* No shell has seen these values, so "~/" is expanded here. */
static int add_value(struct setting *setting, const char *value, struct error *err)
{
    AUTO_FREE char *expanded =
        text_after(value, "~/") ? xasprintf("%s%s", directories_home(), value + 1) : NULL;
    return setting_add(setting, expanded ? expanded : value, err);
}

/* Splits at commas, but not at those inside a glob's braces. */
static int add_list(struct setting *setting, const char *text, struct error *err)
{
    while (*(text += strspn(text, ", "))) {
        size_t length = 0;
        for (int depth = 0; text[length] && (text[length] != ',' || depth > 0); length++)
            depth += (text[length] == '{') - (text[length] == '}');
        const char *next = text + length;
        while (text[length - 1] == ' ')
            length--;
        AUTO_FREE char *item = xstrndup(text, length);
        if (add_value(setting, item, err) < 0)
            return -1;
        text = next;
    }
    return 0;
}

static int read_variable(struct setting *setting, struct error *err)
{
    AUTO_FREE char *name = option_variable(setting->option);
    const char *value = getenv(name);
    if (!value || *value == '\0')
        return 0;
    setting->origin = xstrdup(name);
    int result = setting->option->repeatable ? add_list(setting, value, err) : add_value(setting, value, err);
    return result < 0 ? error_prefix(err, "%s", name) : 0;
}

/* The option that a key of config.yaml names, in any command, or NULL. `known` gets the valid keys. */
static const struct cli_option *find_option(const char *name, struct strv *known)
{
    const struct cli_option *found = NULL, *option = NULL;
    for (const struct command *const *command = commands_all(); *command; command++) {
        for (size_t i = 0; (option = command_option(*command, i)); i++) {
            if (option->configurable)
                strv_add_unique(known, option->name);
            if (text_equal(option->name, name) && (!found || option->configurable))
                found = option;
        }
    }
    return found;
}

static int check_key(const struct yaml_value *value, const char *name, struct error *err)
{
    AUTO_STRV struct strv known = {0};
    const struct cli_option *option = find_option(name, &known);
    if (option)
        return option->configurable
                   ? 0
                   : yaml_fail(value, err, "--%s can only be given on the command line", name);
    const char *near = suggest_closest(name, (const char *const *)known.items, known.count);
    if (near)
        return yaml_fail(value, err, "unknown key '%s'; did you mean '%s'?", value->key, near);
    return yaml_fail(value, err, "unknown key '%s'", value->key);
}

static int read_entry(struct setting *setting, const struct yaml_value *value, struct error *err)
{
    AUTO_STRV struct strv texts = {0};
    if (yaml_texts(value, &texts, err) < 0)
        return -1;
    setting->origin = xasprintf("%s:%u: %s", value->source, value->line, value->key);
    for (size_t i = 0; i < texts.count; i++)
        if (add_value(setting, texts.items[i], err) < 0)
            return error_prefix(err, "%s", setting->origin);
    return 0;
}

/* A source that a stronger one has overruled is read into a spare setting, where a mistake does no harm. */
static void keep_replaced(struct setting *setting, const struct yaml_value *entry)
{
    struct setting spare = {.option = setting->option};
    struct error ignored;
    (void)!(entry ? read_entry(&spare, entry, &ignored) : read_variable(&spare, &ignored));
    for (size_t i = 0; i < spare.values.count; i++)
        strv_add_unique(&setting->replaced, spare.values.items[i]);
    strv_free(&spare.values);
    free(spare.origin);
}

static int read_file(struct arguments *arguments, const char *path, struct error *err)
{
    AUTO_YAML struct yaml_file *file = NULL;
    const struct yaml_value *root = NULL;
    if (yaml_read(path, &file, err) < 0)
        return err->code == ENOENT || err->code == ENOTDIR ? 0 : -1;
    if (yaml_root(file, &root, err) < 0)
        return -1;

    AUTO_STRV struct strv seen = {0};
    for (size_t i = 0; i < root->count; i++) {
        const struct yaml_value *value = root->items[i];
        AUTO_FREE char *name = xstrdup(value->key);
        for (char *c = name; *c; c++)
            *c = *c == '_' ? '-' : (char)tolower((unsigned char)*c);
        if (check_key(value, name, err) < 0)
            return -1;
        if (strv_contains(&seen, name))
            return yaml_fail(value, err, "duplicate key '%s'", value->key);
        strv_add(&seen, name);

        struct setting *setting = arguments_setting(arguments, name);
        if (!setting || !setting->option->configurable)
            continue;
        if (setting->given)
            keep_replaced(setting, value);
        else if (read_entry(setting, value, err) < 0)
            return -1;
    }
    return 0;
}

int arguments_configure(struct arguments *arguments, const char *config_path, struct error *err)
{
    bool configurable = false;
    for (size_t i = 0; i < arguments->setting_count; i++) {
        struct setting *setting = &arguments->settings[i];
        configurable |= setting->option->configurable;
        if (setting->option->configurable && setting->given)
            keep_replaced(setting, NULL);
        else if (setting->option->configurable && read_variable(setting, err) < 0)
            return -1;
    }
    return configurable ? read_file(arguments, config_path, err) : 0;
}
