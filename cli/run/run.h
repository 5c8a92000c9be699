/* The state of one `agenttrace run`, and the interface through which its features shape it. */
#pragma once

#include "cli/run/assignment.h"
#include "policy/util/buf.h"
#include "tracer/tracer.h"

struct approvals;
struct features;
struct masker;
struct opening;
struct profile;
struct recorder;
struct step_tracker;

/* Strings and lists belong to the run unless they are const. Each group says when it becomes valid. */
struct run {
    /* From the start. */
    const struct arguments *arguments;
    struct assignment assignment;
    struct features *features;
    bool dry_run;
    bool quiet;
    bool audit_only;
    char *workspace;         /* absolute and resolved */
    char *session_id;        /* chosen, but nothing exists under it before `start` */
    char *session_directory; /* closed to the session; made before `start` */
    struct strv argv;        /* the command; `prepare` may edit it */
    struct strv environment; /* NAME=VALUE, at first the caller's; see run_setenv() */
    bool headless;           /* nobody attends: no terminal, no input, no approvals */

    /* For `layers` to add to. */
    struct policy *draft;          /* NULL once it is finished */
    const struct profile *profile; /* set by feature_profile; NULL when the command is no known agent */

    /* For `prepare` to read. */
    const char *fixed_by;        /* why the session accepts no live grant, or NULL */
    const struct policy *policy; /* the first; policy_current() gives the one in force */
    struct step_tracker *steps;  /* see audit/steps/live/tracker.h */
    char *task;                  /* the text of --task, or NULL */

    /* For `prepare` and `start` to edit. */
    size_t task_index; /* the word of `argv` that is the task; 0 while no profile has put it there */
    struct tracer_options options; /* `sink` works from `start` on */
    struct launch launch;          /* for every command of the session; `argv` and `envp` are filled later */

    /* What the record says about the session; for `prepare` to add to. */
    struct strv layers;            /* active layers, by the names that --require takes */
    struct strv not_recorded;      /* phrases: "reads (--fast)" */
    struct strv removed_variables; /* names */
    struct strv inherited_keys;    /* names of the agent's API keys that pass as they are */
    struct strv secrets;           /* texts to mask, besides the caller's secret-looking variables */

    /* For `describe` and later phases: knows `secrets` and the caller's secret variables. */
    struct masker *masker;

    /* From `start` on. `tracer` is NULL until every feature has started. */
    struct recorder *recorder;
    struct approvals *approvals; /* see cli/control/approvals.h */
    struct tracer *tracer;

    /* Set by feature_limits and feature_headless. */
    int64_t timeout_ms; /* for all commands together; 0: none */
    int64_t check_timeout_ms;
    unsigned max_attempts;

    /* For `finish`. */
    struct outcome outcome; /* of the main command's last attempt */
};

/* One part of `run`. Each phase goes through all the features, in the order of the declarations below,
 * before the next phase begins; `finish` goes backwards. A phase that is NULL is left out.
 *
 * `state` is `state_size` zeroed bytes that belong to the feature. A phase that returns int gives 0, or
 * the exit status of the run with *err filled; the command then never starts. */
struct feature {
    const struct cli_option *options;
    size_t state_size;

    /* Checks its options and adds to run->draft, before the policy is built. No side effects. */
    int (*layers)(struct run *run, void *state, struct error *err);

    /* Edits the command, the environment, the tracer's options and the session's description. No side
     * effects under run->dry_run. */
    int (*prepare)(struct run *run, void *state, struct error *err);

    /* Under --dry-run, which ends here: appends "name: value\n" lines. They are printed as comments. */
    void (*describe)(const struct run *run, void *state, struct buf *out);

    /* The session's directory and record exist. Makes files and starts threads. */
    int (*start)(struct run *run, void *state, struct error *err);

    /* run->tracer exists and run->launch is complete, so a feature may run a command of its own. It may
     * still edit run->argv. */
    int (*ready)(struct run *run, void *state, struct error *err);

    /* While the session runs, from any one thread: `admit` sees each thing that a live grant would open, and
     * may refuse it with -1. `follow_policy` sees the new policy just before it comes into force. */
    int (*admit)(const struct run *run, void *state, const struct opening *opening, struct error *err);
    void (*follow_policy)(struct run *run, void *state, const struct policy *next);

    /* Called exactly once, however far the run got, even if no other phase was: stops threads and frees
     * the state's contents. Every process of the session is gone, and the record, if any, is still open. */
    void (*finish)(struct run *run, void *state);
};

extern const struct feature feature_steps;
extern const struct feature feature_profile;
extern const struct feature feature_environment;
extern const struct feature feature_home;
extern const struct feature feature_network;
extern const struct feature feature_optional;
extern const struct feature feature_undo;
extern const struct feature feature_limits;
extern const struct feature feature_headless;
extern const struct feature feature_control;
extern const struct feature feature_confinement;

/* The command's environment. The result of run_getenv() is NULL, or lasts until that name is changed. */
const char *run_getenv(const struct run *run, const char *name);
void run_setenv(struct run *run, const char *name, const char *value);
void run_unsetenv(struct run *run, const char *name);

/* cli_say(), unless -q was given. Not for use while the command runs. */
void run_say(const struct run *run, const char *format, ...) PRINTF_LIKE(2, 3);

/* Fills the error, and is worth `status`: for a phase's `return`. */
#define run_fail(status, ...)    \
    ({                           \
        error_fill(__VA_ARGS__); \
        (status);                \
    })
