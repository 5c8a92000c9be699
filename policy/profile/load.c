/* From YAML to a struct profile. */
#include "policy/profile.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/yaml.h"

struct section {
    const char *name;
    const char *const *keys;
};

static const struct section sections[] = {
    {"executables", YAML_WORDS("names", "near")},
    {"login", YAML_WORDS("files", "stores", "urls")},
    {"api", YAML_WORDS("hosts", "key_hosts", "url_variables", "url_files", "url_keys", "variable_keys",
                       "providers")},
    {"task", YAML_WORDS("subcommand", "args")},
    {"optional", YAML_WORDS("hosts", "git_args", "tmux_args", "writes", "lists_parents")},
    {"supervision", YAML_WORDS("args", "unless", "reason")},
    {"steps", YAML_WORDS("shell_calls", "transcripts", "prompts", "tool_calls")},
};

static const char *const *const top_keys =
    YAML_WORDS("name", "description", "commands", "packages", "executables", "nested_sandboxes",
               "credentials", "relocated_by", "state", "harmless", "flagged", "settings", "shared",
               "conversations", "login", "api", "task", "supervision", "optional", "steps", "policy");

enum list_content {
    ANY_TEXT,
    HOME_PATHS,
    LOGIN_URLS
};

struct list_field {
    const char *section; /* NULL: the top level */
    const char *key;
    size_t offset;
    enum list_content content;
};

#define FIELD(member) .offset = offsetof(struct profile, member)

static const struct list_field lists[] = {
    {NULL, "commands", FIELD(commands)},
    {NULL, "packages", FIELD(packages)},
    {NULL, "credentials", FIELD(credentials)},
    {NULL, "state", FIELD(state)},
    {NULL, "harmless", FIELD(harmless)},
    {NULL, "flagged", FIELD(flagged)},
    {NULL, "settings", FIELD(settings), .content = HOME_PATHS},
    {NULL, "shared", FIELD(shared), .content = HOME_PATHS},
    {NULL, "conversations", FIELD(conversations), .content = HOME_PATHS},
    {"executables", "names", FIELD(executable_names)},
    {"executables", "near", FIELD(executables_near)},
    {"login", "files", FIELD(login_files), .content = HOME_PATHS},
    {"login", "stores", FIELD(login_stores)},
    {"login", "urls", FIELD(login_urls), .content = LOGIN_URLS},
    {"api", "hosts", FIELD(api_hosts)},
    {"api", "key_hosts", FIELD(key_hosts)},
    {"api", "url_variables", FIELD(url_variables)},
    {"api", "url_files", FIELD(url_files), .content = HOME_PATHS},
    {"api", "url_keys", FIELD(url_keys)},
    {"api", "variable_keys", FIELD(variable_keys)},
    {"api", "providers", FIELD(providers)},
    {"task", "subcommand", FIELD(task_subcommand)},
    {"task", "args", FIELD(task_args)},
    {"optional", "hosts", FIELD(optional.hosts)},
    {"optional", "git_args", FIELD(optional.git_args)},
    {"optional", "tmux_args", FIELD(optional.tmux_args)},
    {"optional", "writes", FIELD(optional.writes)},
    {"supervision", "args", FIELD(supervision.args)},
    {"supervision", "unless", FIELD(supervision.unless)},
    {"steps", "shell_calls", FIELD(steps.shell_calls)},
    {"steps", "transcripts", FIELD(steps.transcripts)},
};

static struct strv *list_of(struct profile *profile, const struct list_field *field)
{
    return (struct strv *)((char *)profile + field->offset);
}

/* Drops a leading "~/" and trailing slashes. False when the path could lead out of the home. */
static bool make_home_relative(char *path)
{
    if (text_after(path, "~/"))
        memmove(path, path + 2, strlen(path + 2) + 1);
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    AUTO_FREE char *enclosed = xasprintf("/%s/", path);
    return !strstr(enclosed, "//") && !strstr(enclosed, "/../") && !strstr(enclosed, "/./") && *path != '~';
}

