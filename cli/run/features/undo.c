/* Keeps what the session's changes replace, for `diff` and `undo`. */
#include "audit/undo/capture/keeper.h"
#include "cli/run/run.h"
#include "cli/run/shown.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#define DEFAULT_CAP (UINT64_C(2) << 30)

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
                                          .context = undo};
    return !undo->off && keeper_new(&wanted, &undo->keeper, err) < 0 ? EXIT_CANNOT_RECORD : 0;
}

static void finish(struct run *run, void *state)
{
    struct undo *undo = state;
    keeper_close(undo->keeper);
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
    .finish = finish,
};
