/* The terminal, through ncurses. The library is loaded here, on demand: linking it would slow every `run`. */
#pragma once

#include "policy/util/error.h"

enum look {
    LOOK_PLAIN,
    LOOK_BAR,
    LOOK_HEADING,
    LOOK_FAINT,
    LOOK_GOOD,
    LOOK_WAITING,
    LOOK_BAD,
    LOOK_COUNT
};

/* Other keys come as their character. */
enum {
    SCREEN_NO_KEY = -1,
    SCREEN_UP = -2,
    SCREEN_DOWN = -3,
    SCREEN_GONE = -4, /* the terminal was closed */
};

struct area {
    int top, left, height, width;
};

MUST_USE int screen_open(struct error *err);
void screen_close(void);

/* Starts a new picture, and gives the whole screen at its present size. */
struct area screen_begin(void);
void screen_show(void);

/* Draws untrusted text on one line, with whatever could drive a terminal escaped. Text that is wider than
 * `width` loses its middle, since a path's end matters as much as its start. Returns the columns used. */
int screen_put(int row, int column, int width, enum look look, const char *text);

/* Draws it on as many lines of the area as it needs and has. Returns the lines that it needs. */
int screen_put_wrapped(struct area area, enum look look, const char *text);

/* Waits that long for a key. A resize ends the wait with SCREEN_NO_KEY. */
int screen_read_key(int milliseconds);
