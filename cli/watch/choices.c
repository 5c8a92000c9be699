/* The lines that the user can act on: waiting questions, and denials by cause. */
#include "cli/watch/board.h"

#include "policy/util/alloc.h"

#include <inttypes.h>

static void add_questions(struct board *board, const struct question_list *questions)
{
    for (const struct waiting_question *it = questions->items; it < questions->items + questions->count; it++)
        *ARRAY_PUSH(board->choices, board->choice_count) = (struct choice){
            CHOICE_QUESTION, (int64_t)it->id, LOOK_WAITING, xstrdup(it->summary),
            xasprintf("%s  denied in: %" PRId64 " s, unless answered", it->text, it->seconds_left)};
    board->question_count = questions->count;
}

static void add_denial(struct board *board, const struct cause *cause)
{
    const struct denial *hinted = cause->hinted;
    bool lifted = activity_now_allows(board->activity, hinted);
    struct buf details = {0};
    buf_printf(&details, "%s  (", cause->first->phrase);
    cause_phrase_details(cause, &details);
    buf_add_str(&details, ")\n");
    if (lifted)
        buf_add_str(&details, "This is allowed now. Tell the agent to try again.\n");
    else if (hinted->flags)
        buf_printf(&details, "Allowing it grants: %s\n", hinted->flags);
    else if (hinted->overlay)
        buf_printf(&details, "Allowing it adds the rule: %s\n", hinted->overlay);
    if (hinted->note && !lifted)
        buf_printf(&details, "Note: %s\n", hinted->note);
    *ARRAY_PUSH(board->choices, board->choice_count) = (struct choice){
        (hinted->flags || hinted->overlay) && !lifted ? CHOICE_DENIAL : CHOICE_SETTLED, hinted->seq,
        lifted ? LOOK_GOOD : LOOK_BAD, xasprintf("%s%s", lifted ? "now allowed: " : "", cause->first->phrase),
        buf_take(&details)};
}

static int compare_newest_first(const void *left, const void *right)
{
    const struct choice *a = left, *b = right;
    return a->number > b->number ? -1 : a->number < b->number;
}

static void drop_choices(struct board *board)
{
    for (size_t i = 0; i < board->choice_count; i++) {
        free(board->choices[i].title);
        free(board->choices[i].details);
    }
    free(TAKE(board->choices));
    board->choice_count = 0;
}

const struct choice *board_selection(const struct board *board)
{
    static const struct choice none = {.kind = CHOICE_NONE};
    return board->selected < board->choice_count ? &board->choices[board->selected] : &none;
}

bool board_update(struct board *board, const struct question_list *questions)
{
    const struct choice before = *board_selection(board);
    const struct denials *denials = &board->activity->denials;
    bool had_questions = board->question_count > 0;
    drop_choices(board);
    add_questions(board, questions);
    for (size_t i = 0; i < denials->cause_count; i++)
        add_denial(board, &denials->causes[i]);
    if (denials->cause_count)
        qsort(board->choices + board->question_count, denials->cause_count, sizeof *board->choices,
              compare_newest_first);

    /* A denial that is settled needs nothing more, so a new one takes the selection from it. */
    bool is_news =
        (board->question_count && !had_questions) || (before.kind == CHOICE_SETTLED && board->selected == 0);
    board->selected = 0;
    for (size_t i = 0; i < board->choice_count && !is_news; i++)
        if (board->choices[i].number == before.number &&
            (board->choices[i].kind == CHOICE_QUESTION) == (before.kind == CHOICE_QUESTION))
            board->selected = i;
    const struct choice *now = board_selection(board);
    return now->number != before.number || (now->kind == CHOICE_QUESTION) != (before.kind == CHOICE_QUESTION);
}

void board_free(struct board *board)
{
    drop_choices(board);
    buf_free(&board->message);
}
