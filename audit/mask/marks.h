/* Finding secrets. Each finder marks bytes of a text, so that secrets which overlap are hidden as one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct marks {
    const char *text;
    size_t length;
    bool *secret; /* one for each byte; NULL until something is marked */
};

void marks_add(struct marks *marks, const char *start, const char *end);

/* Well-known key shapes, and private keys in PEM. */
void mark_key_shapes(struct marks *marks);

void mark_url_credentials(struct marks *marks);

/* What follows a secret-looking name, in one argument or in a shell script. */
void mark_named_values(struct marks *marks);

/* What the command's other words show to be secret in words[index], which is the text. */
void mark_option_value(struct marks *marks, const char *const *words, size_t index);

/* The credentials of the first URL at or after `text` that has some, or NULL. *end is their '@'. */
const char *url_find_credentials(const char *text, const char **end);

/* Unlike isalnum(), it costs no call and ignores the locale. */
static inline bool is_alphanumeric(char c)
{
    return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

static inline bool is_name_character(char c)
{
    return is_alphanumeric(c) || c == '_' || c == '-';
}
