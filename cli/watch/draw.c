/* Lays the board out: a title bar, the lists, the details of the selection, and the keys. */
#include "cli/watch/board.h"

#include "audit/format/phrase.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

enum {
    TWO_COLUMNS_FROM = 120,
    MIN_WIDTH = 40,
    MIN_HEIGHT = 10,
    INDENT = 2,
    CHANGE_WIDTH = 8, /* "created " */
};

enum list {
    LIST_QUESTIONS,
    LIST_DENIALS,
    LIST_COMMANDS,
    LIST_FILES,
    LIST_HOSTS,
    LIST_COUNT
};

static const char *const headings[LIST_COUNT] = {"Waiting for your answer", "Denied", "Running",
                                                 "Changed files", "Hosts"};

static size_t list_length(const struct board *board, enum list list)
{
    const struct activity *activity = board->activity;
    const size_t lengths[LIST_COUNT] = {board->question_count, board->choice_count - board->question_count,
                                        activity->command_count, activity->file_count, activity->hosts.count};
    return lengths[list];
}

static size_t first_choice(const struct board *board, enum list list)
{
    return list == LIST_DENIALS ? board->question_count : 0;
}

/* Commands, files and hosts show their newest first. */
static void draw_entry(const struct board *board, enum list list, size_t index, struct area line)
{
    const struct activity *activity = board->activity;
    size_t newest = list_length(board, list) - 1 - index;
    int column = line.left + INDENT, width = line.width - INDENT;
    AUTO_BUF struct buf text = {0};
    if (list == LIST_COMMANDS) {
        screen_put(line.top, column, width, LOOK_PLAIN, activity->commands[newest].text);
    } else if (list == LIST_FILES) {
        place_shorten(&activity->places, activity->files[newest].path, &text);
        screen_put(line.top, column, width, LOOK_FAINT, activity->files[newest].change);
        screen_put(line.top, column + CHANGE_WIDTH, width - CHANGE_WIDTH, LOOK_PLAIN, text.data);
    } else if (list == LIST_HOSTS) {
        const struct reached_host *host = activity->hosts.rows[newest];
        buf_printf(&text, "%s  ", host->name);
        phrase_count(&text, host->calls, "call");
        if (host->denied)
            buf_printf(&text, ", %ju denied", (uintmax_t)host->denied);
        screen_put(line.top, column, width, LOOK_PLAIN, text.data);
    } else {
        const struct choice *choice = &board->choices[first_choice(board, list) + index];
        bool selected = choice == board_selection(board);
        screen_put(line.top, line.left, INDENT, LOOK_HEADING, selected ? ">" : "");
        screen_put(line.top, column, width, selected ? LOOK_BAR : choice->look, choice->title);
    }
}

static void draw_list(const struct board *board, enum list list, struct area area)
{
    size_t length = list_length(board, list), room = (size_t)area.height - 1, first = 0;
    size_t selected = board->selected - first_choice(board, list);
    if (list <= LIST_DENIALS && selected < length && selected >= room && room)
        first = selected - room + 1;
    AUTO_BUF struct buf count = {0};
    if (!length)
        buf_add_str(&count, " none");
    else
        buf_printf(&count, length > room && room ? " %zu, showing %zu to %zu" : " %zu", length, first + 1,
                   first + room);
    int used = screen_put(area.top, area.left, area.width,
                          list == LIST_QUESTIONS ? LOOK_WAITING : LOOK_HEADING, headings[list]);
    screen_put(area.top, area.left + used, area.width - used, LOOK_FAINT, count.data);
    for (size_t i = 0; i < room && first + i < length; i++)
        draw_entry(board, list, first + i, (struct area){area.top + 1 + (int)i, area.left, 1, area.width});
}

/* Deals the lines out one by one, so that a short list leaves its share to the long ones. */
static void draw_lists(const struct board *board, enum list first, enum list last, struct area area)
{
    int heights[LIST_COUNT] = {0}, left = area.height;
    if (first == LIST_QUESTIONS && !board->question_count)
        first = LIST_DENIALS;
    for (size_t round = 0; round < (size_t)area.height; round++) {
        for (enum list list = first; list <= last && left > 0; list++) {
            bool takes_line = round <= list_length(board, list);
            heights[list] += takes_line;
            left -= takes_line;
        }
    }
    bool spaced = left >= (int)(last - first);
    for (enum list list = first; list <= last && heights[list]; list++) {
        draw_list(board, list, (struct area){area.top, area.left, heights[list], area.width});
        area.top += heights[list] + spaced;
    }
}

