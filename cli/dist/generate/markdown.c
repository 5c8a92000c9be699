/* Turns the Markdown that docs/ uses into roff, so the policy reference is written only once. */
#include "cli/dist/generate/generate.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <ctype.h>

#define INDENT 4

struct page {
    struct buf *out;
    bool in_block;    /* between code fences */
    bool in_code;     /* between backquotes, which may span lines */
    bool in_indented; /* in a block of code that is marked by its indent */
    bool in_bold;
    bool after_gap;      /* the next text starts a paragraph */
    struct strv columns; /* the current table's headings */
};

/* Given a "[", the "]" that ends a link's text, or NULL. */
static const char *link_text_end(const char *text)
{
    const char *end = strchr(text, ']');
    return end && end[1] == '(' && strchr(end, ')') ? end : NULL;
}

static void add_inline(struct page *page, const char *text)
{
    const char *link_end = NULL;
    for (const char *c = text; *c; c++) {
        if (*c == '`') {
            page->in_code = !page->in_code;
            buf_add_str(page->out, page->in_code || page->in_bold ? "\\fB" : "\\fR");
        } else if (!page->in_code && text_after(c, "**")) {
            page->in_bold = !page->in_bold;
            buf_add_str(page->out, page->in_bold ? "\\fB" : "\\fR");
            c++;
        } else if (c == link_end) {
            c = strchr(c, ')');
        } else if (!page->in_code && *c == '[' && link_text_end(c)) {
            link_end = link_text_end(c);
        } else {
            roff_add(page->out, c, 1);
        }
    }
    buf_add_char(page->out, '\n');
}

static void split_row(const char *row, struct strv *cells)
{
    AUTO_BUF struct buf cell = {0};
    for (const char *c = row + 1; *c; c++) {
        if (*c == '|') {
            while (cell.length && cell.data[cell.length - 1] == ' ')
                buf_truncate(&cell, cell.length - 1);
            strv_add(cells, buf_str(&cell));
            buf_free(&cell);
        } else if (cell.length || *c != ' ') {
            c += text_after(c, "\\|") != NULL;
            buf_add_char(&cell, *c);
        }
    }
}

/* The first cell is the term. With more than two columns, each other cell gets its column's heading. */
static void add_row(struct page *page, const char *row)
{
    if (!page->columns.count) {
        split_row(row, &page->columns);
        buf_add_str(page->out, ".PP\n\\&");
        add_inline(page, page->columns.count ? page->columns.items[0] : "");
        return;
    }
    if (!row[strspn(row, "|-: ")])
        return;
    AUTO_STRV struct strv cells = {0};
    split_row(row, &cells);
    buf_add_str(page->out, ".TP\n\\&");
    for (size_t i = 0; i < cells.count && i < page->columns.count; i++) {
        if (i > 0 && !cells.items[i][0])
            continue;
        bool labelled = i > 0 && page->columns.count > 2;
        AUTO_FREE char *text =
            xasprintf("%s%s%s", labelled ? page->columns.items[i] : "", labelled ? ": " : "", cells.items[i]);
        buf_add_str(page->out, i > 1 ? ".br\n" : "");
        add_inline(page, text);
    }
}

static void add_heading(struct page *page, const char *line)
{
    size_t level = strspn(line, "#");
    AUTO_FREE char *title = xstrdup(level == 1 ? "Description" : line + level + strspn(line + level, " "));
    for (char *c = title; level <= 2 && *c; c++)
        *c = toupper((unsigned char)*c);
    buf_add_str(page->out, level <= 2 ? ".SH " : ".SS ");
    add_inline(page, title);
}

/* Returns false for a line of running text. */
static bool add_structure(struct page *page, const char *line)
{
    size_t digits = strspn(line, "0123456789");
    if (text_after(line, "```")) {
        page->in_block = true;
        buf_add_str(page->out, ".PP\n.RS 4\n.nf\n");
    } else if (line[0] == '#') {
        add_heading(page, line);
    } else if (line[0] == '|') {
        add_row(page, line);
    } else if (text_after(line, "- ")) {
        buf_add_str(page->out, ".IP \\(bu 2\n");
        add_inline(page, line + 2);
    } else if (digits && text_after(line + digits, ". ")) {
        buf_printf(page->out, ".IP %.*s. 4\n", (int)digits, line);
        add_inline(page, line + digits + 2);
    } else {
        return false;
    }
    return true;
}

static void add_line(struct page *page, const char *line)
{
    const char *text = line + strspn(line, " ");
    if (page->in_block && text_after(text, "```")) {
        page->in_block = false;
        buf_add_str(page->out, ".fi\n.RE\n");
    } else if (page->in_block) {
        roff_add(page->out, line, strlen(line));
        buf_add_char(page->out, '\n');
    } else if (text - line >= INDENT && (page->after_gap || page->in_indented)) {
        buf_add_str(page->out, page->after_gap ? ".PP\n" : ".br\n");
        buf_add_str(page->out, "\\&");
        roff_add(page->out, line, strlen(line));
        buf_add_char(page->out, '\n');
        page->in_indented = true;
        page->after_gap = false;
    } else if (!*text) {
        strv_free(&page->columns);
        page->after_gap = true;
    } else {
        if (!add_structure(page, text)) {
            buf_add_str(page->out, page->after_gap ? ".PP\n" : "");
            add_inline(page, text);
        }
        page->after_gap = page->in_indented = false;
    }
}

void generate_from_markdown(char *markdown, struct buf *out)
{
    struct page page = {.out = out};
    for (const char *line; (line = strsep(&markdown, "\n"));)
        add_line(&page, line);
    strv_free(&page.columns);
}
