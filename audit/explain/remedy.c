#include "audit/explain/remedy.h"

#include "audit/explain/lasting.h"
#include "audit/read/request.h"
#include "policy/glob.h"
#include "policy/http.h"
#include "policy/mandatory.h"
#include "policy/revision.h"
#include "policy/util/address.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/text.h"
#include "policy/util/yaml.h"

#define DNS_PORT 53
#define DNS_QUERY \
    "this is a DNS query, so the program probably ignores the proxy variables; try --no-gate instead"
#define DROP_NET_NONE "and drop --net none"

static const char *const refusal_notes[REFUSAL_COUNT] = {
    [REFUSAL_NONE] = "agenttrace protects its own files and record; no flag allows this",
    [REFUSAL_UNREADABLE] = "agenttrace could not read what the call acts on; no flag allows this",
    [REFUSAL_FOREIGN_ABI] = "32-bit programs cannot be supervised; use a 64-bit build",
    [REFUSAL_ESCAPE] = "this would leave supervision; no flag allows it",
    [REFUSAL_DEBUGGER] =
        "a debugger may control only what it started, in the usual ways; no flag allows more",
    [REFUSAL_TERMINAL] = "this would type into your terminal; no flag allows it",
    [REFUSAL_KERNEL] = "this would bypass supervision through the kernel; no flag allows it",
    [REFUSAL_SUPERVISOR] = "this would interfere with agenttrace itself; no flag allows it",
    [REFUSAL_FOREIGN_PROCESS] = "this would expose another process's secrets; no flag allows it",
    [REFUSAL_OPAQUE_MOUNT] = "such a mount hides where data comes from; no flag allows it",
    [REFUSAL_FILE_CAPABILITY] = "this would give a file privileges; no flag allows it",
    [REFUSAL_LIMIT] = "the session reached its process limit; raise --max-pids",
    [REFUSAL_FAILED] = "no rule forbids this; it failed inside agenttrace, for the reason recorded with it",
};

/* In a store of keys, the files that hold none. */
#define NO_PRIVATE_KEY \
    "**/{*.pub,known_hosts*,config,{config,conf}.d/*,authorized_keys*,*.conf,.{X,ICE}authority}"
#define SYSTEM_PRIVATE_KEYS "/etc/{ssh/ssh_host_*_key,ssl/private/**}"

/* Programs that can use a private key without reading it, by asking an agent outside the session. */
static const struct signer {
    const char *programs;
    const char *bundle;
    const char *rule; /* that the bundle adds */
    const char *note;
} signers[] = {
    {"**/{ssh,ssh-keygen,ssh-add,scp,sftp}", "ssh-agent", "with-ssh-agent",
     "the private key stays closed: load it with ssh-add, outside the session"},
    {"**/{gpg,gpg2,gpgsm,gpgconf,gpg-agent,gpg-connect-agent,keyboxd}", "gpg", "with-gpg",
     "the private keys stay closed: run `gpg-connect-agent /bye` first, outside the session"},
};

static void add_word(struct remedy *remedy, const char *word)
{
    strv_add(&remedy->words, word);
    buf_add_str(&remedy->flags, remedy->flags.length ? " " : "");
    escape_shell(&remedy->flags, word);
}

static void add_flag(struct remedy *remedy, const char *flag, const char *value)
{
    for (size_t i = 1; i < remedy->words.count; i++)
        if (text_equal(remedy->words.items[i - 1], flag) && text_equal(remedy->words.items[i], value))
            return;
    add_word(remedy, flag);
    add_word(remedy, value);
}

static struct request access_to(const struct request *request, enum operation operation, const char *path)
{
    return (struct request){
        .kind = KIND_FILE, .operation = operation, .target = path, .program = request->program};
}

static bool denies(const struct policy *policy, struct request access)
{
    return !policy || !decision_grants(policy_decide(policy, &access).decision);
}

static bool is_in_key_store(const struct policy *policy, const char *path)
{
    const char *rule = policy ? policy_credential_rule(policy, path) : NULL;
    return (rule && text_ends_with(rule, "-keys")) || glob_match_once(SYSTEM_PRIVATE_KEYS, GLOB_PATH, path);
}

static void find_for_private_key(const struct policy *policy, const struct request *access,
                                 struct remedy *out)
{
    out->note = "private keys stay closed; ssh and gpg can sign without them, under --with ssh-agent or gpg";
    for (const struct signer *signer = signers; signer < signers + COUNT_OF(signers); signer++) {
        if (!access->program || !glob_match_once(signer->programs, GLOB_PATH, access->program))
            continue;
        if (!policy || !policy_find_rule(policy, KIND_FILE, signer->rule))
            add_flag(out, "--with", signer->bundle);
        out->note = signer->note;
    }
}

