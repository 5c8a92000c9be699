/* A replay's result, for people and for scripts. */
#include "audit/replay/replay.h"

#include "audit/format/json.h"
#include "audit/format/phrase.h"
#include "policy/util/escape.h"
#include "policy/util/text.h"

#define FORMAT_VERSION 1
#define ROWS_PER_RULE 10
#define WRAP_WIDTH 100

static const struct {
    const char *key;
    const char *heading;
} types[DIFFERENCE_COUNT] = {
    [DIFFERENCE_DENIED] = {"newly_denied", "Newly denied"},
    [DIFFERENCE_ALLOWED] = {"newly_allowed", "Newly allowed"},
    [DIFFERENCE_CHANGED] = {"changed", "Handled differently"},
    [DIFFERENCE_UNDECIDABLE] = {"undecidable",
                                "Undecidable (the record masks or lacks what the verdict needs)"},
};

static bool same_rules(const struct difference *a, const struct difference *b)
{
    return text_equal(a->new_rule, b->new_rule) && text_equal(a->old_rule, b->old_rule);
}

/* Appends the rows from `first` on that share its two rules. */
static void add_rule_group(struct buf *out, const struct tally *rows, size_t first, bool undecidable,
                           bool all)
{
    const struct difference *lead = rows->rows[first];
    AUTO_BUF struct buf text = {0};
    if (!undecidable)
        buf_printf(&text, "now %s (rule %s), ", decision_name(lead->new_decision), lead->new_rule);
    buf_printf(&text, "was %s (rule %s)", decision_name(lead->old_decision), lead->old_rule);
    escape_line(out, "  %s", text.data);

    size_t count = 0;
    for (size_t i = first; i < rows->count; i++) {
        const struct difference *row = rows->rows[i];
        if (!same_rules(row, lead) || (count++ >= ROWS_PER_RULE && !all))
            continue;
        buf_add_str(out, "    ");
        escape_terminal(out, row->phrase);
        if (row->count > 1) {
            buf_add_str(out, "  (");
            phrase_count(out, row->count, "time");
            buf_add_char(out, ')');
        }
        buf_add_char(out, '\n');
    }
    if (count > ROWS_PER_RULE && !all)
        buf_printf(out, "    and %zu more (--all lists them)\n", count - ROWS_PER_RULE);
}

static void add_differences(struct buf *out, const struct replay *replay, enum difference_type type, bool all)
{
    const struct tally *rows = &replay->differences[type];
    if (!replay->counts[type])
        return;
    buf_printf(out, "\n%s: ", types[type].heading);
    phrase_count(out, replay->counts[type], "call");
    buf_add_char(out, '\n');

    AUTO_TALLY struct tally groups = {0};
    for (size_t i = 0; i < rows->count; i++) {
        const struct difference *row = rows->rows[i];
        bool *printed = TALLY_ROW(&groups, bool, SIZE_MAX, row->new_rule, row->old_rule);
        if (printed && !*printed) {
            *printed = true;
            add_rule_group(out, rows, i, type == DIFFERENCE_UNDECIDABLE, all);
        }
    }
    if (rows->omitted) {
        buf_add_str(out, "  and ");
        phrase_count(out, rows->omitted, "call");
        buf_add_str(out, " on further targets\n");
    }
}

/* The user's own rules get a line each; most built-in ones never match, so only --all names them. */
static void add_unmatched_rules(struct buf *out, const struct tally *rules, bool all)
{
    AUTO_BUF struct buf own = {0}, built_in = {0};
    size_t line_start = 0, built_in_count = 0;
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule_use *rule = rules->rows[i];
        if (rule->matched)
            continue;
        if (!rule->built_in) {
            buf_add_str(&own, "  ");
            escape_terminal(&own, rule->name);
            buf_printf(&own, "  (%s rule, ", request_kind_name(rule->kind));
            escape_terminal(&own, rule->origin);
            buf_add_str(&own, ")\n");
            continue;
        }
        built_in_count++;
        if (!all)
            continue;
        bool wrap = built_in.length - line_start + strlen(rule->name) > WRAP_WIDTH;
        line_start = wrap ? built_in.length : line_start;
        buf_add_str(&built_in, !built_in.length ? "  built in: " : wrap ? ",\n    " : ", ");
        escape_terminal(&built_in, rule->name);
    }
    if (built_in_count && !all)
        buf_printf(&built_in, "  built in: %zu (--all names them)", built_in_count);
    if (own.length || built_in.length)
        buf_printf(out, "\nRules that never matched\n%s%s%s", buf_str(&own), buf_str(&built_in),
                   built_in.length ? "\n" : "");
}

