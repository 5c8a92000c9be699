/* What `watch` shows, and where on the screen. */
#pragma once

#include "cli/control/client.h"
#include "cli/watch/activity.h"
#include "cli/watch/screen.h"

enum choice_kind {
    CHOICE_NONE,
    CHOICE_QUESTION, /* a call that waits for an answer */
    CHOICE_DENIAL,   /* one that a grant can lift */
    CHOICE_SETTLED,  /* a denial that is lifted already, or that no grant can lift */
};

/* A line that the user can select and act on. It owns its texts. */
struct choice {
    enum choice_kind kind;
    int64_t number; /* the question's, or the seq of the denial */
    enum look look;
    char *title;
    char *details; /* lines */
};

struct board {
    const struct activity *activity;
    struct choice *choices; /* questions, oldest first; then denials, newest first */
    size_t choice_count, question_count;
    size_t selected;
    bool confirming_stop;
    struct buf message; /* lines about what the last key did; shown in place of the details */
    enum look message_look;
};

/* Makes the choices anew. The selection stays on its choice while
 * that lasts, and else goes to the first. A first question takes it too. Returns whether it moved. */
bool board_update(struct board *board, const struct question_list *questions);

/* Its kind is CHOICE_NONE when there is nothing to select. */
const struct choice *board_selection(const struct board *board);

void board_draw(const struct board *board);
void board_free(struct board *board);
