/* The deciders for each kind of request, shared by the files of policy/decide/. */
#pragma once

#include "policy/model.h"

/* The verdicts that come from no rule. The first ones follow enum default_slot. */
enum reason {
    REASON_BIND = DEFAULT_COUNT,
    REASON_OWN_PEER,
    REASON_GATE,
    REASON_INTERNAL_ADDRESS,
    REASON_HTTP,
    REASON_HTTP3,
    REASON_STAND_IN,
    REASON_HIDDEN_PROGRAM,
    REASON_SCRATCH,
    REASON_NO_EFFECT,
    REASON_NESTED_SANDBOX,
    REASON_DEBUGGERS,
    REASON_SELF_PROTECTION,
    REASON_SYSCALL,
    REASON_REFUSAL, /* plus the enum refusal */
    REASON_COUNT = REASON_REFUSAL + REFUSAL_COUNT
};

struct verdict verdict_of_reason(unsigned reason, enum decision decision);
struct verdict verdict_of_default(const struct policy *policy, enum default_slot slot);
struct verdict verdict_of_rule(const struct rule *rule);

/* The verdict that holds a call back more; the first when they are equal. */
struct verdict verdict_stricter(struct verdict first, struct verdict second);

struct path_question {
    const char *path;
    enum operation operation;
    const char *program;
    uint32_t facts;
    bool makes_symlink;
    bool worst_program; /* as for the caller that the rules restrict most */
};

/* The rule that decides, with grants taken into account; or NULL. */
const struct rule *paths_find_rule(const struct path_index *index, const struct path_question *question);

/* Whether the decision holds a call back or flags it. */
static inline bool decision_is_notable(enum decision decision)
{
    return decision != DECISION_ALLOW && decision != DECISION_SOFT_DELETE;
}

/* False when no rule holds back or flags any operation on the path, for any program. */
bool paths_may_restrict(const struct path_index *index, const char *path);

/* One operation on one name, by the file rules and their defaults. */
struct verdict judge_name(const struct policy *policy, const struct path_question *question);

/* Whether the request would touch agenttrace's own files. */
bool violates_self_protection(const struct policy *policy, const struct request *request);

struct verdict judge_file(const struct policy *policy, const struct request *request);
struct verdict judge_socket(const struct policy *policy, const struct request *request);
struct verdict judge_command(const struct policy *policy, const struct request *request);
struct verdict judge_network(const struct policy *policy, const struct request *request);
struct verdict judge_http(const struct policy *policy, const struct request *request);
struct verdict judge_signal(const struct policy *policy, const struct request *request);

/* Appends the arguments after argv[0], with spaces between them. */
void request_join_arguments(const struct request *request, struct buf *out);
