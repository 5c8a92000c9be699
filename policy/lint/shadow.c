#include "policy/lint/shadow.h"

#include "policy/util/address.h"
#include "policy/util/text.h"

/* For lists where any one entry suffices, and no entry at all means "always". */
static bool entries_cover(const struct rule *outer, const struct rule *inner, enum field field)
{
    for (size_t i = 0; outer->written[field].count > 0 && i < inner->written[field].count; i++) {
        if (!strv_contains(&outer->written[field], inner->written[field].items[i]))
            return false;
    }
    return outer->written[field].count == 0 || inner->written[field].count > 0;
}

static bool subnets_cover(const struct rule *outer, const struct rule *inner)
{
    for (size_t i = 0; outer->subnet_count > 0 && i < inner->subnet_count; i++) {
        bool covered = false;
        for (const struct subnet *net = outer->subnets; net < outer->subnets + outer->subnet_count; net++)
            covered |= net->bits <= inner->subnets[i].bits &&
                       ip_in_network(&inner->subnets[i].address, &net->address, net->bits);
        if (!covered)
            return false;
    }
    return outer->subnet_count == 0 || inner->subnet_count > 0;
}

static bool ports_cover(const struct rule *outer, const struct rule *inner)
{
    for (size_t i = 0; outer->port_count > 0 && i < inner->port_count; i++) {
        bool covered = false;
        for (size_t j = 0; j < outer->port_count; j++)
            covered |=
                outer->ports[j].low <= inner->ports[i].low && inner->ports[i].high <= outer->ports[j].high;
        if (!covered)
            return false;
    }
    return outer->port_count == 0 || inner->port_count > 0;
}

static bool target_covers(const struct rule *outer, const struct rule *inner)
{
    const uint32_t covered[TARGET_PID_RANGE + 1] = {
        [TARGET_ANY] = UINT32_MAX,
        [TARGET_PROCESS] = UINT32_MAX,
        [TARGET_PID_RANGE] = UINT32_MAX,
        [TARGET_DESCENDANTS] = BIT(TARGET_CHILDREN),
        [TARGET_SESSION] = BIT(TARGET_SELF) | BIT(TARGET_CHILDREN) | BIT(TARGET_DESCENDANTS),
        [TARGET_EXTERNAL] = BIT(TARGET_SYSTEM) | BIT(TARGET_USER),
    };
    return (outer->target == inner->target || (covered[outer->target] & BIT(inner->target))) &&
           outer->min_pid <= inner->min_pid && inner->max_pid <= outer->max_pid;
}

/* Everything but the subjects and the operations or signals. */
static bool conditions_cover(const struct rule *outer, const struct rule *inner)
{
    bool yields = outer->is_grant && outer->kind != KIND_COMMAND && outer->kind != KIND_SIGNAL;
    bool requests_covered = outer->kind != KIND_HTTP || (entries_cover(outer, inner, FIELD_METHODS) &&
                                                         entries_cover(outer, inner, FIELD_PATHS));
    bool always = !outer->after || (inner->after && text_equal(outer->after, inner->after));
    return !yields && requests_covered && always && outer->exceptions.count == 0 &&
           !(outer->unless & ~inner->unless) && outer->min_depth <= inner->min_depth &&
           inner->max_depth <= outer->max_depth && entries_cover(outer, inner, FIELD_PROGRAMS) &&
           (outer->covers_descendants || !inner->covers_descendants ||
            !outer->written[FIELD_PROGRAMS].count) &&
           entries_cover(outer, inner, FIELD_SUBCOMMANDS) &&
           entries_cover(outer, inner, FIELD_ARGS_PATTERNS) && subnets_cover(outer, inner) &&
           ports_cover(outer, inner) && target_covers(outer, inner);
}

static bool has_subjects(const struct rule *rule)
{
    return rule->written[FIELD_PATHS].count || rule->written[FIELD_COMMANDS].count ||
           rule->written[FIELD_DOMAINS].count || rule->target_pattern;
}

static uint64_t actions_of(const struct rule *rule)
{
    return rule->kind == KIND_SIGNAL ? rule->signals : rule->operations;
}

/* How much of one subject of a rule the earlier rules take. */
struct coverage {
    const struct rule *rule;
    const struct pattern *subject; /* NULL: the rule has none, and so matches any */
    uint64_t left;                 /* operations or signals that still reach the rule */
    const struct rule *by;
};

static void take(struct coverage *coverage, const struct rule *earlier)
{
    if (!(coverage->left & actions_of(earlier)) || !conditions_cover(earlier, coverage->rule))
        return;
    coverage->left &= ~actions_of(earlier);
    if (!coverage->by || (decision_grants(earlier->decision) && !decision_grants(coverage->by->decision)))
        coverage->by = earlier;
}

static void cover_from_list(const struct rule_list *rules, size_t position, struct coverage *coverage)
{
    for (size_t i = 0; i < position && coverage->left; i++) {
        const struct rule *earlier = rules->items[i];
        bool any = !has_subjects(earlier) ||
                   (earlier->kind != KIND_UNIX && pattern_list_match(&earlier->subjects, ""));
        if (any || (coverage->subject && pattern_list_covers(&earlier->subjects, coverage->subject)))
            take(coverage, earlier);
    }
}

static bool covers_subject(const struct index_entry *entry, const void *subject)
{
    return entry->pattern == subject || pattern_covers(entry->pattern, subject);
}

/* Whatever covers a pattern matches its sample, so the index finds the candidates. */
static void cover_from_index(const struct path_index *index, struct coverage *coverage)
{
    AUTO_BUF struct buf sample = {0};
    buf_add_str(&sample, coverage->subject->prefix[0] ? "" : "/");
    pattern_sample(coverage->subject, &sample);
    const struct index_entry *entry = NULL;
    while (coverage->left &&
           (entry = index_find(index, sample.data, entry, covers_subject, coverage->subject)) &&
           entry->rule->position < coverage->rule->position)
        take(coverage, entry->rule);
}

struct shadow shadow_find(const struct policy *policy, enum request_kind kind, size_t position)
{
    const struct rule *rule = policy->rules[kind].items[position];
    struct shadow whole = {0}, part = {0};
    bool reachable = false;
    size_t count = has_subjects(rule) ? rule->subjects.count : 1;
    for (size_t i = 0; i < count; i++) {
        struct coverage coverage = {.rule = rule, .left = actions_of(rule)};
        coverage.subject = has_subjects(rule) ? &rule->subjects.items[i].pattern : NULL;
        if (coverage.subject && (kind == KIND_FILE || kind == KIND_UNIX))
            cover_from_index(kind == KIND_FILE ? &policy->files : &policy->sockets, &coverage);
        else
            cover_from_list(&policy->rules[kind], position, &coverage);
        reachable |= coverage.left != 0;
        if (coverage.left || !coverage.by)
            continue;
        bool opened = decision_grants(coverage.by->decision);
        if (!whole.by || opened)
            whole.by = coverage.by;
        if (opened && !part.by && rule->decision == DECISION_DENY)
            part = (struct shadow){coverage.by, coverage.subject};
    }
    return reachable ? part : whole;
}
