#include "cli/policy/preview.h"
#include "cli/policy/question.h"
#include "policy/http.h"
#include "policy/memory.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/text.h"
#include "policy/util/units.h"

#include <fts.h>

static const struct cli_option options[] = {
    {.name = "program", .value = "FILE", .help = "The calling executable, for rules with `programs`"},
    {.name = "depth",
     .value = "N",
     .help = "For exec: 0 is the command that run starts (the default), 1 what that starts"},
    {.name = "after",
     .value = "RULE",
     .repeatable = true,
     .help = "Answer as if a call had been let through under this rule"},
    {0},
};

/* Asks about each entry below a moved directory, as the tracer does. */
static struct verdict walk_moved_tree(const struct policy *policy, const struct request *move,
                                      struct verdict verdict)
{
    AUTO_FREE char *root = xstrdup(move->target);
    FTS *tree = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (const FTSENT *entry = NULL; tree && verdict.decision != DECISION_DENY && (entry = fts_read(tree));) {
        if (entry->fts_level == 0 || entry->fts_info == FTS_DP)
            continue;
        AUTO_FREE char *arrival = xasprintf("%s%s", move->second, entry->fts_path + strlen(root));
        struct request carried = *move;
        carried.target = entry->fts_path;
        carried.second = arrival;
        carried.facts = FACT_CARRIED | (entry->fts_info == FTS_D ? FACT_DIRECTORY : 0) |
                        (entry->fts_info == FTS_SL ? FACT_SYMLINK : 0);
        struct verdict found = policy_decide(policy, &carried);
        if (found.decision == DECISION_DENY || found.decision == DECISION_APPROVE)
            verdict = found;
    }
    if (tree)
        fts_close(tree);
    return verdict;
}

static void add_line(struct buf *out, const char *label, const char *text)
{
    if (!text[0])
        return;
    escape_line(out, "  %-9s%s", label, text);
}

static void describe_request(const struct request *request, struct buf *out)
{
    buf_printf(out, "%s %s", request_operation_name(request), request->target);
    if (request->kind == KIND_FILE && request->second)
        buf_printf(out, " -> %s", request->second);
    for (size_t i = 1; i < request->argc; i++) {
        buf_add_char(out, ' ');
        escape_shell(out, request->argv[i]);
    }
}

static void describe_redirect(const struct verdict *verdict, const struct request *request, struct buf *out)
{
    if (request->kind == KIND_SIGNAL) {
        buf_add_str(out, signal_name(verdict_redirect_signal(verdict)));
    } else if (request->kind == KIND_FILE) {
        verdict_redirect_path(verdict, request, out);
    } else {
        AUTO_BUF struct buf words = {0};
        verdict_redirect_command(verdict, request, &words);
        escape_shell_packed(out, &words);
    }
}

static const char *choose_note(const struct policy *policy, const struct request *request,
                               const struct verdict *verdict)
{
    if (verdict->inquiry == INQUIRY_GIT_CONFIG)
        return "allowed when only keys that run no code differ";
    for (size_t i = 0; !request->program && i < policy_rule_count(policy); i++) {
        struct rule_info rule = rule_describe(policy_rule_at(policy, i));
        if (rule.kind == request->kind && rule.has_programs)
            return "some rules hold only for certain programs: name the caller with --program";
    }
    if (policy_has_dormant_rules(policy, request->kind) ||
        (request->kind == KIND_HTTP && policy_has_dormant_rules(policy, KIND_NETWORK)))
        return "some rules hold only after another has let a call through: name that one with --after";
    return "";
}

