/* A policy's life: made, protected, finished, freed. */
#include "policy/decide/spelling.h"
#include "policy/load/load.h"
#include "policy/util/alloc.h"

#include <string.h>

const char *const default_keys[] = {"read", "write", "command", "network", "unix", "signal", NULL};

struct policy *policy_new_bare(void)
{
    struct policy *policy = xcalloc(1, sizeof *policy);
    for (size_t slot = 0; slot < DEFAULT_COUNT; slot++)
        policy->defaults[slot] = slot == DEFAULT_READ ? DECISION_ALLOW : DECISION_DENY;
    policy->settings.log_allowed = true;
    pthread_mutex_init(&policy->reference_lock, NULL);
    return policy;
}

struct policy *policy_new(const struct policy_context *context)
{
    struct policy *policy = policy_new_bare();
    variables_take_context(policy, context);
    return policy;
}

void rule_list_insert(struct rule_list *list, size_t position, struct rule *rule)
{
    list->items = array_grow(list->items, list->count, sizeof *list->items);
    memmove(list->items + position + 1, list->items + position,
            (list->count++ - position) * sizeof *list->items);
    list->items[position] = rule;
}

void policy_protect(struct policy *policy, const struct protection *protection)
{
    if (protection->path[0] != '/')
        return;
    const char *names[] = {protection->path, links_resolve(policy, protection->path)};
    for (size_t i = strcmp(names[0], names[1]) == 0; i < COUNT_OF(names); i++) {
        struct protection *copy = ARRAY_PUSH(policy->protections, policy->protection_count);
        *copy = *protection;
        copy->path = xstrdup(names[i]);
    }
}

static void index_rule(struct path_index *index, const struct rule *rule)
{
    for (size_t i = 0; i < rule->subjects.count; i++) {
        struct index_entry *entry = index_add(index, rule, &rule->subjects.items[i].pattern);
        if (!rule->is_grant)
            continue;
        struct buf sample = {0};
        pattern_sample(entry->pattern, &sample);
        entry->sample = buf_take(&sample);
        if (rule->subjects.items[i].is_twin)
            entry->written_sample = entry[-1].sample;
    }
}

static void warn_of_unenforced_keys(struct policy *policy)
{
    AUTO_STRV struct strv keys = {0};
    for (size_t i = 0; i < policy->unenforced_count; i++)
        strv_add_unique(&keys, policy->unenforced[i].key);
    if (keys.count == 0)
        return;
    AUTO_FREE char *list = strv_join(&keys, ", ");
    strv_add_owned(&policy->warnings, xasprintf("these policy keys are not enforced: %s", list));
}

static void index_rules(struct policy *policy)
{
    for (size_t kind = 0; kind < RULE_KIND_COUNT; kind++) {
        for (size_t i = 0; i < policy->rules[kind].count; i++)
            policy->rules[kind].items[i]->position = i;
    }
    for (size_t i = 0; i < policy->rules[KIND_FILE].count; i++) {
        const struct rule *rule = policy->rules[KIND_FILE].items[i];
        index_rule(&policy->files, rule);
        policy->files_depend_on_program |= rule->written[FIELD_PROGRAMS].count > 0;
    }
    for (size_t i = 0; i < policy->rules[KIND_UNIX].count; i++)
        index_rule(&policy->sockets, policy->rules[KIND_UNIX].items[i]);
    policy->restrictions = restrictions_new(policy);
}

int policy_finish(struct policy *policy, struct error *err)
{
    if (policy->files.root || policy->sockets.root)
        return error_set(err, 0, "the policy is already finished");
    if (memory_link_rules(policy, err) < 0 || mandatory_gather(policy, err) < 0)
        return -1;
    index_rules(policy);
    if (policy->mandatory)
        index_rules(policy->mandatory);
    warn_of_unenforced_keys(policy);
    return 0;
}

int policy_load(const struct policy_context *context, const char *name_or_file, struct policy **out,
                struct error *err)
{
    AUTO_POLICY struct policy *policy = policy_new(context);
    if (policy_add(policy, name_or_file, err) < 0 || policy_finish(policy, err) < 0)
        return -1;
    *out = TAKE(policy);
    return 0;
}

void reroute_free(struct reroute *reroute)
{
    free(reroute->name);
    free(reroute->match);
    regex_free(reroute->regex);
    free((char *)reroute->connect.to);
    free((char *)reroute->connect.to_unix);
    free((char *)reroute->connect.message);
}

static void reroute_list_free(struct reroute_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        reroute_free(&list->items[i]);
    free(list->items);
}

void policy_free(struct policy *policy)
{
    if (!policy)
        return;
    restrictions_free(policy->restrictions);
    index_free(&policy->files);
    index_free(&policy->sockets);
    for (size_t kind = 0; kind < RULE_KIND_COUNT; kind++) {
        for (size_t i = 0; i < policy->rules[kind].count; i++)
            rule_free(policy->rules[kind].items[i]);
        free(policy->rules[kind].items);
    }
    for (size_t i = 0; i < policy->secret_count; i++)
        secret_entry_free(&policy->secrets[i]);
    free(policy->secrets);
    reroute_list_free(&policy->dns_redirects);
    reroute_list_free(&policy->connect_redirects);
    for (size_t i = 0; i < policy->protection_count; i++)
        free((char *)policy->protections[i].path);
    for (size_t i = 0; i < policy->unenforced_count; i++) {
        free(policy->unenforced[i].key);
        free(policy->unenforced[i].source);
    }
    struct policy_settings *settings = &policy->settings;
    struct strv *lists[] = {&policy->used_variables, &policy->layers,     &policy->warnings,
                            &settings->env_allow,    &settings->env_deny, &settings->env_pass,
                            &settings->env_inject};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        strv_free(lists[i]);
    struct map *maps[] = {&policy->variables, &policy->links, &policy->resolved, &policy->origins};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i], free);
    map_free(&policy->missing, NULL);
    mandatory_free(policy->mandatory);
    policy_free(policy->reference);
    policy_free(policy->successor);
    policy_free(policy->bundles);
    policy_free(policy->standard);
    pthread_mutex_destroy(&policy->reference_lock);
    free(policy->protections);
    free(policy->unenforced);
    free(policy->name);
    free(policy->description);
    free(policy);
}