/* A grant lifts a rule only if it names something that the rule covers. That is the file's directory where
 * the rule closes all of it, as with .vscode, and else the file. */
static void add_lifting_glob(const struct policy *policy, const struct rule *rule,
                             const struct request *access, struct buf *glob)
{
    const struct places places = places_of_policy(policy);
    const char *path = access->target;
    AUTO_FREE char *directory = xstrndup(path, (size_t)(path_basename(path) - path) - (path[0] == '/'));
    const struct request above = access_to(access, access->operation, directory);
    if (directory[0] && place_of(&places, path, NULL) != PLACE_KERNEL &&
        !policy_is_credential(policy, path) && !directory_is_shared(&places, directory) &&
        policy_decide(policy, &above).rule == rule)
        glob_escape(directory, glob);
    else
        lasting_file(path, false, glob);
}

/* `access` is one operation on one path. */
static void find_for_access(const struct policy *policy, const struct request *access, struct remedy *out)
{
    const char *path = access->target, *bundle = policy ? policy_bundle_for(policy, access) : NULL;
    bool key_store = is_in_key_store(policy, path);
    if (bundle) {
        add_flag(out, "--with", bundle);
    } else if (key_store && !glob_match_once(NO_PRIVATE_KEY, GLOB_PATH, path)) {
        find_for_private_key(policy, access, out);
    } else {
        const struct places places = places_of_policy(policy);
        const struct rule *rule = policy ? policy_decide(policy, access).rule : NULL;
        AUTO_BUF struct buf glob = {0};
        if (rule)
            add_lifting_glob(policy, rule, access, &glob);
        else
            lasting_path(&places, path, access->operation, &glob);
        add_flag(out, request_only_reads(access) ? "--ro" : "--rw", buf_str(&glob));
    }
    if (policy && !key_store && policy_is_credential(policy, path))
        out->note = "this exposes a credential";
}

/* A rename or link can fail at either end, or because the file would gain access by its new name. */
static void find_for_file(const struct policy *policy, const struct request *request, struct remedy *out)
{
    if (!request_new_name(request)) {
        find_for_access(policy, request, out);
        return;
    }
    const struct request arrival = access_to(request, OP_CREATE, request->second);
    const struct request departure = access_to(request, OP_WRITE, request->target);
    bool cannot_arrive = denies(policy, arrival);
    if (!cannot_arrive || denies(policy, departure) ||
        denies(policy, access_to(request, OP_READ, request->target)))
        find_for_access(policy, &departure, out);
    if (cannot_arrive)
        find_for_access(policy, &arrival, out);
}

