/* Brings written paths into the form in which requests name them. */
#include "policy/load/load.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <limits.h>

enum {
    MAX_LINK_DEPTH = 40
};

static void drop_last_component(struct buf *path)
{
    const char *slash = strrchr(buf_str(path), '/');
    buf_truncate(path, slash ? (size_t)(slash - path->data) : 0);
}

int path_complete(struct policy *policy, const char *text, bool is_glob, char **out, struct error *err)
{
    bool anywhere = is_glob && text_after(text, "**");
    if (text[0] == '~' && text[1] && text[1] != '/')
        return error_set(err, 0, "\"%s\": only ~ and ~/ are understood; write another user's home in full",
                         text);
    AUTO_BUF struct buf whole = {0};
    if (text[0] != '/' && !anywhere) {
        const char *start = policy_variable(policy, text[0] == '~' ? "HOME" : "PROJECT_ROOT") ?: "/";
        if (is_glob)
            glob_escape(start, &whole);
        else
            buf_add_str(&whole, start);
    }
    buf_add_char(&whole, '/');
    buf_add_str(&whole, text + (text[0] == '~'));

    AUTO_BUF struct buf path = {0};
    for (char *rest = whole.data, *name = NULL; (name = strsep(&rest, "/"));) {
        /* A request names /proc/self by its number. */
        bool own_process = is_glob && text_equal(name, "self") && text_equal(buf_str(&path), "/proc");
        if (text_equal(name, "..")) {
            if (text_ends_with(buf_str(&path), "**"))
                return error_set(err, 0, "\"%s\": .. cannot follow **", text);
            drop_last_component(&path);
        } else if (*name && !text_equal(name, ".")) {
            buf_add_char(&path, '/');
            buf_add_str(&path, own_process ? "[0-9]*" : name);
        }
    }
    *out = xstrdup(path.length ? path.data + anywhere : "/");
    return 0;
}

/* The text of the symlink with this resolved name, or NULL. Each name is looked at only once. */
static const char *link_text(struct policy *policy, const struct buf *path)
{
    /* The links in /proc would be followed for the supervisor, not for the caller. */
    const char *known = map_get(&policy->links, path->data, path->length);
    if (!known && !policy->recorded && !path_below(path->data, "/proc")) {
        char text[PATH_MAX];
        ssize_t length = readlink(path->data, text, sizeof text);
        if (length < 0 && errno != EINVAL)
            map_entry(&policy->missing, path->data, path->length)->value = policy;
        known = map_entry(&policy->links, path->data, path->length)->value =
            xstrndup(text, length > 0 ? (size_t)length : 0);
    }
    return known && *known ? known : NULL;
}

/* Walks `rest` from the directory in `path`, where "" is the root. */
static void walk(struct policy *policy, struct buf *path, const char *rest, unsigned *links_left)
{
    for (bool missing = false; *rest;) {
        size_t length = strcspn(rest, "/");
        if (length == 2 && text_after(rest, "..")) {
            drop_last_component(path);
            missing = false;
        } else if (length > 1 || (length == 1 && *rest != '.')) {
            missing = missing || map_get(&policy->missing, buf_str(path), path->length);
            buf_add_char(path, '/');
            buf_add(path, rest, length);
            const char *text = *links_left && !missing ? link_text(policy, path) : NULL;
            if (text) {
                --*links_left;
                drop_last_component(path);
                buf_truncate(path, text[0] == '/' ? 0 : path->length);
                walk(policy, path, text, links_left);
            }
        }
        rest += length + (rest[length] == '/');
    }
}

const char *links_resolve(struct policy *policy, const char *path)
{
    struct map_entry *entry = map_entry_str(&policy->resolved, path);
    if (!entry->value) {
        AUTO_BUF struct buf resolved = {0};
        unsigned links_left = MAX_LINK_DEPTH;
        walk(policy, &resolved, path, &links_left);
        entry->value = xstrdup(resolved.length ? resolved.data : "/");
    }
    return entry->value;
}
