/* What a verdict is called, what it tells the user, and where a redirect leads. */
#include "policy/decide/judge.h"
#include "policy/http.h"
#include "policy/util/address.h"
#include "policy/util/text.h"

#define REFUSED(refusal) [REASON_REFUSAL + REFUSAL_##refusal]

static const struct {
    const char *name;
    const char *explanation;
} reasons[REASON_COUNT] = {
    [DEFAULT_READ] = {"default-read", "no rule covers reading this path"},
    [DEFAULT_WRITE] = {"default-write", "no rule covers changing this path"},
    [DEFAULT_COMMAND] = {"default-command", "no rule covers this command"},
    [DEFAULT_NETWORK] = {"default-network", "no rule covers this destination"},
    [DEFAULT_UNIX] = {"default-unix", "no rule covers this socket, which is not the session's own"},
    [DEFAULT_SIGNAL] = {"default-signal", "no rule covers this signal and recipient"},
    [REASON_BIND] = {"default-bind", "serving is allowed, and flagged where other machines can reach it"},
    [REASON_OWN_PEER] = {"own-peer", "both ends belong to the session"},
    [REASON_GATE] = {"gate", "the session's gate judges what is asked of it"},
    [REASON_INTERNAL_ADDRESS] =
        {POLICY_INTERNAL_ADDRESS,
         "the name leads to a loopback, private or link-local address that no rule opens on this port"},
    [REASON_HTTP] = {POLICY_DEFAULT_HTTP, "no entry of http_rules matches this method and path"},
    [REASON_HTTP3] = {POLICY_HTTP3, "http_rules cannot judge HTTP/3, and clients fall back to TCP"},
    [REASON_STAND_IN] = {POLICY_STAND_IN, "a secret's stand-in was sent where the secret may not go"},
    [REASON_HIDDEN_PROGRAM] = {"hidden-program",
                               "under exec_needs_read, a program that may not be read may not run"},
    [REASON_SCRATCH] = {"scratch", "the object has no name on the host"},
    [REASON_NO_EFFECT] = {"no-effect", "the call fails anyway"},
    [REASON_NESTED_SANDBOX] = {"nested-sandbox",
                               "the program sets up a sandbox of its own, which needs --nested"},
    [REASON_DEBUGGERS] = {"debuggers", "the policy's key `debuggers` says whether one may attach"},
    [REASON_SELF_PROTECTION] =
        {"self-protection",
         "agenttrace's own program, configuration and records are out of a session's reach"},
    [REASON_SYSCALL] = {"default-syscall", "no rule applies to this system call"},
    REFUSED(NONE) = {"none", ""},
    REFUSED(UNREADABLE) = {"unreadable",
                           "an argument, a name or a program could not be read, so it cannot be judged"},
    REFUSED(FOREIGN_ABI) = {"foreign-abi", "32-bit and x32 system calls cannot be supervised"},
    REFUSED(ESCAPE) = {"escape", "the call would take a process out of supervision"},
    REFUSED(DEBUGGER) = {"debugger", "no debugger may do this inside a session"},
    REFUSED(TERMINAL) = {"terminal-injection", "the call would type into the user's terminal"},
    REFUSED(KERNEL) = {"kernel-interface", "this kernel interface would go around the rules"},
    REFUSED(SUPERVISOR) = {"supervisor", "a session cannot signal, read or change its supervisor"},
    REFUSED(FOREIGN_PROCESS) = {"foreign-process",
                                "the memory, environment and files of that process are private"},
    REFUSED(OPAQUE_MOUNT) = {"opaque-mount", "this kind of mount would hide where data comes from"},
    REFUSED(FILE_CAPABILITY) = {"file-capability", "a session cannot give capabilities to a file"},
    REFUSED(LIMIT) = {"process-limit", "the session has reached its limit of processes"},
    REFUSED(FAILED) = {"supervisor-failed", "agenttrace could not carry the call out safely"},
};

struct verdict verdict_of_reason(unsigned reason, enum decision decision)
{
    return (struct verdict){.decision = decision, .rule_name = reasons[reason].name ?: "refused"};
}

static bool is_field(const char *name, size_t length, const char *field)
{
    return strlen(field) == length && memcmp(name, field, length) == 0;
}

