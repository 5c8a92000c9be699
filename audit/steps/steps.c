#include "audit/steps/steps.h"

#include "audit/format/phrase.h"
#include "audit/read/reader_private.h"
#include "audit/steps/effects.h"
#include "policy/util/alloc.h"
#include "policy/util/program.h"
#include "policy/util/text.h"

#define PROMPT_WIDTH 90

/* Column 0 is the row's id. */
static int64_t number_at(sqlite3_stmt *row, int column)
{
    return sqlite3_column_int64(row, column + 1);
}

static void replace_text(char **text, sqlite3_stmt *row, int column)
{
    free(*text);
    *text = sqlite3_column_type(row, column + 1) == SQLITE_NULL ? NULL : xstrdup(sql_text(row, column + 1));
}

static void add_prompt(struct step_list *list, sqlite3_stmt *row)
{
    *ARRAY_PUSH(list->prompts, list->prompt_count) =
        (struct prompt_row){number_at(row, PROMPT_TIME), xstrdup(sql_text(row, PROMPT_TEXT + 1))};
}

/* As in the `steps` view: the prompt with the highest number that came before the step. */
static uint32_t prompt_before(const struct step_list *list, int64_t time_ns)
{
    size_t number = list->prompt_count;
    while (number > 0 && list->prompts[number - 1].time_ns > time_ns)
        number--;
    return (uint32_t)number;
}

/* Steps begin in order, so a row is about a known step or about the next one. */
static void add_stage(struct step_list *list, sqlite3_stmt *row)
{
    uint64_t number = (uint64_t)number_at(row, STAGE_STEP);
    if (number == list->count + 1)
        ARRAY_PUSH(list->items, list->count)->number = (uint32_t)number;
    if (number < 1 || number > list->count)
        return;
    struct step_row *step = &list->items[number - 1];
    step->kind = number_at(row, STAGE_KIND) == STEP_EDITS ? STEP_EDITS : STEP_COMMAND;
    step->start_ns = number_at(row, STAGE_START);
    step->end_ns = number_at(row, STAGE_END);
    step->gone_ns = number_at(row, STAGE_GONE);
    step->wait_status = (int)number_at(row, STAGE_STATUS);
    step->background = number_at(row, STAGE_BACKGROUND);
    step->prompt = number_at(row, STAGE_BY_AGENT) ? prompt_before(list, step->start_ns) : 0;
    free(step->command);
    step->command = xstrdup(sql_text(row, STAGE_COMMAND + 1));
}

static void add_label(struct step_list *list, sqlite3_stmt *row)
{
    uint64_t number = (uint64_t)number_at(row, LABEL_STEP);
    if (number < 1 || number > list->count)
        return;
    struct step_row *step = &list->items[number - 1];
    replace_text(&step->tool, row, LABEL_TOOL);
    replace_text(&step->call_id, row, LABEL_CALL);
    replace_text(&step->detail, row, LABEL_DETAIL);
}

static int load_table(struct reader *reader, enum table table,
                      void (*add)(struct step_list *, sqlite3_stmt *), struct step_list *list,
                      struct error *err)
{
    AUTO_STATEMENT sqlite3_stmt *row = NULL;
    if (reader_rows(reader, table, &row, err) < 0)
        return -1;
    int found;
    while ((found = sql_step(row, err)) > 0)
        add(list, row);
    return found < 0 ? reader_fail(reader, err) : 0;
}

/* A background job is named as such once. Naming it beside every later step would only be noise. */
static void find_parallel_steps(struct step_list *list)
{
    const struct step_row *longest = NULL;
    for (struct step_row *step = list->items; step < list->items + list->count; step++) {
        if (longest && (!longest->end_ns || longest->end_ns > step->start_ns))
            step->beside = longest->number;
        if (step->kind == STEP_COMMAND &&
            (!longest || !step->end_ns || (longest->end_ns && step->end_ns > longest->end_ns)))
            longest = step;
    }
}

int steps_load(struct reader *reader, struct step_list *out, struct error *err)
{
    if (load_table(reader, TABLE_PROMPTS, add_prompt, out, err) < 0 ||
        load_table(reader, TABLE_STAGES, add_stage, out, err) < 0 ||
        load_table(reader, TABLE_LABELS, add_label, out, err) < 0)
        return -1;
    find_parallel_steps(out);
    return 0;
}

void steps_free(struct step_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        struct step_row *step = &list->items[i];
        free(step->command);
        free(step->tool);
        free(step->call_id);
        free(step->detail);
        step_effects_free(step->effects);
    }
    for (size_t i = 0; i < list->prompt_count; i++)
        free(list->prompts[i].text);
    step_effects_free(list->outside);
    free(list->items);
    free(list->prompts);
    *list = (struct step_list){0};
}

bool steps_of_prompt(const struct step_list *list, uint32_t prompt, uint32_t *first, uint32_t *last)
{
    *first = *last = STEP_NONE;
    for (size_t i = 0; i < list->count && prompt; i++)
        if (list->items[i].prompt == prompt) {
            *last = list->items[i].number;
            *first = *first ?: *last;
        }
    return *first != STEP_NONE;
}

/* What ran is known from the trace, and the session could forge its transcript. So a command is shown as it
 * was seen, whatever its label says. */
void step_phrase(const struct step_row *step, const char *workspace, struct buf *out)
{
    if (step->kind == STEP_COMMAND) {
        buf_add_str(out, step->command);
    } else if (step->tool) {
        const char *below = step->detail && *workspace ? path_below(step->detail, workspace) : NULL;
        buf_printf(out, "%s%s%s", step->tool, step->detail ? " " : "",
                   below && *below ? below + 1 : step->detail ?: "");
    } else {
        buf_printf(out, "edits by %s", step->command);
    }
}

void prompt_phrase(const struct prompt_row *prompt, struct buf *out)
{
    AUTO_BUF struct buf line = {0};
    for (const char *at = prompt->text; *(at += strspn(at, " \t\r\n")) && line.length <= PROMPT_WIDTH;) {
        size_t length = strcspn(at, " \t\r\n");
        buf_add_str(&line, line.length ? " " : "");
        buf_add(&line, at, length);
        at += length;
    }
    phrase_cut(&line, PROMPT_WIDTH);
    buf_add_str(out, buf_str(&line));
}

int step_exit_status(const struct step_row *step)
{
    if (step->kind != STEP_COMMAND || !step->end_ns)
        return -1;
    return status_of_wait(step->wait_status);
}
