/* What the parts of this folder share: adding one secret with its hosts. */
#pragma once

#include "cli/run/run.h"
#include "tracer/gate/secret.h"

struct binder {
    struct run *run;
    struct secrets *secrets;
    const struct secret_entry *entry; /* the policy's entry that is being read, or NULL */
};

struct binding {
    const char *name;
    const char *value;
    const struct strv *hosts; /* each as --secret takes it, or a domain glob */
    bool is_variable;         /* the session gets the stand-in as `name` */
    const char *header;       /* as in a policy; NULL: only git's requests are given one */
    const char *user;         /* for git's Basic authentication; NULL: the usual one for tokens */
};

/* A value that is bound already gains the hosts, and keeps its stand-in. The error never quotes the value. */
MUST_USE int binder_add(const struct binder *binder, const struct binding *binding, struct error *err);

/* Checks a host as --secret takes it. */
MUST_USE int binder_check_host(const char *host, struct error *err);

/* The value that the caller or --env gives this variable; NULL if it is unset or empty. */
const char *binder_variable(const struct binder *binder, const char *name);

/* Runs a line of shell outside the session, with `words` as $1 and so on, and gives its output without the
 * last line's end. Returns its exit status, or -1. */
MUST_USE int binder_run(const char *line, const struct strv *words, const char *directory, struct buf *out,
                        struct error *err);

/* tools.c. Binds what a word such as "git" stands for. */
bool secret_tool_exists(const char *word);
void secret_tools_list(struct strv *out);
MUST_USE int secret_tool_bind(const struct binder *binder, const char *word, struct error *err);

/* Adds the names of the agent's API keys that are set. */
void secret_list_agent_keys(const struct run *run, struct strv *out);
