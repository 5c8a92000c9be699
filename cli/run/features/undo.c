/* Keeps what the session's changes replace, for `diff` and `undo`. */
#include "audit/steps/live/tracker.h"
#include "audit/undo/capture/keeper.h"
#include "audit/undo/fs/node.h"
#include "cli/control/notice.h"
#include "cli/run/run.h"
#include "cli/run/shown.h"
#include "policy/policy.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#define DEFAULT_CAP (UINT64_C(2) << 30)
#define UNKEPT_NAMED_MAX 5

static const char *const default_rebuildable[] = {"node_modules", "target",  ".venv",
                                                  ".tox",         ".gradle", ".next"};

static const struct cli_option options[] = {
    {.name = "no-undo", .configurable = true, .help = "Keep nothing for diff and undo; deletes are final"},
    {.name = "undo-max-size",
     .value = "SIZE",
     .configurable = true,
     .help = "Keep at most this much for undo (default 2G)"},
    {.name = "undo-skip",
     .value = "NAME|GLOB",
     .repeatable = true,
     .configurable = true,
     .help =
         "A rebuildable directory that undo does not keep; replaces the usual ones (node_modules, target, "
         "...) unless 'default' is given too; 'none' keeps all"},
    {0},
};

struct undo {
    struct run *run;
    bool off;
    uint64_t cap;
    struct strv rebuildable;
    struct keeper *keeper;
    unsigned refusals;
    char *first_refusal;

    /* Written under the keeper's lock. */
    size_t unkept_count;
    struct strv unsaid; /* lines that wait for the terminal to be free */
    bool shed;
};

static enum hook_answer before(void *context, const struct event *event, uint64_t ticket, struct error *why)
{
    struct undo *undo = context;
    enum keeper_answer answer = keeper_before(undo->keeper, event, ticket, why);
    if (answer == KEEPER_REFUSE && undo->refusals++ == 0) {
        AUTO_BUF struct buf path = {0};
        shown_add_text(&path, undo->run->masker, event->request.target);
        undo->first_refusal =
            xasprintf("%s %s: %s", operation_name(event->request.operation), buf_str(&path), why->message);
    }
    static const enum hook_answer answers[] = {
        [KEEPER_PROCEED] = HOOK_PROCEED,
        [KEEPER_REFUSE] = HOOK_REFUSE,
        [KEEPER_WAIT] = HOOK_PARK,
        [KEEPER_BROKEN] = HOOK_ABORT,
    };
    return answers[answer];
}

static void after(void *context, const struct event *event, int code)
{
    const struct undo *undo = context;
    keeper_after(undo->keeper, event, code);
}

static void resume(void *context, uint64_t ticket)
{
    const struct undo *undo = context;
    tracer_answer(undo->run->tracer, ticket, true);
}

static uint32_t step_of(void *context, const struct event *event)
{
    const struct undo *undo = context;
    return step_tracker_change(undo->run->steps, event);
}

static void follow_step(void *context, enum step_moment moment, const struct live_step *step)
{
    const struct undo *undo = context;
    if (moment == STEP_BEGAN)
        keeper_begin_step(undo->keeper, step->number);
    else if (moment != STEP_NAMED)
        keeper_end_step(undo->keeper);
}

static bool owns(void *context, int pid)
{
    const struct undo *undo = context;
    return tracer_owns(undo->run->tracer, pid);
}

/* A line would be lost on an agent's screen, or spoil it. There it waits for the end, after a notice. */
static void say_now(struct undo *undo, const char *line)
{
    const struct run *run = undo->run;
    if (run->quiet)
        return;
    if (run->headless || !run->profile || !isatty(STDERR_FILENO)) {
        cli_say("%s", line);
    } else {
        if (!undo->unsaid.count)
            notice_show(run, line);
        strv_add(&undo->unsaid, line);
    }
}

static void unkept(void *context, const char *path, const char *reason)
{
    struct undo *undo = context;
    AUTO_BUF struct buf line = {0};
    if (!path && !undo->shed) {
        undo->shed = true;
        say_now(undo,
                "the undo store is full (--undo-max-size): the oldest steps can no longer be undone one "
                "by one");
    } else if (path && undo->unkept_count++ < UNKEPT_NAMED_MAX) {
        buf_add_str(&line, "not undoable: ");
        shown_add_text(&line, undo->run->masker, path_in_workspace(path, undo->run->workspace));
        buf_printf(&line, " (%s)", reason);
        say_now(undo, line.data);
    }
}

/* The trees that the user has granted for writing are followed like the workspace, and so is the place where
 * a commit goes. The agent's own state is not, even below such a tree: `undo` would take its conversation
 * back. */
static int follow_trees(struct undo *undo, const struct policy *policy, struct error *err)
{
    for (size_t i = 0; i < policy_file_pattern_count(policy); i++) {
        struct file_pattern pattern = policy_file_pattern_at(policy, i);
        struct rule_info rule = rule_describe(pattern.rule);
        if (!decision_grants(pattern.decision) || !(pattern.operations & 1U << OP_WRITE))
            continue;
        if (text_after(rule.source, "profile ") && pattern.shape != SHAPE_PATTERN)
            keeper_spare(undo->keeper, pattern.prefix);
        bool followed = text_equal(rule.source, "--rw") || text_equal(rule.source, "agenttrace allow") ||
                        text_equal(rule.name, "worktree-git-directory");
        if (followed && keeper_follow(undo->keeper, pattern.prefix, err) < 0)
            return -1;
    }
    AUTO_FREE char *git = path_child(policy_variable(policy, "GIT_ROOT"), ".git");
    return keeper_follow(undo->keeper, git, err);
}

