#include "audit/steps/show.h"

#include "audit/format/phrase.h"
#include "audit/read/setting.h"
#include "policy/util/alloc.h"

#include <inttypes.h>

struct sheet {
    struct page *page;
    const struct step_list *list;
    const struct session *session;
    struct places places;
    bool brief;
    size_t rows; /* of each of a step's lists */
};

static void show_line(const struct sheet *sheet, struct item item)
{
    item.nested = true;
    sheet->page->style->item(sheet->page, &item);
}

static void show_rest(const struct sheet *sheet, uint64_t count, const char *what)
{
    AUTO_FREE char *text = xasprintf("and %" PRIu64 " more %s", count, what);
    if (count)
        sheet->page->style->remark(sheet->page, text, true);
}

static void show_files(const struct sheet *sheet, const struct change_list *files, enum change_kind change)
{
    static const enum tone tones[CHANGE_COUNT] = {TONE_GOOD, TONE_MEDIUM, TONE_HIGH};
    bool all = sheet->page->options.all;
    uint64_t left = files->count;
    for (size_t i = 0; i < (all ? files->paths.count : files->group_count) && i < sheet->rows; i++) {
        struct change_group group = all ? (struct change_group){files->paths.items[i], 1} : files->groups[i];
        AUTO_BUF struct buf path = {0}, note = {0};
        place_shorten(&sheet->places, group.path, &path);
        if (group.count > 1)
            phrase_count(&note, group.count, "file");
        show_line(sheet,
                  (struct item){change_name(change), buf_str(&path), note.data, .tone = tones[change]});
        left -= group.count;
    }
    show_rest(sheet, left, change_name(change));
}

static void show_rows(const struct sheet *sheet, const struct tally *rows, bool denials)
{
    size_t shown = 0;
    for (; shown < rows->count && shown < sheet->rows; shown++) {
        const struct effect_row *row = rows->rows[shown];
        AUTO_BUF struct buf note = {0};
        if (denials)
            buf_printf(&note, "%srule %s, event %" PRId64, row->enforced ? "" : "not enforced, ", row->rule,
                       row->seq);
        show_line(sheet, (struct item){denials ? "denied " : "host   ", row->text, note.data,
                                       denials ? TONE_HIGH : TONE_PLAIN, .may_shorten = true});
    }
    show_rest(sheet, rows->count - shown + rows->omitted, denials ? "denied" : "hosts");
}

static void show_effects(const struct sheet *sheet, const struct step_effects *effects)
{
    if (!effects)
        return;
    for (enum change_kind change = 0; change < CHANGE_COUNT; change++)
        show_files(sheet, &effects->files[change], change);
    size_t shown = 0;
    for (; shown < effects->unattributed.count && shown < sheet->rows; shown++) {
        AUTO_BUF struct buf path = {0};
        place_shorten(&sheet->places, effects->unattributed.items[shown], &path);
        show_line(sheet, (struct item){"unsure ", buf_str(&path),
                                       "another step could write it too, so this change cannot be attributed",
                                       .tone = TONE_LOW});
    }
    show_rest(sheet, effects->unattributed.count - shown, "that cannot be attributed");
    if (step_effects_aside(effects)) {
        AUTO_BUF struct buf text = {0};
        phrase_count(&text, step_effects_aside(effects), "file");
        buf_add_str(&text, " in git's directory, caches or installed packages");
        sheet->page->style->remark(sheet->page, text.data, true);
    }
    show_rows(sheet, &effects->hosts, false);
    show_rows(sheet, &effects->denials, true);
}

static void add_note(struct buf *note, bool holds, const char *text)
{
    if (holds) {
        phrase_comma(note);
        buf_add_str(note, text);
    }
}

static void show_step(const struct sheet *sheet, const struct step_row *step)
{
    AUTO_BUF struct buf text = {0}, note = {0};
    bool command = step->kind == STEP_COMMAND, live = sheet->session->live;
    AUTO_FREE char *mark = xasprintf("%4" PRIu32 "%s", step->number, command ? " $" : "  ");
    AUTO_FREE char *beside = xasprintf("beside step %" PRIu32, step->beside);
    step_phrase(step, sheet->places.workspace, &text);
    if (step_exit_status(step) > 0)
        phrase_wait_status(&note, step->wait_status);
    add_note(&note, command && !step->end_ns, live ? "running" : "its end was not recorded");
    add_note(&note, step->background,
             live && !step->gone_ns ? "goes on in the background" : "went on in the background");
    add_note(&note, step->beside, beside);
    add_note(&note, step->effects && step->effects->undone,
             step->effects && step->effects->stands ? "partly undone" : "undone");
    sheet->page->style->item(sheet->page,
                             &(struct item){mark, buf_str(&text), note.data, .may_shorten = true});
    show_effects(sheet, step->effects);
}

static void show_prompt(const struct sheet *sheet, uint32_t number)
{
    AUTO_FREE char *name = xasprintf("Prompt %" PRIu32, number);
    AUTO_BUF struct buf text = {0};
    prompt_phrase(&sheet->list->prompts[number - 1], &text);
    sheet->page->style->heading(sheet->page, name, buf_str(&text));
}

static bool is_shown(const struct sheet *sheet, const struct step_row *step)
{
    return !sheet->brief || !step_effects_are_empty(step->effects);
}

/* Returns how many steps it showed. A prompt that led to no step is shown in its place. */
static size_t show_in_order(const struct sheet *sheet, size_t limit)
{
    const struct step_list *list = sheet->list;
    uint32_t headed = 0, current = UINT32_MAX;
    size_t shown = 0;
    for (const struct step_row *step = list->items; step < list->items + list->count; step++) {
        if (!is_shown(sheet, step))
            continue;
        if (shown == limit)
            return shown;
        while (!sheet->brief && headed + 1 < step->prompt)
            show_prompt(sheet, ++headed);
        if (step->prompt != current && step->prompt)
            show_prompt(sheet, step->prompt);
        else if (step->prompt != current)
            sheet->page->style->heading(sheet->page, list->prompt_count ? "Without a prompt" : "Steps", NULL);
        current = step->prompt;
        headed = current > headed ? current : headed;
        show_step(sheet, step);
        shown++;
    }
    while (!sheet->brief && headed < list->prompt_count)
        show_prompt(sheet, ++headed);
    return shown;
}

void steps_lay_out(struct page *page, const struct step_list *list, const struct session *session, bool brief)
{
    /* For a single command, the rest of the report says it all. */
    if (brief && list->count < 2 && !list->prompt_count)
        return;
    bool cut = brief && !page->options.all;
    const struct sheet sheet = {page,    list,
                                session, setting_places(session),
                                cut,     page->options.all ? SIZE_MAX : cut ? page->rows / 4 : page->rows};
    size_t shown = show_in_order(&sheet, cut ? page->rows : SIZE_MAX);
    if (shown && shown < list->count) {
        AUTO_BUF struct buf text = {0};
        buf_add_str(&text, "and ");
        phrase_count(&text, list->count - shown, "other step");
        buf_add_str(&text, " (agenttrace steps lists them)");
        page->style->remark(page, text.data, false);
    }
    if (!brief && !step_effects_are_empty(list->outside)) {
        page->style->heading(page, "Outside any step", NULL);
        show_effects(&sheet, list->outside);
    }
}
