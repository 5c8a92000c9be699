/* `agenttrace watch`: a live view of a session, with keys to answer it. */
#include "cli/command.h"
#include "cli/commands/session.h"
#include "cli/watch/board.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/program.h"

#include <inttypes.h>

enum {
    REFRESH_MS = 250,
    SETTLE_MS = 400,   /* a key this soon after the selection moved by itself was meant for something else */
    READING_MS = 2000, /* how long a message stays at least, unless a question comes */
    LONGEST_OUTPUT = 1 << 16,
};

/* Each key runs the command that the user could type, so that both check and print the same. The session,
 * the options and the choice's number follow the command's name. */
static const struct action {
    enum choice_kind kind;
    int key;
    const char *command;
    const char *options[3];
} actions[] = {
    {CHOICE_QUESTION, 'y', "approve", {"--yes", "--request"}},
    {CHOICE_QUESTION, 'a', "approve", {"--always", "--request"}},
    {CHOICE_QUESTION, 'n', "approve", {"--no", "--request"}},
    {CHOICE_QUESTION, 'v', "approve", {"--no", "--always", "--request"}},
    {CHOICE_DENIAL, 'a', "allow", {NULL}},
    {CHOICE_DENIAL, 's', "allow", {"--save"}},
};

struct watch {
    struct session_entry session;
    struct activity activity;
    struct board board;
    int64_t pressed_ns;
    int64_t moved_ns; /* when the selection last moved by itself */
};

/* Runs this program with the words, and makes what it prints the board's message. */
static void run_own_command(struct board *board, const struct strv *words)
{
    struct error err;
    const struct program_call call = {.path = PROGRAM_SELF,
                                      .argv = (const char *const *)words->items,
                                      .limit = LONGEST_OUTPUT,
                                      .takes_errors = true};
    int status = program_run(&call, &board->message, &err);
    if (status < 0)
        buf_set(&board->message, err.message);
    board->message_look = status == 0 ? LOOK_GOOD : LOOK_BAD;
}

static void start_words(const struct watch *watch, const char *command, struct strv *words)
{
    strv_add(words, "agenttrace");
    strv_add(words, command);
    strv_add(words, watch->session.id);
}

static void act_on_selection(struct watch *watch, int key)
{
    const struct choice *choice = board_selection(&watch->board);
    for (const struct action *action = actions; action < actions + COUNT_OF(actions); action++) {
        if (action->kind != choice->kind || action->key != key)
            continue;
        AUTO_STRV struct strv words = {0};
        start_words(watch, action->command, &words);
        for (size_t i = 0; i < COUNT_OF(action->options) && action->options[i]; i++)
            strv_add(&words, action->options[i]);
        strv_add_owned(&words, xasprintf("%" PRId64, choice->number));
        run_own_command(&watch->board, &words);
    }
}

static void stop_session(struct watch *watch)
{
    AUTO_STRV struct strv words = {0};
    start_words(watch, "stop", &words);
    run_own_command(&watch->board, &words);
}

static void press(struct watch *watch, int key)
{
    struct board *board = &watch->board;
    bool confirming = board->confirming_stop, hid_details = board->message.length > 0;
    board->confirming_stop = key == 'x' && !confirming && reader_session(watch->activity.reader)->live;
    watch->pressed_ns = clock_steady_ns();
    buf_truncate(&board->message, 0);
    if (confirming) {
        if (key == 'y')
            stop_session(watch);
    } else if (key == SCREEN_UP || key == 'k') {
        board->selected -= board->selected > 0;
    } else if (key == SCREEN_DOWN || key == 'j') {
        board->selected += board->selected + 1 < board->choice_count;
    } else if (!hid_details && watch->pressed_ns - watch->moved_ns > SETTLE_MS * NS_PER_MS) {
        act_on_selection(watch, key);
    }
}

static int refresh(struct watch *watch, struct error *err)
{
    AUTO_QUESTION_LIST struct question_list questions = {0};
    struct error ignored;
    if (activity_update(&watch->activity, err) < 0)
        return -1;
    /* The record shows whether anything waits, so an idle session's supervisor is left alone. */
    if (watch->activity.waiting_count && reader_session(watch->activity.reader)->live &&
        client_questions(&watch->session, &questions, &ignored) < 0)
        question_list_free(&questions);
    int64_t now = clock_steady_ns();
    bool moved = board_update(&watch->board, &questions);
    enum choice_kind kind = board_selection(&watch->board)->kind;
    if (moved)
        watch->moved_ns = now;
    /* A message covers the details, which the user must see before the next answer. */
    if (moved && (kind == CHOICE_QUESTION ||
                  (kind == CHOICE_DENIAL && now - watch->pressed_ns > READING_MS * NS_PER_MS)))
        buf_truncate(&watch->board.message, 0);
    return 0;
}

static int follow(struct watch *watch, struct error *err)
{
    for (int key = SCREEN_NO_KEY; key != 'q' && key != SCREEN_GONE; key = screen_read_key(REFRESH_MS)) {
        if (key != SCREEN_NO_KEY)
            press(watch, key);
        if (refresh(watch, err) < 0)
            return -1;
        board_draw(&watch->board);
    }
    return 0;
}

static void watch_free(struct watch *watch)
{
    board_free(&watch->board);
    activity_free(&watch->activity);
    session_entry_free(&watch->session);
}

static int run(const struct arguments *arguments)
{
    if (control_inside_session())
        return cli_failf(EXIT_NO,
                         "a session cannot watch itself; run 'agenttrace watch' in another terminal");
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return cli_failf(EXIT_USAGE,
                         "watch needs a terminal; 'agenttrace log --follow' prints events as lines");
    CLEANUP(watch_free) struct watch watch = {.board.activity = &watch.activity};
    struct error err;
    int status = control_find_session(arguments_operand(arguments, 0), &watch.session);
    if (status != 0)
        return status;
    if (session_open(&watch.session, &watch.activity.reader, &err) < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);
    if (screen_open(&err) < 0)
        return cli_fail(EXIT_NO, &err);
    status = follow(&watch, &err);
    screen_close();
    return status < 0 ? cli_fail(EXIT_BAD_SESSION, &err) : 0;
}

const struct command command_watch = {
    .name = "watch",
    .operands = "[SESSION]",
    .max_operands = 1,
    .summary = "Follow a running session, and allow or refuse what it asks for",
    .description =
        "Shows the running commands, changed files, hosts, denials and waiting questions. The last line "
        "names the keys that work on the selected line. Quitting leaves the session running. The "
        "default session is this workspace's newest running one, else the newest running one.",
    .run = run,
};
