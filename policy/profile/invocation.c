#include "policy/profile/invocation.h"

#include "policy/glob.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/which.h"

#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>

#define MAX_SYMLINKS 40

/* One without `value_options` has its command after "--". */
struct launcher {
    const char *name;
    const char *subcommand;    /* or NULL */
    const char *value_options; /* those that take the next word, with a space on each side */
    bool fetches;              /* its operand is an npm package */
};

#define NPM_VALUE_OPTIONS " -p --package --registry --prefix --cache -w --workspace "

static const struct launcher launchers[] = {
    {"npx", NULL, NPM_VALUE_OPTIONS, true},
    {"pnpx", NULL, NPM_VALUE_OPTIONS, true},
    {"bunx", NULL, NPM_VALUE_OPTIONS, true},
    {"npm", "exec", NPM_VALUE_OPTIONS, true},
    {"npm", "x", NPM_VALUE_OPTIONS, true},
    {"pnpm", "dlx", NPM_VALUE_OPTIONS, true},
    {"pnpm", "exec", NPM_VALUE_OPTIONS, true},
    {"yarn", "dlx", NPM_VALUE_OPTIONS, true},
    {"bun", "x", NPM_VALUE_OPTIONS, true},
    {"node", NULL, " -r --require --import -e -p ", false},
    {"env", NULL, " -u --unset -C -S ", false},
    {"nice", NULL, " -n ", false},
    {"srt", NULL, " -s --settings -c --control-fd ", false},
    {"bwrap", NULL, NULL, false},
};

static const struct launcher *launcher_at(char *const *words)
{
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        const struct launcher *launcher = &launchers[i];
        if (text_equal(path_basename(words[0]), launcher->name) &&
            (!launcher->subcommand || (words[1] && text_equal(words[1], launcher->subcommand))))
            return launcher;
    }
    return NULL;
}

/* The index of the launcher's operand, or 0 when it has none. */
static size_t operand_of(const struct launcher *launcher, char *const *words)
{
    for (size_t i = launcher->subcommand ? 2 : 1; words[i]; i++) {
        if (!launcher->value_options) {
            if (text_equal(words[i - 1], "--"))
                return i;
            continue;
        }
        AUTO_FREE char *spaced = xasprintf(" %s ", words[i]);
        if (words[i][0] != '-' && !strchr(words[i], '='))
            return i;
        if (strstr(launcher->value_options, spaced) && words[i + 1])
            i++;
    }
    return 0;
}

static void add_name(struct strv *names, const char *path)
{
    const char *name = path_basename(path);
    size_t suffix = text_ends_with(name, PROFILE_ASIDE_SUFFIX) ? strlen(PROFILE_ASIDE_SUFFIX) : 0;
    strv_add_owned(names, xstrndup(name, strlen(name) - suffix));
}

static void add_link_names(struct strv *names, const char *start)
{
    AUTO_FREE char *path = xstrdup(start);
    char text[PATH_MAX];
    ssize_t length;
    for (int hops = 0; hops < MAX_SYMLINKS && (length = readlink(path, text, sizeof text - 1)) > 0; hops++) {
        text[length] = '\0';
        add_name(names, text);
        AUTO_FREE char *link = TAKE(path);
        path = xasprintf("%.*s%s", text[0] == '/' ? 0 : (int)(path_basename(link) - link), link, text);
    }
}

void invocation_read(char *const *argv, struct invocation *out)
{
    *out = (struct invocation){0};
    bool fetched = false;
    const struct launcher *launcher;
    size_t step;
    while ((launcher = launcher_at(argv + out->index)) && (step = operand_of(launcher, argv + out->index))) {
        out->index += step;
        fetched = launcher->fetches;
    }

    const char *word = argv[out->index];
    if (fetched) {
        const char *version = *word ? strchr(word + 1, '@') : NULL;
        out->package = version ? xstrndup(word, (size_t)(version - word)) : xstrdup(word);
        strv_add(&out->names, out->package);
        return;
    }
    add_name(&out->names, word);
    AUTO_FREE char *found = strchr(word, '/') ? xstrdup(word) : which(word, getenv("PATH"));
    if (found) {
        add_link_names(&out->names, found);
        out->file = realpath(found, NULL);
    }
}

void invocation_free(struct invocation *invocation)
{
    strv_free(&invocation->names);
    free(invocation->package);
    free(invocation->file);
}

bool invocation_starts(const struct invocation *invocation, const struct profile *profile)
{
    for (size_t i = 0; i < invocation->names.count; i++)
        if (strv_contains(&profile->commands, invocation->names.items[i]))
            return true;
    if (invocation->package)
        return strv_contains(&profile->packages, invocation->package);
    for (size_t i = 0; invocation->file && i < profile->packages.count; i++) {
        AUTO_FREE char *folder = xasprintf("/node_modules/%s/", profile->packages.items[i]);
        if (strstr(invocation->file, folder))
            return true;
    }
    return false;
}

static bool is_native(const char *path)
{
    char magic[SELFMAG];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd >= 0 && read(fd, magic, SELFMAG) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0;
}

/* A version manager's launcher is native too, and bears a name of its own. */
static bool bears_agent_name(const char *path, const struct profile *profile)
{
    for (size_t i = 0; i < profile->executable_names.count; i++) {
        AUTO_FREE char *pattern = xasprintf("*/%s", profile->executable_names.items[i]);
        if (glob_match_leniently(pattern, GLOB_PATHSPEC, path))
            return true;
    }
    return text_ends_with(path, PROFILE_ASIDE_SUFFIX);
}

static void add_neighbours(const char *file, const char *relative, struct strv *out)
{
    AUTO_BUF struct buf pattern = {0};
    for (const char *c = file, *end = path_basename(file); c < end; c++)
        buf_printf(&pattern, "%s%c", strchr("*?[\\", *c) ? "\\" : "", *c);
    buf_add_str(&pattern, relative);
    glob_t found;
    if (glob(pattern.data, 0, NULL, &found) != 0)
        return;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        AUTO_FREE char *path = realpath(found.gl_pathv[i], NULL);
        if (path && is_native(path))
            strv_add_unique(out, path);
    }
    globfree(&found);
}

void invocation_executables(const struct invocation *invocation, const struct profile *profile,
                            struct strv *out)
{
    if (is_native(invocation->file) && bears_agent_name(invocation->file, profile))
        strv_add(out, invocation->file);
    for (size_t i = 0; i < profile->executables_near.count; i++)
        add_neighbours(invocation->file, profile->executables_near.items[i], out);
}

char *invocation_installation(const struct invocation *invocation)
{
    const char *file = invocation->file;
    const char *modules = strstr(file, "/node_modules/");
    return modules ? xstrndup(file, (size_t)(modules - file) + strlen("/node_modules")) : xstrdup(file);
}
