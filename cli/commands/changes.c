#include "cli/commands/changes.h"

#include "audit/steps/steps.h"
#include "audit/undo/restore/plan.h"
#include "cli/commands/session.h"
#include "cli/directories.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/units.h"

#define MAX_MISTAKEN_STEP 999

const struct cli_option changes_options[] = {
    {.name = "step", .value = "N|last", .help = "Only this step; 'last' is the last that changed a file"},
    {.name = "prompt", .value = "N|last", .help = "Only the steps of this prompt; 'last' likewise"},
    {.name = "since", .value = "N|last", .help = "Step N, and everything that came after its start"},
    {0},
};

/* One of those options, as it was given. */
struct choice {
    const char *option; /* NULL: the whole session */
    uint32_t number;    /* 0: last */
};

/* By the text alone: the path may be gone, or have become a symlink. */
static char *normalise(const char *base, const char *given)
{
    AUTO_FREE char *joined = given[0] == '/' ? xstrdup(given) : path_child(base, given);
    struct buf path = {0};
    char *position = NULL;
    for (const char *part = strtok_r(joined, "/", &position); part; part = strtok_r(NULL, "/", &position)) {
        if (text_equal(part, "..") && path.length > 0)
            buf_truncate(&path, (size_t)(strrchr(path.data, '/') - path.data));
        else if (!text_equal(part, ".") && !text_equal(part, ".."))
            buf_printf(&path, "/%s", part);
    }
    if (path.length == 0)
        buf_add_char(&path, '/');
    return buf_take(&path);
}

/* A relative path starts at the working directory if that is in the workspace, and else at the workspace. */
static char *locate(const char *workspace, const char *given)
{
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    AUTO_FREE char *path = normalise(cwd && path_below(cwd, workspace) ? cwd : workspace, given);
    if (path_below(path, workspace))
        return TAKE(path);
    /* It may reach the workspace through a symlink, as $PWD often does. */
    for (char *end = strchrnul(path + 1, '/');; end = strchrnul(end + 1, '/')) {
        AUTO_FREE char *prefix = xstrndup(path, (size_t)(end - path));
        AUTO_FREE char *resolved = directories_resolve(prefix);
        if (path_below(resolved, workspace))
            return xasprintf("%s%s", resolved, end);
        if (!*end)
            return TAKE(path);
    }
}

static int explain(const struct session_entry *session, const struct error *err)
{
    if (err->code == ENOENT)
        return cli_failf(EXIT_BAD_SESSION,
                         "session %s has no undo store: it ran with --no-undo, or never started",
                         session->id);
    if (err->code == EBUSY)
        return cli_failf(EXIT_NO, "another undo of session %s is running", session->id);
    cli_fail(EXIT_BAD_SESSION, err);
    if (err->code == EBADMSG)
        cli_say("nothing was changed; 'agenttrace undo --force' restores what the rest of the journal knows");
    return EXIT_BAD_SESSION;
}

static int read_choice(const struct arguments *arguments, struct choice *out)
{
    for (const struct cli_option *option = changes_options; option->name; option++) {
        const char *value = arguments_value(arguments, option->name);
        uint64_t number = 0;
        struct error ignored;
        if (!value)
            continue;
        if (out->option)
            return cli_failf(EXIT_USAGE, "--%s and --%s cannot be given together", out->option, option->name);
        if (!text_equal(value, "last") &&
            (number_parse(value, INT32_MAX - 1, &number, &ignored) < 0 || !number))
            return cli_failf(EXIT_USAGE, "--%s takes a number from 1, or 'last', not '%s'", option->name,
                             value);
        *out = (struct choice){option->name, (uint32_t)number};
    }
    return 0;
}

/* The store alone is enough for a step, so that a lost record does not take `undo` with it. */
static int select_step(struct changes *changes, struct choice choice, const struct step_list *steps)
{
    const char *id = changes->session.id;
    /* A live session's record can be a moment behind its store. */
    const struct undo_store *store = changes->store;
    if (steps && choice.number > steps->count &&
        choice.number > store->segments[store->segment_count - 1].head.step)
        return cli_failf(EXIT_NO, "session %s has no step %u; 'agenttrace steps %s' lists its %zu", id,
                         choice.number, id, steps->count);
    bool since = text_equal(choice.option, "since");
    changes->selection = (struct selection){since ? SCOPE_SINCE : SCOPE_STEPS, choice.number, choice.number};
    return 0;
}