static void draw_bar(int row, int width, const char *left, const char *right)
{
    AUTO_FREE char *blank = xasprintf("%*s", width, "");
    int right_width = (int)strlen(right);
    screen_put(row, 0, width, LOOK_BAR, blank);
    screen_put(row, 1, width - right_width - 2 - (right_width ? 2 : 0), LOOK_BAR, left);
    screen_put(row, width - right_width - 1, right_width, LOOK_BAR, right);
}

static void draw_title(const struct board *board, int width)
{
    const struct session *session = reader_session(board->activity->reader);
    const struct places home = {"", board->activity->places.home, ""};
    AUTO_BUF struct buf what = {0}, state = {0};
    buf_printf(&what, "%s in ",
               session->start.agent[0] || !session->start.command.count
                   ? session->start.agent
                   : path_basename(session->start.command.items[0]));
    place_shorten(&home, session->start.workspace, &what);
    if (width >= 2 * MIN_WIDTH)
        buf_printf(&state, "session %s, ", session->start.id);
    phrase_outcome(&state, session);
    draw_bar(0, width, what.data, state.data);
}

static const char *keys_for(const struct board *board)
{
    if (board->confirming_stop)
        return "Stop the session and all that it runs?  y yes  any other key no";
    if (!reader_session(board->activity->reader)->live)
        return "The session has ended.  Up/Down select  q quit";
    if (board->message.length)
        return "Enter go on  x stop the session  q quit watching";
    switch (board_selection(board)->kind) {
    case CHOICE_QUESTION:
        return "y allow once  a always  n refuse  v never  Up/Down select  x stop  q quit";
    case CHOICE_DENIAL:
        return "a allow  s allow and save for next time  Up/Down select  x stop  q quit";
    case CHOICE_SETTLED:
        return "Up/Down select  x stop the session  q quit watching";
    default:
        return "x stop the session  q quit watching";
    }
}

/* With a height of 0 it only measures. Returns the lines needed. */
static int draw_paragraphs(struct area area, enum look look, const char *text)
{
    AUTO_FREE char *copy = xstrdup(text ?: "");
    int used = 0;
    for (char *rest = copy, *line = NULL; (line = strsep(&rest, "\n"));)
        used += screen_put_wrapped((struct area){area.top + used, area.left, area.height - used, area.width},
                                   look, line);
    return used;
}

/* Takes its lines from the bottom of `body`. What the user agrees to must not be cut in silence. */
static void draw_details(const struct board *board, struct area *body)
{
    const char *text = board->message.length ? board->message.data : board_selection(board)->details;
    enum look look = board->message.length ? board->message_look : LOOK_PLAIN;
    int needed = draw_paragraphs((struct area){.width = body->width}, look, text);
    int height = needed < body->height / 2 ? needed : body->height / 2;
    if (!needed)
        return;
    body->height -= height + 1;
    AUTO_BUF struct buf rule = {0};
    if (needed > height)
        buf_printf(&rule, "-- %d more lines do not fit: enlarge the window ", needed - height);
    while (rule.length < (size_t)body->width)
        buf_add_char(&rule, '-');
    screen_put(body->top + body->height, body->left, body->width, needed > height ? LOOK_WAITING : LOOK_FAINT,
               rule.data);
    draw_paragraphs((struct area){body->top + body->height + 1, body->left, height, body->width}, look, text);
}

void board_draw(const struct board *board)
{
    const struct area screen = screen_begin();
    struct area body = {1, 1, screen.height - 2, screen.width - 2};
    if (screen.width < MIN_WIDTH || screen.height < MIN_HEIGHT) {
        screen_put_wrapped(screen, LOOK_PLAIN, "This window is too small. q quits.");
        screen_show();
        return;
    }
    draw_title(board, screen.width);
    draw_bar(screen.height - 1, screen.width, keys_for(board), "");
    draw_details(board, &body);
    if (screen.width < TWO_COLUMNS_FROM) {
        draw_lists(board, LIST_QUESTIONS, LIST_HOSTS, body);
    } else {
        int half = body.width / 2;
        draw_lists(board, LIST_QUESTIONS, LIST_COMMANDS,
                   (struct area){body.top, body.left, body.height, half - INDENT});
        draw_lists(board, LIST_FILES, LIST_HOSTS,
                   (struct area){body.top, body.left + half, body.height, half});
    }
    screen_show();
}
