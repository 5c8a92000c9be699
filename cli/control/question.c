#include "cli/control/question.h"

#include "cli/run/shown.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

static void put(json_t *question, const char *key, const char *text, const struct masker *masker)
{
    AUTO_BUF struct buf shown = {0};
    shown_add_text(&shown, masker, text);
    json_object_set_new(question, key, json_string(buf_str(&shown)));
}

static const char *get(const json_t *question, const char *key)
{
    return json_string_value(json_object_get(question, key)) ?: "";
}

static void add_line(struct buf *out, const char *label, const char *text)
{
    if (text[0])
        buf_printf(out, "  %-10s %s\n", label, text);
}

json_t *question_describe(const struct event *event, const char *always, const struct masker *masker)
{
    const struct request *request = &event->request;
    json_t *question = json_pack("{s:i, s:s}", "pid", event->pid, "kind", request_kind_name(request->kind));
    bool two = request->kind == KIND_FILE && request->second;
    AUTO_FREE char *target =
        xasprintf("%s%s%s", request->target, two ? " -> " : "", two ? request->second : "");
    AUTO_BUF struct buf message = {0}, command = {0}, text = {0};
    verdict_message(&event->verdict, request, &message);
    shown_add_words(&command, masker, request->argv, request->argc);
    json_object_set_new(question, "command", json_string(buf_str(&command)));
    put(question, "program", request->program ?: "a process", masker);
    put(question, "operation", request_operation_name(request), masker);
    put(question, "target", target, masker);
    put(question, "rule", event->verdict.rule_name, masker);
    put(question, "message", buf_str(&message), masker);
    put(question, "always", always, masker);

    AUTO_FREE char *who = xasprintf("%s (pid %d)", get(question, "program"), event->pid);
    AUTO_FREE char *what = xasprintf("%s %s", get(question, "operation"), get(question, "target"));
    add_line(&text, "who:", who);
    add_line(&text, "wants to:", what);
    add_line(&text, "command:", buf_str(&command));
    add_line(&text, "rule:", get(question, "rule"));
    add_line(&text, "why:", get(question, "message"));
    add_line(&text, "always:", get(question, "always"));
    json_object_set_new(question, "text", json_string(text.data));
    json_object_set_new(question, "summary",
                        json_sprintf("%s wants to %s%s", path_basename(get(question, "program")),
                                     command.length ? "run " : "", command.length ? command.data : what));
    return question;
}
