/* The set of known profiles, and choosing among them. */
#include "policy/profile.h"
#include "policy/profile/invocation.h"
#include "policy/util/alloc.h"
#include "policy/util/resource.h"
#include "policy/util/text.h"
#include "policy/util/yaml.h"

/* The user's profiles come first, and hide built-in ones of the same name. */
struct catalogue {
    struct profile **profiles;
    size_t count;
};

static void catalogue_free(struct catalogue *catalogue)
{
    for (size_t i = 0; i < catalogue->count; i++)
        profile_free(catalogue->profiles[i]);
    free(catalogue->profiles);
}

static struct profile **find_named(const struct catalogue *catalogue, const char *name)
{
    for (size_t i = 0; i < catalogue->count; i++)
        if (text_equal(catalogue->profiles[i]->name, name))
            return &catalogue->profiles[i];
    return NULL;
}

static int add(struct catalogue *catalogue, const char *origin, struct yaml_file *file, struct error *err)
{
    const char *base = path_basename(origin);
    AUTO_FREE char *name = xstrndup(base, (size_t)(strrchr(base, '.') - base));
    AUTO_PROFILE struct profile *profile = NULL;
    if (profile_load(name, origin, file, &profile, err) < 0)
        return -1;
    if (!find_named(catalogue, profile->name))
        *ARRAY_PUSH(catalogue->profiles, catalogue->count) = TAKE(profile);
    return 0;
}

static int list_files(const char *directory, struct strv *paths, struct error *err)
{
    AUTO_DIR DIR *listing = opendir(directory);
    if (!listing) {
        /* A configuration directory that cannot be searched is somebody else's. */
        if (errno == ENOENT || errno == ENOTDIR || (errno == EACCES && access(directory, F_OK) < 0))
            return 0;
        return error_set(err, errno, "cannot list %s", directory);
    }
    for (struct dirent *entry; (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (*name != '.' && (text_ends_with(name, ".yaml") || text_ends_with(name, ".yml")))
            strv_add_owned(paths, xasprintf("%s/%s", directory, name));
    }
    strv_sort(paths);
    return 0;
}

static int catalogue_load(const char *directory, struct catalogue *catalogue, struct error *err)
{
    AUTO_STRV struct strv paths = {0};
    struct yaml_file *file;
    if (list_files(directory, &paths, err) < 0)
        return -1;
    for (size_t i = 0; i < paths.count; i++)
        if (yaml_read(paths.items[i], &file, err) < 0 || add(catalogue, paths.items[i], file, err) < 0)
            return -1;
    for (const struct resource *resource = resources; resource->name; resource++) {
        const char *base = text_after(resource->name, "policy/data/agents/");
        AUTO_FREE char *origin = base ? xasprintf("built-in agents/%s", base) : NULL;
        if (origin && (yaml_parse(origin, resource->text, strlen(resource->text), &file, err) < 0 ||
                       add(catalogue, origin, file, err) < 0))
            return -1;
    }
    return 0;
}

static struct profile **find_started(const struct catalogue *catalogue, const struct invocation *invocation)
{
    for (size_t i = 0; i < catalogue->count; i++)
        if (invocation_starts(invocation, catalogue->profiles[i]))
            return &catalogue->profiles[i];
    return NULL;
}

static int fail_unknown(const struct catalogue *catalogue, const char *name, struct error *err)
{
    AUTO_BUF struct buf names = {0};
    for (size_t i = 0; i < catalogue->count; i++)
        buf_printf(&names, "%s, ", catalogue->profiles[i]->name);
    error_fill(err, 0, "there is no agent profile '%s'; choose from %snone", name, buf_str(&names));
    err->code = ENOENT;
    return -1;
}

int profile_select(const char *name, char *const *argv, const char *directory, struct profile **out,
                   struct error *err)
{
    *out = NULL;
    if (name && text_equal(name, "none"))
        return 0;
    CLEANUP(catalogue_free) struct catalogue catalogue = {0};
    if (catalogue_load(directory, &catalogue, err) < 0) {
        err->code = 0;
        return -1;
    }
    CLEANUP(invocation_free) struct invocation invocation = {0};
    invocation_read(argv, &invocation);
    struct profile **found = name ? find_named(&catalogue, name) : find_started(&catalogue, &invocation);
    if (!found)
        return name ? fail_unknown(&catalogue, name, err) : 0;

    struct profile *profile = TAKE(*found);
    profile->command_index = invocation.index;
    profile->recognised = invocation_starts(&invocation, profile);
    if (profile->recognised && invocation.file) {
        profile->installation = invocation_installation(&invocation);
        invocation_executables(&invocation, profile, &profile->executables);
    }
    *out = profile;
    return 0;
}

int profile_commands(const char *directory, struct strv *out, struct error *err)
{
    CLEANUP(catalogue_free) struct catalogue catalogue = {0};
    if (catalogue_load(directory, &catalogue, err) < 0)
        return -1;
    for (size_t i = 0; i < catalogue.count; i++)
        for (size_t c = 0; c < catalogue.profiles[i]->commands.count; c++)
            strv_add_unique(out, catalogue.profiles[i]->commands.items[c]);
    return 0;
}
