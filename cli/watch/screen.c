#include "cli/watch/screen.h"

#include "cli/command.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <dlfcn.h>
#include <locale.h>
#include <poll.h>
#include <wchar.h>

// clang-format off
#define CURSES_FUNCTIONS(EACH) \
    EACH(newterm) EACH(endwin) EACH(cbreak) EACH(noecho) EACH(curs_set) EACH(keypad) EACH(start_color) \
    EACH(use_default_colors) EACH(init_pair) EACH(wtimeout) EACH(wgetch) EACH(werase) EACH(wrefresh) \
    EACH(getmaxy) EACH(getmaxx) EACH(wattr_set) EACH(mvwaddnwstr)
// clang-format on

static struct {
#define DECLARE(name) __typeof__(name) *(name);
    CURSES_FUNCTIONS(DECLARE)
} curses;

static WINDOW *window;

static const struct {
    attr_t attributes;
    short colour; /* 0: the terminal's own */
} looks[LOOK_COUNT] = {
    [LOOK_BAR] = {A_REVERSE, 0},
    [LOOK_HEADING] = {A_BOLD, 0},
    [LOOK_FAINT] = {A_DIM, 0},
    [LOOK_GOOD] = {A_NORMAL, COLOR_GREEN},
    [LOOK_WAITING] = {A_BOLD, COLOR_YELLOW},
    [LOOK_BAD] = {A_NORMAL, COLOR_RED},
};

int screen_open(struct error *err)
{
    void *library = dlopen("libncursesw.so.6", RTLD_NOW);
    WINDOW **whole = library ? dlsym(library, "stdscr") : NULL;
    if (!whole)
        return error_set(err, 0, "watch needs ncurses (the package libncursesw6), which cannot be loaded");
#define LOAD(name)                              \
    if (!(curses.name = dlsym(library, #name))) \
        return error_set(err, 0, "this ncurses lacks " #name);
    CURSES_FUNCTIONS(LOAD)
    setlocale(LC_CTYPE, "");
    if (!curses.newterm(NULL, stdout, stdin))
        return error_set(err, 0, "ncurses does not know the terminal type \"%s\"; set TERM",
                         getenv("TERM") ?: "");
    window = *whole;
    curses.cbreak();
    curses.noecho();
    curses.curs_set(0);
    curses.keypad(window, true);
    if (cli_colours_output() && curses.start_color() == OK && curses.use_default_colors() == OK)
        for (enum look look = 0; look < LOOK_COUNT; look++)
            curses.init_pair((short)look, looks[look].colour ?: -1, -1);
    return 0;
}

void screen_close(void)
{
    curses.endwin();
}

struct area screen_begin(void)
{
    curses.werase(window);
    return (struct area){.height = curses.getmaxy(window), .width = curses.getmaxx(window)};
}

void screen_show(void)
{
    curses.wrefresh(window);
}

/* Characters that the locale cannot show become question marks. The caller frees the result. */
static wchar_t *widen(const char *text, size_t *count)
{
    AUTO_BUF struct buf safe = {0};
    escape_terminal(&safe, text);
    wchar_t *wide = xcalloc(safe.length + 1, sizeof *wide);
    *count = 0;
    for (const char *at = buf_str(&safe); *at;) {
        uint32_t code = 0;
        at += utf8_decode(at, &code);
        wide[(*count)++] = wcwidth((wchar_t)code) > 0 ? (wchar_t)code : L'?';
    }
    return wide;
}

/* How many characters fit in the width, from the first on, or with `direction` -1 from it backwards. */
static int count_fitting(const wchar_t *first, size_t count, int direction, int width)
{
    int fitting = 0;
    while ((size_t)fitting < count && (width -= wcwidth(first[(ptrdiff_t)fitting * direction])) >= 0)
        fitting++;
    return fitting;
}

static int draw(int row, int column, enum look look, const wchar_t *text, int count)
{
    curses.wattr_set(window, looks[look].attributes, (short)look, NULL);
    if (count > 0)
        curses.mvwaddnwstr(window, row, column, text, count);
    return wcswidth(text, (size_t)count);
}

int screen_put(int row, int column, int width, enum look look, const char *text)
{
    static const wchar_t gap[] = L"...";
    const int gap_width = COUNT_OF(gap) - 1;
    size_t count = 0;
    AUTO_FREE wchar_t *wide = widen(text, &count);
    int fitting = count_fitting(wide, count, 1, width);
    if ((size_t)fitting == count || width < 3 * gap_width)
        return draw(row, column, look, wide, fitting);
    int used = draw(row, column, look, wide, count_fitting(wide, count, 1, (width - gap_width) / 2));
    used += draw(row, column + used, look, gap, gap_width);
    int tail = count_fitting(wide + count - 1, count, -1, width - used);
    return used + draw(row, column + used, look, wide + count - tail, tail);
}

int screen_put_wrapped(struct area area, enum look look, const char *text)
{
    size_t count = 0;
    AUTO_FREE wchar_t *wide = widen(text, &count);
    int lines = 0;
    for (size_t at = 0; at < count; lines++) {
        int fitting = count_fitting(wide + at, count - at, 1, area.width) ?: 1;
        if (lines < area.height)
            draw(area.top + lines, area.left, look, wide + at, fitting);
        at += (size_t)fitting;
    }
    return lines;
}

int screen_read_key(int milliseconds)
{
    curses.wtimeout(window, milliseconds);
    int key = curses.wgetch(window);
    struct pollfd input = {.fd = STDIN_FILENO};
    if (key == ERR && poll(&input, 1, 0) > 0)
        return SCREEN_GONE;
    return key == KEY_UP                     ? SCREEN_UP
           : key == KEY_DOWN                 ? SCREEN_DOWN
           : key == KEY_RESIZE || key == ERR ? SCREEN_NO_KEY
                                             : key;
}
