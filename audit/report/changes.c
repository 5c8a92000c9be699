#include "audit/report/changes.h"

#include "audit/read/request.h"
#include "policy/util/alloc.h"
#include "policy/util/map.h"
#include "policy/util/text.h"

#define MAX_BYTES (64u << 20)
#define NODE_BYTES 120 /* a node and its map entry, without the name */
#define MAP_BYTES 160
#define MAX_DEPTH 256 /* bounds the recursion; the rest of a deeper path is one component */
#define MAX_LISTED 10000
#define GROUP_ABOVE 5

/* A tree, so that renaming a directory costs only what lies below it. */
struct node {
    struct map children;
    char *origin; /* a directory that moved here: where what is untouched below it was before the session */
    bool touched;
    bool listed;
    bool existed; /* before the session */
    bool exists;
    bool directory;
};

struct change_tracker {
    struct node root;
    size_t bytes;
    bool overflowed;
    bool listing; /* whether the request in hand is one to list */
};

const char *change_name(enum change_kind change)
{
    static const char *const names[CHANGE_COUNT] = {"created", "changed", "deleted"};
    return names[change];
}

static void node_free(void *pointer)
{
    struct node *node = pointer;
    map_free(&node->children, node_free);
    free(node->origin);
    free(node);
}

struct change_tracker *changes_new(void)
{
    return xcalloc(1, sizeof(struct change_tracker));
}

void changes_free(struct change_tracker *tracker)
{
    if (tracker)
        map_free(&tracker->root.children, node_free);
    free(tracker);
}

bool changes_overflowed(const struct change_tracker *tracker)
{
    return tracker->overflowed;
}

/* NULL when there is no room for a new one. */
static struct node *child_of(struct change_tracker *tracker, struct node *parent, const char *name,
                             size_t length)
{
    struct node *child = map_get(&parent->children, name, length);
    if (child)
        return child;
    if (tracker->bytes > MAX_BYTES) {
        tracker->overflowed = true;
        return NULL;
    }
    tracker->bytes += NODE_BYTES + length + (parent->children.bucket_count ? 0 : MAP_BYTES);
    return map_entry(&parent->children, name, length)->value = xcalloc(1, sizeof *child);
}

struct position {
    struct node *node; /* NULL: not followed */
    struct node *parent;
    const char *name;
    size_t depth;
    const char *origin; /* of the nearest ancestor that has one */
    const char *rest;   /* the path below that ancestor */
};

static struct position locate(struct change_tracker *tracker, const char *path)
{
    struct position at = {.node = path && path[0] == '/' && path[1] ? &tracker->root : NULL};
    while (at.node && *path) {
        if (at.node->origin) {
            at.origin = at.node->origin;
            at.rest = path;
        }
        at.name = path + 1;
        size_t length = ++at.depth < MAX_DEPTH ? strcspn(at.name, "/") : strlen(at.name);
        at.parent = at.node;
        at.node = child_of(tracker, at.parent, at.name, length);
        path = at.name + length;
    }
    return at;
}

/* Only the first call that touches a path knows whether it was there before the session. */
static void touch(const struct change_tracker *tracker, struct node *node, bool existed, bool exists,
                  bool directory)
{
    if (!node)
        return;
    if (!node->touched)
        node->existed = existed;
    node->touched = true;
    node->listed |= tracker->listing;
    node->exists = exists;
    node->directory = directory;
}

/* For a path that exists. If it came along with a directory, this is the first that is heard of it, and it
 * counts as if it had been moved on its own. */
static struct position locate_existing(struct change_tracker *tracker, const char *path, bool directory)
{
    struct position at = locate(tracker, path);
    if (!at.node || !at.origin || (at.node->touched && at.node->exists))
        return at;
    AUTO_FREE char *former = xasprintf("%s%s", at.origin, at.rest);
    struct node *old = locate(tracker, former).node;
    if (old && old != at.node) {
        touch(tracker, old, true, old->exists, old->exists ? old->directory : directory);
        old->existed = true;
        touch(tracker, at.node, false, true, directory);
    }
    return at;
}

