/* The network feature of `run`: joins the options, the gate and the tracer's hook. */
#include "cli/control/approvals.h"
#include "cli/options/arguments.h"
#include "cli/run/network/java.h"
#include "cli/run/network/layer.h"
#include "cli/run/network/trust.h"
#include "cli/run/network/upstream.h"
#include "cli/run/network/variables.h"
#include "cli/run/secrets/secrets.h"
#include "cli/run/shown.h"
#include "policy/http.h"
#include "policy/memory.h"
#include "policy/util/text.h"
#include "tracer/gate/direct.h"
#include "tracer/gate/gate.h"

struct network {
    struct run *run;
    struct network_choice choice;
    struct upstream upstream;
    struct secrets secrets;
    struct trust trust;
    struct direct direct;
    struct gate *gate;
    struct gate_failures failures;
    char *program; /* this executable, when ssh is to use it */
};

static const struct cli_option options[] = {
    {.name = "net",
     .value = "MODE",
     .choices = "open|allow|none",
     .configurable = true,
     .help = "Record every host, reach only the allowed ones, or reach none"},
    {.name = "allow",
     .value = "HOST[:PORT]",
     .repeatable = true,
     .configurable = true,
     .help = "Allow a domain with its subdomains, an address, a CIDR or a URL's host (ports 80 and 443 "
             "unless given); implies --net allow"},
    {.name = "proxy",
     .value = "URL",
     .configurable = true,
     .help = "Chain to this HTTP, HTTPS or SOCKS proxy, or to none (default: HTTPS_PROXY)"},
    {.name = "secret",
     .value = "NAME@HOST[,...]|TOOL",
     .repeatable = true,
     .configurable = true,
     .help = "Give the session a stand-in for this variable, and put the real value into requests to these "
             "hosts; "
             "or do so for the keys of agent, git, gh, glab or npm"},
    {.name = "no-gate",
     .configurable = true,
     .help = "Run no proxy; allowed names are resolved once, at start"},
    {0},
};

static bool has_allow_list(const struct policy *policy)
{
    return policy_default(policy, KIND_NETWORK, OP_CONNECT) != DECISION_ALLOW;
}

/* git's ssh is sent through the gate only with an ssh bundle, an upstream proxy or an allow-list. In other
 * sessions it connects directly, which keeps the user's ProxyJump and core.sshCommand in force. */
static bool routes_ssh(const struct run *run, const struct network *network)
{
    const struct strv *bundles = arguments_values(run->arguments, "with");
    for (size_t i = 0; i < bundles->count; i++)
        if (strstr(bundles->items[i], "ssh"))
            return true;
    return network->upstream.tunnels.protocol != PROXY_NONE ||
           (has_allow_list(run->draft) && !run->audit_only);
}

static int add_layers(struct run *run, void *state, struct error *err)
{
    struct network *network = state;
    network->run = run;
    int status = network_layer_add(run, &network->choice, err);
    if (status == 0)
        status = secrets_add_layer(run, err);
    if (status != 0)
        return status;
    bool ends_tls = secrets_wanted(run, run->draft) || policy_has_http_rules(run->draft);
    if (!network->choice.gate) {
        if (ends_tls)
            return run_fail(EXIT_CANNOT_ENFORCE, err, 0,
                            "secrets and http_rules need the gate, and cannot be combined with --no-gate");
        const struct setting *proxy = arguments_setting(run->arguments, "proxy");
        if (proxy->values.count && !proxy->origin)
            return run_fail(EXIT_USAGE, err, 0,
                            "--proxy needs the gate, and cannot be combined with --no-gate");
        return 0;
    }
    if (ends_tls && trust_add_layer(run, &network->trust, err) < 0)
        return EXIT_BAD_POLICY;
    status = network_upstream_find(run, &network->upstream, err);
    if (status != 0 || network->choice.offline || !routes_ssh(run, network))
        return status;
    network->program = realpath("/proc/self/exe", NULL);
    struct grant grant = {.kind = GRANT_READ,
                          .pattern = network->program,
                          .literal = true,
                          .name = "ssh-tunnel",
                          .source = "the gate"};
    return network->program && policy_grant(run->draft, &grant, err) < 0 ? EXIT_BAD_POLICY : 0;
}

static void describe_connection(void *context, struct request *request)
{
    struct network *network = context;
    if (network->gate && gate_is_target(network->gate, request)) {
        request->facts |= FACT_OWN_PEER;
        request->second = POLICY_GATE_HOST;
    } else {
        direct_describe(&network->direct, request);
    }
}

static void before_connection(void *context, const struct socket_use *use, struct sockaddr_storage *address)
{
    struct network *network = context;
    if (network->gate && gate_is_target(network->gate, &use->event->request))
        gate_expect(network->gate, use);
    else if (!network->gate || !gate_divert(network->gate, use, address))
        direct_redirect(&network->direct, &use->event->request, address);
}

static void awaken(void *context)
{
    struct network *network = context;
    if (network->gate)
        gate_awaken(network->gate);
}

static int prepare(struct run *run, void *state, struct error *err)
{
    struct network *network = state;
    if (network->choice.needs_list && !policy_has_network_grants(run->policy))
        return run_fail(
            EXIT_BAD_POLICY, err, 0,
            "--net allow: the list of allowed hosts is empty; add --allow HOST, or use --net none");
    if (!network->choice.gate && policy_has_dormant_rules(run->policy, KIND_NETWORK))
        return run_fail(EXIT_CANNOT_ENFORCE, err, 0,
                        "a network rule with `after` needs the gate to close open connections, and cannot be "
                        "combined with --no-gate");
    int status = secrets_prepare(run, &network->secrets, err);
    if (status != 0)
        return status;
    if (!run->dry_run && trust_make_directory(&network->trust, err) < 0)
        return EXIT_CANNOT_ENFORCE;
    network_variables_clear(run);
    network->direct.policy = run->policy;
    run->options.network = (struct network_hook){network, describe_connection, before_connection, awaken};
    if (network->choice.gate)
        strv_add(&run->layers, "gate");
    else
        strv_add(&run->not_recorded, "host names and bytes sent (--no-gate)");
    return 0;
}

