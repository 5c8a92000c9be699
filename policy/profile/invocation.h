/* Which program a command line really starts, seen through launchers such as npx and through symlinks. */
#pragma once

#include "policy/profile.h"

struct invocation {
    size_t index;      /* the word that names the program */
    struct strv names; /* its basename, then that of each symlink's target */
    char *package;     /* the npm package that a launcher was given, without its version; or NULL */
    char *file;        /* the resolved file; NULL when it is missing, or a launcher will fetch it */
};

/* Looks programs up on this process's PATH. */
void invocation_read(char *const *argv, struct invocation *out);
void invocation_free(struct invocation *invocation);

bool invocation_starts(const struct invocation *invocation, const struct profile *profile);

/* These two need `file`. */

/* The outermost node_modules directory that holds the file, else the file. The caller frees it. */
char *invocation_installation(const struct invocation *invocation);

/* Adds the resolved native executables of the agent that the invocation starts, as far as they can be found.
 */
void invocation_executables(const struct invocation *invocation, const struct profile *profile,
                            struct strv *out);
