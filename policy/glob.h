/* The one glob dialect of policies and options. A glob is matched against a whole string, in time linear in
 * its length.
 *
 * `*` and `?` stop at the separator and `**` crosses it. [a-z], [!a], {a,b}, `\c` and `\xHH` work.
 * In paths, a trailing `**` component covers the directory itself, and one in the middle may stand
 * for no directory at all. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"

#include <stdbool.h>

enum glob_syntax {
    GLOB_PATH,     /* the separator is "/" */
    GLOB_DOMAIN,   /* the separator is "."; a lone `*` matches everything */
    GLOB_TEXT,     /* no separator */
    GLOB_PATHSPEC, /* a path in which every wildcard crosses "/", as in git: "*.c" matches "src/a.c" */
};

struct glob;

MUST_USE int glob_compile(const char *pattern, enum glob_syntax syntax, struct glob **out, struct error *err);
bool glob_match(const struct glob *glob, const char *text);
void glob_free(struct glob *glob);

static inline void glob_cleanup(struct glob **glob)
{
    glob_free(*glob);
}
#define AUTO_GLOB CLEANUP(glob_cleanup)

/* Compiles, matches and frees. A malformed pattern matches nothing. */
bool glob_match_once(const char *pattern, enum glob_syntax syntax, const char *text);

/* For an argument that may as well be a file's name, and so is never malformed. As in a shell, a "[" that is
 * not closed is an ordinary character, and [[:digit:]] works. "{a,b}" also matches itself. */
bool glob_match_leniently(const char *pattern, enum glob_syntax syntax, const char *text);

/* The same for a pattern that picks out directories, each with all that it holds. A last component of two
 * stars picks out the directories inside, and not the one before it. */
bool glob_match_directory(const char *pattern, const char *path);

/* Appends a pattern that matches just `text`, in a policy too ("$" is escaped). It is printable UTF-8,
 * whatever bytes `text` holds. */
void glob_escape(const char *text, struct buf *out);
