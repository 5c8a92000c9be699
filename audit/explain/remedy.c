#include "audit/explain/remedy.h"

#include "audit/format/places.h"
#include "audit/learn/names.h"
#include "audit/read/request.h"
#include "policy/glob.h"
#include "policy/util/address.h"
#include "policy/util/escape.h"
#include "policy/util/text.h"
#include "policy/util/yaml.h"

#define DNS_PORT 53
#define DNS_QUERY "this is a DNS query, so the program probably ignores the proxy variables"
#define DROP_NET_NONE "and drop --net none, if you gave it"

static const char *const refusal_notes[REFUSAL_COUNT] = {
    [REFUSAL_NONE] = "agenttrace protects its own files and record; no flag allows this",
    [REFUSAL_UNREADABLE] = "agenttrace could not read what the call acts on; no flag allows this",
    [REFUSAL_FOREIGN_ABI] = "32-bit programs cannot be supervised; use a 64-bit build",
    [REFUSAL_ESCAPE] = "this would leave supervision; no flag allows it",
    [REFUSAL_DEBUGGER] =
        "this is a debugger or tracer; those cannot work under agenttrace, so run it outside",
    [REFUSAL_TERMINAL] = "this would type into your terminal; no flag allows it",
    [REFUSAL_KERNEL] = "this would bypass supervision through the kernel; no flag allows it",
    [REFUSAL_SUPERVISOR] = "this would interfere with agenttrace itself; no flag allows it",
    [REFUSAL_FOREIGN_PROCESS] = "this would expose another process's secrets; no flag allows it",
    [REFUSAL_OPAQUE_MOUNT] = "such a mount hides where data comes from; no flag allows it",
    [REFUSAL_FILE_CAPABILITY] = "this would give a file privileges; no flag allows it",
    [REFUSAL_LIMIT] = "the session reached its process limit; raise --max-pids",
};

/* Sockets that make sense only together with a tool's variables and files. */
static const struct {
    const char *glob;
    const char *bundle;
} socket_bundles[] = {
    {"**/docker.sock", "docker"},
    {"**/{ssh-*/agent.*,keyring/ssh,ssh-agent.socket,openssh_agent}", "ssh-agent"},
    {"**/S.gpg-agent", "gpg"},
};

static void add_flag(struct remedy *remedy, const char *flag, const char *value)
{
    buf_printf(&remedy->flags, "%s%s ", remedy->flags.length ? " " : "", flag);
    escape_shell(&remedy->flags, value);
}

/* A name that a program generates will be another one next time. */
static void add_path_flag(struct remedy *remedy, const char *flag, const char *path, bool new_name)
{
    AUTO_BUF struct buf directory = {0}, glob = {0};
    const char *name = path_basename(path);
    buf_add(&directory, path, (size_t)(name - path));
    glob_escape(buf_str(&directory), &glob);
    if (new_name && (strcasestr(name, "tmp") || text_after(path, "/tmp/")))
        name_generalise(name, false, &glob);
    else
        glob_escape(name, &glob);
    AUTO_BUF struct buf lasting = {0};
    place_without_pids(buf_str(&glob), &lasting);
    add_flag(remedy, flag, buf_str(&lasting));
}

static bool denies(const struct policy *policy, const struct request *request, enum operation operation,
                   const char *path)
{
    struct request probe = {
        .kind = KIND_FILE, .operation = operation, .target = path, .program = request->program};
    return !policy || policy_decide(policy, &probe).decision == DECISION_DENY;
}

/* A rename or link can fail at either end, or because the file would gain access by its new name. */
static void find_for_two_paths(const struct policy *policy, const struct request *request, struct remedy *out)
{
    bool to = denies(policy, request, OP_CREATE, request->second);
    if (!to || denies(policy, request, OP_WRITE, request->target) ||
        denies(policy, request, OP_READ, request->target))
        add_path_flag(out, "--rw", request->target, true);
    if (to)
        add_path_flag(out, "--rw", request->second, false);
}

static void find_for_file(const struct policy *policy, const struct request *request, struct remedy *out)
{
    enum operation operation = request->operation;
    if (request_only_reads(request))
        add_path_flag(out, "--ro", request->target, false);
    else if (request_new_name(request))
        find_for_two_paths(policy, request, out);
    else
        add_path_flag(out, "--rw", request->target, operation == OP_CREATE || operation == OP_MKDIR);
    if (policy && policy_is_credential(policy, request->target))
        out->note = "this exposes a credential";
}

