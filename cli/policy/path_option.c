#include "cli/policy/path_option.h"

#include "cli/directories.h"
#include "policy/glob.h"
#include "policy/util/alloc.h"
#include "policy/util/path.h"
#include "policy/util/text.h"

#include <sys/stat.h>

/* Such as /var/run. For root, the owner does not tell one from a session's. */
static bool is_system_link(const char *directory, const struct stat *link)
{
    return link->st_uid == 0 &&
           (geteuid() != 0 || text_equal(directory, "/") || text_equal(directory, "/var"));
}

/* Resolves where a path starts, and moves *path past that. The shell spells two directories its own way. */
static char *resolve_start(const char **path)
{
    static const char *const variables[] = {"PWD", "HOME"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *start = getenv(variables[i]);
        const char *rest = start && start[0] == '/' ? path_below(*path, start) : NULL;
        if (rest) {
            *path = rest;
            return directories_resolve(start);
        }
    }
    return directories_resolve(**path == '/' ? "/" : ".");
}

/* Stops at a link that a session may have made. The policy follows that one, and lets it open nothing
 * protected. */
static char *resolve_for_grant(const char *path)
{
    char *resolved = resolve_start(&path);
    AUTO_FREE char *names = xstrdup(path);
    bool following = true;
    for (char *rest = names, *name = NULL; (name = strsep(&rest, "/"));) {
        if (!name[0])
            continue;
        AUTO_FREE char *directory = resolved;
        AUTO_FREE char *child = path_child(directory, name);
        struct stat info;
        if (following && lstat(child, &info) == 0 && S_ISLNK(info.st_mode))
            following = is_system_link(directory, &info);
        resolved = following ? directories_resolve(child) : TAKE(child);
    }
    return resolved;
}

/* The last component is always left to the policy. */
static void add_literal_path(const char *value, enum grant_kind kind, struct buf *pattern)
{
    AUTO_BUF struct buf path = {0};
    buf_add_str(&path, value);
    while (path.length > 1 && (text_ends_with(path.data, "/") || text_ends_with(path.data, "/.")))
        buf_truncate(&path, path.length - 1);
    const char *name = path_basename(path.data);
    AUTO_FREE char *directory = xstrndup(path.data, (size_t)(name - path.data));
    AUTO_FREE char *resolved = kind == GRANT_DENY ? directories_resolve(directory[0] ? directory : ".")
                                                  : resolve_for_grant(directory);
    glob_escape(resolved, pattern);
    buf_add_str(pattern, text_equal(resolved, "/") ? "" : "/");
    glob_escape(name, pattern);
}

char *path_option_pattern(const char *value, enum grant_kind kind)
{
    struct stat info;
    bool literal = lstat(value, &info) == 0 || (!strpbrk(value, "*?[{\\$") && value[0] != '~');
    bool abstract = kind == GRANT_SOCKET && value[0] == '@';
    struct buf pattern = {0};
    if (literal && !abstract && value[0]) {
        add_literal_path(value, kind, &pattern);
        return buf_take(&pattern);
    }
    if (!abstract && !strchr("/~$", value[0]) && !text_after(value, "**")) {
        AUTO_FREE char *here = directories_resolve(".");
        glob_escape(here, &pattern);
        buf_add_char(&pattern, '/');
    }
    buf_add_str(&pattern, value);
    return buf_take(&pattern);
}
