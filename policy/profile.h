/* What agenttrace knows about one coding agent. Profiles are YAML: the built-in ones are in
 * policy/data/agents/, and a user's NAME.yaml adds or replaces one. See docs/reference/profiles.md. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"
#include "policy/util/strv.h"

struct policy;
struct yaml_file;
struct yaml_value;

/* The user's profiles, below the configuration directory. */
#define PROFILE_DIRECTORY "agents"

/* The last of `task_args`: it stands for the task's text. */
#define PROFILE_TASK_WORD "{task}"

/* `wrap --in-place` keeps an agent's real program under its name followed by this. */
#define PROFILE_ASIDE_SUFFIX ".agenttrace-real"

/* Arguments without which the agent would run its commands outside the session. */
struct profile_supervision {
    struct strv args;   /* empty: none are needed */
    struct strv unless; /* subcommands and options that make them needless */
    const char *reason;
};

/* The start of the names of the rules that refuse what is optional. Summaries leave those denials out. */
#define PROFILE_OPTIONAL_RULE "agent-optional"

/* What the agent tries as it starts, and does well without. */
struct profile_optional {
    struct strv hosts;     /* domain globs */
    struct strv git_args;  /* regexes on the arguments of git commands that need the network */
    struct strv tmux_args; /* the same for its questions to the tmux that it runs in */
    struct strv writes;    /* policy paths */
    bool lists_parents;    /* it lists the directories above the workspace and above its installation */
};

/* How its tool calls are told from its housekeeping; see docs/reference/profiles.md. */
struct profile_steps {
    struct strv shell_calls; /* regexes on the command lines of its shell calls */
    struct strv transcripts; /* globs on the paths of its transcripts */
    const char *prompts;     /* SQL that finds these two in a transcript, or NULL */
    const char *tool_calls;
};

/* When the variable is set, the agent uses its value and the suffix in place of this path below the home. */
struct relocation {
    char *variable;
    const char *suffix; /* "" or "/..." */
    const char *directory;
};

struct profile {
    char *name;
    char *origin;                 /* the file that it came from */
    struct strv commands;         /* basenames that start this agent */
    struct strv packages;         /* npm packages that hold it */
    struct strv executable_names; /* globs on the end of its own executable's path */
    struct strv executables_near; /* where that is, relative to a script that starts it */
    bool nested_sandboxes;        /* it runs its commands in a sandbox of its own */
    struct strv credentials;      /* globs: secret variables that it needs */
    struct relocation *relocations;
    size_t relocation_count;
    struct strv state;         /* policy paths: what it writes outside the workspace */
    struct strv harmless;      /* policy paths: the state that nothing acts on later; empty: all of it */
    struct strv flagged;       /* policy paths: start-up configuration that it rewrites as a routine */
    struct strv settings;      /* files below the home that seed a private home */
    struct strv shared;        /* directories below the home that a private home sees read-only */
    struct strv conversations; /* directories, or .db files, below the home: what `strict` keeps */
    struct strv login_files;   /* below the home */
    struct strv login_stores;  /* policy paths: its other stores of tokens */
    struct strv login_urls;    /* without a query: the URLs that open outside the session */
    struct strv api_hosts;     /* as --allow takes them */
    struct strv key_hosts;     /* those of them that take its API keys */
    struct strv url_variables; /* variables that name another base URL */
    struct strv url_files;     /* files below the home that may name one, under one of `url_keys` */
    struct strv url_keys;
    struct strv variable_keys;   /* keys in those files whose value names a variable that it needs */
    struct strv providers;       /* globs on the names in policy/data/providers.yaml */
    struct strv task_subcommand; /* goes right after the command, unless it is there already */
    struct strv task_args;       /* go last */
    struct profile_supervision supervision;
    struct profile_optional optional;
    struct profile_steps steps;
    const struct yaml_value *rules; /* a policy overlay, or NULL */
    struct yaml_file *file;

