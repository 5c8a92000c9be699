#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/which.h"
#include "tracer/call/verdict.h"
#include "tracer/debug/debug.h"
#include "tracer/decode/decoders.h"
#include "tracer/decode/executable.h"
#include "tracer/decode/operand.h"
#include "tracer/pin/room.h"
#include "tracer/supervisor.h"
#include "tracer/task/memory.h"
#include "tracer/task/process.h"
#include "tracer/task/procfs.h"

#include <fcntl.h>
#include <sys/syscall.h>

/* What the exec was judged to run, kept for the second look. */
struct exec_intent {
    struct strv argv;
    struct executable executable;
};

void exec_intent_free(struct exec_intent *intent)
{
    if (!intent)
        return;
    strv_free(&intent->argv);
    executable_free(&intent->executable);
    free(intent);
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
    exec_intent_free(task->call.exec);
    task->call.exec = xcalloc(1, sizeof *task->call.exec);
    lookup_path(task, &query, &operand->lookup);
    executable_inspect(task, &operand->lookup, &task->call.exec->executable);
}

static void prepare_replacement(struct task *task)
{
    struct call *call = &task->call;
    const struct strv *argv = &call->exec->argv;
    AUTO_FREE uint64_t *pointers = xcalloc(argv->count + 1, sizeof *pointers);
    for (size_t i = 0; i < argv->count; i++)
        pointers[i] = room_pin(task, argv->items[i], strlen(argv->items[i]) + 1);
    call->number = SYS_execve;
    call->args[0] = operand_pin_path(task, &call->operands[0]);
    call->args[1] = room_pin(task, pointers, (argv->count + 1) * sizeof *pointers);
    call->args[2] = call_arg(call, call->spec->text + 1);
}

/* Plans to run the rule's command in place of the task's, if the policy allows that one. */
static void redirect(struct task *task, struct plan_item *original)
{
    struct call *call = &task->call;
    struct operand *operand = &call->operands[0];
    AUTO_BUF struct buf text = {0};
    AUTO_STRV struct strv words = {0};
    verdict_redirect_command(&original->verdict, original->request, &text);
    strv_add_packed(&words, &text);
    /* Each word needs a pointer, and padding. */
    size_t room = PATH_MAX + text.length + (words.count + 2) * 2 * sizeof(uint64_t);
    if (!words.count || room > (AREA_END - AREA_START) / 2) {
        plan_fail(task, E2BIG, "the replacement is empty, or too long");
        return;
    }
    AUTO_FREE char *line = strv_join(&words, " ");
    plan_note(original, NOTE_REDIRECT, line);

    /* The supervisor's PATH is used, because the task chooses its own. */
    operand->dirfd = AT_FDCWD;
    AUTO_FREE char *found =
        strchr(words.items[0], '/') ? xstrdup(words.items[0]) : which(words.items[0], getenv("PATH"));
    buf_set(&operand->path, found ? found : "");
    if (!operand->path.length || operand->path.length >= PATH_MAX) {
        plan_fail(task, EACCES, "the replacement was not found");
        return;
    }
    inspect(task, true);
    call->exec->argv = words;
    words = (struct strv){0};
    const struct request request = describe(task, &call->exec->argv);
    if (call->exec->executable.error)
        plan_add_futile(task, &request, call->exec->executable.error);
    else if (plan_add(task, &request)->effect == DECISION_REDIRECT)
        plan_fail(task, EACCES, "a redirect leads to another redirect");
    call->plan.room = room;
    call->plan.prepare = prepare_replacement;
}

static void refuse_under_debugger(struct task *task, struct request request)
{
    request.refusal = REFUSAL_DEBUGGER;
    plan_note(plan_add(task, &request), NOTE_REASON,
              "rules with `programs` give this program rights that its debugger lacks");
}

void decode_exec(struct task *task)
{
    enum {
        EXECVE_CHECK = 0x10000
    };
    struct call *call = &task->call;
    const struct syscall_spec *spec = call->spec;
    uint32_t flags = (uint32_t)call_arg(call, spec->flags);
    int code = flags & ~(uint32_t)(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | EXECVE_CHECK)
                   ? EINVAL
                   : operand_read(task, &call->operands[0], spec->fd, spec->path,
                                  flags & AT_EMPTY_PATH ? EMPTY_IS_FD : EMPTY_FAILS);
    if (code) {
        plan_unreadable(task, code);
        return;
    }
    inspect(task, !(flags & AT_SYMLINK_NOFOLLOW));
    call->plan.premises = RESTS_ON_NAME | RESTS_ON_BYTES;
    call->plan.offers = BY_SECOND_LOOK;
    code = memory_read_vector(task->tid, call_arg(call, spec->text), &call->exec->argv);
    const struct request request = describe(task, &call->exec->argv);
    if (call->exec->executable.error)
        plan_add_futile(task, &request, call->exec->executable.error);
    else if (code)
        plan_unreadable(task, code);
    else if (debug_forbids_program(task, request.interpreter ?: request.target))
        refuse_under_debugger(task, request);
    else if (plan_add(task, &request)->effect == DECISION_REDIRECT)
        redirect(task, &call->plan.items[0]);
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
    const struct exec_intent *intent = call->exec;
    const struct strv *prefix = &intent->executable.prefix;
    const struct operand *operand = &call->operands[0];
    size_t judged = intent->argv.count ? intent->argv.count : 1;
    if (!argv->items || !identity_same(image, &intent->executable.image) ||
        argv->count != prefix->count + judged)
        return false;
    if (!prefix->count)
        return same_words(argv->items, intent->argv.items, intent->argv.count);
    bool named = operand->dirfd != AT_FDCWD || text_equal(argv->items[prefix->count], operand->path.data);
    return named && same_words(argv->items, prefix->items, prefix->count) &&
           (judged == 1 || same_words(argv->items + prefix->count + 1, intent->argv.items + 1, judged - 1));
}

/* The task runs something else than was judged. This judges that, though it is too late to wait for the user
 * or to redirect. */
static bool may_run(struct task *task, const char *program, const struct strv *argv, bool readable)
{
    const struct exec_intent *intent = task->call.exec;
    size_t skipped = intent->executable.prefix.count;
    struct request request = describe(task, argv);
    if (skipped && argv->items && argv->count > skipped &&
        text_equal(program, intent->executable.interpreter.data)) {
        request.argv += skipped;
        request.argc -= skipped;
        request.second = request.argv[0];
    } else {
        request.target = request.second = program;
        request.interpreter = NULL;
    }
    request.refusal = readable ? REFUSAL_NONE : REFUSAL_UNREADABLE;

    static const char reason[] = "the command changed after it was judged, so the process was killed";
    struct call *call = &task->call;
    const struct tracer_options *options = &task->tracer->options;
    rows_conclude(&call->rows, &options->sink, RESULT_NOT_OBSERVED);
    size_t first = call->plan.count;
    enum decision effect = plan_add(task, &request)->effect;
    bool asked = verdicts_carry_out(task, first) == PARK_CONSENT;
    if (asked) {
        /* A kept row's question is withdrawn when the task dies. */
        rows_report(&call->rows, &options->sink, EACCES);
        rows_keep(&call->rows, &options->approval, false);
    }
    if (asked || effect == DECISION_REDIRECT)
        verdict_fail(task, EACCES, reason);
    else if (call->plan.answered)
        verdict_note(task, NOTE_REASON, reason);
    return !call->plan.answered;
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
    exec_intent_free(TAKE(call->exec));
    if (allowed)
        process_replace(task, buf_str(&text), &argv);
    else
        kill(task->tid, SIGKILL);
}
