#include "audit/learn/path_set.h"

#include "audit/learn/names.h"
#include "policy/glob.h"
#include "policy/util/alloc.h"
#include "policy/util/map.h"
#include "policy/util/text.h"

#define NEVER SIZE_MAX
#define USUAL_QUORUM 3
#define ROOMY_QUORUM 16 /* for /etc and the workspace's top, where names say more than the directory does */
#define MAX_DEPTH 24
#define MAX_BRACES_WIDTH 84

/* One path component. Its name, a key of its parent's map, is glob text. */
struct node {
    struct map children;
    size_t quorum; /* this many children turn it into a tree */
    bool used;     /* the path itself */
    bool tree;     /* the path and all below it */
};

enum root {
    ROOT_WORKSPACE,
    ROOT_HOME,
    ROOT_TEMPORARY,
    ROOT_SYSTEM,
    ROOT_COUNT
};
static const char *const root_globs[ROOT_COUNT] = {"${PROJECT_ROOT}", "${HOME}", "${TMPDIR:-/tmp}", ""};

struct path_set {
    enum path_use use;
    struct node roots[ROOT_COUNT];
};

/* Anyone may read these whole: they hold installed software and the kernel's views. */
static const char *const public_trees[] = {"/usr",  "/lib",  "/lib32", "/lib64",     "/bin",
                                           "/sbin", "/proc", "/sys",   "/nix/store", "/snap"};
static const char *const package_folders[] = {"node_modules", "site-packages"};
/* Each entry of these belongs to another program or user. So it is with every top-level directory. */
static const char *const shared_directories[] = {"/var/tmp", "/var/lib", "/var/cache", "/var/log",
                                                 "/var/run", "/dev/shm", "/run/user",  "/usr/local"};
static const char *const shared_in_home[] = {"/.config", "/.cache", "/.local", "/.local/share",
                                             "/.local/state"};

static bool listed(const char *const *list, size_t count, const char *text)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(list[i], text))
            return true;
    return false;
}

static void node_clear(struct node *node);

static void node_free(void *node)
{
    node_clear(node);
    free(node);
}

static void node_clear(struct node *node)
{
    map_free(&node->children, node_free);
}

static void make_tree(struct node *node)
{
    node->tree = true;
    node_clear(node);
}

struct path_set *path_set_new(enum path_use use)
{
    struct path_set *set = xcalloc(1, sizeof *set);
    set->use = use;
    return set;
}

void path_set_free(struct path_set *set)
{
    for (size_t i = 0; set && i < ROOT_COUNT; i++)
        node_clear(&set->roots[i]);
    free(set);
}

static bool is_shared(const struct places *places, const char *directory)
{
    const char *rest = NULL;
    enum place_kind place = place_of(places, directory, &rest);
    const char *in_home = places->home[0] ? path_below(directory, places->home) : NULL;
    if (path_below(places->home, directory) ||
        (in_home && listed(shared_in_home, COUNT_OF(shared_in_home), in_home)))
        return true;
    if (place == PLACE_WORKSPACE)
        return false;
    return !rest[0] || path_below(places->workspace, directory) || !strchr(directory + 1, '/') ||
           listed(shared_directories, COUNT_OF(shared_directories), directory);
}

/* How many entries of the directory must be used before all of it is granted. */
static size_t quorum_of(const struct path_set *set, const struct places *places, const char *directory)
{
    const char *rest = NULL;
    enum place_kind place = place_of(places, directory, &rest);
    bool reading = set->use == PATH_READ;
    if (reading && !path_below(places->home, directory)) {
        if (listed(public_trees, COUNT_OF(public_trees), directory) ||
            listed(package_folders, COUNT_OF(package_folders), path_basename(directory)))
            return 1;
        if (text_equal(directory, "/etc"))
            return ROOMY_QUORUM;
    }
    if (is_shared(places, directory) || place == PLACE_KERNEL)
        return NEVER;
    if (place == PLACE_WORKSPACE && !path_below(places->home, places->workspace))
        return reading || rest[0] ? 1 : ROOMY_QUORUM;
    /* A program's own scratch, cache or state directory holds other names on each run. */
    if (place == PLACE_TEMPORARY || text_after(directory, "/etc/") ||
        (place == PLACE_HOME && !reading && rest[1] == '.'))
        return 1;
    return USUAL_QUORUM;
}

static enum root root_of(const struct places *places, const char *path, const char **rest)
{
    enum place_kind place = place_of(places, path, rest);
    if (place == PLACE_WORKSPACE)
        return ROOT_WORKSPACE;
    if (place == PLACE_HOME)
        return ROOT_HOME;
    if (place == PLACE_TEMPORARY && places->temporary[0] && path_below(path, places->temporary) == *rest)
        return ROOT_TEMPORARY;
    *rest = text_equal(path, "/") ? "" : path;
    return ROOT_SYSTEM;
}

/* `path` ends with the component `name`. */
static void component_glob(enum path_use use, const struct places *places, const char *path, const char *name,
                           struct buf *out)
{
    const char *rest = NULL;
    bool temporary = place_of(places, path, &rest) == PLACE_TEMPORARY && strrchr(rest, '/') == rest;
    bool numbered = !name[strspn(name, "0123456789")];
    bool fixed = path_below(places->workspace, path) || path_below(places->home, path);
    if (numbered && (text_after(path, "/proc/") || text_after(path, "/dev/")))
        buf_add_str(out, "[0-9]*");
    else if (!fixed && (temporary || use == PATH_WRITE))
        name_generalise(name, temporary, out);
    else
        glob_escape(name, out);
}

