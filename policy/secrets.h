/* A policy's `secrets`: where each value comes from, and where it may go. No value is kept here. */
#pragma once

#include "policy/util/strv.h"

struct policy;
struct rule;

/* In `programs`, it stands for the agent's own executables. */
#define SECRET_AGENT_PROGRAM "agent"

/* In `header`, it stands for the value. */
#define SECRET_PLACEHOLDER "{secret}"

/* A text that was not given is NULL. */
struct secret_entry {
    char *name;        /* the session's variable; without `hosts`, a word that --secret takes */
    struct strv hosts; /* as --secret takes them */

    /* At most one of these three. With none, the value is that of the caller's variable `name`. */
    char *variable;
    char *file;          /* absolute */
    struct strv command; /* its words; or one line, for the shell */

    /* What a request without credentials is given; at most one of these two. */
    char *header; /* "NAME: VALUE", with SECRET_PLACEHOLDER */
    char *user;   /* for Basic authentication */

    bool for_agent;    /* `programs` has SECRET_AGENT_PROGRAM */
    struct rule *rule; /* keeps the rest of `programs`, and the entry's place in its file */
};

/* NULL after the last. */
const struct secret_entry *policy_secret_at(const struct policy *policy, size_t index);

/* Whether the entry has `programs` at all, and whether those other than the agent match. */
bool secret_entry_limits_programs(const struct secret_entry *entry);
bool secret_entry_lists_program(const struct secret_entry *entry, const char *program);