static void describe(const struct run *run, void *state, struct buf *out)
{
    const struct network *network = state;
    const struct proxy *proxy = &network->upstream.tunnels;
    const char *mode = !has_allow_list(run->policy)             ? "open"
                       : policy_has_network_grants(run->policy) ? "allow"
                                                                : "none";
    buf_printf(out, "network: %s, %s\n", mode, network->choice.gate ? "through the gate" : "without a gate");
    char endpoint[ENDPOINT_SIZE];
    if (proxy->protocol != PROXY_NONE)
        buf_printf(out, "upstream proxy: %s\n", endpoint_format(&proxy->endpoint, endpoint));
    secrets_describe(run, out);
}

static void pin_allowed_names(struct run *run, struct network *network)
{
    AUTO_STRV struct strv domains = {0};
    if (has_allow_list(run->policy))
        policy_list_allowed_domains(run->policy, &domains);
    if (!domains.count) {
        run_say(run, "warning: --no-gate: connections are judged and recorded by address; rules on names do "
                     "not apply");
        return;
    }
    cli_say(
        "warning: --no-gate: allowed names are resolved once, now. Their subdomains and later addresses are "
        "refused, and other sites at these addresses are reachable%s",
        network->choice.direct_dns ? ", as are the name servers" : "");
    network->direct.names_addresses = true;
    for (size_t i = 0; i < domains.count; i++) {
        char host[HOST_SIZE];
        struct error err;
        if (host_normalise(domains.items[i], strlen(domains.items[i]), host) &&
            direct_pin(&network->direct, host, &err) < 0)
            cli_say("warning: --no-gate: %s", err.message);
    }
}

static void answer_gate(void *context, uint64_t ticket, bool proceed)
{
    struct network *network = context;
    gate_answer(network->gate, ticket, proceed);
}

static enum hook_answer ask_user(void *context, const struct event *event, int64_t seq, uint64_t ticket)
{
    struct network *network = context;
    return approvals_ask(network->run->approvals, event, seq,
                         &(struct approval_waiter){network, ticket, answer_gate});
}

static void withdraw_question(void *context, uint64_t ticket)
{
    struct network *network = context;
    approvals_withdraw(network->run->approvals, network, ticket);
}

static bool owns_listener(void *context, const struct ip_address *address, uint16_t port)
{
    const struct run *run = context;
    return tracer_owns_listener(run->tracer, address, port);
}

static int start_gate(struct run *run, struct network *network, struct error *err)
{
    struct trust *trust = &network->trust;
    if (trust->directory.path || network->upstream.tunnels.secure || network->upstream.plain.secure)
        trust_read_roots(run, trust);
    struct gate_options gate_options = {
        .policy = run->policy,
        .sink = run->options.sink,
        .approval = {network, ask_user, withdraw_question},
        .upstream = network->upstream,
        .secrets = network->secrets,
        .roots = {buf_str(&trust->roots), trust->roots.length},
        .failures = &network->failures,
        .audit_only = run->audit_only,
        .offline = network->choice.offline,
        .owns_listener = owns_listener,
        .listener_context = run,
    };
    if (gate_start(&gate_options, &network->gate, err) < 0) {
        error_add_context(err, "cannot start the network gate%s",
                          trust->directory.path ? "" : " (--no-gate runs without it)");
        return EXIT_CANNOT_ENFORCE;
    }
    network_variables_set(run, gate_port(network->gate));
    if (network->program)
        network_variables_route_ssh(run, network->program);
    const char *certificate = gate_certificate(network->gate);
    if (!*certificate)
        return 0;
    java_use_gate(run, gate_port(network->gate));
    return trust_install(run, trust, certificate, err) < 0 ? EXIT_CANNOT_ENFORCE : 0;
}

static int start(struct run *run, void *state, struct error *err)
{
    struct network *network = state;
    if (!network->choice.gate)
        pin_allowed_names(run, network);
    AUTO_STRV struct strv failures = {0};
    direct_pin_redirects(&network->direct, &failures);
    for (size_t i = 0; i < failures.count && !network->choice.gate; i++)
        run_say(run, "warning: connect_redirects: %s", failures.items[i]);
    return network->choice.gate ? start_gate(run, network, err) : 0;
}

static void tell_of_failures(const struct run *run, const struct gate_failures *failures)
{
    if (!failures->count)
        return;
    AUTO_BUF struct buf reason = {0};
    shown_add_text(&reason, run->masker, buf_str(&failures->last_reason));
    if (failures->count == 1)
        run_say(run, "a connection failed: %s", buf_str(&reason));
    else
        run_say(run, "%u connections failed; the last: %s", failures->count, buf_str(&reason));
}

static void finish(struct run *run, void *state)
{
    struct network *network = state;
    struct error err;
    if (gate_stop(network->gate, &err) < 0)
        cli_say("%s, so connections through the gate failed from then on", err.message);
    tell_of_failures(run, &network->failures);
    buf_free(&network->failures.last_reason);
    trust_finish(run, &network->trust);
    secrets_free(&network->secrets);
    upstream_free(&network->upstream);
    direct_free(&network->direct);
    free(network->program);
}

const struct feature feature_network = {
    .options = options,
    .state_size = sizeof(struct network),
    .layers = add_layers,
    .prepare = prepare,
    .describe = describe,
    .start = start,
    .finish = finish,
};
