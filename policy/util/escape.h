/* Keeps other people's text as text. Each function appends to `out`, takes any bytes (NULL counts as ""),
 * and writes valid UTF-8 without raw control characters or invisible direction marks. */
#pragma once

#include "policy/util/buf.h"

#include <stdbool.h>
#include <stdint.h>

/* One line for a terminal: \n, \t, \x1b, \u202e, and \xff for a byte that is not UTF-8. */
void escape_terminal(struct buf *out, const char *text);

/* The same, but newlines and tabs stay. */
void escape_terminal_lines(struct buf *out, const char *text);

/* Formats a line, escapes it as escape_terminal() does, and ends it with a newline. */
void escape_line(struct buf *out, const char *format, ...) PRINTF_LIKE(2, 3);

/* A JSON string with its quotes, or null for NULL. A byte that is not UTF-8 becomes the four characters
 * \xff. It is also safe as a YAML scalar, and inside an HTML script element. */
void escape_json(struct buf *out, const char *text);

/* One CSV field, quoted when needed, on one line. A leading = + - or @ gets an apostrophe before it, so that
 * a spreadsheet does not run it. */
void escape_csv(struct buf *out, const char *text);

/* Markdown prose on one line, also for a table cell. It makes no link, mention or markup. */
void escape_markdown(struct buf *out, const char *text);

/* A Markdown code span with its backticks, on one line. In a table cell, pass `in_table`. */
void escape_markdown_code(struct buf *out, const char *text, bool in_table);

/* One shell word: bare, 'quoted', or $'quoted' when it holds what a terminal must not see. */
void escape_shell(struct buf *out, const char *text);

/* Shell words with spaces between them. */
void escape_shell_words(struct buf *out, const char *const *words, size_t count);

/* The same for words that lie one after the other in `words`, each ended by a NUL. */
void escape_shell_packed(struct buf *out, const struct buf *words);

/* The length of the UTF-8 character at `text`, whose value goes to *code; 0 when it is not valid. */
size_t utf8_decode(const char *text, uint32_t *code);