/* Takes `origin`, which may be NULL. */
static void set_origin(struct change_tracker *tracker, struct node *node, char *origin)
{
    tracker->bytes += origin ? strlen(origin) : 0;
    tracker->bytes -= node->origin ? strlen(node->origin) : 0;
    free(node->origin);
    node->origin = origin;
}

static char *origin_of(const struct position *at, const char *path)
{
    if (at->node->origin)
        return xstrdup(at->node->origin);
    return at->origin ? xasprintf("%s%s", at->origin, at->rest) : xstrdup(path);
}

/* Builds make and remove temporary files without end: those must not fill the tracker. */
static void forget_if_transient(struct change_tracker *tracker, const struct position *at)
{
    if (!at->node || at->node->existed || at->node->exists || at->node->children.count)
        return;
    set_origin(tracker, at->node, NULL);
    tracker->bytes -= NODE_BYTES + strlen(at->name);
    node_free(map_remove(&at->parent->children, at->name, strlen(at->name)));
}

static void move_children(struct change_tracker *tracker, struct node *from, struct node *to, size_t depth)
{
    for (struct map_entry *entry = NULL; (entry = map_next(&from->children, entry));) {
        struct node *old = entry->value;
        if (old->touched && !old->exists)
            continue;
        struct node *new = depth < MAX_DEPTH ? child_of(tracker, to, entry->key, entry->key_length) : NULL;
        if (!new) {
            tracker->overflowed = true;
            continue;
        }
        move_children(tracker, old, new, depth + 1);
        set_origin(tracker, new, old->origin ? xstrdup(old->origin) : NULL);
        set_origin(tracker, old, NULL);
        if (old->touched) {
            touch(tracker, new, false, true, old->directory);
            old->exists = false;
        }
    }
}

static void add_rename(struct change_tracker *tracker, const struct request *request)
{
    bool directory = request->facts & FACT_DIRECTORY;
    if (!request->second || path_below(request->second, request->target) ||
        path_below(request->target, request->second))
        return;
    bool taken = request->facts & (FACT_REPLACES | FACT_EXCHANGE);
    bool second_directory = request->facts & FACT_SECOND_DIRECTORY;
    struct position from = locate_existing(tracker, request->target, directory);
    struct position to = taken ? locate_existing(tracker, request->second, second_directory)
                               : locate(tracker, request->second);
    if (from.node && to.node) {
        bool comes_back = request->facts & FACT_EXCHANGE && second_directory;
        char *other = comes_back ? origin_of(&to, request->second) : NULL;
        set_origin(tracker, to.node, directory ? origin_of(&from, request->target) : NULL);
        set_origin(tracker, from.node, other);
    }
    touch(tracker, to.node, taken, true, directory);
    if (request->facts & FACT_EXCHANGE) {
        touch(tracker, from.node, true, true, second_directory);
        return;
    }
    if (from.node && to.node)
        move_children(tracker, from.node, to.node, to.depth);
    touch(tracker, from.node, true, false, directory);
    forget_if_transient(tracker, &from);
}

void changes_add(struct change_tracker *tracker, const struct request *request, bool listed)
{
    tracker->listing = listed;
    if (request->facts & (FACT_SCRATCH | FACT_UNNAMED | FACT_CARRIED | FACT_REPEAT))
        return;
    enum operation operation = request->operation;
    bool directory = (request->facts & FACT_DIRECTORY) || operation == OP_MKDIR || operation == OP_RMDIR;
    if (operation == OP_RENAME) {
        add_rename(tracker, request);
    } else if (operation == OP_DELETE || operation == OP_RMDIR) {
        struct position at = locate_existing(tracker, request->target, directory);
        touch(tracker, at.node, true, false, directory);
        forget_if_transient(tracker, &at);
    } else if (operation == OP_WRITE || operation == OP_CHMOD || operation == OP_CHOWN) {
        if (!(request->facts & FACT_SPECIAL))
            touch(tracker, locate_existing(tracker, request->target, directory).node, true, true, directory);
    } else if (!request_only_reads(request)) {
        touch(tracker, locate(tracker, operation == OP_LINK ? request->second : request->target).node, false,
              true, directory);
    }
}