    /* What profile_select() learned from the command line. */
    bool recognised;         /* it starts this agent, rather than only being given its profile */
    size_t command_index;    /* the word that names the program, after any launcher */
    char *installation;      /* the node_modules tree or the file that it runs from, or NULL */
    struct strv executables; /* the agent's native programs, resolved; empty when they were not found */

    /* What profile_find_providers() learned. It adds to `credentials` and `api_hosts` too. */
    struct strv providers_in_use;
    struct strv provider_key_hosts; /* "VARIABLE=HOST" */
    struct strv provider_files;     /* policy paths that the agent itself may read */
    struct strv provider_caches;    /* and those that it may write too */
};

/* Picks the profile for a run. `name` is --agent's value: "none" gives no profile, an unknown name is an
 * error with the code ENOENT, and NULL finds it from `argv`, also behind npx or a symlink. `directory` holds
 * the user's profiles and may be missing. *out is the caller's, or NULL when no profile applies. */
MUST_USE int profile_select(const char *name, char *const *argv, const char *directory, struct profile **out,
                            struct error *err);

/* Adds the commands of every profile. */
MUST_USE int profile_commands(const char *directory, struct strv *out, struct error *err);

/* Reads one profile, and takes over `file` whether or not that succeeds. */
MUST_USE int profile_load(const char *name, const char *origin, struct yaml_file *file, struct profile **out,
                          struct error *err);
void profile_free(struct profile *profile);

static inline void profile_cleanup(struct profile **profile)
{
    profile_free(*profile);
}

#define AUTO_PROFILE CLEANUP(profile_cleanup)

/* Whose home the agent works in. */
struct profile_home {
    const char *private_home; /* absolute; NULL: the user's own */
    bool borrows_login;       /* the private home links to the user's login files */
    const char
        *conversations; /* where its links to the kept conversations lead, laid out as a home; or NULL */
};

/* Adds the profile's rules to an unfinished policy: its state, its login and its nested sandboxes. */
MUST_USE int profile_apply(const struct profile *profile, const struct profile_home *home,
                           struct policy *policy, struct error *err);

/* Where the policy denies by default, adds last rules that deny the agent's optional requests by name.
 * Call it once the policy's defaults are settled. */
MUST_USE int profile_mark_optional(const struct profile *profile, struct policy *policy, struct error *err);

/* Where this process's environment moves a path or glob below the home: the place, which the caller frees,
 * with *rest set to the remainder ("" or "/..."). NULL when it is not moved. */
char *profile_moved(const struct profile *profile, const char *relative, const char **rest);

/* Where the agent finds a path below $HOME, with any relocation applied. The caller frees it. */
char *profile_home_file(const struct profile *profile, const char *relative);

/* Adds, in --allow's syntax, the agent's API hosts, and the HOST:PORT of each base URL that the user has
 * configured in this process's environment or in the agent's settings below $HOME. */
void profile_api_hosts(const struct profile *profile, struct strv *out);

/* The same for the hosts that may be sent the API key in this variable: those of the key's provider, or else
 * `key_hosts`; and the configured base URLs. */
void profile_key_hosts(const struct profile *profile, const char *variable, struct strv *out);

/* Finds out which of its providers the user has set the agent up for, from the environment, the agent's
 * settings and logins, and `words`: its arguments and the values of --env. */
MUST_USE int profile_find_providers(struct profile *profile, const struct strv *words, struct error *err);

/* Below, `argv` is the command line that profile_select() saw. */

/* Fills `out` with the agent's non-interactive form, whose last word is `task`. Fails if it has none. */
MUST_USE int profile_task_command(const struct profile *profile, char *const *argv, const char *task,
                                  struct strv *out, struct error *err);

/* Whether the command lacks the supervision arguments, and would need them in a version that has them. */
bool profile_needs_supervision_args(const struct profile *profile, char *const *argv);

/* True when the agent's executable shows that it has them. False leaves the question open. */
bool profile_executable_has_supervision_args(const struct profile *profile);

void profile_supervised_command(const struct profile *profile, char *const *argv, struct strv *out);