void path_set_add(struct path_set *set, const struct places *places, const char *path, bool whole_tree)
{
    const char *rest = NULL;
    struct node *node = &set->roots[root_of(places, path, &rest)];
    if (node->tree || path[0] != '/')
        return;

    AUTO_BUF struct buf here = {0}, glob = {0};
    buf_add(&here, path, text_equal(path, "/") ? 0 : (size_t)(rest - path));
    for (size_t depth = 0; !node->tree; depth++) {
        if (!node->quorum)
            node->quorum = quorum_of(set, places, here.length ? here.data : "/");
        if (!*rest) {
            node->used = true;
            if (whole_tree && node->quorum != NEVER)
                make_tree(node);
            return;
        }
        size_t length = strcspn(rest + 1, "/");
        buf_add(&here, rest, length + 1);
        rest += length + 1;
        buf_truncate(&glob, 0);
        component_glob(set->use, places, here.data, here.data + here.length - length, &glob);

        struct map_entry *entry = map_entry_str(&node->children, buf_str(&glob));
        if (!entry->value)
            entry->value = xcalloc(1, sizeof *node);
        if (node->children.count >= node->quorum || depth == MAX_DEPTH)
            make_tree(node);
        else
            node = entry->value;
    }
}

/* Turns the deepest directories that still list entries into trees. */
static bool widen(struct node *node)
{
    bool widened = false;
    for (struct map_entry *child = NULL; (child = map_next(&node->children, child));)
        widened |= widen(child->value);
    if (widened || !node->children.count || node->quorum == NEVER)
        return widened;
    make_tree(node);
    return true;
}

bool path_set_widen(struct path_set *set)
{
    bool widened = false;
    for (size_t i = 0; i < ROOT_COUNT; i++)
        widened |= widen(&set->roots[i]);
    return widened;
}

static bool node_covers(const struct node *wider, const struct node *node)
{
    return wider && (wider->tree || (wider->used && !node->tree));
}

/* Whether a pattern among the siblings, such as `tmp*`, makes this entry needless. */
static bool sibling_covers(const struct strv *patterns, const struct node *parent, const char *name)
{
    const struct node *node = map_get_str(&parent->children, name);
    for (size_t i = 0; i < patterns->count && !strpbrk(name, "*?\\["); i++)
        if (glob_match_once(patterns->items[i], GLOB_PATH, name) &&
            node_covers(map_get_str(&parent->children, patterns->items[i]), node))
            return true;
    return false;
}

/* "PREFIX/{a,b}SUFFIX", in as many globs as keep the lines short. */
static void add_alternatives(const char *prefix, const struct strv *names, const char *suffix,
                             struct strv *out)
{
    for (size_t first = 0, end; first < names->count; first = end) {
        AUTO_BUF struct buf list = {0};
        buf_add_str(&list, names->items[first]);
        for (end = first + 1; end < names->count; end++) {
            if (strlen(prefix) + list.length + strlen(names->items[end]) > MAX_BRACES_WIDTH)
                break;
            buf_printf(&list, ",%s", names->items[end]);
        }
        strv_add_owned(out,
                       xasprintf(end - first > 1 ? "%s/{%s}%s" : "%s/%s%s", prefix, buf_str(&list), suffix));
    }
}

static void add_children(const struct node *node, const struct node *except, const char *prefix,
                         struct strv *out)
{
    if (except && except->tree)
        return;
    AUTO_STRV struct strv names = {0}, patterns = {0}, files = {0}, trees = {0}, deeper = {0};
    for (struct map_entry *child = NULL; (child = map_next(&node->children, child));) {
        strv_add(&names, child->key);
        if (strpbrk(child->key, "*?"))
            strv_add(&patterns, child->key);
    }
    strv_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        const struct node *child = map_get_str(&node->children, name);
        const struct node *wider = except ? map_get_str(&except->children, name) : NULL;
        if ((child->tree || child->used) && !node_covers(wider, child) &&
            !sibling_covers(&patterns, node, name))
            strv_add(child->tree ? &trees : &files, name);
        AUTO_FREE char *path = xasprintf("%s/%s", prefix, name);
        add_children(child, wider, path, &deeper);
    }
    add_alternatives(prefix, &trees, "/**", out);
    add_alternatives(prefix, &files, "", out);
    for (size_t i = 0; i < deeper.count; i++)
        strv_add(out, deeper.items[i]);
}

void path_set_globs(const struct path_set *set, const struct path_set *except, struct strv *out)
{
    for (size_t i = 0; i < ROOT_COUNT; i++) {
        const struct node *root = &set->roots[i], *wider = except ? &except->roots[i] : NULL;
        if (root->tree && !node_covers(wider, root))
            strv_add_owned(out, xasprintf("%s/**", root_globs[i]));
        else if (root->used && !node_covers(wider, root))
            strv_add(out, i == ROOT_SYSTEM ? "/" : root_globs[i]);
        add_children(root, wider, root_globs[i], out);
    }
}
