#include "audit/steps/effects.h"

#include "audit/format/phrase.h"
#include "audit/read/denial.h"
#include "audit/read/request.h"
#include "audit/read/setting.h"
#include "audit/report/aside.h"
#include "audit/undo/store/changes.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#define MAX_ROWS 100 /* of each of a step's hosts, denials and unattributed paths */

struct pass {
    struct step_list *list;
    struct places places;
};

static struct step_effects *effects_of(struct step_list *list, uint32_t number)
{
    struct step_effects **effects =
        number != STEP_NONE && number <= list->count ? &list->items[number - 1].effects : &list->outside;
    if (!*effects)
        *effects = xcalloc(1, sizeof **effects);
    return *effects;
}

static void count(struct tally *rows, const char *text, const char *rule, const struct recorded_event *event)
{
    struct effect_row *row = TALLY_ROW(rows, struct effect_row, MAX_ROWS, text, rule);
    if (row && !row->count++)
        *row = (struct effect_row){tally_keep(rows, text), tally_keep(rows, rule), event->seq, 1,
                                   event->enforced};
}

bool event_changes_file(const struct recorded_event *event, bool denied)
{
    const struct request *request = &event->request;
    bool stopped = (denied || event->decision == DECISION_DENY || event->decision == DECISION_REDIRECT) &&
                   event->enforced;
    return request->kind == KIND_FILE && !request_only_reads(request) && !stopped && event->result <= 0 &&
           !(request->facts & (FACT_FUTILE | FACT_SCRATCH | FACT_SPECIAL | FACT_UNNAMED));
}

static void add_event(const struct pass *pass, const struct recorded_event *event, bool denied)
{
    const struct request *request = &event->request;
    struct step_effects *effects = effects_of(pass->list, event->step);
    if (denied) {
        AUTO_BUF struct buf text = {0};
        phrase_request(&text, &pass->places, request);
        count(&effects->denials, buf_str(&text), event->rule, event);
    }
    if (request_reaches_host(request) && !((denied || denial_is_expected(event)) && event->enforced))
        count(&effects->hosts, request->target, NULL, event);
    if (!event_changes_file(event, denied))
        return;
    enum place_kind place = place_of(&pass->places, request_new_name(request) ?: request->target, NULL);
    bool routine =
        text_after(event->rule, "agent-") || (place == PLACE_TEMPORARY && !request_new_name(request));
    if (!effects->tracker)
        effects->tracker = changes_new();
    changes_add(effects->tracker, request, place == PLACE_WORKSPACE || !routine);
}

static int scan_events(struct reader *reader, const struct pass *pass, struct error *err)
{
    AUTO_SCAN struct scan *scan = NULL;
    if (scan_open(reader, &(struct scan_filter){.effects = true}, &scan, err) < 0)
        return -1;
    const struct recorded_event *event = NULL;
    int status;
    while ((status = scan_next(scan, &event, err)) > 0 && (status = denial_test(reader, event, err)) >= 0)
        add_event(pass, event, status);
    return status;
}

static void list_files(struct step_effects *effects, const struct change_sorter *sorter)
{
    if (!effects || !effects->tracker)
        return;
    for (enum change_kind change = 0; change < CHANGE_COUNT; change++)
        changes_list(effects->tracker, sorter, change, &effects->files[change]);
    changes_free(TAKE(effects->tracker));
}

static void add_marks(void *context, const struct step_change *change)
{
    struct step_list *list = context;
    if (change->step > list->count)
        return;
    struct step_effects *effects = effects_of(list, change->step);
    bool in_git = strstr(change->path, "/.git/");
    effects->undone |= change->undone;
    effects->stands |= !change->undone && !in_git;
    if (change->unattributed && !in_git && effects->unattributed.count < MAX_ROWS)
        strv_add_unique(&effects->unattributed, change->path);
}

int steps_add_effects(struct reader *reader, const char *directory, struct step_list *list, struct error *err)
{
    const struct session *session = reader_session(reader);
    struct pass pass = {list, setting_places(session)};
    AUTO_POLICY struct policy *yardstick = NULL;
    if (setting_derive_policy(session, NULL, "extends: " POLICY_DEFAULT, &yardstick, err) < 0 ||
        scan_events(reader, &pass, err) < 0)
        return -1;
    /* A damaged store costs only these marks. `report`, `diff` and `undo` name the damage. */
    struct error ignored;
    (void)!undo_list_changes(directory, add_marks, list, &ignored);
    const struct change_sorter sorter = aside_sorter(&pass.places, yardstick);
    for (size_t i = 0; i < list->count; i++)
        list_files(list->items[i].effects, &sorter);
    list_files(list->outside, &sorter);
    return 0;
}

uint64_t step_effects_aside(const struct step_effects *effects)
{
    uint64_t total = 0;
    for (enum change_kind change = 0; change < CHANGE_COUNT; change++)
        total += effects->files[change].aside[ASIDE_GIT] + effects->files[change].aside[ASIDE_CACHE];
    return total;
}

bool step_effects_are_empty(const struct step_effects *effects)
{
    for (enum change_kind change = 0; effects && change < CHANGE_COUNT; change++)
        if (effects->files[change].count)
            return false;
    return !effects || !(effects->hosts.count || effects->denials.count || effects->unattributed.count ||
                         step_effects_aside(effects));
}

void step_effects_free(struct step_effects *effects)
{
    if (!effects)
        return;
    for (enum change_kind change = 0; change < CHANGE_COUNT; change++)
        change_list_free(&effects->files[change]);
    tally_free(&effects->hosts);
    tally_free(&effects->denials);
    strv_free(&effects->unattributed);
    changes_free(effects->tracker);
    free(effects);
}
