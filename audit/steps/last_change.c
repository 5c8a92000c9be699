#include "audit/steps/last_change.h"

#include "audit/format/phrase.h"
#include "audit/read/denial.h"
#include "audit/steps/effects.h"
#include "policy/util/escape.h"
#include "policy/util/text.h"

#include <inttypes.h>

#define MAX_STEP_LINE 140

static bool touches(const struct request *request, const char *path)
{
    const char *new_name = request_new_name(request);
    bool moves_tree = request->operation == OP_RENAME && request->facts & FACT_DIRECTORY;
    if (new_name && (path_below(new_name, path) || (moves_tree && path_below(path, new_name))))
        return true;
    return request->operation != OP_LINK &&
           (path_below(request->target, path) || (moves_tree && path_below(path, request->target)));
}

static int find_step(struct reader *reader, const char *const *paths, uint32_t *step, struct error *err)
{
    AUTO_SCAN struct scan *scan = NULL;
    if (scan_open(reader, &(struct scan_filter){.effects = true}, &scan, err) < 0)
        return -1;
    const struct recorded_event *event = NULL;
    int status;
    while ((status = scan_next(scan, &event, err)) > 0 && (status = denial_test(reader, event, err)) >= 0)
        for (const char *const *path = paths; *path && event_changes_file(event, status); path++)
            if (touches(&event->request, *path))
                *step = event->step;
    return status;
}

int steps_tell_last_change(struct reader *reader, const char *const *paths, struct buf *out,
                           struct error *err)
{
    uint32_t number = STEP_NONE;
    AUTO_STEPS struct step_list list = {0};
    if (find_step(reader, paths, &number, err) < 0 || (number && steps_load(reader, &list, err) < 0))
        return -1;
    if (number == STEP_NONE || number > list.count)
        return 0;
    const struct step_row *step = &list.items[number - 1];
    AUTO_BUF struct buf text = {0}, prompt = {0};
    step_phrase(step, reader_session(reader)->start.workspace, &text);
    phrase_cut(&text, MAX_STEP_LINE);
    buf_printf(out, "%slast changed by step %" PRIu32 ": ", out->length ? "\n" : "", number);
    escape_terminal(out, buf_str(&text));
    if (step->prompt) {
        prompt_phrase(&list.prompts[step->prompt - 1], &prompt);
        buf_printf(out, "\n  prompt     %" PRIu32 ": ", step->prompt);
        escape_terminal(out, buf_str(&prompt));
    }
    buf_add_char(out, '\n');
    return 0;
}
