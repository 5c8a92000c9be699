#include "tracer/decode/copy.h"

#include "policy/copy.h"
#include "policy/util/file.h"
#include "policy/util/text.h"
#include "tracer/call/verdict.h"
#include "tracer/pin/room.h"
#include "tracer/supervisor.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define COPY_NAME "agenttrace-settings-copy"

static void prepare_copy(struct task *task, unsigned flags)
{
    task->call.number = SYS_memfd_create;
    task->call.args[0] = room_pin(task, COPY_NAME, sizeof COPY_NAME);
    task->call.args[1] = MFD_ALLOW_SEALING | flags;
}

static void prepare_inherited(struct task *task)
{
    prepare_copy(task, 0);
}

static void prepare_closed_on_exec(struct task *task)
{
    prepare_copy(task, MFD_CLOEXEC);
}

/* Another thread may have put a different file at that number, and the supervisor must not write to that. */
static int open_copy(const struct task *task, long number)
{
    char path[64];
    AUTO_OBJECT struct object copy = NO_OBJECT;
    AUTO_BUF struct buf name = {0};
    snprintf(path, sizeof path, "/proc/%d/fd/%ld", task->tid, number);
    if (object_open(&copy, AT_FDCWD, path, 0, 0) || object_read_name(&copy, &name) < 0 || copy.id.links ||
        !S_ISREG(copy.id.mode) || !text_equal(name.data, "/memfd:" COPY_NAME " (deleted)"))
        return -1;
    snprintf(path, sizeof path, "/proc/self/fd/%d", copy.fd);
    return open(path, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
}

static long fill(struct task *task, long result)
{
    if (result < 0)
        return result;
    const struct buf *text = &task->call.text;
    AUTO_CLOSE int fd = open_copy(task, result);
    if (fd >= 0 && fd_write_all(fd, buf_str(text), text->length) == 0 && fchmod(fd, S_IRUSR | S_IWUSR) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) == 0)
        return result;
    verdict_note(task, NOTE_REASON, "the copy of the settings could not be handed over");
    return -EIO;
}

bool copy_plan(struct task *task, const struct request *request, uint64_t flags)
{
    const struct tracer_options *options = &task->tracer->options;
    struct call_plan *plan = &task->call.plan;
    if (request->operation != OP_READ || (flags & O_CREAT) || !options->make_copy)
        return false;
    struct request copy = *request;
    copy.program = task->process->program->path;
    const struct verdict verdict = verdict_for(task, &copy);
    const char *kind = policy_copy_kind(options->policy, &copy, &verdict);
    if (!kind || !options->make_copy(kind, request->target, &task->call.text))
        return false;
    copy.facts |= FACT_SETTINGS_COPY;
    plan_add(task, &copy);
    if (verdict_frees_reads(task))
        return true;
    plan->room += sizeof COPY_NAME;
    plan->prepare = flags & O_CLOEXEC ? prepare_closed_on_exec : prepare_inherited;
    plan->finish = fill;
    return true;
}
