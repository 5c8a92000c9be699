/* `agenttrace allow`: widens a running session, and keeps the saved grants. */
#include "cli/commands/session.h"
#include "cli/control/client.h"
#include "cli/directories.h"
#include "cli/policy/openings.h"
#include "cli/policy/saved.h"
#include "cli/policy/setup.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/text.h"

static const struct cli_option grants[] = {
    {.name = "ro", .value = "PATH", .repeatable = true, .help = "Let it read a tree or glob"},
    {.name = "rw", .value = "PATH", .repeatable = true, .help = "Let it read and change a tree or glob"},
    {.name = "socket", .value = "PATH", .repeatable = true, .help = "Let it connect to a unix socket"},
    {.name = "allow",
     .value = "HOST[:PORT]",
     .repeatable = true,
     .help = "Let it reach a domain, an address or a CIDR"},
    {.name = "with",
     .value = "TOOL,...",
     .repeatable = true,
     .help = "Grant a tool's files and sockets, as run does"},
    {0},
};

static const struct cli_option options[] = {
    {.name = "save", .help = "Keep the grant for this workspace's later sessions too"},
    {.name = "list", .letter = 'l', .help = "Show this workspace's saved grants, numbered"},
    {.name = "remove", .help = "Drop the saved grant with this number, or with these options"},
    {.name = "workspace",
     .value = "DIR",
     .help = "The project's directory (default: the git root, else the current one)"},
    {0},
};

struct allow {
    const struct arguments *arguments;
    char *workspace;
    struct strv words;
    const char *session_name;
    int64_t number; /* of a denial, or of a saved grant; 0: none */
    struct session_entry session;
};

static void allow_free(struct allow *allow)
{
    free(allow->workspace);
    strv_free(&allow->words);
    session_entry_free(&allow->session);
}

/* A session's id can be all digits, so the options tell what a lone operand is. */
static int take_arguments(struct allow *allow)
{
    const struct arguments *arguments = allow->arguments;
    for (const struct cli_option *option = grants; option->name; option++) {
        AUTO_FREE char *flag = xasprintf("--%s", option->name);
        const struct strv *values = arguments_values(arguments, option->name);
        for (size_t i = 0; i < values->count; i++)
            grant_words_add(&allow->words, flag, values->items[i]);
    }
    size_t count = arguments_operands(arguments)->count;
    bool listing = arguments_flag(arguments, "list"), removing = arguments_flag(arguments, "remove");
    if (listing + removing + arguments_flag(arguments, "save") > 1)
        return cli_failf(EXIT_USAGE, "--save, --list and --remove exclude each other");
    if (listing && allow->words.count)
        return cli_failf(EXIT_USAGE, "--list grants nothing, so it takes no %s", allow->words.items[0]);
    bool numbered = !listing && !allow->words.count;
    if (count > 1U + numbered)
        return cli_failf(EXIT_USAGE, "give either a number or options such as --rw PATH, not both");
    allow->session_name = count > numbered ? arguments_operand(arguments, 0) : NULL;
    if (!numbered)
        return 0;
    const char *word = count ? arguments_operand(arguments, count - 1) : "";
    char *end = NULL;
    allow->number = strtoll(word, &end, 10);
    if (*end || allow->number <= 0)
        return cli_failf(EXIT_USAGE,
                         "expected the number of a %s, or options such as --rw PATH or --allow HOST%s%s",
                         removing ? "saved grant (see --list)" : "denial (see `agenttrace why`)",
                         count ? ", not " : "", word);
    return 0;
}

/* Unlike a report, a grant must not go to whichever session happens to be the newest. Leaves *id NULL when
 * none fits. Another workspace's session fits only if `anywhere`, and only if it is the only one. */
static int choose_live_session(const struct allow *allow, bool anywhere, char **id)
{
    AUTO_SESSION_LIST struct session_list all = {0};
    AUTO_STRV struct strv here = {0}, everywhere = {0};
    struct error err;
    if (sessions_list(directories_sessions(), &all, &err) < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);
    for (const struct session_entry *entry = all.items; entry < all.items + all.count; entry++) {
        if (entry->live && entry->workspace && text_equal(entry->workspace, allow->workspace))
            strv_add(&here, entry->id);
        if (entry->live && anywhere)
            strv_add(&everywhere, entry->id);
    }
    const struct strv *fitting = here.count ? &here : &everywhere;
    AUTO_FREE char *ids = strv_join(fitting, ", ");
    if (fitting->count > 1)
        return cli_failf(EXIT_BAD_SESSION,
                         "several sessions are running (%s); name one: `agenttrace allow SESSION ...`", ids);
    *id = fitting->count ? TAKE(ids) : NULL;
    return 0;
}

/* --save needs no running session. Without a number it needs none at all, and the entry then stays empty. */
static int find_session(struct allow *allow)
{
    bool saving = arguments_flag(allow->arguments, "save");
    AUTO_FREE char *chosen = NULL;
    int status = allow->session_name ? 0 : choose_live_session(allow, !saving, &chosen);
    const char *name = allow->session_name ?: chosen;
    if (status != 0 || (!name && saving && !allow->number))
        return status;
    if (!name && !saving)
        return cli_failf(
            EXIT_BAD_SESSION,
            "no session is running; with --save, the grant is kept for this workspace's next ones");
    status = saving ? cli_session_find(name, &allow->session) : control_find_session(name, &allow->session);
    if (status == 0 &&
        (!allow->session.workspace || (!name && !text_equal(allow->session.workspace, allow->workspace))))
        return cli_failf(EXIT_BAD_SESSION, "found no such session of the workspace %s", allow->workspace);
    return status;
}

