/* The report for scripts; docs/reference/json.md lists the fields. The HTML page is drawn from it too. */
#include "audit/report/report.h"

#include "audit/format/json.h"
#include "audit/format/phrase.h"
#include "audit/report/aside.h"
#include "audit/steps/show.h"
#include "policy/util/program.h"

#include <string.h>

#define FORMAT_VERSION 1
#define MAX_STEPS 10000

static json_t *number(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *seq_json(int64_t seq)
{
    return seq ? json_integer(seq) : json_null();
}

static json_t *rows_json(const struct tally *tally, json_t *(*row_json)(const void *row))
{
    json_t *array = json_array();
    for (size_t i = 0; i < tally->count; i++)
        json_array_append_new(array, row_json(tally->rows[i]));
    return array;
}

static json_t *labels_json(const struct strv *labels)
{
    json_t *object = json_object();
    for (size_t i = 0; i < labels->count; i++) {
        AUTO_BUF struct buf name = {0};
        const char *label = labels->items[i];
        buf_add(&name, label, strcspn(label, "="));
        json_auto_t *key = json_text(buf_str(&name));
        json_object_set_new(object, json_string_value(key),
                            json_text(label + name.length + (label[name.length] == '=')));
    }
    return object;
}

static json_t *session_json(const struct report *report)
{
    const struct session *session = report->session;
    const struct session_start *start = &session->start;
    AUTO_BUF struct buf line = {0}, started = {0}, outcome = {0};
    phrase_command(&line, (const char *const *)start->command.items, start->command.count);
    phrase_time(&started, start->start_ns);
    phrase_outcome(&outcome, session);
    const struct json_field fields[] = {
        {"id", json_text(start->id)},
        {"command", json_texts(&start->command)},
        {"command_line", json_text(buf_str(&line))},
        {"workspace", json_text(start->workspace)},
        {"home", json_text(report->places.home)},
        {"agent", json_text(start->agent[0] ? start->agent : NULL)},
        {"policy", json_text(start->policy_name)},
        {"audit_only", json_boolean(start->audit_only)},
        {"labels", labels_json(&start->labels)},
        {"layers", json_texts(&start->layers)},
        {"not_recorded", json_texts(&start->not_recorded)},
        {"removed_variables", json_texts(&start->removed_variables)},
        {"started", json_text(buf_str(&started))},
        {"start_ns", json_integer(start->start_ns)},
        {"end_ns", session->end.cause[0] ? json_integer(session->end.end_ns) : json_null()},
        {"live", json_boolean(session->live)},
        {"cause", json_text(session->end.cause[0] ? session->end.cause : NULL)},
        {"exit_status", session->end.exit_status < 0 ? json_null() : json_integer(session->end.exit_status)},
        {"outcome", json_text(buf_str(&outcome))},
        {"digest", json_text(session->totals.digest)},
    };
    return json_fields(fields, COUNT_OF(fields));
}

static json_t *example_json(const void *row)
{
    const struct example *example = row;
    return JSON_OBJECT_OF({"subject", json_text(example->subject)}, {"program", json_text(example->program)},
                          {"seq", seq_json(example->seq)}, {"count", number(example->count)},
                          {"blocked", json_boolean(example->blocked)});
}

static json_t *findings_json(const struct report *report)
{
    json_t *array = json_array();
    for (size_t i = 0; i < report->finding_count; i++) {
        const struct finding *finding = &report->findings.items[i];
        const struct json_field fields[] = {
            {"id", json_text(finding_id(finding))},
            {"severity", json_text(severity_name(finding->severity))},
            {"title", json_text(finding_title(finding))},
            {"count", number(finding->count)},
            {"blocked", number(finding->blocked)},
            {"examples", rows_json(&finding->examples, example_json)},
            {"omitted", number(finding->examples.omitted)},
        };
        json_array_append_new(array, json_fields(fields, COUNT_OF(fields)));
    }
    return array;
}

static json_t *denial_json(const void *row)
{
    const struct denial *denial = row;
    const struct json_field fields[] = {
        {"seq", seq_json(denial->seq)},
        {"kind", json_text(request_kind_name(denial->kind))},
        {"operation", json_text(denial->operation)},
        {"target", json_text(denial->target)},
        {"summary", json_text(denial->phrase)},
        {"program", json_text(denial->program)},
        {"rule", json_text(denial->rule)},
        {"enforced", json_boolean(denial->enforced)},
        {"count", number(denial->count)},
        {"allow_with", json_text(denial->flags)},
        {"overlay", json_text(denial->overlay)},
        {"note", json_text(denial->note)},
    };
    return json_fields(fields, COUNT_OF(fields));
}

static json_t *denials_json(const struct denials *denials)
{
    json_t *rows = rows_json(&denials->rows, denial_json);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const struct denial *denial = denials->rows.rows[i];
        json_object_set_new(json_array_get(rows, i), "cause",
                            json_integer(denials->causes[denial->cause].hinted->seq));
    }
    return rows;
}