struct listing {
    const struct places *places;
    enum change_kind change;
    const struct change_sorter *sorter;
    uint64_t seen;     /* changes so far, whether listed or set aside */
    bool in_workspace; /* which of the two passes this is */
    struct buf path;
    struct change_list *out;
};

static bool has_change(const struct node *node, enum change_kind change)
{
    if (!node->listed || (!node->existed && !node->exists))
        return false;
    return change == (!node->existed ? CHANGE_CREATED : node->exists ? CHANGE_CHANGED : CHANGE_DELETED);
}

static void add_group(struct change_list *out, const char *path, const char *suffix, uint64_t count)
{
    if (out->group_count < MAX_LISTED)
        *ARRAY_PUSH(out->groups, out->group_count) =
            (struct change_group){.path = xasprintf("%s%s", path, suffix), .count = count};
}

static void drop_groups_from(struct change_list *out, size_t first)
{
    while (out->group_count > first)
        free(out->groups[--out->group_count].path);
}

/* Returns how many changes lie at or below the node. */
static uint64_t list_node(struct listing *listing, const struct node *node)
{
    struct change_list *out = listing->out;
    size_t length = listing->path.length, first_group = out->group_count, branches = 0;
    uint64_t count = 0, seen_before = listing->seen;

    AUTO_STRV struct strv names = {0};
    for (struct map_entry *entry = NULL; (entry = map_next(&node->children, entry));) {
        const struct node *child = entry->value;
        if (child->children.count || has_change(child, listing->change))
            strv_add(&names, entry->key);
    }
    strv_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        buf_add_char(&listing->path, '/');
        buf_add_str(&listing->path, names.items[i]);
        uint64_t below = list_node(listing, map_get_str(&node->children, names.items[i]));
        buf_truncate(&listing->path, length);
        count += below;
        branches += below > 0;
    }

    const char *path = buf_str(&listing->path), *rest = NULL;
    enum place_kind place = place_of(listing->places, path, &rest);
    if ((place == PLACE_WORKSPACE) != listing->in_workspace || place == PLACE_KERNEL)
        return count;
    if (listing->seen == seen_before && has_change(node, listing->change)) {
        AUTO_FREE char *shown = xasprintf("%s%s", path, node->directory ? "/" : "");
        enum aside aside = listing->sorter->sort ? listing->sorter->sort(listing->sorter, shown) : ASIDE_NONE;
        struct strv *paths = aside ? &out->aside_paths : &out->paths;
        listing->seen++;
        if (paths->count < MAX_LISTED)
            strv_add(paths, shown);
        if (aside) {
            out->aside[aside]++;
            return 0;
        }
        add_group(out, shown, "", 1);
        return 1;
    }
    if (count > GROUP_ABOVE && branches > 1 && rest[0] && !path_below(listing->places->home, path) &&
        !path_below(listing->places->workspace, path)) {
        drop_groups_from(out, first_group);
        add_group(out, path, "/", count);
    }
    return count;
}

void changes_list(const struct change_tracker *tracker, const struct change_sorter *sorter,
                  enum change_kind change, struct change_list *out)
{
    struct listing listing = {
        .places = sorter->places, .change = change, .sorter = sorter, .in_workspace = true, .out = out};
    out->count = list_node(&listing, &tracker->root);
    listing.in_workspace = false;
    out->count += list_node(&listing, &tracker->root);
    buf_free(&listing.path);
}

uint64_t change_list_total(const struct change_list *list)
{
    return list->count + list->aside[ASIDE_GIT] + list->aside[ASIDE_CACHE] + list->aside[ASIDE_SCRATCH];
}

void change_list_free(struct change_list *list)
{
    drop_groups_from(list, 0);
    free(list->groups);
    strv_free(&list->paths);
    strv_free(&list->aside_paths);
}