static void find_for_socket(const struct policy *policy, const struct request *request, struct remedy *out)
{
    AUTO_BUF struct buf glob = {0};
    lasting_file(request->target, false, &glob);
    const char *bundle = policy ? policy_bundle_for(policy, request) : NULL;
    if (request->operation == OP_BIND || request->operation == OP_LISTEN) {
        buf_add_str(&out->rule, "unix_socket_rules: [{name: allow-listening, paths: [");
        yaml_quote(buf_str(&glob), &out->rule);
        buf_add_str(&out->rule, "], operations: [bind, listen], decision: allow, grant: true}]");
    } else if (bundle) {
        add_flag(out, "--with", bundle);
    } else {
        add_flag(out, "--socket", buf_str(&glob));
    }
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
        /* Port 0 asks for any free port, which no rule can name. */
        buf_add_str(&out->rule, "network_rules: [{name: allow-bind, ");
        if (request->port)
            buf_printf(&out->rule, "ports: [%u], ", request->port);
        buf_add_str(&out->rule, "operations: [bind], decision: allow, grant: true}]");
    } else if (text_after(request->target, "family-")) {
        out->note = "only an open network (--net open) allows this kind of socket";
    } else if (text_equal(event->rule, POLICY_INTERNAL_ADDRESS)) {
        char text[ENDPOINT_SIZE];
        add_flag(
            out, "--allow",
            endpoint_format(&(struct endpoint){.address = request->address, .port = request->port}, text));
        out->note = "the name is listed, but leads to this internal address";
    } else if (policy && policy_variable(policy, POLICY_OFFLINE_VARIABLE)) {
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

static void find_for_request(const struct request *request, struct remedy *out)
{
    struct endpoint endpoint;
    char address[INET6_ADDRSTRLEN];
    const char *path = http_target_split(request->target, &endpoint);
    if (!path || !request->second)
        return;
    AUTO_BUF struct buf glob = {0};
    request_path_glob(path, &glob);
    buf_add_str(&out->rule, "http_rules: [{name: allow-request, domains: [");
    yaml_quote(endpoint.host[0] ? endpoint.host : ip_format(&endpoint.address, address), &out->rule);
    buf_add_str(&out->rule, "], methods: [");
    yaml_quote(request->second, &out->rule);
    buf_add_str(&out->rule, "], paths: [");
    yaml_quote(buf_str(&glob), &out->rule);
    buf_add_str(&out->rule, "], decision: allow, grant: true}]");
}

static bool has_command_rules(const struct policy *policy)
{
    for (size_t i = 0; i < policy_rule_count(policy); i++)
        if (rule_describe(policy_rule_at(policy, i)).kind == KIND_COMMAND)
            return true;
    return false;
}

static void find_for_command(const struct policy *policy, const struct request *request, struct remedy *out)
{
    AUTO_BUF struct buf glob = {0};
    glob_escape(request->target, &glob);
    buf_add_str(&out->rule, "command_rules: [{name: allow-command, commands: [");
    yaml_quote(buf_str(&glob), &out->rule);
    buf_add_str(&out->rule, "], decision: allow, grant: true}]");
    if (policy && !has_command_rules(policy))
        out->note =
            "this policy has no command rule; to build on the default one, add `extends: " POLICY_DEFAULT "`";
}

static void find_for_signal(const struct request *request, struct remedy *out)
{
    buf_printf(&out->rule,
               "signal_rules: [{name: allow-signal, signals: [%d], target: {type: %s}, decision: allow, "
               "grant: true}]",
               request->signal, request->relations & RELATION_EXTERNAL ? "external" : "session");
}

static bool denied_by(const char *option, const struct policy *policy, const struct recorded_event *event)
{
    const struct rule *rule = policy ? policy_find_rule(policy, event->request.kind, event->rule) : NULL;
    return rule && text_equal(rule_describe(rule).source, option);
}

static bool denied_after_another(const struct policy *policy, const struct recorded_event *event)
{
    const struct rule *rule = policy ? policy_find_rule(policy, event->request.kind, event->rule) : NULL;
    return rule && rule_describe(rule).after;
}

void remedy_find(const struct policy *policy, const struct recorded_event *event, struct remedy *out)
{
    const struct request *request = &event->request;
    if (text_after(event->rule, MANDATORY_PREFIX)) {
        out->note =
            "this is the administrator's rule, in " ADMINISTRATOR_FILE "; no option lifts it, so ask them";
    } else if (request->refusal != REFUSAL_NONE || event->fixed) {
        out->note = refusal_notes[request->refusal];
    } else if (event->unkept) {
        add_word(out, "--no-undo");
        out->note = event->result == EDQUOT
                        ? "that makes it final; a larger --undo-max-size would keep it for undo"
                        : "that makes it final: undo could not keep the file";
    } else if (request->facts & FACT_SANDBOX) {
        add_word(out, "--nested");
        out->note = "this program wants its own sandbox";
    } else if (request->facts & FACT_ATTACHES) {
        out->note = "the policy has `debuggers: deny`; gdb, strace and LeakSanitizer need `debuggers: allow`";
    } else if (denied_after_another(policy, event)) {
        out->note = "this rule has `after`: an earlier call woke it, and no grant lifts it; a new session "
                    "starts afresh";
    } else if (text_equal(event->rule, POLICY_HTTP3)) {
        out->note = "http_rules cannot judge HTTP/3; clients fall back to TCP by themselves";
    } else if (denied_by(JUDGE_SOURCE, policy, event)) {
        out->note = "a judge cannot change the project, and no option lifts that";
    } else if (denied_by("--deny", policy, event)) {
        out->note = "you asked for this with --deny, which beats every grant";
    } else if (request->kind == KIND_FILE) {
        find_for_file(policy, request, out);
    } else if (request->kind == KIND_UNIX) {
        find_for_socket(policy, request, out);
    } else if (request->kind == KIND_NETWORK) {
        find_for_network(policy, event, out);
    } else if (request->kind == KIND_HTTP) {
        find_for_request(request, out);
    } else if (request->kind == KIND_COMMAND) {
        find_for_command(policy, request, out);
    } else if (request->kind == KIND_SIGNAL) {
        find_for_signal(request, out);
    }
}

void remedy_free(struct remedy *remedy)
{
    strv_free(&remedy->words);
    buf_free(&remedy->flags);
    buf_free(&remedy->rule);
}
