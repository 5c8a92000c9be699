#include "audit/undo/store/extent.h"

#include "policy/glob.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

static bool has_ancestor(const char *relative, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = relative; (at = strstr(at, name)); at += length)
        if ((at == relative || at[-1] == '/') && at[length] == '/')
            return true;
    return false;
}

bool tree_is_rebuildable(const struct strv *patterns, const char *relative)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];
        if (strchr(pattern, '/')) {
            if (glob_match_directory(pattern + (pattern[0] == '/'), relative))
                return true;
        } else if (glob_match_directory(pattern, path_basename(relative))) {
            /* src/target is a module, and .git/refs/heads/target holds branches. */
            if (!has_ancestor(relative, "src") && !has_ancestor(relative, ".git"))
                return true;
        }
    }
    return false;
}

const char *extent_root_of(const struct extent *extent, const char *path)
{
    const char *root = path_below(path, extent->workspace) ? extent->workspace : NULL;
    for (size_t i = 0; i < extent->roots.count; i++)
        if (path_below(root ?: path, extent->roots.items[i]))
            root = extent->roots.items[i];
    bool kernel = root && text_equal(root, "/") &&
                  (path_below(path, "/proc") || path_below(path, "/sys") || path_below(path, "/dev"));
    return kernel ? NULL : root;
}

/* A pattern starts at the workspace, even where a granted tree holds that. */
static const char *relative_path(const struct extent *extent, const char *path)
{
    const char *root = extent_root_of(extent, path);
    const char *rest = path_below(path, extent->workspace) ?: root ? path_below(path, root) : NULL;
    return rest && *rest ? rest + 1 : NULL;
}

bool extent_is_rebuildable(const struct extent *extent, const char *path)
{
    const char *relative = relative_path(extent, path);
    return relative && !path_below(extent->workspace, path) &&
           tree_is_rebuildable(&extent->rebuildable, relative);
}

size_t extent_bulk_length(const struct extent *extent, const char *path, bool is_directory)
{
    const char *root = extent_root_of(extent, path), *rest = relative_path(extent, path);
    if (root && text_ends_with(root, ".git") && !path_below(path, extent->workspace))
        return strlen(root);
    if (!rest)
        return 0;
    AUTO_FREE char *relative = xstrdup(rest);
    for (char *end = strchrnul(relative, '/');; end = strchrnul(end + 1, '/')) {
        bool last = *end == '\0';
        *end = '\0';
        if (text_equal(path_basename(relative), ".git") ||
            ((!last || is_directory) && tree_is_rebuildable(&extent->rebuildable, relative)))
            return (size_t)(rest - path) + (size_t)(end - relative);
        if (last)
            return 0;
        *end = '/';
    }
}

void extent_free(struct extent *extent)
{
    free(TAKE(extent->workspace));
    strv_free(&extent->roots);
    strv_free(&extent->rebuildable);
}