static json_t *command_json(const void *row)
{
    const struct command_row *command = row;
    int status = status_of_wait(command->wait_status);
    return JSON_OBJECT_OF({"command", json_text(command->text)}, {"count", number(command->count)},
                          {"process_id", number(command->process_id)},
                          {"exit_status", command->ended ? json_integer(status) : json_null()});
}

static json_t *program_json(const void *row)
{
    const struct program_row *program = row;
    return JSON_OBJECT_OF({"name", json_text(program->name)}, {"count", number(program->count)});
}

static json_t *host_json(const void *row)
{
    const struct host_row *host = row;
    return JSON_OBJECT_OF({"host", json_text(host->name)}, {"seq", seq_json(host->seq)},
                          {"count", number(host->count)}, {"denied", number(host->denied)},
                          {"failed", number(host->failed)}, {"sent", number(host->sent)},
                          {"received", number(host->received)});
}

static json_t *rule_json(const void *row)
{
    const struct rule_row *rule = row;
    return JSON_OBJECT_OF({"name", json_text(rule->name)},
                          {"decision", json_text(decision_name(rule->decision))},
                          {"hits", number(rule->hits)});
}

static json_t *counts_json(const struct report *report)
{
    const struct json_field fields[] = {
        {"events", json_integer(report->session->totals.events)},
        {"denied", number(report->denials.blocked + report->denials.unenforced)},
        {"blocked", number(report->denials.blocked)},
        {"commands", number(report->commands.count)},
        {"created", number(change_list_total(&report->files[CHANGE_CREATED]))},
        {"changed", number(change_list_total(&report->files[CHANGE_CHANGED]))},
        {"deleted", number(change_list_total(&report->files[CHANGE_DELETED]))},
        {"agent_state_changes", number(report->state_changes)},
        {"hosts", number(report->hosts.count)},
    };
    return json_fields(fields, COUNT_OF(fields));
}

/* The project's own files come first. */
static json_t *files_json(const struct report *report)
{
    json_t *files = json_object();
    for (enum change_kind change = 0; change < CHANGE_COUNT; change++) {
        json_t *paths = json_texts(&report->files[change].paths);
        json_auto_t *aside = json_texts(&report->files[change].aside_paths);
        json_array_extend(paths, aside);
        json_object_set_new(files, change_name(change), paths);
    }
    return files;
}

static json_t *set_aside_json(const struct report *report)
{
    json_t *groups = json_object();
    for (enum aside aside = ASIDE_GIT; aside < ASIDE_COUNT; aside++) {
        json_t *counts = json_object();
        for (enum change_kind change = 0; change < CHANGE_COUNT; change++)
            json_object_set_new(counts, change_name(change), number(report->files[change].aside[aside]));
        json_object_set_new(groups, aside_name(aside), counts);
    }
    return groups;
}

json_t *report_json(const struct report *report)
{
    AUTO_BUF struct buf headline = {0};
    report_headline(report, &headline);
    const struct json_field fields[] = {
        {"version", json_integer(FORMAT_VERSION)},
        {"session", session_json(report)},
        {"severity", json_text(severity_name(report_severity(report)))},
        {"headline", json_text(headline.data)},
        {"coverage", json_texts(&report->coverage)},
        {"counts", counts_json(report)},
        {"findings", findings_json(report)},
        {"denials", denials_json(&report->denials)},
        {"commands", rows_json(&report->commands.chosen, command_json)},
        {"other_programs", rows_json(&report->commands.others, program_json)},
        {"files", files_json(report)},
        {"files_set_aside", set_aside_json(report)},
        {"undo", json_texts(&report->undo)},
        {"hosts", rows_json(&report->hosts, host_json)},
        {"rules", rows_json(&report->rules, rule_json)},
        {"omitted",
         JSON_OBJECT_OF(
             {"denials", number(report->denials.rows.omitted)},
             {"commands", number(report->commands.chosen.omitted)}, {"hosts", number(report->hosts.omitted)},
             {"steps", number(report->steps.count > MAX_STEPS ? report->steps.count - MAX_STEPS : 0)})},
    };
    json_t *object = json_fields(fields, COUNT_OF(fields));
    steps_add_json(object, &report->steps, report->session, MAX_STEPS);
    return object;
}

json_t *report_sum_json(const struct report *sum)
{
    return JSON_OBJECT_OF(
        {"version", json_integer(FORMAT_VERSION)},
        {"severity", json_text(severity_name(report_severity(sum)))}, {"findings", findings_json(sum)},
        {"denials", rows_json(&sum->denials.rows, denial_json)}, {"hosts", rows_json(&sum->hosts, host_json)},
        {"omitted", JSON_OBJECT_OF({"denials", number(sum->denials.rows.omitted)},
                                   {"hosts", number(sum->hosts.omitted)})});
}
