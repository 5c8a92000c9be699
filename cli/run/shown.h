/* Text on its way to the user: without secrets, and on one line that is safe for a terminal. */
#pragma once

#include "audit/mask/mask.h"
#include "policy/util/span.h"

#include <stdint.h>

void shown_add_text(struct buf *out, const struct masker *masker, const char *text);

/* A command, quoted as for a shell. */
void shown_add_words(struct buf *out, const struct masker *masker, const char *const *words, size_t count);

/* Overwrites the first `length` bytes of `text` wherever it is in this process's command line, which any
 * process can read. */
void shown_blank_in_command_line(struct span text, size_t length);

/* An amount as an option would take it: "90s", "2m", "512M". */
struct shown_amount {
    char text[32];
};

struct shown_amount shown_duration(int64_t milliseconds);
struct shown_amount shown_size(uint64_t bytes);
