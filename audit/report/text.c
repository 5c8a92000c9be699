/* The report on a terminal. */
#include "audit/report/layout.h"

#include "audit/format/phrase.h"
#include "policy/util/escape.h"

#include <string.h>

#define ROWS 8
#define UNCUT_WIDTH 400 /* for command lines when there is no terminal to fit */
#define WRAP_WIDTH 110
#define MIN_SUBJECT_WIDTH 40

#define BOLD "1"
#define FAINT "2"
static const char *const tone_colours[] = {
    [TONE_PLAIN] = NULL, [TONE_GOOD] = "32", [TONE_LOW] = "36", [TONE_MEDIUM] = "33", [TONE_HIGH] = "31"};

static void add_painted(struct page *page, const char *colour, const char *text)
{
    if (page->options.colour && colour)
        buf_printf(page->out, "\033[%sm", colour);
    escape_terminal(page->out, text);
    if (page->options.colour && colour)
        buf_add_str(page->out, "\033[0m");
}

/* Cuts `text` so that it fits a line beside `reserved` columns. */
static void add_shortened(struct page *page, const char *colour, const char *text, size_t reserved)
{
    AUTO_BUF struct buf shown = {0};
    escape_terminal(&shown, text);
    size_t width = page->options.width ? page->options.width : UNCUT_WIDTH;
    size_t room = width > reserved + MIN_SUBJECT_WIDTH ? width - reserved : MIN_SUBJECT_WIDTH;
    if (!page->options.all)
        phrase_cut(&shown, room);
    add_painted(page, colour, buf_str(&shown));
}

static void title(struct page *page, const char *session, const char *command, const char *facts)
{
    buf_add_str(page->out, "Command  ");
    add_shortened(page, BOLD, command, strlen("Command  "));
    buf_add_str(page->out, "\nOutcome  ");
    add_painted(page, NULL, facts);
    buf_add_str(page->out, "\nSession  ");
    add_painted(page, NULL, session);
    buf_add_char(page->out, '\n');
}

static void banner(struct page *page, enum tone tone, const char *text)
{
    char colour[16];
    snprintf(colour, sizeof colour, BOLD ";%s", tone_colours[tone]);
    buf_add_char(page->out, '\n');
    add_painted(page, colour, text);
    buf_add_char(page->out, '\n');
}

static void heading(struct page *page, const char *name, const char *note)
{
    buf_add_char(page->out, '\n');
    add_painted(page, BOLD, name);
    if (note) {
        buf_add_str(page->out, ": ");
        add_painted(page, NULL, note);
    }
    buf_add_char(page->out, '\n');
}

static void finding(struct page *page, const struct finding *finding)
{
    const char *severity = severity_name(finding->severity);
    buf_add_str(page->out, "  ");
    add_painted(page, tone_colours[severity_tone(finding->severity)], severity);
    buf_printf(page->out, "%*s%s  ", (int)(8 - strlen(severity)), "", finding_title(finding));
    char id[64];
    snprintf(id, sizeof id, "[%s]", finding_id(finding));
    add_painted(page, FAINT, id);
    buf_add_char(page->out, '\n');
}

static const char *indent_of(bool nested)
{
    return nested ? "          " : "  ";
}

static void item(struct page *page, const struct item *item)
{
    const char *colour = tone_colours[item->tone], *note = item->note ? item->note : "";
    const char *indent = indent_of(item->nested);
    buf_add_str(page->out, indent);
    if (item->mark) {
        add_painted(page, colour ? colour : FAINT, item->mark);
        buf_add_char(page->out, ' ');
        colour = NULL;
    }
    if (item->may_shorten)
        add_shortened(page, colour, item->subject, strlen(indent) + strlen(note) + strlen("$   ()"));
    else
        add_painted(page, colour, item->subject);
    if (note[0]) {
        AUTO_BUF struct buf bracketed = {0};
        buf_printf(&bracketed, "(%s)", note);
        buf_add_str(page->out, "  ");
        add_painted(page, FAINT, bracketed.data);
    }
    buf_add_char(page->out, '\n');
}

/* Long remarks are lists, so they break after a comma. */
static void remark(struct page *page, const char *text, bool nested)
{
    size_t width = page->options.width ? page->options.width : WRAP_WIDTH;
    const char *indent = indent_of(nested);
    while (*text) {
        size_t length = 0;
        while (text[length]) {
            const char *comma = strstr(text + length, ", ");
            size_t next = comma ? (size_t)(comma - text) + 2 : strlen(text);
            if (length && strlen(indent) + next > width)
                break;
            length = next;
        }
        AUTO_BUF struct buf line = {0};
        buf_add(&line, text, length - (text[length] != '\0'));
        buf_add_str(page->out, indent);
        add_painted(page, FAINT, line.data);
        buf_add_char(page->out, '\n');
        text += length;
    }
}

struct page report_text_page(struct text_options options, struct buf *out)
{
    static const struct style style = {title, banner, heading, finding, item, remark};
    return (struct page){.style = &style, .options = options, .rows = ROWS, .out = out};
}

void report_text(const struct report *report, const struct text_options *options, struct buf *out)
{
    struct page page = report_text_page(*options, out);
    page_lay_out(&page, report);
}
