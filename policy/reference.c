/* What the built-in lists say about a path, whatever the policy's own rules are. They are loaded in the
 * policy's surroundings when first asked about, because most runs never ask. */
#include "policy/decide/judge.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

static int add_protections(struct policy *policy, struct error *err)
{
    return policy_add(policy, "protections", err);
}

static int add_default(struct policy *policy, struct error *err)
{
    return policy_add(policy, POLICY_DEFAULT, err);
}

static int add_every_bundle(struct policy *policy, struct error *err)
{
    AUTO_STRV struct strv names = {0};
    policy_list_bundles(&names);
    /* Each goes in front of those before it. Where two overlap, the first by name wins: git-hooks. */
    for (size_t i = names.count; i-- > 0;)
        if (policy_add_bundle(policy, names.items[i], err) < 0)
            return -1;
    return 0;
}

/* The cache at `slot` is no part of what the policy says, so a const policy may fill it. */
static const struct policy *load_once(const struct policy *policy, struct policy *const *slot,
                                      int (*add)(struct policy *, struct error *))
{
    pthread_mutex_t *lock = (pthread_mutex_t *)&policy->reference_lock;
    pthread_mutex_lock(lock);
    if (!*slot) {
        AUTO_POLICY struct policy *loaded = policy_new_bare();
        struct error ignored;
        map_copy_texts(&policy->variables, &loaded->variables);
        map_copy_texts(&policy->links, &loaded->links);
        loaded->recorded = policy->recorded;
        if (add(loaded, &ignored) == 0 && policy_finish(loaded, &ignored) == 0)
            *(struct policy **)slot = TAKE(loaded);
    }
    pthread_mutex_unlock(lock);
    return *slot;
}

const struct policy *policy_reference(const struct policy *policy)
{
    return load_once(policy, &policy->reference, add_protections);
}

static const char *listed_credential(const struct policy *reference, const char *path)
{
    const struct rule *rule =
        paths_find_rule(&reference->files, &(struct path_question){.path = path, .operation = OP_READ});
    return rule && text_after(rule->name, CREDENTIAL_RULE_PREFIX) ? rule->name : NULL;
}

const char *policy_credential_rule(const struct policy *policy, const char *path)
{
    const struct policy *reference = policy_reference(policy);
    const char *rule = reference ? listed_credential(reference, path) : CREDENTIAL_RULE_PREFIX;
    if (rule)
        return rule;
    const char *user = text_after(path, "/home/");
    const char *rest = user ? strchr(user, '/') : path_below(path, "/root");
    AUTO_FREE char *at_home = rest ? xasprintf("%s%s", policy_variable(policy, "HOME") ?: "", rest) : NULL;
    return at_home ? listed_credential(reference, at_home) : NULL;
}

bool policy_is_credential(const struct policy *policy, const char *path)
{
    return policy_credential_rule(policy, path) != NULL;
}

bool policy_runs_later(const struct policy *policy, const char *path)
{
    const struct policy *standard = load_once(policy, &policy->standard, add_default);
    const struct request making = {.kind = KIND_FILE, .operation = OP_CREATE, .target = path};
    return !standard || text_after(policy_decide(standard, &making).rule_name, "startup-");
}

const char *policy_bundle_for(const struct policy *policy, const struct request *request)
{
    const struct policy *bundles = load_once(policy, &policy->bundles, add_every_bundle);
    const struct rule *rule = bundles ? policy_decide(bundles, request).rule : NULL;
    return rule && decision_grants(rule->decision) ? text_after(rule->source, "--with ") : NULL;
}
