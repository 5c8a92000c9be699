#include "cli/command.h"
#include "cli/control/client.h"
#include "policy/util/text.h"

#include <inttypes.h>
#include <poll.h>
#include <strings.h>
#include <termios.h>

enum {
    POLL_MS = 100
};

static const struct cli_option options[] = {
    {.name = "yes", .letter = 'y', .help = "Allow the oldest waiting call, without asking"},
    {.name = "no", .letter = 'n', .help = "Deny it"},
    {.name = "always",
     .help = "Give the same answer (default: yes) to all that the request's `always` line names"},
    {.name = "request", .value = "N", .help = "Answer the request with this number rather than the oldest"},
    {.name = "once", .help = "End when nothing waits, at a terminal too"},
    {.name = "list", .letter = 'l', .help = "Show the waiting calls and answer none"},
    {0},
};

static const struct reply {
    const char *word; /* as the supervisor takes it */
    const char *letter;
    const char *effect;
    bool lasting;
} replies[] = {
    {"yes", "y", "allowed", false},
    {"no", "n", "denied", false},
    {"always", "a", "allowed", true},
    {"never", "v", "denied", true},
};

static const struct reply *reply_named(const char *typed)
{
    for (size_t i = 0; i < COUNT_OF(replies); i++)
        if (strcasecmp(typed, replies[i].word) == 0 || strcasecmp(typed, replies[i].letter) == 0)
            return &replies[i];
    return NULL;
}

/* The question with this id, or with 0 the oldest; NULL when there is none. */
static const struct waiting_question *find_question(const struct question_list *list, uint64_t id)
{
    for (size_t i = 0; i < list->count; i++)
        if (id == 0 || list->items[i].id == id)
            return &list->items[i];
    return NULL;
}

static void print_question(const struct session_entry *session, const struct waiting_question *question)
{
    printf("Request %" PRIu64 " of session %s\n%s  denied in: %" PRId64 " s, unless answered\n", question->id,
           session->id, question->text, question->seconds_left);
}

static int send_reply(const struct session_entry *session, const struct waiting_question *question,
                      const struct reply *reply)
{
    struct error err;
    fflush(stdout);
    if (client_answer(session, question->id, reply->word, &err) < 0)
        return cli_fail(EXIT_NO, &err);
    printf(reply->lasting ? "%s for the rest of the session: %s\n" : "%s\n", reply->effect, question->always);
    return 0;
}

static int say_none_waiting(const struct session_entry *session, uint64_t id, int status)
{
    if (id)
        return cli_failf(status, "request %" PRIu64 " is not waiting in session %s", id, session->id);
    return cli_failf(status, "no call is waiting for approval in session %s", session->id);
}

static int print_all(const struct session_entry *session, const struct question_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        print_question(session, &list->items[i]);
    return list->count > 0 ? 0 : say_none_waiting(session, 0, 0);
}

static int answer_one(const struct session_entry *session, const struct question_list *list, uint64_t id,
                      const struct reply *reply)
{
    const struct waiting_question *question = find_question(list, id);
    if (!question)
        return say_none_waiting(session, id, EXIT_NO);
    print_question(session, question);
    return send_reply(session, question, reply);
}

/* Waits for a line at the terminal. Returns false when the question is settled elsewhere first. */
static bool await_line(const struct session_entry *session, uint64_t id)
{
    AUTO_QUESTION_LIST struct question_list list = {0};
    struct error err;
    while (isatty(STDIN_FILENO) && poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, POLL_MS) == 0)
        if (client_questions(session, &list, &err) < 0 || !find_question(&list, id))
            return false;
    return true;
}

/* Asks until it understands. Returns NULL when the question has gone, and at the end of the input. */
static const struct reply *prompt(const struct session_entry *session, uint64_t id)
{
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    /* What was typed before the question was shown is no answer to it. */
    tcflush(STDIN_FILENO, TCIFLUSH);
    for (;;) {
        fputs("Allow? [y]es, [n]o, [a]lways or ne[v]er in this session: ", stdout);
        fflush(stdout);
        if (!await_line(session, id)) {
            puts("\nThat request no longer waits.");
            return NULL;
        }
        bool ended = getline(&line, &size, stdin) < 0;
        if (ended || !isatty(STDIN_FILENO))
            putchar('\n');
        if (ended)
            return NULL;
        char *word = line + strspn(line, " \t");
        word[strcspn(word, " \t\r\n")] = '\0';
        const struct reply *reply = reply_named(word);
        if (reply)
            return reply;
    }
}

