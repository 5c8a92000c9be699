#include "cli/policy/administrator.h"

#include "cli/options/arguments.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/yaml.h"

#include <pthread.h>
#include <pwd.h>
#include <strings.h>
#include <sys/stat.h>

#define SECTIONS \
    "file_rules", "command_rules", "network_rules", "unix_socket_rules", "signal_rules", "http_rules"

extern const struct command command_run;

static struct {
    int status;
    struct error problem;
    struct yaml_file *file;
    const struct yaml_value *document; /* NULL when there is no file */
    struct strv forbidden, required;
} loaded;

static int check_owner(const char *path, struct error *err)
{
    struct stat info;
    if (stat(path, &info) < 0)
        return error_set(err, errno, "cannot use %s", path);
    if (info.st_uid != 0)
        return error_set(err, 0, "%s must belong to root, but belongs to user %u", path, info.st_uid);
    if (info.st_mode & (S_IWGRP | S_IWOTH))
        return error_set(err, 0, "%s must be writable only by root, but has mode %03o", path,
                         info.st_mode & ACCESSPERMS);
    return 0;
}

/* Whoever may write a directory can replace the file in it. That goes for a symlink's target too. */
static int check_owners(struct error *err)
{
    AUTO_FREE char *target = realpath(ADMINISTRATOR_FILE, NULL);
    if (check_owner(ADMINISTRATOR_DIRECTORY, err) < 0 || check_owner(ADMINISTRATOR_FILE, err) < 0)
        return -1;
    AUTO_FREE char *directory = target ? xstrndup(target, (size_t)(path_basename(target) - target)) : NULL;
    return directory ? check_owner(directory, err)
                     : error_set(err, errno, "cannot resolve " ADMINISTRATOR_FILE);
}

/* A misspelt entry would forbid or require nothing, in silence. `value` may be NULL. */
static int check_option(const char *name, const char *value, struct error *err)
{
    const struct cli_option *option = NULL;
    for (size_t i = 0; (option = command_option(&command_run, i)) && !text_equal(option->name, name);)
        i++;
    if (!option)
        return error_set(err, 0, "run has no option --%s", name);
    if (value && !option->value)
        return error_set(err, 0, "--%s takes no value", name);
    struct setting trial = {.option = option};
    int status = value ? setting_add(&trial, value, err) : 0;
    strv_free(&trial.values);
    return status;
}

/* Only the gate sees the names of hosts. */
static bool needs_gate(void)
{
    const struct yaml_value *rules = yaml_get(loaded.document, "network_rules");
    for (size_t i = 0; i < yaml_length(rules); i++)
        if (yaml_get(yaml_item(rules, i), "domains"))
            return true;
    return yaml_length(yaml_get(loaded.document, "http_rules")) > 0;
}

static int read_lists(struct error *err)
{
    const struct yaml_value *forbid = yaml_get(loaded.document, "forbid");
    const struct yaml_value *require = yaml_get(loaded.document, "require");
    AUTO_STRV struct strv entries = {0};
    if (yaml_texts(forbid, &entries, err) < 0 || yaml_texts(require, &loaded.required, err) < 0)
        return -1;
    for (size_t i = 0; i < entries.count; i++) {
        char *value = entries.items[i] + strspn(entries.items[i], "-");
        const char *name = strsep(&value, "= ");
        if (check_option(name, value, err) < 0)
            return yaml_locate(yaml_item(forbid, i), err);
        strv_add_owned(&loaded.forbidden, xasprintf(value ? "%s %s" : "%s", name, value));
    }
    for (size_t i = 0; i < loaded.required.count; i++)
        if (check_option("require", loaded.required.items[i], err) < 0)
            return yaml_locate(yaml_item(require, i), err);
    if (needs_gate())
        strv_add_unique(&loaded.required, "gate");
    return 0;
}

static int read_file(struct error *err)
{
    struct stat info;
    uint64_t version = 1;
    if (lstat(ADMINISTRATOR_FILE, &info) < 0 && errno == ENOENT)
        return 0;
    if (check_owners(err) < 0 || yaml_read(ADMINISTRATOR_FILE, &loaded.file, err) < 0 ||
        yaml_root(loaded.file, &loaded.document, err) < 0 ||
        yaml_check_keys(loaded.document,
                        YAML_WORDS("version", "name", "description", "require", "forbid", SECTIONS),
                        err) < 0 ||
        yaml_number(yaml_get(loaded.document, "version"), 1, &version, err) < 0)
        return -1;
    return read_lists(err);
}

static void load_once(void)
{
    loaded.status = read_file(&loaded.problem);
}

static int load(struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    return loaded.status < 0 ? error_set(err, 0, "the administrator's policy: %s", loaded.problem.message)
                             : 0;
}

/* Names of policies and bundles ignore letter case, and --with takes several at once. */
static bool holds_value(const char *given, const char *value)
{
    AUTO_FREE char *words = xstrdup(given);
    for (char *rest = words, *word = NULL; (word = strsep(&rest, ", "));)
        if (strcasecmp(word, value) == 0)
            return true;
    return strcasecmp(given, value) == 0;
}

int administrator_permits(const char *option, const char *value, struct error *err)
{
    if (load(err) < 0)
        return -1;
    for (size_t i = 0; i < loaded.forbidden.count; i++) {
        const char *entry = loaded.forbidden.items[i], *rest = text_after(entry, option);
        if (rest && (!rest[0] || (rest[0] == ' ' && holds_value(value, rest + 1))))
            return error_set(err, 0, "--%s is forbidden by the administrator's " ADMINISTRATOR_FILE, entry);
    }
    return 0;
}

int administrator_bind(const struct arguments *arguments, struct error *err)
{
    if (load(err) < 0)
        return -1;
    for (const struct setting *it = arguments->settings; it < arguments->settings + arguments->setting_count;
         it++) {
        for (size_t i = 0; i < it->values.count; i++)
            if (administrator_permits(it->option->name, it->values.items[i], err) < 0)
                return it->origin ? error_prefix(err, "%s", it->origin) : -1;
    }
    struct setting *require = arguments_setting(arguments, "require");
    for (size_t i = 0; require && i < loaded.required.count; i++)
        if (setting_add(require, loaded.required.items[i], err) < 0)
            return -1;
    return 0;
}

int administrator_add_rules(struct policy *policy, struct error *err)
{
    if (load(err) < 0)
        return -1;
    if (!loaded.document)
        return 0;
    const struct passwd *account = getpwuid(getuid());
    policy_protect(policy, &(struct protection){.path = ADMINISTRATOR_FILE});
    if (policy_add_mandatory(policy, loaded.document,
                             account && account->pw_dir[0] == '/' ? account->pw_dir : NULL, err) < 0)
        return error_prefix(err, "the administrator's policy");
    return 0;
}

int administrator_describe(struct buf *out, struct error *err)
{
    if (load(err) < 0)
        return -1;
    if (!loaded.document)
        return 0;
    size_t denials = 0;
    for (const char *const *section = YAML_WORDS(SECTIONS); *section; section++)
        denials += yaml_length(yaml_get(loaded.document, *section));
    buf_printf(out, ADMINISTRATOR_FILE ": %zu denial%s", denials, denials == 1 ? "" : "s");
    for (size_t i = 0; i < loaded.required.count; i++)
        buf_printf(out, "%s %s", i ? "," : "; requires", loaded.required.items[i]);
    for (size_t i = 0; i < loaded.forbidden.count; i++)
        buf_printf(out, "%s --%s", i ? "," : "; forbids", loaded.forbidden.items[i]);
    return 0;
}
