/* Reading UTF-8 that may be malformed, as file names are. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A byte that starts no valid character is read as this plus its value: a surrogate, which no valid
 * character is. */
#define UTF8_STRAY 0xDC00U

/* The character at *text, which must not be at its NUL. Moves *text past it. */
static inline uint32_t utf8_take(const char **text)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    unsigned more = bytes[0] >= 0xF8 ? 0 : bytes[0] >= 0xF0 ? 3 : bytes[0] >= 0xE0 ? 2 : bytes[0] >= 0xC0;
    uint32_t c = bytes[0] & (0x3FU >> more);
    for (unsigned i = 1; i <= more; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return UTF8_STRAY + bytes[0];
        c = c << 6 | (bytes[i] & 0x3FU);
    }
    if (more == 0 || c < smallest[more] || c > 0x10FFFF || (c >= 0xD800 && c <= 0xDFFF))
        return UTF8_STRAY + bytes[0];
    *text += more;
    return c;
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