/* Returns false for a field that it does not know. */
static bool add_field(const char *name, size_t length, const struct request *request, struct buf *out)
{
    char address[INET6_ADDRSTRLEN];
    bool is_command = request->kind == KIND_COMMAND;
    if (is_field(name, length, "Path") || is_field(name, length, "Target") || is_field(name, length, "PID")) {
        buf_add_str(out, request->target);
    } else if (is_field(name, length, "Command")) {
        buf_add_str(
            out, path_basename((is_command ? request->second ?: request->target : request->program) ?: ""));
    } else if (is_field(name, length, "Args")) {
        request_join_arguments(request, out);
    } else if (is_field(name, length, "Operation") || is_field(name, length, "Signal") ||
               is_field(name, length, "Method")) {
        buf_add_str(out, request_operation_name(request));
    } else if (request->kind == KIND_HTTP &&
               (is_field(name, length, "Domain") || is_field(name, length, "Host"))) {
        buf_add(out, request->target, strcspn(request->target, ":"));
    } else if (is_field(name, length, "RemoteAddr") || is_field(name, length, "Domain") ||
               is_field(name, length, "Host")) {
        buf_add_str(out, request->second
                             ?: request->address.family ? ip_format(&request->address, address)
                                                        : "");
    } else if (is_field(name, length, "RemotePort") || is_field(name, length, "Port")) {
        buf_printf(out, "%u", request->port);
    } else {
        return false;
    }
    return true;
}

static void fill_template(const char *text, const struct request *request, struct buf *out)
{
    for (const char *open = NULL, *close = NULL;
         (open = strstr(text, "{{")) && (close = strstr(open, "}}"));) {
        buf_add(out, text, (size_t)(open - text));
        const char *dot = open + 2 + strspn(open + 2, " ");
        text = close + 2;
        if (*dot != '.' || !add_field(dot + 1, strcspn(dot + 1, " }"), request, out))
            buf_add(out, open, (size_t)(text - open));
    }
    buf_add_str(out, text);
}

static void explain_rule(const struct verdict *verdict, const struct request *request, struct buf *out)
{
    const struct rule *rule = verdict->rule;
    bool overruled = verdict->decision == DECISION_DENY && rule->decision != DECISION_DENY;
    if (overruled) {
        buf_add_str(out, rule->kind == KIND_COMMAND
                             ? "matching the arguments against args_patterns took too long"
                             : "a redirected path cannot be renamed or linked");
        return;
    }
    /* Of a call's two names, tell of the one that the rule is about. */
    struct request subject = *request;
    if (request_new_name(request) && !pattern_list_match(&rule->subjects, request->target) &&
        pattern_list_match(&rule->subjects, request->second))
        subject.target = request->second;
    size_t start = out->length;
    fill_template(rule->message ?: rule->description ?: "", &subject, out);
    while (out->length > start && out->data[out->length - 1] == '\n')
        buf_truncate(out, out->length - 1);
}

void verdict_message(const struct verdict *verdict, const struct request *request, struct buf *out)
{
    if (verdict->rule) {
        explain_rule(verdict, request, out);
        return;
    }
    for (size_t i = 0; i < REASON_COUNT; i++) {
        if (reasons[i].name && text_equal(reasons[i].name, verdict->rule_name))
            buf_add_str(out, reasons[i].explanation);
    }
}

void verdict_redirect_path(const struct verdict *verdict, const struct request *request, struct buf *out)
{
    const struct redirect *redirect = &verdict->rule->redirect;
    if (redirect->is_file)
        buf_add_str(out, redirect->expanded);
    else
        buf_printf(out, "%s/%s", text_equal(redirect->expanded, "/") ? "" : redirect->expanded,
                   redirect->preserve_tree ? request->target + 1 : path_basename(request->target));
}

static void add_word(struct buf *out, const char *word)
{
    buf_add(out, word, strlen(word) + 1);
}

void verdict_redirect_command(const struct verdict *verdict, const struct request *request, struct buf *out)
{
    const struct redirect *redirect = &verdict->rule->redirect;
    add_word(out, redirect->expanded);
    for (size_t i = 0; i < redirect->args.count; i++)
        add_word(out, redirect->args.items[i]);
    for (size_t i = 1; i < request->argc; i++)
        add_word(out, request->argv[i]);
    for (size_t i = 0; i < redirect->args_append.count; i++)
        add_word(out, redirect->args_append.items[i]);
}

int verdict_redirect_signal(const struct verdict *verdict)
{
    return verdict->rule->redirect.signal;
}
