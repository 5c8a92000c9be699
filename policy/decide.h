/* The one decide function. Nothing here makes a system call, and any thread may call it. */
#pragma once

#include "policy/request.h"
#include "policy/util/buf.h"

struct policy;
struct rule;

/* The numbers are stored in records. */
enum decision {
    DECISION_ALLOW,
    DECISION_DENY,
    DECISION_AUDIT,
    DECISION_APPROVE,
    DECISION_SOFT_DELETE,
    DECISION_REDIRECT,
    DECISION_ABSORB,
    DECISION_COUNT
};

/* What the tracer must find out before the verdict on a rename or a create is final. */
enum inquiry {
    INQUIRY_NONE,
    /* The move stands only if each entry below the directory, asked about with FACT_CARRIED, may move. */
    INQUIRY_WALK,
    /* The denial is lifted by FACT_INERT_CONFIG: see git_config_change_is_inert(). */
    INQUIRY_GIT_CONFIG,
};

/* Its pointers live as long as the policy. */
struct verdict {
    enum decision decision;
    const char *rule_name;   /* never NULL: defaults and fixed refusals have names too */
    const struct rule *rule; /* NULL for those */
    bool fixed;              /* enforced under --audit-only too */
    uint32_t policy; /* the number of the policy that gave it: each change during a session adds one */
    enum inquiry inquiry;
    int64_t timeout_ms; /* the rule's `timeout`, or 0 */
    const char *arms;   /* the rule to pass to policy_remember() if the call goes ahead, or NULL */
};

struct verdict policy_decide(const struct policy *policy, const struct request *request);

const char *decision_name(enum decision decision);

/* Appends the rule's message with its template filled in, or a default's or refusal's explanation. */
void verdict_message(const struct verdict *verdict, const struct request *request, struct buf *out);

/* Where a DECISION_REDIRECT leads. A file's path is appended to `out`. A command's new argv, whose
 * first word is the program (a path, or a name to find on PATH), is appended to `out`, each word with
 * its NUL. A signal's replacement is returned. */
void verdict_redirect_path(const struct verdict *verdict, const struct request *request, struct buf *out);
void verdict_redirect_command(const struct verdict *verdict, const struct request *request, struct buf *out);
int verdict_redirect_signal(const struct verdict *verdict);

/* FACT_INERT_CONFIG, FACT_ROUTINE_CONFIG or 0, for replacing the text of the git config at `path`. */
uint32_t git_config_change_facts(const struct policy *policy, const char *path, const struct buf *before,
                                 const struct buf *after);

/* True when two texts of a git config differ only in keys that cannot run code. */
bool git_config_change_is_inert(const char *before, size_t before_length, const char *after,
                                size_t after_length);