static void explain(const struct policy *policy, const struct request *request, const struct verdict *verdict)
{
    AUTO_BUF struct buf out = {0};
    AUTO_BUF struct buf text = {0};
    escape_line(&out, "%s %s", decision_name(verdict->decision), verdict->rule_name);
    describe_request(request, &text);
    add_line(&out, "request:", text.data);
    if (verdict->rule) {
        struct rule_info rule = rule_describe(verdict->rule);
        buf_set(&text, rule.source);
        if (rule.line)
            buf_printf(&text, ":%u", rule.line);
        add_line(&out, "from:", text.data);
    }
    buf_truncate(&text, 0);
    verdict_message(verdict, request, &text);
    add_line(&out, "because:", text.data);
    buf_truncate(&text, 0);
    if (verdict->decision == DECISION_REDIRECT)
        describe_redirect(verdict, request, &text);
    add_line(&out, "instead:", text.data);
    add_line(&out, "note:", choose_note(policy, request, verdict));
    fputs(out.data, stdout);
}

/* A request is made only once the connection for it is. */
static struct verdict judge_with_connection(const struct policy *policy, const struct request *request)
{
    struct endpoint endpoint;
    const char *path = http_target_split(request->target, &endpoint);
    AUTO_FREE char *target = xstrndup(request->target, (size_t)(path - request->target));
    struct verdict connecting =
        policy_decide(policy, &(struct request){.kind = KIND_NETWORK,
                                                .operation = OP_CONNECT,
                                                .facts = FACT_VIA_GATE,
                                                .program = request->program,
                                                .target = target,
                                                .second = endpoint.host[0] ? endpoint.host : NULL,
                                                .address = endpoint.address,
                                                .port = endpoint.port});
    struct verdict asking = policy_decide(policy, request);
    bool decides = policy_http_names(policy, &endpoint) &&
                   (decision_grants(connecting.decision) || asking.decision == DECISION_DENY);
    return decides ? asking : connecting;
}

static int check(const struct arguments *arguments)
{
    CLEANUP(policy_question_free) struct policy_question question = {0};
    AUTO_POLICY struct policy *policy = NULL;
    struct error err;
    uint64_t depth = 0;
    if (number_parse(arguments_value(arguments, "depth") ?: "0", INT32_MAX, &depth, &err) < 0)
        return cli_failf(EXIT_USAGE, "--depth: %s", err.message);
    if (policy_question_parse(arguments_operands(arguments), arguments_value(arguments, "program"), &question,
                              &err) < 0)
        return cli_fail(EXIT_USAGE, &err);
    int status = policy_preview(arguments, &policy, &err);
    if (status != 0)
        return cli_fail(status, &err);
    question.request.depth = (unsigned)depth;
    const struct strv *passed = arguments_values(arguments, "after");
    for (size_t i = 0; i < passed->count; i++)
        if (!policy_remember(policy, passed->items[i]))
            return cli_failf(EXIT_USAGE, "--after: no rule waits for \"%s\"", passed->items[i]);
    struct verdict verdict = question.request.kind == KIND_HTTP
                                 ? judge_with_connection(policy, &question.request)
                                 : policy_decide(policy, &question.request);
    if (verdict.inquiry == INQUIRY_WALK)
        verdict = walk_moved_tree(policy, &question.request, verdict);
    explain(policy, &question.request, &verdict);
    return decision_grants(verdict.decision) ? 0 : EXIT_NO;
}

const struct command command_policy_check = {
    .name = "policy check",
    .operands = "OPERATION TARGET [ARG...]",
    .min_operands = 2,
    .max_operands = -1,
    .options_end_after = 2,
    .summary = "Explain the verdict on one operation",
    .description =
        "Prints the decision, then the rule, without doing anything. OPERATION is a file operation "
        "(read, list, write, create, delete, rmdir, mkdir, rename, link, symlink, chmod, chown, mknod) "
        "with its path or two; exec with a command and its arguments; connect or bind with HOST:PORT or "
        "a socket's path; an HTTP method with a URL; or signal with a signal and a recipient such as "
        "children or external. Exits with 0 if the operation would go ahead as asked, else with 1.",
    .options = {policy_options, preview_options, options},
    .run = check,
};
