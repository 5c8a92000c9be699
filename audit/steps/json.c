#include "audit/steps/show.h"

#include "audit/format/json.h"

static json_t *number_or_null(int64_t number)
{
    return number ? json_integer(number) : json_null();
}

static json_t *rows_json(const struct tally *rows, bool denials)
{
    json_t *array = json_array();
    for (size_t i = 0; i < rows->count; i++) {
        const struct effect_row *row = rows->rows[i];
        json_t *item =
            JSON_OBJECT_OF({denials ? "summary" : "host", json_text(row->text)},
                           {"seq", json_integer(row->seq)}, {"count", json_integer((json_int_t)row->count)});
        if (denials) {
            json_object_set_new(item, "rule", json_text(row->rule));
            json_object_set_new(item, "enforced", json_boolean(row->enforced));
        }
        json_array_append_new(array, item);
    }
    return array;
}

static json_t *with_effects(json_t *object, const struct step_effects *effects)
{
    static const struct step_effects none;
    effects = effects ?: &none;
    json_t *files = json_object();
    for (enum change_kind change = 0; change < CHANGE_COUNT; change++)
        json_object_set_new(files, change_name(change), json_texts(&effects->files[change].paths));
    json_object_set_new(object, "files", files);
    json_object_set_new(object, "files_set_aside", json_integer((json_int_t)step_effects_aside(effects)));
    json_object_set_new(object, "unattributed", json_texts(&effects->unattributed));
    json_object_set_new(object, "hosts", rows_json(&effects->hosts, false));
    json_object_set_new(object, "denials", rows_json(&effects->denials, true));
    return object;
}

static json_t *step_json(const struct step_row *step, const struct session *session)
{
    AUTO_BUF struct buf summary = {0};
    step_phrase(step, session->start.workspace, &summary);
    int status = step_exit_status(step);
    const struct json_field fields[] = {
        {"step", json_integer(step->number)},
        {"prompt", number_or_null(step->prompt)},
        {"kind", json_text(step->kind == STEP_EDITS ? "edits" : "command")},
        {"summary", json_text(buf_str(&summary))},
        {"command", json_text(step->command)},
        {"tool", json_text(step->tool)},
        {"call_id", json_text(step->call_id)},
        {"detail", json_text(step->detail)},
        {"start_ns", json_integer(step->start_ns)},
        {"end_ns", number_or_null(step->end_ns)},
        {"exit_status", status < 0 ? json_null() : json_integer(status)},
        {"background", json_boolean(step->background)},
        {"beside", number_or_null(step->beside)},
        {"undone", json_boolean(step->effects && step->effects->undone)},
    };
    return with_effects(json_fields(fields, COUNT_OF(fields)), step->effects);
}

void steps_add_json(json_t *object, const struct step_list *list, const struct session *session, size_t limit)
{
    json_t *prompts = json_array(), *steps = json_array();
    for (size_t i = 0; i < list->prompt_count; i++)
        json_array_append_new(prompts, JSON_OBJECT_OF({"prompt", json_integer((json_int_t)i + 1)},
                                                      {"time_ns", json_integer(list->prompts[i].time_ns)},
                                                      {"text", json_text(list->prompts[i].text)},
                                                      {"steps", json_array()}));
    for (size_t i = 0; i < list->count && i < limit; i++) {
        const struct step_row *step = &list->items[i];
        json_array_append_new(steps, step_json(step, session));
        if (step->prompt)
            json_array_append_new(json_object_get(json_array_get(prompts, step->prompt - 1), "steps"),
                                  json_integer(step->number));
    }
    json_object_set_new(object, "prompts", prompts);
    json_object_set_new(object, "steps", steps);
    json_object_set_new(object, "outside_steps", with_effects(json_object(), list->outside));
}
