#include "tracer/path/folding.h"

#include "policy/spelling.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "tracer/path/object.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

enum {
    EXFAT_MAGIC = 0x2011bab0,
    SHORT_NAME_MAX = 8 + 1 + 3
};

/* Whether a directory lists an entry under exactly this name. */
static bool is_listed(DIR *entries, const char *name)
{
    rewinddir(entries);
    for (const struct dirent *entry; (entry = readdir(entries));)
        if (text_equal(entry->d_name, name))
            return true;
    return false;
}

/* Network and FUSE file systems do not say whether they fold. So this looks an entry up in the other case. */
static bool finds_other_case(DIR *entries)
{
    for (const struct dirent *entry; (entry = readdir(entries));) {
        AUTO_FREE char *other = xstrdup(entry->d_name);
        for (char *at = other; *at; at++)
            *at = (char)(isupper((unsigned char)*at) ? tolower((unsigned char)*at)
                                                     : toupper((unsigned char)*at));
        struct identity id;
        if (text_equal(other, entry->d_name) || identity_read(dirfd(entries), entry->d_name, &id))
            continue;
        return identity_read(dirfd(entries), other, &id) == 0 && !is_listed(entries, other);
    }
    return true;
}

bool directory_folds(char *path)
{
    struct statfs system;
    while (statfs(*path ? path : "/", &system) < 0) {
        if ((errno != ENOENT && errno != ENOTDIR) || !*path)
            return true;
        *strrchr(path, '/') = '\0';
    }
    if (system.f_type == MSDOS_SUPER_MAGIC || system.f_type == EXFAT_MAGIC)
        return true;
    if (system.f_type == BTRFS_SUPER_MAGIC || system.f_type == PROC_SUPER_MAGIC ||
        system.f_type == SYSFS_MAGIC)
        return false;
    AUTO_DIR DIR *entries = opendir(*path ? path : "/");
    if (!entries)
        return true;
    /* These fold only in directories that have the flag. A kernel that cannot report flags has no such one.
     */
    int flags = 0;
    if (system.f_type == EXT4_SUPER_MAGIC || system.f_type == F2FS_SUPER_MAGIC ||
        system.f_type == TMPFS_MAGIC || system.f_type == OVERLAYFS_SUPER_MAGIC)
        return ioctl(dirfd(entries), FS_IOC_GETFLAGS, &flags) == 0 && (flags & FS_CASEFOLD_FL);
    return finds_other_case(entries);
}

/* Whether each component in which the two paths differ lies in a directory that folds case. */
static bool are_joined(const char *path, const char *other)
{
    for (const char *at = path; *at && *other;) {
        size_t length = strcspn(at + 1, "/") + 1, other_length = strcspn(other + 1, "/") + 1;
        AUTO_FREE char *parent = xstrndup(path, (size_t)(at - path));
        if ((length != other_length || memcmp(at, other, length) != 0) && !directory_folds(parent))
            return false;
        at += length;
        other += other_length;
    }
    return true;
}

static bool has_restricted_spelling(const struct policy *policy, const struct request *request,
                                    const char *path, struct plain_name *memo)
{
    bool memorable = memo && request->kind == KIND_FILE && !request_brings_names_below(request);
    if (memorable && memo->policy == policy && text_equal(memo->path.data, path))
        return false;
    AUTO_STRV struct strv spellings = {0};
    policy_respell(policy, request, path, &spellings);
    if (memorable && !spellings.count) {
        memo->policy = policy;
        buf_set(&memo->path, path);
    }
    for (size_t i = 0; i < spellings.count; i++)
        if (are_joined(path, spellings.items[i]))
            return true;
    return false;
}

void folding_add_fact(const struct policy *policy, struct request *request, struct plain_name *memo)
{
    if (request->refusal || (request->facts & (FACT_FOLDS_CASE | FACT_FUTILE)))
        return;
    if (has_restricted_spelling(policy, request, request->target, memo) ||
        (request_new_name(request) && has_restricted_spelling(policy, request, request->second, memo)))
        request->facts |= FACT_FOLDS_CASE;
}

static bool may_be_short_name(const char *component, size_t length)
{
    const char *tilde = memrchr(component, '~', length);
    while (length && component[length - 1] == '.')
        length--;
    /* A character can take three bytes. */
    return tilde && isdigit((unsigned char)tilde[1]) && length <= (size_t)3 * SHORT_NAME_MAX;
}

/* `name` ends in a slash and a component that may be a short name. */
static bool expand_last(struct buf *name)
{
    size_t start = (size_t)(path_basename(name->data) - name->data);
    AUTO_FREE char *parent = xstrndup(name->data, start), *scratch = xstrndup(name->data, start - 1);
    /* An open file keeps its inode number on vfat, which otherwise makes one up for each lookup. */
    AUTO_OBJECT struct object object = NO_OBJECT;
    if (object_open(&object, AT_FDCWD, name->data, O_NOFOLLOW, 0) || !directory_folds(scratch))
        return true;
    AUTO_DIR DIR *entries = opendir(parent);
    if (!entries || is_listed(entries, name->data + start))
        return entries != NULL;
    rewinddir(entries);
    for (const struct dirent *entry; (entry = readdir(entries));) {
        struct identity id;
        if (identity_read(dirfd(entries), entry->d_name, &id) == 0 && identity_same(&id, &object.id)) {
            buf_truncate(name, start);
            buf_add_str(name, entry->d_name);
            return true;
        }
    }
    return false;
}

bool folding_expand_short_names(struct buf *name)
{
    if (name->data[0] != '/' || !strchr(name->data, '~'))
        return true;
    AUTO_FREE char *given = xstrdup(name->data);
    bool known = true;
    buf_truncate(name, 0);
    for (const char *at = given; *at;) {
        size_t length = strcspn(at + 1, "/") + 1;
        buf_add(name, at, length);
        if (may_be_short_name(at, length))
            known &= expand_last(name);
        at += length;
    }
    return known;
}