static void find_for_socket(const struct request *request, struct remedy *out)
{
    if (request->operation == OP_BIND || request->operation == OP_LISTEN) {
        AUTO_BUF struct buf glob = {0};
        glob_escape(request->target, &glob);
        buf_add_str(&out->rule, "unix_socket_rules: [{name: allow-listening, paths: [");
        yaml_quote(buf_str(&glob), &out->rule);
        buf_add_str(&out->rule, "], operations: [bind, listen], decision: allow, grant: true}]");
        return;
    }
    for (size_t i = 0; i < COUNT_OF(socket_bundles); i++) {
        if (glob_match_once(socket_bundles[i].glob, GLOB_PATH, request->target)) {
            add_flag(out, "--with", socket_bundles[i].bundle);
            return;
        }
    }
    add_path_flag(out, "--socket", request->target, false);
}

/* A record does not tell --net none from a policy that names no host. */
static bool is_offline(const struct policy *policy)
{
    return policy_default(policy, KIND_NETWORK, OP_CONNECT) == DECISION_DENY &&
           !policy_has_network_grants(policy);
}

static bool is_dns_query(const struct request *request)
{
    return request->port == DNS_PORT && !(request->facts & FACT_VIA_GATE);
}

static void find_for_network(const struct policy *policy, const struct recorded_event *event,
                             struct remedy *out)
{
    const struct request *request = &event->request;
    if (request->operation == OP_BIND || request->operation == OP_LISTEN) {
        buf_printf(&out->rule,
                   "network_rules: [{name: allow-bind, ports: [%u], operations: [bind], decision: allow, "
                   "grant: true}]",
                   request->port);
    } else if (text_after(request->target, "family-")) {
        out->note = "only an open network (--net open) allows this kind of socket";
    } else if (text_equal(event->rule, POLICY_INTERNAL_ADDRESS)) {
        char text[ENDPOINT_SIZE];
        add_flag(
            out, "--allow",
            endpoint_format(&(struct endpoint){.address = request->address, .port = request->port}, text));
        out->note = "the name is listed, but leads to this internal address";
    } else if (policy && is_offline(policy)) {
        add_flag(out, "--allow", request->target);
        out->note = is_dns_query(request) ? DROP_NET_NONE "; " DNS_QUERY : DROP_NET_NONE;
    } else if (is_dns_query(request)) {
        add_flag(out, "--allow", request->target);
        out->note = DNS_QUERY;
    } else {
        add_flag(out, "--allow", request->target);
        if (policy && policy_default(policy, KIND_NETWORK, OP_CONNECT) != DECISION_DENY)
            out->note = "--allow also closes the network to hosts that are not listed";
    }
}

static void find_for_command(const struct request *request, struct remedy *out)
{
    AUTO_BUF struct buf glob = {0};
    glob_escape(request->target, &glob);
    buf_add_str(&out->rule, "command_rules: [{name: allow-command, commands: [");
    yaml_quote(buf_str(&glob), &out->rule);
    buf_add_str(&out->rule, "], decision: allow, grant: true}]");
}

static void find_for_signal(const struct request *request, struct remedy *out)
{
    buf_printf(&out->rule,
               "signal_rules: [{name: allow-signal, signals: [%d], target: {type: %s}, decision: allow, "
               "grant: true}]",
               request->signal, request->relations & RELATION_EXTERNAL ? "external" : "session");
}

static bool denied_by_flag(const struct policy *policy, const struct recorded_event *event)
{
    const struct rule *rule = policy ? policy_find_rule(policy, event->request.kind, event->rule) : NULL;
    return rule && text_equal(rule_describe(rule).source, "--deny");
}

void remedy_find(const struct policy *policy, const struct recorded_event *event, struct remedy *out)
{
    const struct request *request = &event->request;
    if (request->refusal != REFUSAL_NONE || event->fixed) {
        out->note = refusal_notes[request->refusal];
    } else if (event->unkept) {
        buf_add_str(&out->flags, "--no-undo");
        out->note = event->result == EDQUOT
                        ? "that makes it final; a larger --undo-max-size would keep it for undo"
                        : "that makes it final: undo could not keep the file";
    } else if (request->facts & FACT_SANDBOX) {
        buf_add_str(&out->flags, "--nested");
        out->note = "this program wants its own sandbox";
    } else if (denied_by_flag(policy, event)) {
        out->note = "you asked for this with --deny, which beats every grant";
    } else if (request->kind == KIND_FILE) {
        find_for_file(policy, request, out);
    } else if (request->kind == KIND_UNIX) {
        find_for_socket(request, out);
    } else if (request->kind == KIND_NETWORK) {
        find_for_network(policy, event, out);
    } else if (request->kind == KIND_COMMAND) {
        find_for_command(request, out);
    } else if (request->kind == KIND_SIGNAL) {
        find_for_signal(request, out);
    }
}

void remedy_free(struct remedy *remedy)
{
    buf_free(&remedy->flags);
    buf_free(&remedy->rule);
}