static int read_list(const struct yaml_value *value, enum list_content content, struct strv *out,
                     struct error *err)
{
    if (yaml_texts(value, out, err) < 0)
        return -1;
    for (size_t i = 0; i < out->count; i++) {
        char *item = out->items[i];
        if (content == HOME_PATHS && !make_home_relative(item))
            return yaml_fail(yaml_item(value, i), err, "'%s' is not a path below the home directory", item);
        if (content == LOGIN_URLS && (!text_after(item, "https://") || strpbrk(item, "?#\\ ")))
            return yaml_fail(yaml_item(value, i), err, "'%s' is not an https:// URL without a query", item);
    }
    return 0;
}

static int read_relocations(const struct yaml_value *map, struct profile *profile, struct error *err)
{
    if (map && map->type != YAML_MAP)
        return yaml_fail(map, err, "relocated_by must map variables to directories below the home");
    for (size_t i = 0; map && i < map->count; i++) {
        struct relocation *relocation = ARRAY_PUSH(profile->relocations, profile->relocation_count);
        const char *key = map->items[i]->key;
        relocation->suffix = strchrnul(key, '/');
        relocation->variable = xstrndup(key, (size_t)(relocation->suffix - key));
        if (yaml_text(map->items[i], &relocation->directory, err) < 0)
            return -1;
    }
    return 0;
}

static int read_fields(const struct yaml_value *root, struct profile *profile, struct error *err)
{
    if (yaml_check_keys(root, top_keys, err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        const struct yaml_value *section = yaml_get(root, sections[i].name);
        if (section && yaml_check_keys(section, sections[i].keys, err) < 0)
            return -1;
    }
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        const struct yaml_value *map = lists[i].section ? yaml_get(root, lists[i].section) : root;
        if (read_list(yaml_get(map, lists[i].key), lists[i].content, list_of(profile, &lists[i]), err) < 0)
            return -1;
    }
    profile->rules = yaml_get(root, "policy");
    profile->supervision.reason = "it would otherwise run commands outside this session";
    const struct yaml_value *steps = yaml_get(root, "steps");
    if (yaml_text(yaml_get(steps, "prompts"), &profile->steps.prompts, err) < 0 ||
        yaml_text(yaml_get(steps, "tool_calls"), &profile->steps.tool_calls, err) < 0 ||
        yaml_bool(yaml_get(root, "nested_sandboxes"), &profile->nested_sandboxes, err) < 0 ||
        yaml_bool(yaml_get(yaml_get(root, "optional"), "lists_parents"), &profile->optional.lists_parents,
                  err) < 0 ||
        yaml_text(yaml_get(yaml_get(root, "supervision"), "reason"), &profile->supervision.reason, err) < 0)
        return -1;
    return read_relocations(yaml_get(root, "relocated_by"), profile, err);
}

int profile_load(const char *name, const char *origin, struct yaml_file *file, struct profile **out,
                 struct error *err)
{
    AUTO_PROFILE struct profile *profile = xcalloc(1, sizeof *profile);
    profile->file = file;
    profile->origin = xstrdup(origin);
    const struct yaml_value *root;
    if (yaml_root(file, &root, err) < 0 || read_fields(root, profile, err) < 0 ||
        yaml_text(yaml_get(root, "name"), &name, err) < 0)
        return -1;
    profile->name = xstrdup(name);
    if (!yaml_get(root, "commands"))
        strv_add(&profile->commands, name);
    const struct strv *task = &profile->task_args;
    if (task->count && !text_equal(task->items[task->count - 1], PROFILE_TASK_WORD))
        return yaml_fail(yaml_get(root, "task"), err, "task.args must end with \"" PROFILE_TASK_WORD "\"");
    *out = TAKE(profile);
    return 0;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        strv_free(list_of(profile, &lists[i]));
    strv_free(&profile->executables);
    strv_free(&profile->providers_in_use);
    strv_free(&profile->provider_key_hosts);
    strv_free(&profile->provider_files);
    strv_free(&profile->provider_caches);
    yaml_file_free(profile->file);
    for (size_t i = 0; i < profile->relocation_count; i++)
        free(profile->relocations[i].variable);
    free(profile->relocations);
    free(profile->installation);
    free(profile->name);
    free(profile->origin);
    free(profile);
}