static int add_rebuildable(struct undo *undo, const char *given, struct error *err)
{
    if (text_equal(given, "default")) {
        for (size_t i = 0; i < COUNT_OF(default_rebuildable); i++)
            strv_add_unique(&undo->rebuildable, default_rebuildable[i]);
        return 0;
    }
    const char *absolute = path_below(given, undo->run->workspace);
    AUTO_FREE char *pattern = xstrdup(absolute ?: (text_after(given, "./") ? given + 1 : given));
    for (size_t length = strlen(pattern); length > 0 && pattern[length - 1] == '/'; length--)
        pattern[length - 1] = '\0';
    /* A directory with all that is below it is that directory. */
    bool whole = text_ends_with(pattern, "/**");
    if (whole)
        pattern[strlen(pattern) - strlen("/**")] = '\0';
    if (!*pattern || text_equal(pattern, ".") || text_equal(pattern, "..") || strstr(pattern, "../"))
        return run_fail(EXIT_USAGE, err, 0, "--undo-skip: '%s' names no directory below the workspace",
                        given);
    const char *anywhere = text_after(pattern, "**/");
    AUTO_FREE char *stored = xasprintf("%s%s", whole && !strchr(pattern, '/') ? "/" : "",
                                       anywhere && !strchr(anywhere, '/') ? anywhere : pattern);
    if (!text_equal(stored, "none"))
        strv_add_unique(&undo->rebuildable, stored);
    return 0;
}

static int prepare(struct run *run, void *state, struct error *err)
{
    struct undo *undo = state;
    *undo = (struct undo){.run = run, .off = arguments_flag(run->arguments, "no-undo"), .cap = DEFAULT_CAP};
    const struct strv *skipped = arguments_values(run->arguments, "undo-skip");
    int status = arguments_size(run->arguments, "undo-max-size", &undo->cap, err);
    if (status == 0 && skipped->count == 0)
        status = add_rebuildable(undo, "default", err);
    for (size_t i = 0; i < skipped->count && status == 0; i++)
        status = add_rebuildable(undo, skipped->items[i], err);
    if (!undo->off)
        run->options.change = (struct change_hook){.context = undo, .before = before, .after = after};
    return status;
}

static void describe(const struct run *run, void *state, struct buf *out)
{
    const struct undo *undo = state;
    if (undo->off) {
        buf_add_str(out, "undo: off\n");
        return;
    }
    AUTO_FREE char *names = strv_join(&undo->rebuildable, " ");
    buf_printf(out, "undo: up to %s%s", shown_size(undo->cap).text, *names ? ", without " : "");
    shown_add_text(out, run->masker, names);
    buf_add_char(out, '\n');
}

static int start(struct run *run, void *state, struct error *err)
{
    struct undo *undo = state;
    const struct keeper_options wanted = {.session_dir = run->session_directory,
                                          .workspace = run->workspace,
                                          .cap = undo->cap,
                                          .rebuildable = &undo->rebuildable,
                                          .resume = resume,
                                          .step_of = step_of,
                                          .owns = owns,
                                          .unkept = unkept,
                                          .context = undo};
    if (undo->off)
        return 0;
    if (keeper_new(&wanted, &undo->keeper, err) < 0 || follow_trees(undo, run->policy, err) < 0)
        return EXIT_CANNOT_RECORD;
    step_tracker_listen(run->steps, (struct step_listener){undo, follow_step});
    return 0;
}

/* After a failure the tree is still followed, and its first change reports that the journal cannot be
 * written. */
static void follow_policy(struct run *run, void *state, const struct policy *next)
{
    (void)run;
    struct undo *undo = state;
    struct error ignored;
    if (undo->keeper)
        (void)!follow_trees(undo, next, &ignored);
}

static void finish(struct run *run, void *state)
{
    struct undo *undo = state;
    step_tracker_close(run->steps);
    keeper_close(undo->keeper);
    for (size_t i = 0; i < undo->unsaid.count; i++)
        run_say(run, "%s", undo->unsaid.items[i]);
    if (undo->unkept_count > UNKEPT_NAMED_MAX)
        run_say(run, "%zu more files are not undoable; 'agenttrace diff' names them",
                undo->unkept_count - UNKEPT_NAMED_MAX);
    strv_free(&undo->unsaid);
    if (undo->refusals == 1)
        run_say(run, "refused to %s. With --no-undo it would run, and be final.", undo->first_refusal);
    else if (undo->refusals > 1)
        run_say(run, "refused to %s. With --no-undo it and %u more would run, and be final.",
                undo->first_refusal, undo->refusals - 1);
    free(undo->first_refusal);
    strv_free(&undo->rebuildable);
}

const struct feature feature_undo = {
    .options = options,
    .state_size = sizeof(struct undo),
    .prepare = prepare,
    .describe = describe,
    .start = start,
    .follow_policy = follow_policy,
    .finish = finish,
};
