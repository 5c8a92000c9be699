#include "cli/watch/activity.h"

#include "audit/format/phrase.h"
#include "audit/read/request.h"
#include "audit/read/setting.h"
#include "audit/report/aside.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

enum {
    EVENTS_AT_ONCE = 200000, /* so that keys still work while a long record is read */
    MAX_COMMANDS = 200,
    MAX_FILES = 200,
    MAX_HOSTS = 500,
};

static const char created[] = "created", changed[] = "changed", deleted[] = "deleted";

static void remove_file_at(struct activity *activity, size_t index)
{
    free(activity->files[index].path);
    memmove(activity->files + index, activity->files + index + 1,
            (--activity->file_count - index) * sizeof *activity->files);
}

/* Keeps the net effect, so that an editor's temporary file leaves no line behind. */
static void note_file(struct activity *activity, const char *path, const char *change)
{
    const struct change_sorter sorter = aside_sorter(&activity->places, activity->yardstick);
    if (place_of(&activity->places, path, NULL) == PLACE_KERNEL || sorter.sort(&sorter, path))
        return;
    const char *before = NULL;
    for (size_t i = 0; i < activity->file_count && !before; i++) {
        if (text_equal(activity->files[i].path, path)) {
            before = activity->files[i].change;
            remove_file_at(activity, i);
        }
    }
    if (before == created && change == deleted)
        return;
    if (before && change != deleted)
        change = before == created ? created : changed;
    if (activity->file_count == MAX_FILES)
        remove_file_at(activity, 0);
    *ARRAY_PUSH(activity->files, activity->file_count) = (struct changed_file){xstrdup(path), change};
}

static void note_change(struct activity *activity, const struct recorded_event *event)
{
    const struct request *request = &event->request;
    enum operation operation = request->operation;
    if (request_only_reads(request) || operation == OP_MKDIR || operation == OP_RMDIR || event->result > 0 ||
        (request->facts & (FACT_FUTILE | FACT_SCRATCH | FACT_UNNAMED | FACT_CARRIED | FACT_REPEAT)) ||
        text_after(event->rule, "agent-state"))
        return;
    /* An agent saves its settings by renaming a temporary file. That was its state, and was left out above.
     */
    if (operation == OP_DELETE || (operation == OP_RENAME && !text_after(event->rule, "agent-config")))
        note_file(activity, request->target, deleted);
    if (request_new_name(request))
        note_file(activity, request->second, request->facts & FACT_REPLACES ? changed : created);
    else if (operation != OP_DELETE)
        note_file(activity, request->target, request->facts & FACT_MISSING ? created : changed);
}

static void note_host(struct activity *activity, const struct request *request, bool denied)
{
    struct reached_host *host = TALLY_ROW(&activity->hosts, struct reached_host, MAX_HOSTS, request->target);
    if (!host)
        return;
    if (!host->calls++)
        host->name = tally_keep(&activity->hosts, request->target);
    host->denied += denied;
}

/* Returns 1 when the event was taken, 0 when it is a question that has no answer yet, or -1. */
static int take_event(struct activity *activity, const struct recorded_event *event, struct error *err)
{
    if (event->decision == DECISION_APPROVE && event->enforced && !(event->notes & 1U << NOTE_APPROVAL) &&
        event->result == RESULT_NOT_OBSERVED)
        return 0;
    int denied = denial_test(activity->reader, event, err);
    if (denied < 0)
        return -1;
    bool refused = denied || denial_is_expected(event);
    if (denied)
        denials_add(&activity->denials, activity->reader, activity->policy, event);
    if (event->request.kind == KIND_NETWORK && request_reaches_out(&event->request))
        note_host(activity, &event->request, refused);
    else if (event->request.kind == KIND_FILE && !(refused && event->enforced))
        note_change(activity, event);
    return 1;
}

static int take_answered(struct activity *activity, struct error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < activity->waiting_count; i++) {
        const struct recorded_event *event = NULL;
        int status = reader_event(activity->reader, activity->waiting[i], &event, err);
        if (status < 0 || (status > 0 && (status = take_event(activity, event, err)) < 0))
            return -1;
        if (status == 0)
            activity->waiting[kept++] = activity->waiting[i];
    }
    activity->waiting_count = kept;
    return 0;
}

static int take_new_events(struct activity *activity, struct error *err)
{
    const struct scan_filter filter = {.first_seq = activity->last_seq + 1,
                                       .last_seq = activity->last_seq + EVENTS_AT_ONCE};
    AUTO_SCAN struct scan *scan = NULL;
    if (scan_open(activity->reader, &filter, &scan, err) < 0)
        return -1;
    const struct recorded_event *event = NULL;
    int status = 0;
    while ((status = scan_next(scan, &event, err)) > 0 && (status = take_event(activity, event, err)) >= 0) {
        if (status == 0)
            *ARRAY_PUSH(activity->waiting, activity->waiting_count) = event->seq;
        activity->last_seq = event->seq;
    }
    return status;
}

static int follow_processes(struct activity *activity, struct error *err)
{
    const struct recorded_process *process = NULL;
    size_t kept = 0;
    for (size_t i = 0; i < activity->command_count; i++) {
        struct running_command command = activity->commands[i];
        if (reader_process(activity->reader, command.id, &process, err) > 0 && !process->ended)
            activity->commands[kept++] = command;
        else
            free(command.text);
    }
    activity->command_count = kept;

    int status = 0;
    while (activity->command_count < MAX_COMMANDS &&
           (status = reader_next_process(activity->reader, activity->last_process, &process, err)) > 0) {
        activity->last_process = process->image.id;
        if (process->ended || process->image.forked)
            continue;
        struct buf text = {0};
        phrase_command(&text, process->image.argv, process->image.argc);
        *ARRAY_PUSH(activity->commands, activity->command_count) =
            (struct running_command){process->image.id, buf_take(&text)};
    }
    return status < 0 ? -1 : 0;
}

int activity_update(struct activity *activity, struct error *err)
{
    if (reader_refresh(activity->reader, err) < 0)
        return -1;
    const struct session *session = reader_session(activity->reader);
    activity->places = setting_places(session);
    if (!activity->yardstick || activity->revision_count != session->revision_count) {
        policy_free(activity->policy);
        activity->policy = setting_own_policy(session);
        activity->revision_count = session->revision_count;
    }
    if (!activity->yardstick && setting_derive_policy(session, activity->policy, "extends: " POLICY_DEFAULT,
                                                      &activity->yardstick, err) < 0)
        return -1;
    size_t denials = activity->denials.rows.count;
    if (take_answered(activity, err) < 0 || take_new_events(activity, err) < 0)
        return -1;
    if (activity->denials.rows.count != denials)
        denials_sort(&activity->denials);
    return follow_processes(activity, err);
}

bool activity_now_allows(const struct activity *activity, const struct denial *denial)
{
    const struct recorded_event *event = NULL;
    struct error ignored;
    return reader_event(activity->reader, denial->seq, &event, &ignored) > 0 &&
           setting_granted_since(activity->policy, event);
}

void activity_free(struct activity *activity)
{
    for (size_t i = 0; i < activity->command_count; i++)
        free(activity->commands[i].text);
    for (size_t i = 0; i < activity->file_count; i++)
        free(activity->files[i].path);
    free(activity->commands);
    free(activity->files);
    free(activity->waiting);
    tally_free(&activity->hosts);
    denials_free(&activity->denials);
    policy_free(activity->yardstick);
    policy_free(activity->policy);
    reader_close(activity->reader);
}
