#include "audit/read/setting.h"

#include "policy/profile.h"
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

int setting_add_own_rules(const struct session *session, struct policy *policy, struct error *err)
{
    const char *text = session->start.policy;
    return policy_add_text(policy, RECORDED_SOURCE, text, strlen(text), err);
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

static bool is_from_run(const struct policy *own, enum request_kind kind, const struct yaml_value *item)
{
    const struct yaml_value *name = yaml_get(item, "name");
    /* The optional rules only put a name to what a policy's defaults deny, so they fit no other policy. */
    if (!name || text_after(name->text, PROFILE_OPTIONAL_RULE))
        return false;
    const struct rule *rule = policy_find_rule(own, kind, name->text);
    const char *source = rule ? rule_describe(rule).source : "";
    return text_after(source, "profile ") || text_equal(source, "private home") ||
           text_equal(source, "the gate");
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
