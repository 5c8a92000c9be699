#include "cli/control/scope.h"

#include "audit/explain/lasting.h"
#include "audit/read/request.h"
#include "policy/subcommand.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

static const char *keep(struct asked_call *call, const char *text)
{
    if (text)
        strv_add(&call->texts, text);
    return text ? call->texts.items[call->texts.count - 1] : NULL;
}

static void asked_call_copy(struct asked_call *call, const struct event *event)
{
    const struct request *request = &event->request;
    *call = (struct asked_call){.request = *request, .by_default = !event->verdict.rule, .pid = event->pid};
    for (size_t i = 0; i < request->argc; i++)
        strv_add(&call->argv, request->argv[i]);
    call->request.argv = (const char *const *)call->argv.items;
    call->request.program = keep(call, request->program);
    call->request.ancestors = keep(call, request->ancestors);
    call->request.target = keep(call, request->target);
    call->request.second = keep(call, request->second);
    call->request.interpreter = keep(call, request->interpreter);
    call->rule = keep(call, event->verdict.rule_name);
}

static void asked_call_free(struct asked_call *call)
{
    strv_free(&call->argv);
    strv_free(&call->texts);
}

static bool same_arguments(const struct request *a, const struct request *b)
{
    for (size_t i = 1; i < a->argc && a->argc == b->argc; i++)
        if (!text_equal(a->argv[i], b->argv[i]))
            return false;
    return a->argc == b->argc;
}

static bool same_access(const struct request *a, const struct request *b)
{
    return a->kind == b->kind && text_equal(request_operation_name(a), request_operation_name(b));
}

static bool same_names(const struct request *a, const struct request *b)
{
    return text_equal(a->target, b->target) && text_equal(a->second ?: "", b->second ?: "");
}

bool asked_call_equal(const struct asked_call *a, const struct asked_call *b)
{
    return a->pid == b->pid && text_equal(a->rule, b->rule) && same_access(&a->request, &b->request) &&
           a->request.facts == b->request.facts && same_names(&a->request, &b->request) &&
           same_arguments(&a->request, &b->request);
}

static bool same_command(const struct request *a, const struct request *b)
{
    return text_equal(path_basename(a->second ?: a->target), path_basename(b->second ?: b->target)) &&
           same_arguments(a, b);
}

static bool tries_again(const struct request *refused, const struct request *later)
{
    if (refused->kind == KIND_COMMAND)
        return same_command(refused, later);
    /* A client that resolves a name itself tries each of its addresses. */
    if (refused->kind == KIND_NETWORK && !refused->second && !later->second)
        return refused->port == later->port;
    return same_names(refused, later) && request_only_reads(refused) == request_only_reads(later);
}

static bool finishes(const struct asked_call *call, const struct request *later)
{
    const struct request *allowed = &call->request;
    /* A version manager's shim hands over to the real program, which the same rule names. */
    if (allowed->kind == KIND_COMMAND)
        return !call->by_default && later->depth == allowed->depth + 1 &&
               !text_equal(allowed->target, later->target) && same_command(allowed, later);
    if (allowed->operation == OP_MKDIR && later->operation == OP_MKDIR)
        return path_below(later->target, allowed->target) && !text_equal(later->target, allowed->target);
    bool made =
        allowed->operation == OP_CREATE || allowed->operation == OP_WRITE || allowed->operation == OP_MKDIR;
    return made && (later->operation == OP_CHMOD || later->operation == OP_CHOWN) &&
           text_equal(allowed->target, later->target);
}

bool asked_call_continues(const struct asked_call *earlier, bool allowed, const struct asked_call *later)
{
    if (earlier->pid != later->pid || earlier->request.kind != later->request.kind ||
        !text_equal(earlier->rule, later->rule))
        return false;
    return allowed ? finishes(earlier, &later->request) : tries_again(&earlier->request, &later->request);
}

static struct verdict verdict_on(const struct policy *policy, const struct request *request,
                                 enum operation operation, const char *path)
{
    return policy_decide(
        policy, &(struct request){
                    .kind = KIND_FILE, .operation = operation, .target = path, .program = request->program});
}

/* One end of a rename or link that needs no question. */
static bool is_open(const struct policy *policy, const struct request *request, const char *path)
{
    return decision_grants(verdict_on(policy, request, OP_READ, path).decision) &&
           decision_grants(verdict_on(policy, request, OP_WRITE, path).decision) &&
           decision_grants(verdict_on(policy, request, request->operation, path).decision);
}

