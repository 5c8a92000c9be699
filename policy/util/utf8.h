/* Reading UTF-8 that may be malformed, as file names are. */
#pragma once

#include "policy/util/escape.h"

#include <stdbool.h>
#include <stdint.h>

/* A byte that starts no valid character is read as this plus its value: a surrogate, which no valid
 * character is. */
#define UTF8_STRAY 0xDC00U

/* The character at *text, which must not be at its NUL. Moves *text past it. */
static inline uint32_t utf8_take(const char **text)
{
    uint32_t byte = (unsigned char)**text, c = byte;
    size_t length = byte < 0x80 ? 1 : utf8_decode(*text, &c);
    *text += length ?: 1;
    return length ? c : UTF8_STRAY + byte;
}

static inline bool utf8_is_stray(uint32_t c)
{
    return c >= UTF8_STRAY && c <= UTF8_STRAY + 0xFF;
}

/* False for stray bytes, controls, line separators and the marks that reorder text. */
static inline bool utf8_is_visible(uint32_t c)
{
    return c >= 0x20 && !(c >= 0x7F && c <= 0x9F) && !(c >= 0x200E && c <= 0x200F) &&
           !(c >= 0x2028 && c <= 0x202E) && !(c >= 0x2066 && c <= 0x2069) && c != 0xFEFF && c != 0xFFFE &&
           c != 0xFFFF && !utf8_is_stray(c);
}
