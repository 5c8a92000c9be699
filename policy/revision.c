#include "policy/revision.h"

#include "policy/memory.h"
#include "policy/model.h"
#include "policy/util/address.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

uint32_t policy_number(const struct policy *policy)
{
    return policy->number;
}

const struct policy *policy_current(const struct policy *policy)
{
    for (const struct policy *next; (next = policy->successor);)
        policy = next;
    return policy;
}

const struct policy *policy_numbered(const struct policy *first, uint32_t number)
{
    for (; first && number && first->successor; number--)
        first = first->successor;
    return first;
}

void policy_succeed(const struct policy *current, struct policy *next)
{
    policy_inherit_memory(next, current);
    /* The link is no part of what the policy says. */
    ((struct policy *)current)->successor = next;
    /* Another thread may have woken a rule between those two lines, and seen no successor. */
    policy_inherit_memory(next, current);
}

/* The copy is made by way of the text that the record keeps, so `replay` loads the very same rules. */
int policy_reopen(const struct policy *policy, struct policy **out, struct error *err)
{
    AUTO_BUF struct buf text = {0}, bindings = {0};
    policy_print(policy, &text);
    policy_print_bindings(policy, &bindings);
    AUTO_POLICY struct policy *copy = NULL;
    if (policy_new_recorded(bindings.data, &copy, err) < 0)
        return -1;
    map_copy_texts(&policy->variables, &copy->variables);
    map_copy_texts(&policy->links, &copy->links);
    for (const struct map_entry *entry = NULL; (entry = map_next(&policy->missing, entry));)
        map_entry_str(&copy->missing, entry->key)->value = copy;
    if (policy_add_text(copy, "the session's policy", text.data, text.length, err) < 0)
        return -1;
    copy->recorded = policy->recorded;
    copy->number = policy->number + 1;
    strv_free(&copy->warnings);
    *out = TAKE(copy);
    return 0;
}

void policy_raise_rules(struct policy *policy, const char *source)
{
    for (size_t kind = 0; kind < RULE_KIND_COUNT; kind++) {
        struct rule **rules = policy->rules[kind].items;
        for (size_t i = 0, top = 0; i < policy->rules[kind].count; i++) {
            struct rule *rule = rules[i];
            if (!text_equal(rule->source, source))
                continue;
            memmove(rules + top + 1, rules + top, (i - top) * sizeof *rules);
            rules[top++] = rule;
        }
    }
}

static bool is_new_grant(const struct policy *before, const struct rule *rule)
{
    return decision_grants(rule->decision) && !policy_find_rule(before, rule->kind, rule->name);
}

static struct opening *add_opening(struct openings *out, const struct policy *next,
                                   const struct request *sample, struct buf *subject)
{
    struct verdict verdict = policy_decide(next, sample);
    struct opening *opening = ARRAY_PUSH(out->items, out->count);
    opening->kind = sample->kind;
    opening->subject = buf_take(subject);
    opening->serves = SERVING_OPERATIONS & BIT(sample->operation);
    opening->by_name = sample->second && !text_equal(sample->second, "localhost");
    /* A default is no obstacle: it shows only that the sample missed the pattern. */
    bool denied = verdict.decision == DECISION_DENY && !text_after(verdict.rule_name, "default-");
    opening->obstacle = denied ? verdict.rule_name : NULL;
    return opening;
}

static enum operation typical_operation(const struct rule *rule)
{
    return rule->operations & BIT(OP_WRITE) ? OP_WRITE : (enum operation)__builtin_ctz(rule->operations);
}

static void add_paths(struct openings *out, const struct policy *before, const struct policy *next,
                      const struct path_index *index)
{
    for (const struct index_entry *entry = index->entries; entry < index->entries + index->count; entry++) {
        const struct rule *rule = entry->rule;
        if (!is_new_grant(before, rule))
            continue;
        struct buf subject = {0};
        if (entry->pattern->is_tree)
            buf_add_str(&subject, entry->base);
        else
            pattern_describe(entry->pattern, &subject);
        struct request sample = {
            .kind = rule->kind, .operation = typical_operation(rule), .target = entry->sample ?: entry->base};
        struct opening *opening = add_opening(out, next, &sample, &subject);
        opening->through_link = entry->written_sample;
        if (rule->kind != KIND_FILE)
            continue;
        opening->base = entry->base;
        opening->reads = rule->operations & READ_OPERATIONS;
        opening->changes = rule->operations & ~READ_OPERATIONS;
        sample.operation = OP_READ;
        opening->credential = policy_is_credential(next, sample.target) &&
                              decision_grants(policy_decide(next, &sample).decision);
    }
}

static void add_hosts(struct openings *out, const struct policy *next, const struct rule *rule)
{
    const struct strv *names = &rule->written[rule->subnet_count ? FIELD_CIDRS : FIELD_DOMAINS];
    AUTO_FREE char *ports = strv_join(&rule->written[FIELD_PORTS], " and ");
    struct buf subject = {0};
    buf_add_str(&subject, names->count ? names->items[0] : "any address");
    buf_add_str(&subject, names->count > 1 ? " and its subdomains" : "");
    if (ports[0])
        buf_printf(&subject, ", port%s %s", rule->port_count > 1 ? "s" : "", ports);
    struct request sample = {.kind = KIND_NETWORK,
                             .operation = (enum operation)__builtin_ctz(rule->operations),
                             .target = "",
                             .port = rule->port_count ? rule->ports[0].low : 0};
    if (rule->subnet_count)
        sample.address = rule->subnets[0].address;
    else if (names->count)
        sample.second = names->items[0];
    add_opening(out, next, &sample, &subject);
}

void policy_list_openings(const struct policy *before, const struct policy *next, struct openings *out)
{
    add_paths(out, before, next, &next->files);
    add_paths(out, before, next, &next->sockets);
    for (size_t i = 0; i < policy_rule_count(next); i++) {
        const struct rule *rule = policy_rule_at(next, i);
        if (!is_new_grant(before, rule))
            continue;
        if (rule->kind == KIND_NETWORK)
            add_hosts(out, next, rule);
        else if (rule->kind == KIND_COMMAND || rule->kind == KIND_SIGNAL)
            *ARRAY_PUSH(out->items, out->count) = (struct opening){
                .kind = rule->kind,
                .subject = strv_join(
                    &rule->written[rule->kind == KIND_SIGNAL ? FIELD_SIGNALS : FIELD_COMMANDS], ", ")};
    }
}

void openings_free(struct openings *openings)
{
    for (size_t i = 0; i < openings->count; i++)
        free(openings->items[i].subject);
    free(openings->items);
    *openings = (struct openings){0};
}
