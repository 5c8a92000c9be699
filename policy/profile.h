/* What agenttrace knows about one coding agent. Profiles are YAML: the built-in ones are in
 * policy/data/agents/, and a user's NAME.yaml adds or replaces one. docs/agents.md gives the format. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"
#include "policy/util/strv.h"

/* Stands for the task's text in `task_args`. */
#define PROFILE_TASK_WORD "{task}"

/* Arguments without which the agent would run its commands outside the session. */
struct profile_supervision {
    struct strv args;   /* empty: none are needed */
    struct strv unless; /* subcommands and options that make them needless */
    char *reason;
};

/* Paths here are as written: they may start with "~" and hold ${VARIABLES}. No list is NULL. */
struct profile {
    char *name;
    char *origin;            /* the file that it came from */
    struct strv commands;    /* basenames that start this agent */
    struct strv packages;    /* npm packages that hold it */
    bool nested_sandboxes;   /* it runs its commands in a sandbox of its own */
    struct strv credentials; /* globs: secret variables that it needs */
    struct strv state;       /* globs: what it writes outside the workspace */
    struct strv flagged;     /* globs: state that is start-up configuration too */
    struct strv settings;    /* files below the home that seed a private home */
    struct strv shared;      /* directories below the home that a private home sees read-only */
    struct strv login_files;
    struct strv login_programs; /* globs on the executables that may use those files; empty: any */
    struct strv login_urls;     /* prefixes of the URLs that open outside the session */
    struct strv api_hosts;      /* as --allow takes them */
    struct strv url_variables;  /* variables that name another base URL */
    struct strv url_files;      /* settings files that may name one, under one of `url_keys` */
    struct strv url_keys;
    struct strv task_subcommand; /* goes right after the command, unless it is there already */
    struct strv task_args;       /* go last */
    struct profile_supervision supervision;
};

/* Picks the profile for a run. `name` is --agent's value: "none" gives no profile, an unknown name is an
 * error, and NULL finds it from `argv` (which may be NULL), also behind npx or a symlink. `directory` holds
 * the user's profiles and may be NULL or missing. *out is the caller's, or NULL when no profile applies. */
MUST_USE int profile_select(const char *name, char *const *argv, const char *directory, struct profile **out,
                            struct error *err);

void profile_free(struct profile *profile);

static inline void cleanup_profile(struct profile **profile)
{
    profile_free(*profile);
}

#define AUTO_PROFILE CLEANUP(cleanup_profile)

/* Appends the profile's rules as the text of a policy overlay: its state, its login, and nested_sandboxes.
 * The overlay uses ${HOME}, so it follows a private home. */
void profile_policy(const struct profile *profile, struct buf *out);

/* Adds, in --allow's syntax, the agent's API hosts, and the HOST:PORT of each base URL that the user has
 * configured in this process's environment or in the agent's settings below $HOME. */
void profile_api_hosts(const struct profile *profile, struct strv *out);

/* Fills `out` with `argv` turned into the agent's non-interactive form for `task`. Fails if it has none. */
MUST_USE int profile_task_command(const struct profile *profile, char *const *argv, const char *task,
                                  struct strv *out, struct error *err);
