#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/which.h"
#include "tracer/call/verdict.h"
#include "tracer/decode/decoders.h"
#include "tracer/decode/executable.h"
#include "tracer/decode/operand.h"
#include "tracer/supervisor.h"
#include "tracer/task/memory.h"
#include "tracer/task/process.h"
#include "tracer/task/procfs.h"

#include <fcntl.h>
#include <sys/syscall.h>

/* What was judged, kept for the second look. */
struct exec_plan {
    struct strv argv;
    struct executable executable;
};

void exec_plan_free(struct exec_plan *plan)
{
    if (!plan)
        return;
    strv_free(&plan->argv);
    executable_free(&plan->executable);
    free(plan);
}

static struct request describe(const struct task *task, const struct strv *argv)
{
    const struct operand *operand = &task->call.operands[0];
    const struct executable *executable = &task->call.exec->executable;
    return (struct request){
        .kind = KIND_COMMAND,
        .operation = OP_EXEC,
        .facts = operand->lookup.facts & FACT_MISSING,
        .refusal = executable->refusal,
        .target = operand->lookup.name.data,
        .second = operand->path.length ? operand->path.data : operand->lookup.name.data,
        .interpreter = executable->interpreter.length ? executable->interpreter.data : NULL,
        .argv = (const char *const *)argv->items,
        .argc = argv->count,
        .depth = task->process->depth,
    };
}

static void inspect(struct task *task, bool follow)
{
    struct operand *operand = &task->call.operands[0];
    const struct lookup_query query = {
        .dirfd = operand->dirfd, .path = operand->path.data, .last = follow ? LAST_FOLLOW : LAST_NO_FOLLOW};
    exec_plan_free(task->call.exec);
    task->call.exec = xcalloc(1, sizeof *task->call.exec);
    lookup_path(task, &query, &operand->lookup);
    executable_inspect(task, &operand->lookup, &task->call.exec->executable);
}

static void pin_replacement(struct task *task, uint64_t environment)
{
    struct call *call = &task->call;
    const struct strv *argv = &call->exec->argv;
    AUTO_FREE uint64_t *pointers = xcalloc(argv->count + 1, sizeof *pointers);
    for (size_t i = 0; i < argv->count; i++)
        pointers[i] = call_pin(task, argv->items[i], strlen(argv->items[i]) + 1);
    call->number = SYS_execve;
    call->args[0] = operand_pin_path(task, &call->operands[0]);
    call->args[1] = call_pin(task, pointers, (argv->count + 1) * sizeof *pointers);
    call->args[2] = environment;
}

/* Runs the rule's command in place of the task's, if the policy allows that one. */
static enum step redirect(struct task *task, const struct request *original)
{
    struct call *call = &task->call;
    struct operand *operand = &call->operands[0];
    AUTO_BUF struct buf text = {0};
    AUTO_STRV struct strv words = {0};
    verdict_redirect_command(&call->event.verdict, original, &text);
    strv_add_packed(&words, &text);
    size_t room = PATH_MAX + text.length + (words.count + 2) * 2 * sizeof(uint64_t);
    if (!words.count || room > (AREA_END - AREA_START) / 2)
        return call_fail(call, E2BIG);
    enum step step = call_reserve(task, (uint32_t)room);
    if (step != STEP_RUN)
        return step;
    AUTO_FREE char *line = strv_join(&words, " ");
    judge_note(task, NOTE_REDIRECT, line);

    /* The supervisor's PATH is used, because the task chooses its own. */
    operand->dirfd = AT_FDCWD;
    AUTO_FREE char *found =
        strchr(words.items[0], '/') ? xstrdup(words.items[0]) : which(words.items[0], getenv("PATH"));
    buf_set(&operand->path, found ? found : "");
    if (!operand->path.length || operand->path.length >= PATH_MAX) {
        judge_note(task, NOTE_REASON, "the replacement was not found");
        return call_fail(call, EACCES);
    }
    inspect(task, true);
    call->exec->argv = words;
    words = (struct strv){0};
    struct request request = describe(task, &call->exec->argv);
    if (call->exec->executable.error)
        return operand_futile(task, &request, call->exec->executable.error);
    step = judge(task, &request);
    if (step == STEP_RUN && judge_decision(task) == DECISION_REDIRECT) {
        judge_note(task, NOTE_REASON, "a redirect leads to another redirect");
        return call_fail(call, EACCES);
    }
    if (step == STEP_RUN)
        pin_replacement(task, call_arg(call, call->spec->text + 1));
    return step;
}

