/* git as the leader of a batch runs it, outside every session.
 *
 * An agent has been at the repository, so git is kept from running anything from there: no hook, no filter
 * and no file system monitor, and no program from a directory that a session can write. Its working directory
 * is "/", so that a relative command in the user's own configuration finds nothing of the agent's either. */
#pragma once

#include "policy/policy.h"

struct git {
    char *program;
    struct strv environment;
    char *root;      /* of the work tree */
    char *directory; /* the git directory */
    char *branch;    /* "refs/heads/main", as it was when the run began */
};

/* `policy` tells what a session can write. Needs a branch with a commit on it. */
MUST_USE int git_open(const struct policy *policy, struct git *git, struct error *err);
void git_close(struct git *git);

/* Replaces `out` with the output. Returns the exit status, or -1 as program_run() does. */
MUST_USE int git_try(const struct git *git, const char *const *words, size_t limit, struct buf *out,
                     struct error *err);

/* The same, but any status other than 0 is an error, and a last line break is dropped. */
MUST_USE int git_ask(const struct git *git, const char *const *words, struct buf *out, struct error *err);

/* The same for a command whose output does not matter. */
MUST_USE int git_do(const struct git *git, const char *const *words, struct error *err);

#define GIT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The commit at the tip of the branch. Fails if another branch is checked out now. */
MUST_USE int git_tip(const struct git *git, struct buf *out, struct error *err);

/* Adds every setting in force, as "KEY" or "KEY\nVALUE", in order. */
MUST_USE int git_list_config(const struct git *git, struct strv *out, struct error *err);

/* Adds the paths, from the root, that differ from the tip in the index or in the work tree. */
MUST_USE int git_list_uncommitted(const struct git *git, struct strv *out, struct error *err);

/* Stores the index as a tree, and makes it hold that tree again. The files stay as they are. */
MUST_USE int git_save_index(const struct git *git, struct buf *tree, struct error *err);
MUST_USE int git_restore_index(const struct git *git, const char *tree, struct error *err);
