/* One glob without braces, compiled: a literal prefix and then a small automaton. */
#pragma once

#include "policy/glob.h"
#include "policy/util/strv.h"

#include <stdint.h>

enum {
    PATTERN_MAX_BYTES = 16384,
    PATTERN_MAX_TOKENS = 1023,      /* from the first wildcard on */
    PATTERN_MAX_ALTERNATIVES = 1024 /* that one glob's braces may stand for */
};

enum token_type {
    TOKEN_CHARACTER,
    TOKEN_ANY,      /* ? */
    TOKEN_CLASS,    /* [a-z] */
    TOKEN_STAR,     /* * */
    TOKEN_GLOBSTAR, /* ** */
    TOKEN_OPTIONAL, /* the next two tokens may be skipped */
};

struct character_range {
    uint32_t low, high;
};

struct token {
    enum token_type type;
    uint32_t character;
    bool negated;
    struct character_range *ranges;
    size_t range_count;
};

struct pattern {
    char *prefix; /* what every match starts with */
    size_t prefix_length;
    struct token *tokens; /* what must follow */
    size_t token_count;
    char *needle;    /* the longest text that every match holds after the prefix, or NULL */
    char *component; /* a whole path component that every match holds there, or NULL */
    char *ending;    /* what every match ends with, or NULL */
    char separator;
    bool is_tree; /* the prefix and all below it */
};

/* Whether a TOKEN_CLASS accepts the character. */
bool token_class_has(const struct token *token, uint32_t c);

/* The reverse of utf8_take(): appends the character as UTF-8, or a stray byte as itself. */
void pattern_add_character(struct buf *out, uint32_t c);

/* Appends the globs without braces that `glob` stands for. */
MUST_USE int pattern_expand_braces(const char *glob, struct strv *out, struct error *err);

/* On failure, too, the caller ends *out with pattern_free(). */
MUST_USE int pattern_compile(const char *glob, enum glob_syntax syntax, struct pattern *out,
                             struct error *err);
void pattern_free(struct pattern *pattern);

/* Makes *out a copy whose first `length` bytes of prefix are replaced with `start`. */
void pattern_rebase(const struct pattern *pattern, size_t length, const char *start, struct pattern *out);

bool pattern_match(const struct pattern *pattern, const char *text);

/* Whether `outer` matches all that `inner` does. It may say no when it cannot tell. */
bool pattern_covers(const struct pattern *outer, const struct pattern *inner);

/* Appends one text that the pattern matches or nearly does, with U+0001 for what wildcards leave open. */
void pattern_sample(const struct pattern *pattern, struct buf *out);

/* Appends the pattern for people to read. Nothing in it is escaped. */
void pattern_describe(const struct pattern *pattern, struct buf *out);

enum reach {
    REACH_NONE,
    REACH_SOME,
    REACH_ALL
};

/* How a path pattern stands to the names strictly below a directory. */
struct outlook {
    enum reach reach;
    bool named;        /* the pattern spells out the directory's own name on the way to them */
    bool idle;         /* after the prefix, the pattern's leading ** alone can have matched the directory */
    size_t after_name; /* if so, the token that follows that name */
    size_t prefix_used;
    uint64_t states[(PATTERN_MAX_TOKENS + 1) / 64];
};

/* The directory as the next two functions take it: with a slash at its end. The caller frees it. */
MUST_USE char *outlook_directory(const char *path);

void pattern_outlook(const struct pattern *pattern, const char *directory, struct outlook *out);

/* For a `named` outlook: appends a name below the directory that the pattern matches. */
void pattern_sample_below(const struct pattern *pattern, const char *directory, const struct outlook *outlook,
                          struct buf *out);

/* True only if the pattern matches the same relative names below both directories. */
bool outlook_equal(const struct outlook *a, const struct outlook *b);
