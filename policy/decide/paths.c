/* Finds the rule for one name, among file or socket rules. */
#include "policy/decide/judge.h"
#include "policy/util/text.h"

enum {
    MAX_GRANTS = 16 /* on one path; any further ones lift nothing */
};

static bool applies(const struct index_entry *entry, const void *context)
{
    const struct path_question *question = context;
    const struct rule *rule = entry->rule;
    if (rule->dormant || !(rule->operations & BIT(question->operation)) || (rule->unless & question->facts))
        return false;
    /* A symlink in place of a writable tree would make the next session's rule cover its target. */
    if (question->makes_symlink && entry->pattern->is_tree && decision_grants(rule->decision) &&
        text_equal(entry->base, question->path))
        return false;
    if (question->worst_program && rule->written[FIELD_PROGRAMS].count > 0)
        return !decision_grants(rule->decision);
    return rule_fits_program(rule, question->program);
}

/* Only deletes can be soft. */
static enum decision decision_for(const struct rule *rule, enum operation operation)
{
    bool deletes = operation == OP_DELETE || operation == OP_RMDIR;
    return rule->decision == DECISION_SOFT_DELETE && !deletes ? DECISION_ALLOW : rule->decision;
}

static bool restricts(const struct index_entry *entry, const void *context __attribute__((unused)))
{
    return decision_is_notable(entry->rule->decision) || entry->rule->is_awaited;
}

bool paths_may_restrict(const struct path_index *index, const char *path)
{
    return index_find(index, path, NULL, restricts, NULL);
}

static bool lifts(const struct index_entry *grant, const struct index_entry *denial)
{
    /* A link that a session planted must not turn the grant of a harmless name into that of a secret. */
    if (grant->written_sample && !pattern_list_match(&denial->rule->subjects, grant->written_sample))
        return false;
    return pattern_match(denial->pattern, grant->sample);
}

const struct rule *paths_find_rule(const struct path_index *index, const struct path_question *question)
{
    const struct index_entry *grants[MAX_GRANTS], *entry = NULL;
    size_t grant_count = 0;
    while ((entry = index_find(index, question->path, entry, applies, question))) {
        const struct rule *rule = entry->rule;
        if (pattern_list_match(&rule->exceptions, question->path))
            continue;
        if (rule->is_grant) {
            if (grant_count < MAX_GRANTS)
                grants[grant_count++] = entry;
            continue;
        }
        /* Under a grant, later rules still flag, keep deleted files, and deny what is narrower. */
        if (decision_grants(rule->decision))
            return grant_count > 0 && !rule->is_awaited &&
                           decision_for(rule, question->operation) == DECISION_ALLOW
                       ? grants[0]->rule
                       : rule;
        bool lifted = false;
        for (size_t i = 0; i < grant_count && !lifted && !rule->after; i++)
            lifted = lifts(grants[i], entry);
        if (!lifted)
            return rule;
    }
    return grant_count > 0 ? grants[0]->rule : NULL;
}

struct verdict judge_name(const struct policy *policy, const struct path_question *question)
{
    const struct rule *rule = paths_find_rule(&policy->files, question);
    if (!rule)
        return verdict_of_default(policy,
                                  READ_OPERATIONS & BIT(question->operation) ? DEFAULT_READ : DEFAULT_WRITE);
    struct verdict verdict = verdict_of_rule(rule);
    verdict.decision = decision_for(rule, question->operation);
    return verdict;
}

struct verdict judge_socket(const struct policy *policy, const struct request *request)
{
    struct path_question question = {
        .path = request->target,
        .operation = request->operation,
        .program = request->program,
        .facts = request->facts,
    };
    const struct rule *rule = paths_find_rule(&policy->sockets, &question);
    if (rule)
        return verdict_of_rule(rule);
    if (SERVING_OPERATIONS & BIT(request->operation))
        return verdict_of_reason(REASON_BIND, DECISION_ALLOW);
    if (request->facts & FACT_OWN_PEER)
        return verdict_of_reason(REASON_OWN_PEER, DECISION_ALLOW);
    return verdict_of_default(policy, DEFAULT_UNIX);
}
