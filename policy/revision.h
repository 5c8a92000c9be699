/* Changing the policy of a running session.
 *
 * A finished policy never changes. A live grant makes a new one from it, the next revision, which then
 * succeeds it. Every revision lives as long as the first, so verdicts stay valid and no reader locks. */
#pragma once

#include "policy/policy.h"

enum {
    POLICY_MAX_REVISIONS = 1000
};

/* 0 for a session's first policy, and one more for each revision. */
uint32_t policy_number(const struct policy *policy);

/* The newest revision of `policy`, which may be itself. From any thread. */
const struct policy *policy_current(const struct policy *policy);

/* The revision of a session's first policy that has this number, or else the newest. Takes NULL. */
const struct policy *policy_numbered(const struct policy *first, uint32_t number);

/* An unfinished copy of a finished policy, with the next number. No file is read again and no symlink is
 * followed anew, because the session may have changed them since it started. */
MUST_USE int policy_reopen(const struct policy *policy, struct policy **out, struct error *err);

/* Puts the rules of a policy text first, each under a name of its own. All must have `grant: true`. */
MUST_USE int policy_add_granting(struct policy *policy, const char *source, const char *text,
                                 struct error *err);

/* Moves the rules from this source in front of all others, in their order. */
void policy_raise_rules(struct policy *policy, const char *source);

/* Rules from this source keep a judge from changing the project. They stay in front of every grant. */
#define JUDGE_SOURCE "--judge"

/* Puts the finished `next` in force, and gives it to `current`, which frees it. One thread at a time. */
void policy_succeed(const struct policy *current, struct policy *next);

/* One thing that a revision's new rules name. */
struct opening {
    enum request_kind kind;
    char *subject;        /* a path, glob, host or command, for people to read; not escaped */
    const char *base;     /* file: the directory or file where the pattern starts */
    bool through_link;    /* the subject is where the one before it leads */
    bool reads, changes;  /* file */
    bool serves;          /* network, unix: it lets the session listen */
    bool by_name;         /* network: only the gate can tell whether a connection goes there */
    bool credential;      /* file: a credential store becomes readable */
    const char *obstacle; /* the rule that denies it all the same, or NULL */
};

struct openings {
    struct opening *items;
    size_t count;
};

/* What the granting rules that only `next` has let through. The result borrows from `next`. */
void policy_list_openings(const struct policy *before, const struct policy *next, struct openings *out);
void openings_free(struct openings *openings);

#define AUTO_OPENINGS CLEANUP(openings_free)
