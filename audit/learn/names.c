#include "audit/learn/names.h"

#include "policy/glob.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <ctype.h>

#define SEPARATORS ".-_"
#define RANDOM_LENGTH 6 /* of mkstemp()'s XXXXXX */
#define MAX_EXTENSION 5

/* Tools that put mkstemp()'s six characters right after a prefix: gcc, sed, binutils, make, rustc, patch. */
static const char *const mkstemp_prefixes[] = {"cc", "sed", "st", "Gm", "rustc", "rmeta", "pp", "po"};

static void add_literal(struct buf *out, const char *text, size_t length)
{
    AUTO_FREE char *part = xstrndup(text, length);
    glob_escape(part, out);
}

/* A process id, a time, a hash, or letters in no natural order. "python3" and "README" are words. */
static bool word_looks_generated(const char *word, size_t length)
{
    size_t digits = 0, switches = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)word[i], before = (unsigned char)word[i ? i - 1 : 0];
        digits += isdigit(c) != 0;
        switches += (isdigit(before) && isalpha(c)) || (islower(before) && isupper(c)) ||
                    (i > 1 && isupper(before) && islower(c));
    }
    return digits >= 4 || (digits == length && length >= 2) ||
           (length >= RANDOM_LENGTH && switches >= (digits ? 1 : length / 2));
}

/* The length of the name without a short lower-case extension. */
static size_t stem_length(const char *name)
{
    const char *dot = strrchr(name, '.');
    if (!dot || dot == name || strlen(dot + 1) > MAX_EXTENSION ||
        dot[1 + strspn(dot + 1, "abcdefghijklmnopqrstuvwxyz")])
        return strlen(name);
    return (size_t)(dot - name);
}

static size_t mkstemp_prefix_length(const char *name, size_t stem)
{
    size_t word = strcspn(name, ".");
    for (size_t i = 0; i < COUNT_OF(mkstemp_prefixes); i++) {
        size_t length = strlen(mkstemp_prefixes[i]);
        if (text_after(name, mkstemp_prefixes[i]) && word == length + RANDOM_LENGTH && word <= stem)
            return length;
    }
    return 0;
}

/* Where the changing part of the stem starts; `stem` when there is none. */
static size_t generated_from(const char *name, size_t stem, bool in_temporary_directory)
{
    size_t first = strspn(name, SEPARATORS);
    for (size_t at = first; at < stem;) {
        size_t length = strcspn(name + at, SEPARATORS);
        if (text_after(name + at, "tmp") && at + 3 + (at == first ? RANDOM_LENGTH : 1) <= stem)
            return at + 3 + (length == 3);
        if (word_looks_generated(name + at, length))
            return at;
        if (in_temporary_directory && at > first && stem - at >= RANDOM_LENGTH)
            return at;
        at += length + strspn(name + at + length, SEPARATORS);
    }
    return stem;
}

/* A `?` for each letter and digit; what lies between them is no part of a random name. */
static void add_wildcards(struct buf *out, const char *text, size_t length)
{
    for (size_t at = 0, run; at < length; at += run) {
        for (run = 0; at + run < length && !isalnum((unsigned char)text[at + run]);)
            run++;
        if (run)
            add_literal(out, text + at, run);
        else
            buf_add_char(out, '?');
        run += !run;
    }
}

bool name_generalise(const char *name, bool in_temporary_directory, struct buf *out)
{
    size_t stem = stem_length(name);
    size_t prefix = mkstemp_prefix_length(name, stem);
    /* Outside a temporary directory "strategy.c" is no product of binutils; those have no extension. */
    if (prefix && (in_temporary_directory || !strchr(name, '.'))) {
        add_literal(out, name, prefix);
        add_wildcards(out, name + prefix, RANDOM_LENGTH);
        buf_add_str(out, name[prefix + RANDOM_LENGTH] ? ".*" : "");
        return true;
    }

    size_t from = generated_from(name, stem, in_temporary_directory);
    if (from == stem) {
        glob_escape(name, out);
        return false;
    }
    /* With no fixed start, `*` would match the whole directory: keep the name's length instead. */
    if (from == strspn(name, SEPARATORS)) {
        size_t letters = strspn(name + from, "abcdefghijklmnopqrstuvwxyz");
        if (letters < 3 || stem - from < 3 + RANDOM_LENGTH || isxdigit((unsigned char)name[from + 2])) {
            add_wildcards(out, name, stem);
            glob_escape(name + stem, out);
            return true;
        }
        from += letters < stem - from - RANDOM_LENGTH ? letters : stem - from - RANDOM_LENGTH;
    }
    add_literal(out, name, from);
    buf_add_char(out, '*');
    glob_escape(name + stem, out);
    return true;
}
