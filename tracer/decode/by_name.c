#include "tracer/decode/by_name.h"

#include "tracer/pin/room.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static bool has_twin(const struct call *call)
{
    int number = call->given_number;
    if (number == SYS_utimensat)
        return (int)call->given[0] >= 0 && !call->given[1];
    return number == SYS_fchmod || number == SYS_fchown || number == SYS_fsetxattr ||
           number == SYS_fremovexattr;
}

static bool is_wanted(const struct task *task)
{
    return task->sharers->count > 1 && !task->process->filtered && has_twin(&task->call);
}

void by_name_offer(struct task *task, const struct operand *operand)
{
    const struct lookup *lookup = &operand->lookup;
    if (!is_wanted(task) || !lookup->direct.length ||
        (lookup->facts & (FACT_SYMLINK | FACT_SPECIAL | FACT_SCRATCH)))
        return;
    /* These calls fail on an O_PATH descriptor. Its link in /proc has no permission bits. */
    char path[48];
    struct stat link;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", task->tid, operand->dirfd);
    if (lstat(path, &link) < 0 || !(link.st_mode & S_IRWXU))
        return;
    /* Something may have been mounted over the name since the file was opened. */
    struct identity opened;
    if (identity_read_target(AT_FDCWD, path, &opened) || !identity_same(&opened, &lookup->object.id) ||
        opened.mount != lookup->object.id.mount)
        return;
    task->call.plan.offers |= BY_CALL_BY_NAME;
    task->call.plan.room += lookup->direct.length + 1;
}

void by_name_prepare(struct task *task, const struct operand *operand)
{
    struct call *call = &task->call;
    const uint64_t *given = call->given;
    uint64_t path = room_pin(task, operand->lookup.direct.data, operand->lookup.direct.length + 1);
    if (call->given_number == SYS_fsetxattr || call->given_number == SYS_fremovexattr) {
        call->number = call->given_number == SYS_fsetxattr ? SYS_lsetxattr : SYS_lremovexattr;
        call->args[0] = path;
        return;
    }
    call->args[0] = (uint64_t)AT_FDCWD;
    call->args[1] = path;
    if (call->given_number == SYS_fchmod) {
        call->number = SYS_fchmodat;
        call->args[2] = given[1];
    } else if (call->given_number == SYS_fchown) {
        call->number = SYS_fchownat;
        call->args[2] = given[1];
        call->args[3] = given[2];
        call->args[4] = AT_SYMLINK_NOFOLLOW;
    } else {
        call->args[3] = AT_SYMLINK_NOFOLLOW;
    }
}
