/* Network requests, which may know the host's name, its address, or both. */
#include "policy/decide/judge.h"
#include "policy/http.h"
#include "policy/util/address.h"
#include "policy/util/text.h"

static bool fits_name(const struct rule *rule, const struct request *request)
{
    if (rule->written[FIELD_DOMAINS].count == 0 || pattern_list_match(&rule->subjects, request->second))
        return true;
    if (!request->address.family)
        return !request->second && pattern_list_match(&rule->subjects, "");
    /* A domain may be written as an address, and "localhost" is reached without asking the gate. */
    char text[INET6_ADDRSTRLEN];
    return pattern_list_match(&rule->subjects, ip_format(&request->address, text)) ||
           (!request->second && ip_is_loopback(&request->address) &&
            pattern_list_match(&rule->subjects, "localhost"));
}

static bool covers_address(const struct rule *rule, const struct ip_address *address, unsigned min_bits)
{
    for (size_t i = 0; i < rule->subnet_count; i++) {
        const struct subnet *subnet = &rule->subnets[i];
        if (subnet->bits >= min_bits && ip_in_network(address, &subnet->address, subnet->bits))
            return true;
    }
    return false;
}

static bool fits_but_for_address(const struct rule *rule, const struct request *request)
{
    return rule_fits_caller(rule, request) && rule_fits_port(rule, request->port) && fits_name(rule, request);
}

static bool fits(const struct rule *rule, const struct request *request)
{
    return (rule->subnet_count == 0 || covers_address(rule, &request->address, 0)) &&
           fits_but_for_address(rule, request);
}

/* Whether the denial covers what the grant names. `--allow example.com` has a plain name and a glob for its
 * subdomains, and only the plain name counts. So it does not lift a denial of just the subdomains. */
static bool denies_granted_name(const struct rule *grant, const struct rule *denial, const char *host)
{
    bool has_plain_name = false, denies_glob = false;
    for (size_t i = 0; i < grant->subjects.count; i++) {
        const struct pattern *named = &grant->subjects.items[i].pattern;
        bool plain = named->token_count == 0;
        if (plain && pattern_list_match(&denial->subjects, named->prefix))
            return true;
        has_plain_name |= plain;
        denies_glob |= host && pattern_match(named, host) && pattern_list_covers(&denial->subjects, named);
    }
    return denies_glob && !has_plain_name;
}

/* Whether the denial is of the very thing that the grant names, rather than of something narrower. */
static bool lifts(const struct rule *grant, const struct rule *denial, const struct request *request)
{
    if (denial->subnet_count == 0)
        return rule_fits_any_host(denial) || denies_granted_name(grant, denial, request->second);
    for (size_t i = 0; i < denial->subnet_count; i++) {
        const struct subnet *denied = &denial->subnets[i];
        if (ip_in_network(&request->address, &denied->address, denied->bits) && denied->bits > 0 &&
            !covers_address(grant, &request->address, denied->bits))
            return false;
    }
    return true;
}

static const struct rule *find_rule(const struct policy *policy, const struct request *request)
{
    const struct rule_list *rules = &policy->rules[KIND_NETWORK];
    const struct rule *grant = NULL;
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = rules->items[i];
        if (!fits(rule, request))
            continue;
        if (rule->is_grant) {
            grant = grant ?: rule;
            continue;
        }
        if (decision_grants(rule->decision))
            return grant && rule->decision == DECISION_ALLOW && !rule->is_awaited ? grant : rule;
        /* A rule with `after` is there to close what was granted. */
        bool lifted = false;
        for (size_t j = 0; grant && !rule->after && j < i && !lifted; j++) {
            const struct rule *earlier = rules->items[j];
            lifted = earlier->is_grant && fits(earlier, request) && lifts(earlier, rule, request);
        }
        if (!lifted)
            return rule;
    }
    return grant;
}

/* By a CIDR other than /0, or as a domain. "localhost" names the loopback addresses. */
static bool names_address(const struct rule *rule, const struct request *request)
{
    const struct ip_address *address = &request->address;
    if (covers_address(rule, address, 1) && fits_name(rule, request))
        return true;
    char text[INET6_ADDRSTRLEN];
    ip_format(address, text);
    for (size_t i = 0; i < rule->subjects.count; i++) {
        const struct pattern *domain = &rule->subjects.items[i].pattern;
        if (domain->token_count == 0 &&
            (text_equal(domain->prefix, text) ||
             (text_equal(domain->prefix, "localhost") && ip_is_loopback(address))))
            return true;
    }
    return false;
}