/* If it `stays`, this lasts as long as the session. Otherwise it ends when nothing waits. */
static int converse(const struct session_entry *session, struct question_list *list, uint64_t id, bool stays)
{
    if (stays)
        printf("Waiting for requests of session %s; Ctrl-C leaves.\n", session->id);
    for (bool first = true;; first = false) {
        const struct waiting_question *question = find_question(list, id);
        if (question) {
            fputs(stays ? "\a\n" : "", stdout);
            print_question(session, question);
            const struct reply *reply = prompt(session, question->id);
            if (!reply && (feof(stdin) || ferror(stdin)))
                return 0;
            if (reply && send_reply(session, question, reply) != 0 && !stays)
                return EXIT_NO;
        } else if (stays) {
            fflush(stdout);
            poll(NULL, 0, POLL_MS);
        } else {
            return first ? say_none_waiting(session, id, id ? EXIT_NO : 0) : 0;
        }

        struct error err;
        if (client_questions(session, list, &err) == 0 || (stays && err.code == ETIMEDOUT))
            continue;
        if (err.code != ECONNREFUSED)
            return cli_fail(EXIT_BAD_SESSION, &err);
        fputs(stays ? "The session has ended.\n" : "", stdout);
        return 0;
    }
}

static const struct reply *reply_from_options(const struct arguments *arguments)
{
    bool always = arguments_flag(arguments, "always");
    if (arguments_flag(arguments, "no"))
        return reply_named(always ? "never" : "no");
    if (always || arguments_flag(arguments, "yes"))
        return reply_named(always ? "always" : "yes");
    return NULL;
}

static int approve(const struct arguments *arguments)
{
    const struct reply *reply = reply_from_options(arguments);
    if (arguments_flag(arguments, "yes") && arguments_flag(arguments, "no"))
        return cli_failf(EXIT_USAGE, "--yes and --no contradict each other");
    if (reply && arguments_flag(arguments, "list"))
        return cli_failf(EXIT_USAGE, "--list answers nothing, so it takes no --yes, --no or --always");
    struct error err;
    unsigned id = 0;
    if (arguments_count(arguments, "request", &id, &err) != 0)
        return cli_fail(EXIT_USAGE, &err);
    if (control_inside_session())
        return cli_failf(EXIT_NO, "a session's own processes cannot answer approvals; ask the user to run "
                                  "'agenttrace approve' in another terminal, or after Ctrl-Z");

    AUTO_SESSION_ENTRY struct session_entry session = {0};
    int status = control_find_session(arguments_operand(arguments, 0), &session);
    if (status != 0)
        return status;

    AUTO_QUESTION_LIST struct question_list list = {0};
    if (client_questions(&session, &list, &err) < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);
    if (arguments_flag(arguments, "list"))
        return print_all(&session, &list);
    /* After Ctrl-Z no new question can come, and the user needs the terminal back. */
    bool stays = isatty(STDIN_FILENO) && !id && !list.suspended && !arguments_flag(arguments, "once");
    status = reply ? answer_one(&session, &list, id, reply) : converse(&session, &list, id, stays);
    if (list.suspended)
        puts(CONTROL_RESUME_HINT);
    return status;
}

const struct command command_approve = {
    .name = "approve",
    .operands = "[SESSION]",
    .max_operands = 1,
    .summary = "Answer the calls that wait for approval",
    .description =
        "Shows who wants what and why, and asks. Run it in another terminal, where it keeps asking until "
        "the session ends; or press Ctrl-Z, run it, and type `fg`. Each request says which directory, "
        "host or subcommand \"always\" would cover. The exit status is 1 when an answer found nothing "
        "waiting.",
    .options = {options},
    .run = approve,
};