/* The directory that the call makes or lists, or else the one that holds its file. A directory that many
 * things share is too much, and so is one in which the rule picks out only some files. */
static void choose_paths(struct scope *scope, const struct policy *policy, const struct event *event)
{
    const struct request *request = &event->request;
    const struct places places = places_of_policy(policy);
    const char *path = request->target;
    if (request_new_name(request) && is_open(policy, request, path))
        path = request->second ?: path;
    bool is_directory = request->operation == OP_MKDIR || request->operation == OP_LIST;
    AUTO_FREE char *directory = is_directory
                                    ? xstrdup(path)
                                    : xstrndup(path, (size_t)(path_basename(path) - path) - (path[0] == '/'));
    bool whole = directory[0] && directory[1] && place_of(&places, path, NULL) != PLACE_KERNEL &&
                 !directory_is_shared(&places, directory) &&
                 (!event->verdict.rule ||
                  verdict_on(policy, request, request->operation, directory).rule == event->verdict.rule);
    AUTO_BUF struct buf glob = {0};
    if (whole)
        glob_escape(directory, &glob);
    else
        lasting_file(path, !event->verdict.rule && request->operation == OP_CREATE, &glob);
    buf_printf(&scope->description, "%s %s%s", request_only_reads(request) ? "reading" : "changing",
               whole ? "anything in " : "", glob.data);
    buf_add_str(&glob, whole ? "/**" : "");
    struct error ignored; /* the scope then covers no path */
    (void)!glob_compile(glob.data, GLOB_PATH, &scope->paths, &ignored);
}

static void choose_command(struct scope *scope, const struct event *event)
{
    const struct request *request = &event->request;
    const char *subcommand = subcommand_of(request);
    scope->subcommand = subcommand ? xstrdup(subcommand) : NULL;
    scope->exact_arguments = !subcommand && command_has_subcommands(request);
    buf_printf(&scope->description, "running %s%s%s with %s arguments", request->target,
               subcommand ? " " : "", subcommand ?: "", scope->exact_arguments ? "these" : "any");
}

void scope_choose(struct scope *scope, const struct policy *policy, const struct event *event)
{
    const struct request *request = &event->request;
    *scope = (struct scope){0};
    asked_call_copy(&scope->call, event);
    if (request->kind == KIND_FILE)
        choose_paths(scope, policy, event);
    else if (request->kind == KIND_COMMAND)
        choose_command(scope, event);
    else if (request->operation == OP_REQUEST)
        buf_printf(&scope->description, "every %s request to %.*s", request_operation_name(request),
                   (int)strcspn(request->target, "/"), request->target);
    else if (request_reaches_out(request))
        buf_printf(&scope->description, "connecting to %s", request->target);
    else
        buf_printf(&scope->description, "every %s on %s", request_operation_name(request), request->target);
    if (event->verdict.rule)
        buf_printf(&scope->description, ", where the rule %s asks", event->verdict.rule_name);
}

static bool covers_file(const struct scope *scope, const struct policy *policy, const struct request *request)
{
    if (!scope->paths || request_only_reads(request) != request_only_reads(&scope->call.request))
        return false;
    bool first = glob_match(scope->paths, request->target);
    if (!request_new_name(request))
        return first;
    bool second = glob_match(scope->paths, request->second);
    return first ? second || is_open(policy, request, request->second)
                 : second && is_open(policy, request, request->target);
}

bool scope_covers(const struct scope *scope, const struct policy *policy, const struct asked_call *call)
{
    const struct request *first = &scope->call.request, *request = &call->request;
    if (first->kind != request->kind || !text_equal(scope->call.rule, call->rule))
        return false;
    if (request->kind == KIND_FILE)
        return covers_file(scope, policy, request);
    /* The slash after the host is compared too. */
    if (request->operation == OP_REQUEST)
        return same_access(first, request) &&
               strncmp(first->target, request->target, strcspn(first->target, "/") + 1) == 0;
    if (!text_equal(first->target, request->target) ||
        !(same_access(first, request) || (request_reaches_out(first) && request_reaches_out(request))))
        return false;
    if (scope->subcommand)
        return text_equal(scope->subcommand, subcommand_of(request) ?: "");
    return !scope->exact_arguments || same_arguments(first, request);
}

void scope_free(struct scope *scope)
{
    asked_call_free(&scope->call);
    glob_free(scope->paths);
    free(scope->subcommand);
    buf_free(&scope->description);
    *scope = (struct scope){0};
}