enum step decode_exec(struct task *task)
{
    enum {
        EXECVE_CHECK = 0x10000
    };
    struct call *call = &task->call;
    const struct syscall_spec *spec = call->spec;
    uint32_t flags = (uint32_t)call_arg(call, spec->flags);
    if (flags & ~(uint32_t)(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | EXECVE_CHECK))
        return call_fail(call, EINVAL);
    enum step step = operand_read(task, &call->operands[0], spec->fd, spec->path,
                                  flags & AT_EMPTY_PATH ? EMPTY_IS_FD : EMPTY_FAILS);
    if (step != STEP_RUN)
        return step;
    inspect(task, !(flags & AT_SYMLINK_NOFOLLOW));
    struct exec_plan *plan = call->exec;
    int code = memory_read_vector(task->tid, call_arg(call, spec->text), &plan->argv);
    struct request request = describe(task, &plan->argv);
    if (plan->executable.error)
        return operand_futile(task, &request, plan->executable.error);
    if (code)
        return judge_unreadable(task, code);
    step = judge(task, &request);
    return step == STEP_RUN && judge_decision(task) == DECISION_REDIRECT ? redirect(task, &request) : step;
}

static bool same_words(char *const *a, char *const *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!text_equal(a[i], b[i]))
            return false;
    return true;
}

/* For a script, the kernel drops argv[0] and puts the interpreter's words and the script's name first. */
static bool runs_as_judged(const struct call *call, const struct identity *image, const struct strv *argv)
{
    const struct exec_plan *plan = call->exec;
    const struct strv *prefix = &plan->executable.prefix;
    const struct operand *operand = &call->operands[0];
    size_t judged = plan->argv.count ? plan->argv.count : 1;
    if (!argv->items || !identity_same(image, &plan->executable.image) ||
        argv->count != prefix->count + judged)
        return false;
    if (!prefix->count)
        return same_words(argv->items, plan->argv.items, plan->argv.count);
    bool named = operand->dirfd != AT_FDCWD || text_equal(argv->items[prefix->count], operand->path.data);
    return named && same_words(argv->items, prefix->items, prefix->count) &&
           (judged == 1 || same_words(argv->items + prefix->count + 1, plan->argv.items + 1, judged - 1));
}

/* Judges what really runs. It is too late to ask or to redirect. */
static bool may_run(struct task *task, const char *program, const struct strv *argv, bool readable)
{
    const struct exec_plan *plan = task->call.exec;
    size_t skipped = plan->executable.prefix.count;
    struct request request = describe(task, argv);
    if (skipped && argv->items && argv->count > skipped &&
        text_equal(program, plan->executable.interpreter.data)) {
        request.argv += skipped;
        request.argc -= skipped;
        request.second = request.argv[0];
    } else {
        request.target = request.second = program;
        request.interpreter = NULL;
    }
    request.refusal = readable ? REFUSAL_NONE : REFUSAL_UNREADABLE;
    rows_conclude(task, RESULT_NOT_OBSERVED);
    if (judge(task, &request) == STEP_RUN && judge_decision(task) != DECISION_REDIRECT)
        return true;
    rows_explain(task, "the command changed after it was judged, so the process was killed");
    return false;
}

void exec_complete(struct task *task)
{
    struct call *call = &task->call;
    AUTO_BUF struct buf text = {0};
    AUTO_STRV struct strv argv = {0};
    AUTO_OBJECT struct object image = NO_OBJECT;
    char link[40];
    snprintf(link, sizeof link, "/proc/%d/exe", task->tid);
    bool readable =
        object_open(&image, AT_FDCWD, link, 0, 0) == 0 && procfs_read(task->tid, "cmdline", &text) == 0;
    strv_add_packed(&argv, &text);
    if (!call->exec) {
        kill(task->tid, SIGKILL);
        return;
    }

    const struct executable *executable = &call->exec->executable;
    buf_set(&text,
            executable->prefix.count ? executable->interpreter.data : call->operands[0].lookup.name.data);
    bool allowed = true;
    if (PINNING && !(readable && runs_as_judged(call, &image.id, &argv))) {
        readable = readable &&
                   view_host_name(&task->view, &task->tracer->host, task->tid, &image, &text) != NAME_UNKNOWN;
        allowed = may_run(task, buf_str(&text), &argv, readable);
    }
    call_conclude(task, allowed ? 0 : EACCES);
    exec_plan_free(TAKE(call->exec));
    if (allowed)
        process_replace(task, buf_str(&text), &argv);
    else
        kill(task->tid, SIGKILL);
}
