#include "audit/read/setting.h"

#include "policy/mandatory.h"
#include "policy/profile.h"
#include "policy/revision.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/yaml.h"

#define RECORDED_SOURCE "recorded policy"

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
    if (policy_new_recorded(session->start.policy_state, out, err) < 0)
        return error_prefix(err, "%s: cannot read the session's variables", session->database);
    return 0;
}

static int load_policy(const char *text, const char *state, const struct strv *overlays, struct policy **out,
                       struct error *err)
{
    AUTO_POLICY struct policy *policy = NULL;
    if (policy_new_recorded(state, &policy, err) < 0 ||
        policy_add_text(policy, RECORDED_SOURCE, text, strlen(text), err) < 0)
        return -1;
    for (size_t i = 0; overlays && i < overlays->count; i++)
        if (policy_add_file(policy, overlays->items[i], err) < 0)
            return -1;
    if (policy_finish(policy, err) < 0)
        return -1;
    *out = TAKE(policy);
    return 0;
}

int setting_load_policies(const struct session *session, const struct strv *overlays, struct policy **out,
                          struct error *err)
{
    AUTO_POLICY struct policy *first = NULL;
    if (load_policy(session->start.policy, session->start.policy_state, overlays, &first, err) < 0)
        return -1;
    for (size_t i = 0; i < session->revision_count && i < POLICY_MAX_REVISIONS; i++) {
        struct policy *next = NULL;
        if (load_policy(session->revisions[i].policy, session->revisions[i].policy_state, overlays, &next,
                        err) < 0)
            return error_prefix(err, "policy %zu of the session", i + 1);
        policy_succeed(policy_current(first), next);
    }
    *out = TAKE(first);
    return 0;
}

struct policy *setting_own_policy(const struct session *session)
{
    struct policy *policy = NULL;
    struct error ignored;
    return setting_load_policies(session, NULL, &policy, &ignored) < 0 ? NULL : policy;
}

bool setting_granted_since(const struct policy *own, const struct recorded_event *event)
{
    const struct policy *last = own ? policy_current(own) : NULL;
    return last != policy_numbered(own, event->policy) && !event->unkept &&
           !decision_grants(event->decision) &&
           decision_grants(policy_decide(last, &event->request).decision);
}

static bool is_from_run(const struct policy *own, enum request_kind kind, const struct yaml_value *item)
{
    const struct yaml_value *name = yaml_get(item, "name");
    /* The optional rules only put a name to what a policy's defaults deny, so they fit no other policy. */
    if (!name || text_after(name->text, PROFILE_OPTIONAL_RULE))
        return false;
    const struct rule *rule = policy_find_rule(own, kind, name->text);
    const char *source = rule ? rule_describe(rule).source : "";
    return text_after(source, "profile ") || text_after(source, "built-in agents/") ||
           text_equal(source, "private home") || text_equal(source, "the gate") ||
           text_after(name->text, MANDATORY_PREFIX);
}

/* Adds one section of the recorded policy, cut down to the rules that `run` put there. */
static int add_section(const struct yaml_value *section, enum request_kind kind, const struct policy *own,
                       struct policy *policy, struct error *err)
{
    AUTO_FREE const struct yaml_value **items = xcalloc(section->count + 1, sizeof *items);
    struct yaml_value list = *section;
    list.items = items;
    list.count = 0;
    for (size_t i = 0; i < section->count; i++)
        if (is_from_run(own, kind, section->items[i]))
            items[list.count++] = section->items[i];
    struct yaml_value layer = {
        YAML_MAP,  section->source, section->line, .text = "", .items = (const struct yaml_value *[]){&list},
        .count = 1};
    return list.count ? policy_add_yaml(policy, &layer, err) : 0;
}

/* They come from the record rather than from the profile, which may differ or be missing on this machine. */
int setting_add_run_rules(const struct session *session, const struct policy *own, struct policy *policy,
                          struct error *err)
{
    static const char *const sections[] = {[KIND_FILE] = "file_rules",
                                           [KIND_COMMAND] = "command_rules",
                                           [KIND_NETWORK] = "network_rules",
                                           [KIND_UNIX] = "unix_socket_rules",
                                           [KIND_SIGNAL] = "signal_rules"};
    if (!own)
        return 0;
    AUTO_YAML struct yaml_file *file = NULL;
    const struct yaml_value *root = NULL;
    const char *text = session->start.policy;
    if (yaml_parse(RECORDED_SOURCE, text, strlen(text), &file, err) < 0 || yaml_root(file, &root, err) < 0)
        return -1;
    for (enum request_kind kind = 0; kind < COUNT_OF(sections); kind++) {
        const struct yaml_value *section = yaml_get(root, sections[kind]);
        if (section && add_section(section, kind, own, policy, err) < 0)
            return -1;
    }
    if (session->start.agent[0] && policy_settings(own)->nested_sandboxes)
        policy_allow_nested_sandboxes(policy);
    return 0;
}

int setting_derive_policy(const struct session *session, const struct policy *own, const char *text,
                          struct policy **out, struct error *err)
{
    AUTO_POLICY struct policy *policy = NULL;
    if (setting_new_policy(session, &policy, err) < 0)
        return -1;
    if (policy_add_text(policy, "built-in", text, strlen(text), err) < 0 ||
        setting_add_run_rules(session, own, policy, err) < 0 || policy_finish(policy, err) < 0)
        return error_prefix(err, "%s", session->database);
    *out = TAKE(policy);
    return 0;
}
