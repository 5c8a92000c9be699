#include "audit/setting.h"

#include "policy/profile.h"
#include "policy/util/text.h"

struct places setting_places(const struct session *session)
{
    const struct session_start *start = &session->start;
    struct places places = {.workspace = start->workspace, .home = start->home, .temporary = ""};
    for (size_t i = 0; i < start->variables.count; i++) {
        const char *temporary = text_after(start->variables.items[i], "TMPDIR=");
        const char *home = text_after(start->variables.items[i], "HOME=");
        if (temporary && temporary[0] == '/')
            places.temporary = temporary;
        if (home && home[0] == '/')
            places.home = home;
    }
    return places;
}

int setting_new_policy(const struct session *session, struct policy **out, struct error *err)
{
    const char *bindings = session->start.policy_state;
    if (policy_new_recorded(bindings, out, err) < 0)
        return error_prefix(err, "%s: cannot read the session's variables", session->database);
    return 0;
}

int setting_add_own_rules(const struct session *session, struct policy *policy, struct error *err)
{
    const char *text = session->start.policy;
    return policy_add_text(policy, "recorded policy", text, strlen(text), err);
}

struct policy *setting_own_policy(const struct session *session)
{
    AUTO_POLICY struct policy *policy = NULL;
    struct error ignored;
    if (setting_new_policy(session, &policy, &ignored) < 0 ||
        setting_add_own_rules(session, policy, &ignored) < 0 || policy_finish(policy, &ignored) < 0)
        return NULL;
    return TAKE(policy);
}

int setting_add_agent(const struct session *session, const char *profiles, struct policy *policy,
                      struct error *err)
{
    AUTO_PROFILE struct profile *profile = NULL;
    struct error unknown;
    /* The profile may be one that only the recording machine has. */
    if (!session->start.agent[0] ||
        profile_select(session->start.agent, NULL, profiles, &profile, &unknown) < 0 || !profile)
        return 0;
    return profile_apply(profile, &(struct profile_home){0}, policy, err);
}

int setting_default_policy(const struct session *session, struct policy **out, struct error *err)
{
    AUTO_POLICY struct policy *policy = NULL;
    if (setting_new_policy(session, &policy, err) < 0)
        return -1;
    if (policy_add(policy, POLICY_DEFAULT, err) < 0 || setting_add_agent(session, NULL, policy, err) < 0 ||
        policy_finish(policy, err) < 0)
        return error_prefix(err, "%s", session->database);
    *out = TAKE(policy);
    return 0;
}

bool setting_granted_by_run(const struct policy *own, const struct recorded_event *event)
{
    const struct rule *rule = own ? policy_find_rule(own, event->request.kind, event->rule) : NULL;
    const char *source = rule ? rule_describe(rule).source : "";
    return event->decision != DECISION_DENY &&
           (text_after(source, "profile ") || text_equal(source, "private home"));
}