static int select_prompt(struct changes *changes, uint32_t prompt, const struct step_list *steps)
{
    const char *id = changes->session.id;
    struct selection *selection = &changes->selection;
    if (steps->prompt_count == 0)
        return cli_failf(EXIT_NO, "no prompts are known for session %s; use --step or --since", id);
    if (prompt == 0)
        return cli_failf(EXIT_NO,
                         "the last step that changed a file has no known prompt; use --step or --since");
    if (prompt > steps->prompt_count)
        return cli_failf(EXIT_NO, "session %s has no prompt %u; 'agenttrace steps %s' lists its %zu", id,
                         prompt, id, steps->prompt_count);
    selection->scope = SCOPE_STEPS;
    changes->none = !steps_of_prompt(steps, prompt, &selection->first, &selection->last);
    return 0;
}

static int select_changes(struct changes *changes, struct choice choice)
{
    AUTO_READER struct reader *reader = NULL;
    AUTO_STEPS struct step_list steps = {0};
    bool last = changes->last = choice.number == 0;
    struct error err;
    if (changes->store->format == 1)
        return cli_failf(EXIT_NO, "session %s was recorded without steps, so it can only be taken as a whole",
                         changes->session.id);
    if (last && plan_last_step(changes->store, &choice.number, &err) < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);
    changes->none = choice.number == 0;
    if (changes->none)
        return 0;
    bool known = session_open(&changes->session, &reader, &err) == 0 && steps_load(reader, &steps, &err) == 0;
    if (!text_equal(choice.option, "prompt"))
        return select_step(changes, choice, known && !last ? &steps : NULL);
    if (!known)
        return cli_fail(EXIT_BAD_SESSION, &err);
    if (last)
        choice.number = choice.number <= steps.count ? steps.items[choice.number - 1].prompt : 0;
    return select_prompt(changes, choice.number, &steps);
}

static bool is_step_of_last_session(const char *word)
{
    AUTO_FREE char *workspace = directories_workspace();
    AUTO_SESSION_ENTRY struct session_entry last = {0};
    AUTO_READER struct reader *reader = NULL;
    AUTO_STEPS struct step_list steps = {0};
    uint64_t number = 0;
    struct error ignored;
    return word[0] != '0' && number_parse(word, MAX_MISTAKEN_STEP, &number, &ignored) == 0 &&
           sessions_find(directories_sessions(), &(struct session_query){.workspace = workspace}, &last,
                         &ignored) == 0 &&
           session_open(&last, &reader, &ignored) == 0 && steps_load(reader, &steps, &ignored) == 0 &&
           number <= steps.count;
}

static int find_session(const struct arguments *arguments, struct choice choice,
                        struct session_entry *session)
{
    const char *name = arguments_operand(arguments, 0);
    /* `undo 3` most likely means step 3. Taken as the start of an id, it would undo all of some session. */
    if (name && !choice.option && is_step_of_last_session(name))
        return cli_failf(
            EXIT_BAD_SESSION,
            "for step %s, give '--step %s'; for a session, give at least four characters of its id", name,
            name);
    int status = cli_session_find(name, session);
    if (status == 0 && session->directory)
        return 0;
    struct error err;
    AUTO_READER struct reader *reader = NULL;
    if (status == 0 && session_open(session, &reader, &err) == 0)
        return cli_failf(EXIT_BAD_SESSION,
                         "%s is only a record: earlier contents stay in the session's own directory",
                         session->database);
    if (status == 0)
        cli_say("%s is not a session", name);
    if (name && arguments_paths(arguments)->count == 0)
        cli_say("to name a path, put '--' before it");
    return EXIT_BAD_SESSION;
}

int changes_open(const struct arguments *arguments, unsigned store_flags, struct changes *out)
{
    const struct strv *paths = arguments_paths(arguments);
    if (strv_contains(paths, ""))
        return cli_failf(EXIT_USAGE, "a PATH cannot be empty; '.' names the working directory");
    const struct session_entry *session = &out->session;
    struct choice choice = {0};
    int status = read_choice(arguments, &choice) ?: find_session(arguments, choice, &out->session);
    if (status != 0)
        return status;
    struct error err;
    if (undo_store_open(session->directory, store_flags, &out->store, &err) < 0)
        return explain(session, &err);
    /* A supervisor from before steps would not notice that its files are being restored. */
    if (store_flags & STORE_WRITABLE && out->store->live && out->store->format == 1)
        return cli_failf(EXIT_NO,
                         "session %s is still running; wait for it, or end it with 'agenttrace stop %s'",
                         session->id, session->id);
    for (size_t i = 0; i < paths->count; i++)
        strv_add_owned(&out->paths, locate(out->store->extent.workspace, paths->items[i]));
    return choice.option ? select_changes(out, choice) : 0;
}

void changes_close(struct changes *changes)
{
    session_entry_free(&changes->session);
    undo_store_close(&changes->store);
    strv_free(&changes->paths);
}