static int take_hint(struct allow *allow)
{
    AUTO_READER struct reader *reader = NULL;
    struct error err;
    if (session_open(&allow->session, &reader, &err) < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);
    return client_hint(reader, allow->number, &allow->words, &err) < 0 ? cli_fail(EXIT_NO, &err) : 0;
}

/* With no supervisor to ask, the words are tried on the default policy, so that no mistake gets saved. */
static int try_alone(const char *workspace, const struct strv *words, struct buf *said, struct error *err)
{
    AUTO_POLICY struct policy *before = NULL, *next = NULL;
    if (policy_setup_default(workspace, &before, err) < 0 ||
        policy_setup_revise(before, words, &next, err) < 0)
        return -1;
    AUTO_OPENINGS struct openings openings = {0};
    policy_list_openings(before, next, &openings);
    return openings_describe(&openings, next, said, err);
}

static int grant(struct allow *allow)
{
    int status = find_session(allow);
    if (status == 0 && allow->number)
        status = take_hint(allow);
    if (status != 0)
        return status;
    const struct session_entry *session = &allow->session;
    const char *workspace = session->workspace ?: allow->workspace;
    AUTO_BUF struct buf said = {0}, out = {0};
    struct error err;
    if (session->live ? client_grant(session, &allow->words, &said, &err) < 0
                      : try_alone(workspace, &allow->words, &said, &err) < 0)
        return cli_fail(err.code == ECONNREFUSED ? EXIT_BAD_SESSION : EXIT_NO, &err);
    if (session->live)
        escape_line(&out, "Session %s, in %s, may now:", session->id, workspace);
    else
        escape_line(&out, "No session is running. Later ones in %s may:", workspace);
    buf_add_str(&out, buf_str(&said));
    bool saving = arguments_flag(allow->arguments, "save");
    if (saving && saved_grants_add(workspace, &allow->words, &err) < 0) {
        fputs(session->live ? out.data : "", stdout);
        return cli_failf(EXIT_BAD_POLICY, "the grant was not saved: %s", err.message);
    }
    if (saving)
        escape_line(&out, "Saved for this workspace in %s/" SAVED_GRANTS_FILE, directories_config());
    if (session->live && control_read_suspended(session->directory, &said))
        escape_line(&out, CONTROL_RESUME_HINT);
    fputs(out.data, stdout);
    return 0;
}

static void print_grant(const char *label, char *const *grant)
{
    AUTO_BUF struct buf line = {0};
    escape_shell_words(&line, (const char *const *)grant, 2);
    printf("%s  %s\n", label, line.data);
}

static int list_or_remove(struct allow *allow)
{
    int status = allow->session_name ? cli_session_find(allow->session_name, &allow->session) : 0;
    const char *workspace = allow->session.workspace ?: allow->workspace;
    AUTO_STRV struct strv saved = {0};
    struct error err;
    if (status != 0 || saved_grants_list(workspace, &saved, &err) < 0)
        return status ?: cli_fail(EXIT_BAD_POLICY, &err);
    if (arguments_flag(allow->arguments, "list")) {
        for (size_t i = 0; i < saved.count; i += 2) {
            AUTO_FREE char *number = xasprintf("%3zu", i / 2 + 1);
            print_grant(number, saved.items + i);
        }
        return saved.count ? 0 : cli_failf(0, "no grant is saved for %s", workspace);
    }
    if ((uint64_t)allow->number > saved.count / 2)
        return cli_failf(EXIT_NO, "%s has %zu saved grants; see `agenttrace allow --list`", workspace,
                         saved.count / 2);
    if (allow->number) {
        strv_add(&allow->words, saved.items[2 * allow->number - 2]);
        strv_add(&allow->words, saved.items[2 * allow->number - 1]);
    }
    if (saved_grants_remove(workspace, &allow->words, &err) < 0)
        return cli_fail(EXIT_NO, &err);
    for (size_t i = 0; i < allow->words.count; i += 2)
        print_grant("Removed", allow->words.items + i);
    puts("A session that is running keeps what it has.");
    return 0;
}

static int run(const struct arguments *arguments)
{
    CLEANUP(allow_free) struct allow allow = {.arguments = arguments};
    int status = take_arguments(&allow);
    if (status != 0)
        return status;
    bool listing = arguments_flag(arguments, "list");
    if (!listing && control_inside_session())
        return cli_failf(EXIT_NO,
                         "nothing inside a session can change a policy; ask the user to run this command "
                         "in another terminal, or after Ctrl-Z");
    struct error err;
    if (workspace_find(arguments_value(arguments, "workspace"), &allow.workspace, &err) < 0)
        return cli_fail(EXIT_USAGE, &err);
    return listing || arguments_flag(arguments, "remove") ? list_or_remove(&allow) : grant(&allow);
}

const struct command command_allow = {
    .name = "allow",
    .operands = "[SESSION] [SEQ]",
    .max_operands = 2,
    .summary = "Let a running session do more",
    .description =
        "Give the number of a denial, as `agenttrace why` shows it, to apply its hint; or name what to "
        "open with the options. It prints what it opens, and the session's processes carry on. Run it in "
        "another terminal, or press Ctrl-Z, run it, and type `fg`. Nothing inside a session can grant.\n\n"
        "The default session is this workspace's running one, else the only running one. The exit status "
        "is 1 when the grant is refused, and then nothing has changed.",
    .options = {grants, options},
    .run = run,
};