/* Whether a rule opens the address and port to this caller, on terms no stricter than `decision`. */
static bool opens_address(const struct policy *policy, const struct request *request, enum decision decision)
{
    const struct rule_list *rules = &policy->rules[KIND_NETWORK];
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = rules->items[i];
        if ((decision_grants(rule->decision) || rule->decision == decision) &&
            rule_fits_caller(rule, request) && rule_fits_port(rule, request->port) &&
            names_address(rule, request))
            return true;
    }
    return false;
}

/* Whoever controls a listed name's DNS could otherwise point it at this machine or its neighbours. */
static bool strays_inside(const struct policy *policy, const struct request *request, enum decision decision)
{
    if (policy->defaults[DEFAULT_NETWORK] != DECISION_DENY || !request->second || !request->address.family ||
        !ip_is_internal(&request->address))
        return false;
    const struct dns_redirect *redirect = policy_dns_redirect(policy, request->second);
    return !(redirect && ip_equal(&redirect->address, &request->address)) &&
           !opens_address(policy, request, decision);
}

static struct verdict judge_bind(const struct request *request)
{
    /* A datagram socket with no port of its choosing is a client, such as a resolver. */
    bool client = request->port == 0 && (request->facts & FACT_DATAGRAM);
    bool exposed = request->address.family && !ip_is_loopback(&request->address) && !client;
    return verdict_of_reason(REASON_BIND, exposed ? DECISION_AUDIT : DECISION_ALLOW);
}

struct verdict judge_network(const struct policy *policy, const struct request *request)
{
    bool own_peer = request->facts & FACT_OWN_PEER;
    if (own_peer && !(request->facts & FACT_VIA_GATE) && request->second &&
        text_equal(request->second, POLICY_GATE_HOST))
        return verdict_of_reason(REASON_GATE, DECISION_ALLOW);
    const struct rule *rule = find_rule(policy, request);
    if (SERVING_OPERATIONS & BIT(request->operation))
        return rule ? verdict_of_rule(rule) : judge_bind(request);
    /* A closing "deny every host" is a default spelled out, and spares the session's own servers too. */
    if (own_peer && (!rule || ((rule->decision == DECISION_DENY || rule->after) && !rule->port_count &&
                               rule_fits_any_host(rule))))
        return verdict_of_reason(REASON_OWN_PEER, DECISION_ALLOW);
    /* Under --ask the user is shown a name, which must not then lead to this machine or its neighbours. */
    if (!rule && policy->settings.ask && strays_inside(policy, request, DECISION_APPROVE))
        return verdict_of_reason(REASON_INTERNAL_ADDRESS, DECISION_DENY);
    if ((request->facts & FACT_DATAGRAM) && !own_peer && policy_http_covers_port(policy, request->port))
        return verdict_of_reason(REASON_HTTP3, DECISION_DENY);
    if (!rule)
        return verdict_of_default(policy, DEFAULT_NETWORK);
    bool opens_all = decision_grants(rule->decision) && rule_fits_any_host(rule);
    if (rule->decision != DECISION_DENY && rule->subnet_count == 0 && !opens_all &&
        strays_inside(policy, request, rule->decision))
        return verdict_of_reason(REASON_INTERNAL_ADDRESS, DECISION_DENY);
    return verdict_of_rule(rule);
}

bool policy_needs_address(const struct policy *policy, const struct request *request)
{
    const struct rule_list *rules = &policy->rules[KIND_NETWORK];
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = rules->items[i];
        if (rule_lets_out(rule) && rule->subnet_count > 0 && rule->subjects.count > 0 &&
            fits_but_for_address(rule, request))
            return true;
    }
    return false;
}

static const struct reroute *find_reroute(const struct reroute_list *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++) {
        if (regex_match(list->items[i].regex, text, strlen(text)) == REGEX_YES)
            return &list->items[i];
    }
    return NULL;
}

const struct dns_redirect *policy_dns_redirect(const struct policy *policy, const char *host)
{
    const struct reroute *reroute = find_reroute(&policy->dns_redirects, host);
    return reroute ? &reroute->dns : NULL;
}

const struct connect_redirect *policy_connect_redirect(const struct policy *policy, const char *host_port)
{
    const struct reroute *reroute = find_reroute(&policy->connect_redirects, host_port);
    return reroute ? &reroute->connect : NULL;
}

const struct connect_redirect *policy_connect_redirect_at(const struct policy *policy, size_t index)
{
    return index < policy->connect_redirects.count ? &policy->connect_redirects.items[index].connect : NULL;
}
