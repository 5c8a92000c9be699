#include "audit/undo/restore/displaced.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

static int make_folder(struct displaced *displaced)
{
    AUTO_FREE char *parent = path_child(displaced->store->path, "displaced");
    if (mkdir(parent, 0700) < 0 && errno != EEXIST)
        return -1;
    for (unsigned number = 1;; number++) {
        AUTO_FREE char *folder = xasprintf("%s/%u", parent, number);
        if (mkdir(folder, 0700) == 0) {
            strv_add(&displaced->folders, folder);
            return 0;
        }
        if (errno != EEXIST)
            return -1;
    }
}

static int make_spare_folder(struct displaced *displaced)
{
    char folder[] = "/var/tmp/agenttrace-displaced-XXXXXX";
    int cause = errno;
    if (!mkdtemp(folder)) {
        errno = cause;
        return -1;
    }
    strv_add(&displaced->folders, folder);
    displaced->spare = true;
    return 0;
}

/* Opens the directory for `relative` below `folder`, making what is missing. */
static int open_destination(const char *folder, const char *relative)
{
    AUTO_CLOSE int dir = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    for (const char *end; dir >= 0 && (end = strchr(relative, '/')); relative = end + 1) {
        AUTO_FREE char *name = xstrndup(relative, (size_t)(end - relative));
        if (mkdirat(dir, name, 0700) < 0 && errno != EEXIST)
            return -1;
        int next = openat(dir, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        close_fd(&dir);
        dir = next;
    }
    return take_fd(&dir);
}

static int copy_object(struct place from, const struct node *node, struct place to)
{
    AUTO_CONTENTS struct contents contents = NO_CONTENTS;
    AUTO_BUF struct buf text = {0};
    if (S_ISREG(node->mode))
        return contents_open_as_owner(from, node, &contents) < 0 ? -1
                                                                 : contents_copy(&contents, to, node, NULL);
    if (S_ISLNK(node->mode) && node_read_link(from, &text) < 0)
        return -1;
    return node_make_special(to, node, buf_str(&text));
}

static int take_entries(struct displaced *displaced, const char *path, struct place place)
{
    AUTO_STRV struct strv names = {0};
    if (node_list(place, &names) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_child(path, names.items[i]);
        if (displace(displaced, child) < 0)
            return -1;
    }
    return unlinkat(place.dir, place.name, AT_REMOVEDIR);
}

static int take_object(struct displaced *displaced, const char *path, struct place from,
                       const struct node *node)
{
    if (displaced->folders.count == 0 && make_folder(displaced) < 0)
        return -1;
    const char *rest = path_below(path, displaced->store->extent.workspace);
    AUTO_FREE char *relative = rest && *rest ? xstrdup(rest + 1) : xasprintf(".outside%s", path);
    AUTO_CLOSE int dir = open_destination(displaced->folders.items[displaced->folders.count - 1], relative);
    struct place to = {dir, path_basename(relative)};
    if (dir < 0)
        return -1;
    /* A moved hard link would go on changing with the names that stay. */
    bool moved = node->links == 1 && move_to_free_name(from, to) == 0;
    if (!moved && ((node->links == 1 && errno != EXDEV) || copy_object(from, node, to) < 0))
        return -1;
    AUTO_FREE char *kept = path_child(displaced->folders.items[displaced->folders.count - 1], relative);
    run_journal_add_displaced(displaced->journal, node, to, kept);
    return moved ? 0 : unlinkat(from.dir, from.name, 0);
}

int displace(struct displaced *displaced, const char *path)
{
    AUTO_PLACE struct place place = NO_PLACE;
    struct node node;
    if (place_open(path, &place) < 0 || node_read(place, &node) < 0)
        return -1;
    if (S_ISDIR(node.mode))
        return take_entries(displaced, path, place);
    if (!node.mode || take_object(displaced, path, place, &node) == 0)
        return 0;
    if ((errno != ENOSPC && errno != EDQUOT) || displaced->spare || make_spare_folder(displaced) < 0)
        return -1;
    return take_object(displaced, path, place, &node);
}
