#include "cli/control/question.h"

#include "cli/run/shown.h"
#include "policy/util/alloc.h"

#include <string.h>

static bool has_two_paths(const struct request *request)
{
    return request->kind == KIND_FILE && request->second;
}

char *question_scope(const struct event *event)
{
    const struct request *request = &event->request;
    /* Whoever may create a file may write it the next time, when it exists. */
    const char *access =
        request->operation == OP_CREATE ? operation_name(OP_WRITE) : request_operation_name(request);
    /* The lengths keep one field's text from passing for another's. */
    return xasprintf("%d %s %zu:%s %zu:%s %s", (int)request->kind, access, strlen(event->verdict.rule_name),
                     event->verdict.rule_name, strlen(request->target), request->target,
                     has_two_paths(request) ? request->second : "");
}

static void add_field(struct buf *out, const char *label, const char *text, const struct masker *masker)
{
    buf_printf(out, "  %-10s ", label);
    shown_add_text(out, masker, text);
    buf_add_char(out, '\n');
}

static void add_command(struct buf *out, const struct request *request, const struct masker *masker)
{
    buf_printf(out, "  %-10s ", "command:");
    shown_add_words(out, masker, request->argv, request->argc);
    buf_add_char(out, '\n');
}

char *question_describe(const struct event *event, const struct masker *masker)
{
    const struct request *request = &event->request;
    struct buf out = {0};

    AUTO_FREE char *who =
        xasprintf("%s (pid %d)", request->program ? request->program : "a process", event->pid);
    add_field(&out, "who:", who, masker);

    bool two = has_two_paths(request);
    AUTO_FREE char *what = xasprintf("%s %s%s%s", request_operation_name(request), request->target,
                                     two ? " -> " : "", two ? request->second : "");
    add_field(&out, "wants to:", what, masker);
    if (request->kind == KIND_COMMAND)
        add_command(&out, request, masker);

    add_field(&out, "rule:", event->verdict.rule_name, masker);
    AUTO_BUF struct buf message = {0};
    verdict_message(&event->verdict, request, &message);
    if (message.length > 0)
        add_field(&out, "why:", message.data, masker);
    return buf_take(&out);
}
