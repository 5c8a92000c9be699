#include "cli/command.h"
#include "cli/control/protocol.h"
#include "policy/util/alloc.h"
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
     .help = "Give the same answer (default: yes) to like calls for the rest of the session"},
    {.name = "request", .value = "N", .help = "Answer the request with this number rather than the oldest"},
    {.name = "list", .letter = 'l', .help = "Show the waiting calls and answer none"},
    {0},
};

static const struct reply {
    const char *word; /* as the supervisor takes it */
    const char *letter;
    const char *effect;
} replies[] = {
    {"yes", "y", "allowed"},
    {"no", "n", "denied"},
    {"always", "a", "allowed, and so are like calls for the rest of the session"},
    {"never", "v", "denied, and so are like calls for the rest of the session"},
};

struct question {
    uint64_t id;
    const char *text;
};

static const struct reply *reply_named(const char *typed)
{
    for (size_t i = 0; i < COUNT_OF(replies); i++)
        if (strcasecmp(typed, replies[i].word) == 0 || strcasecmp(typed, replies[i].letter) == 0)
            return &replies[i];
    return NULL;
}

/* Reads the question at *offset of the supervisor's list, and moves past it. */
static bool next_question(const struct buf *list, size_t *offset, struct question *question)
{
    if (*offset >= list->length)
        return false;
    char *end = NULL;
    question->id = strtoull(list->data + *offset, &end, 10);
    question->text = end + (*end == ' ');
    *offset += strlen(list->data + *offset) + 1;
    return true;
}

/* The question with this id, or with 0 the oldest. */
static bool find_question(const struct buf *list, uint64_t id, struct question *question)
{
    for (size_t offset = 0; next_question(list, &offset, question);)
        if (id == 0 || question->id == id)
            return true;
    return false;
}

static void print_question(const struct session_entry *session, const struct question *question)
{
    printf("Request %" PRIu64 " of session %s\n%s", question->id, session->id, question->text);
}

static int send_reply(const struct session_entry *session, uint64_t id, const struct reply *reply)
{
    struct error err;
    AUTO_BUF struct buf answer = {0};
    AUTO_FREE char *request = xasprintf(CONTROL_ANSWER "%" PRIu64 " %s", id, reply->word);
    fflush(stdout);
    if (control_request(session->directory, request, false, &answer, &err) < 0)
        return cli_fail(EXIT_NO, &err);
    printf("%s\n", reply->effect);
    return 0;
}

static int say_none_waiting(const struct session_entry *session, uint64_t id, int status)
{
    if (id)
        return cli_failf(status, "request %" PRIu64 " is not waiting in session %s", id, session->id);
    return cli_failf(status, "no call is waiting for approval in session %s", session->id);
}

static int print_all(const struct session_entry *session, const struct buf *list)
{
    struct question question;
    for (size_t offset = 0; next_question(list, &offset, &question);)
        print_question(session, &question);
    return list->length > 0 ? 0 : say_none_waiting(session, 0, 0);
}

static int answer_one(const struct session_entry *session, const struct buf *list, uint64_t id,
                      const struct reply *reply)
{
    struct question question;
    if (!find_question(list, id, &question))
        return say_none_waiting(session, id, EXIT_NO);
    print_question(session, &question);
    return send_reply(session, question.id, reply);
}

/* Asks until it understands. Returns NULL at the end of the input. */
static const struct reply *prompt(void)
{
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    /* What was typed before the question was shown is no answer to it. */
    tcflush(STDIN_FILENO, TCIFLUSH);
    for (;;) {
        fputs("Allow? [y]es, [n]o, [a]lways or ne[v]er in this session: ", stdout);
        fflush(stdout);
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

/* At a terminal this lasts as long as the session. Otherwise it ends when nothing waits. */
static int converse(const struct session_entry *session, struct buf *list, uint64_t id)
{
    bool watching = isatty(STDIN_FILENO) && id == 0;
    if (watching)
        printf("Waiting for requests of session %s; Ctrl-C leaves.\n", session->id);
    for (bool first = true;; first = false) {
        struct question question;
        if (find_question(list, id, &question)) {
            fputs(watching ? "\a\n" : "", stdout);
            print_question(session, &question);
            const struct reply *reply = prompt();
            if (!reply)
                return 0;
            if (send_reply(session, question.id, reply) != 0 && !watching)
                return EXIT_NO;
        } else if (watching) {
            fflush(stdout);
            poll(NULL, 0, POLL_MS);
        } else {
            return first ? say_none_waiting(session, id, id ? EXIT_NO : 0) : 0;
        }

        struct error err;
        if (control_request(session->directory, CONTROL_LIST, false, list, &err) == 0 ||
            (watching && err.code == ETIMEDOUT))
            continue;
        if (err.code != ECONNREFUSED)
            return cli_fail(EXIT_BAD_SESSION, &err);
        fputs(watching ? "The session has ended.\n" : "", stdout);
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
                                  "'agenttrace approve' in another terminal");

    AUTO_SESSION_ENTRY struct session_entry session = {0};
    int status = control_find_session(arguments_operand(arguments, 0), &session);
    if (status != 0)
        return status;

    AUTO_BUF struct buf list = {0};
    if (control_request(session.directory, CONTROL_LIST, false, &list, &err) < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);
    if (arguments_flag(arguments, "list"))
        return print_all(&session, &list);
    return reply ? answer_one(&session, &list, id, reply) : converse(&session, &list, id);
}

const struct command command_approve = {
    .name = "approve",
    .operands = "[SESSION]",
    .max_operands = 1,
    .summary = "Answer the calls that wait for approval",
    .description =
        "Shows who wants what and why, and asks. At a terminal it keeps asking until the session "
        "ends. Like calls are those with the same rule, the same kind of access, and the same file, "
        "program or host. The exit status is 1 when an answer found nothing waiting.",
    .options = {options},
    .run = approve,
};
