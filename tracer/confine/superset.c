/* The second wall. A Landlock rule binds to an inode, so each of the policy's grants is widened to a
 * directory that exists now and that the grant itself cannot replace. */
#include "tracer/confine/wall.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#define OPERATION(operation) (UINT32_C(1) << (operation))
#define LOOKING (OPERATION(OP_READ) | OPERATION(OP_LIST))
#define UNKNOWN_TO_LANDLOCK (OPERATION(OP_CHMOD) | OPERATION(OP_CHOWN))
#define REPLACING (OPERATION(OP_RMDIR) | OPERATION(OP_RENAME) | OPERATION(OP_MKDIR))

static void cut_to_parent(char *path)
{
    char *slash = strrchr(path, '/');
    slash[slash == path] = '\0';
}

static bool is_covered(const struct strv *trees, const char *path)
{
    for (size_t i = 0; i < trees->count; i++)
        if (path_below(path, trees->items[i]))
            return true;
    return false;
}

/* Whether the session cannot remove or replace the directory itself. A sticky one such as /tmp counts as
 * fixed even for root: otherwise its parent, "/", would have to be granted. */
static bool stays_in_place(const char *directory, const struct statx *found)
{
    if ((found->stx_attributes & STATX_ATTR_MOUNT_ROOT) || (found->stx_mode & S_ISVTX))
        return true;
    AUTO_FREE char *parent = xstrdup(directory);
    cut_to_parent(parent);
    return access(parent, W_OK) < 0;
}

static bool is_directory(const char *path, struct statx *found)
{
    return statx(AT_FDCWD, path, 0, STATX_TYPE | STATX_MODE, found) == 0 && S_ISDIR(found->stx_mode);
}

/* `replaceable`: the grant covers the directory `prefix` itself, and not only what is in it. */
static void add_anchor(struct strv *anchors, const char *prefix, bool replaceable)
{
    if (prefix[0] != '/' || is_covered(anchors, prefix))
        return;
    /* Every process has inodes of its own there. */
    AUTO_FREE char *path = xstrdup(path_below(prefix, "/proc") ? "/proc" : prefix);
    struct statx found;
    if (!is_directory(path, &found) || (replaceable && !stays_in_place(path, &found))) {
        do
            cut_to_parent(path);
        while (path[1] && !is_covered(anchors, path) && !is_directory(path, &found));
    }
    strv_add_unique(anchors, path);
}

static void add_grant(struct wall *wall, const struct file_pattern *pattern, const char *prefix)
{
    bool replaceable = pattern->shape != SHAPE_PATTERN && (pattern->operations & REPLACING);
    if (pattern->operations & ~(LOOKING | UNKNOWN_TO_LANDLOCK))
        add_anchor(&wall->changeable, prefix, replaceable);
    else if (pattern->operations & LOOKING)
        add_anchor(&wall->listable, prefix, false);
}

static void add_redirect(struct wall *wall, const struct file_pattern *pattern)
{
    struct verdict verdict = {.decision = DECISION_REDIRECT, .rule_name = "", .rule = pattern->rule};
    struct request request = {.kind = KIND_FILE, .operation = OP_WRITE, .target = pattern->prefix};
    AUTO_BUF struct buf destination = {0};
    verdict_redirect_path(&verdict, &request, &destination);
    struct file_pattern tree = {.shape = SHAPE_TREE, .operations = pattern->operations | REPLACING};
    add_grant(wall, &tree, buf_str(&destination));
}

void wall_plan_files(struct wall *wall, const struct policy *policy)
{
    wall->restricts_files = true;
    bool asks = policy_settings(policy)->ask;
    if (asks || policy_default(policy, KIND_FILE, OP_LIST) != DECISION_DENY)
        strv_add(&wall->listable, "/");
    if (asks || policy_default(policy, KIND_FILE, OP_WRITE) != DECISION_DENY)
        strv_add(&wall->changeable, "/");

    for (size_t i = 0, count = policy_file_pattern_count(policy); i < count; i++) {
        struct file_pattern pattern = policy_file_pattern_at(policy, i);
        if (pattern.decision == DECISION_REDIRECT)
            add_redirect(wall, &pattern);
        else if (pattern.decision != DECISION_DENY)
            add_grant(wall, &pattern, pattern.prefix);
    }
}

static bool belongs_to_system(const char *name)
{
    static const char *const names[] = {".",     "..",    "bin",    "boot", "efi", "etc", "lib",
                                        "lib32", "lib64", "libx32", "sbin", "sys", "usr"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(names[i], name))
            return true;
    return false;
}

/* An ordinary user cannot change the system's trees anyway. Root can, even without capabilities, and there
 * the wall still guards the programs and settings that run outside the session. */
void wall_plan_live_grants(struct wall *wall)
{
    strv_add_unique(&wall->listable, "/");
    strv_add_unique(&wall->changeable, "/usr/local");
    DIR *root = opendir("/");
    for (const struct dirent *entry; root && (entry = readdir(root));) {
        AUTO_FREE char *path = xasprintf("/%s", entry->d_name);
        struct stat found;
        if (!belongs_to_system(entry->d_name) && lstat(path, &found) == 0 && S_ISDIR(found.st_mode))
            strv_add_unique(&wall->changeable, path);
    }
    if (root)
        closedir(root);
}

bool wall_admits_reading(const struct wall *wall, const char *path)
{
    return !wall->restricts_reading || is_covered(&wall->readable, path);
}

/* A pattern that starts at the root, such as one for a name at any depth, works wherever the wall lets it. */
bool wall_admits_changing(const struct wall *wall, const char *path)
{
    return !wall->restricts_files || text_equal(path, "/") || is_covered(&wall->changeable, path);
}