void replay_text(const struct replay *replay, bool all, struct buf *out)
{
    buf_add_str(out, "Replayed ");
    phrase_count(out, replay->events, "event");
    buf_add_str(out, " of ");
    phrase_count(out, replay->sessions.count, "session");
    if (replay_differs(replay)) {
        buf_add_str(out, ": ");
        phrase_count(out,
                     replay->counts[DIFFERENCE_DENIED] + replay->counts[DIFFERENCE_ALLOWED] +
                         replay->counts[DIFFERENCE_CHANGED],
                     "verdict");
        buf_add_str(out, " would change.\n");
    } else {
        buf_add_str(out, ": no difference.\n");
    }
    for (size_t i = 0; i < replay->gaps.count; i++)
        escape_line(out, "Not recorded, so not judged: %s", replay->gaps.items[i]);
    for (enum difference_type type = 0; type < DIFFERENCE_COUNT; type++)
        add_differences(out, replay, type, all);
    add_unmatched_rules(out, &replay->rules, all);
}

static json_t *difference_json(const struct difference *row, bool undecidable)
{
    const struct json_field fields[] = {
        {"session", json_text(row->session)},
        {"seq", json_integer(row->seq)},
        {"kind", json_text(request_kind_name(row->kind))},
        {"operation", json_text(row->operation)},
        {"target", json_text(row->target)},
        {"count", json_integer((json_int_t)row->count)},
        {"old_decision", json_text(decision_name(row->old_decision))},
        {"old_rule", json_text(row->old_rule)},
        {"new_decision", json_text(undecidable ? NULL : decision_name(row->new_decision))},
        {"new_rule", json_text(undecidable ? NULL : row->new_rule)},
    };
    return json_fields(fields, COUNT_OF(fields));
}

void replay_json(const struct replay *replay, struct buf *out)
{
    json_t *counts = JSON_OBJECT_OF({"events", json_integer((json_int_t)replay->events)});
    json_auto_t *root =
        JSON_OBJECT_OF({"version", json_integer(FORMAT_VERSION)}, {"sessions", json_texts(&replay->sessions)},
                       {"differs", json_boolean(replay_differs(replay))},
                       {"not_recorded", json_texts(&replay->gaps)}, {"counts", counts});
    for (enum difference_type type = 0; type < DIFFERENCE_COUNT; type++) {
        const struct tally *rows = &replay->differences[type];
        json_t *list = json_array();
        for (size_t i = 0; i < rows->count; i++)
            json_array_append_new(list, difference_json(rows->rows[i], type == DIFFERENCE_UNDECIDABLE));
        json_object_set_new(root, types[type].key, list);
        json_object_set_new(counts, types[type].key, json_integer((json_int_t)replay->counts[type]));
    }
    json_t *unmatched = json_array();
    for (size_t i = 0; i < replay->rules.count; i++) {
        const struct rule_use *rule = replay->rules.rows[i];
        if (!rule->matched)
            json_array_append_new(unmatched,
                                  JSON_OBJECT_OF({"name", json_text(rule->name)},
                                                 {"kind", json_text(request_kind_name(rule->kind))},
                                                 {"origin", json_text(rule->origin)}));
    }
    json_object_set_new(root, "unmatched_rules", unmatched);
    json_print(root, out);
}
