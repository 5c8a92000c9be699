#include "tracer/call/permission.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "tracer/task/procfs.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

/* `mode` is of R_OK and W_OK. The supervisor's own rights are the task's or more. Under --user they are
 * root's, so the mode bits count too: an ACL can give no more than the group's bits show. */
static bool lacks_access(uid_t user, const char *path, int mode)
{
    struct stat info;
    if (faccessat(AT_FDCWD, path, mode, AT_EACCESS) < 0)
        return errno == EACCES || errno == EROFS || errno == EPERM;
    mode_t bits = mode == R_OK ? S_IRGRP | S_IROTH : S_IWGRP | S_IWOTH;
    return user != geteuid() && stat(path, &info) == 0 && info.st_uid != user && !(info.st_mode & bits);
}

static bool cannot_change_entry(uid_t user, const char *path)
{
    AUTO_FREE char *directory = xstrndup(path, (size_t)(path_basename(path) - path));
    return lacks_access(user, directory, W_OK);
}

static bool belongs_to_another(uid_t user, const char *path)
{
    struct stat info;
    return user != 0 && lstat(path, &info) == 0 && info.st_uid != user;
}

static bool lacks_file_permission(uid_t user, const struct request *request)
{
    const char *path = request->target;
    switch (request->operation) {
    case OP_READ:
    case OP_LIST:
        return lacks_access(user, path, R_OK);
    case OP_WRITE:
        return lacks_access(user, path, W_OK);
    case OP_CHMOD:
    case OP_CHOWN:
        /* Whoever may write a file may also set its times and some extended attributes. */
        return belongs_to_another(user, path) && lacks_access(user, path, W_OK);
    case OP_RENAME:
        return cannot_change_entry(user, path) || cannot_change_entry(user, request->second);
    case OP_LINK:
        return cannot_change_entry(user, request->second);
    default:
        return cannot_change_entry(user, path);
    }
}

bool permission_is_lacking(pid_t tid, const struct request *request)
{
    struct task_status status;
    if ((request->refusal != REFUSAL_NONE && request->refusal != REFUSAL_FOREIGN_PROCESS) ||
        procfs_status(tid, &status) < 0)
        return false;
    if (request->kind == KIND_SIGNAL)
        return kill(request->recipient, 0) < 0 && errno == EPERM;
    if (request->target[0] != '/' || (request->facts & FACT_CARRIED))
        return false;
    if (request->kind == KIND_UNIX)
        return (request->operation == OP_CONNECT || request->operation == OP_SEND) &&
               lacks_access(status.effective_uid, request->target, W_OK);
    return request->kind == KIND_FILE && lacks_file_permission(status.effective_uid, request);
}
