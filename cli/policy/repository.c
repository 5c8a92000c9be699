#include "cli/policy/repository.h"

#include "cli/directories.h"
#include "policy/util/alloc.h"
#include "policy/util/digest.h"
#include "policy/util/file.h"
#include "policy/util/path.h"
#include "policy/util/text.h"
#include "policy/util/yaml.h"

#include <fcntl.h>
#include <sys/stat.h>

static int read_in(const char *directory, struct repository_policy *out, struct error *err)
{
    AUTO_FREE char *path = path_child(directory, REPOSITORY_POLICY);
    /* A checkout can hold anything under that name, a link to a FIFO or a device too. */
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat info;
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || (errno == EACCES && stat(path, &info) < 0)))
        return 0;
    if (fd >= 0 && (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode)))
        return error_set(err, 0, "%s is not a regular file", path);
    if (fd < 0 || fd_read_all(fd, YAML_MAX_BYTES, &out->text) < 0)
        return error_set(err, errno, "cannot read %s", path);
    out->path = TAKE(path);
    return 0;
}

int repository_policy_read(const char *workspace, const char *git_root, struct repository_policy *out,
                           struct error *err)
{
    if (read_in(workspace, out, err) < 0)
        return -1;
    return out->path || text_equal(workspace, git_root) ? 0 : read_in(git_root, out, err);
}

void repository_policy_free(struct repository_policy *policy)
{
    free(TAKE(policy->path));
    buf_free(&policy->text);
}

/* One file for each policy, named by the hash of its path, holding a line as sha256sum prints it. */
static void describe_entry(const struct repository_policy *policy, struct buf *file, struct buf *line)
{
    buf_printf(file, "%s/trusted/%s", directories_state(), digest_of(policy->path, strlen(policy->path)).hex);
    buf_printf(line, "%s  %s\n", digest_of(buf_str(&policy->text), policy->text.length).hex, policy->path);
}

enum trust repository_policy_trust(const struct repository_policy *policy)
{
    AUTO_BUF struct buf file = {0};
    AUTO_BUF struct buf line = {0};
    AUTO_BUF struct buf stored = {0};
    describe_entry(policy, &file, &line);
    if (file_read_at(AT_FDCWD, file.data, YAML_MAX_BYTES, &stored) < 0)
        return TRUST_NONE;
    return text_equal(buf_str(&stored), line.data) ? TRUST_CURRENT : TRUST_STALE;
}

int repository_policy_set_trust(const struct repository_policy *policy, bool trusted, struct error *err)
{
    AUTO_BUF struct buf file = {0};
    AUTO_BUF struct buf line = {0};
    describe_entry(policy, &file, &line);
    if (!trusted)
        return unlink(file.data) < 0 && errno != ENOENT ? error_set(err, errno, "cannot remove %s", file.data)
                                                        : 0;
    AUTO_FREE char *store = xstrndup(file.data, (size_t)(path_basename(file.data) - file.data) - 1);
    if (directory_make(store, 0700, err) < 0)
        return -1;
    return file_replace(file.data, line.data, line.length, 0600, err);
}
