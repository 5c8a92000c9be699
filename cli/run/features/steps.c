/* Divides the session into steps: the tracker sees each event and image on its way to the record. */
#include "audit/steps/live/tracker.h"
#include "cli/run/run.h"
#include "policy/profile.h"
#include "policy/util/text.h"

struct steps {
    struct step_tracker *tracker;
    struct strv names;
    struct event_sink next;
};

static int64_t on_event(void *context, const struct event *event, struct error *err)
{
    const struct steps *steps = context;
    step_tracker_event(steps->tracker, event);
    return steps->next.event(steps->next.context, event, err);
}

static void on_result(void *context, int64_t seq, int code)
{
    const struct steps *steps = context;
    steps->next.result(steps->next.context, seq, code);
}

static void on_note(void *context, int64_t seq, enum note_kind kind, const char *text)
{
    const struct steps *steps = context;
    steps->next.note(steps->next.context, seq, kind, text);
}

static void on_traffic(void *context, int64_t seq, uint64_t sent, uint64_t received)
{
    const struct steps *steps = context;
    steps->next.traffic(steps->next.context, seq, sent, received);
}

static void on_image_started(void *context, const struct process_image *image)
{
    const struct steps *steps = context;
    step_tracker_image_started(steps->tracker, image);
    steps->next.image_started(steps->next.context, image);
}

static void on_image_ended(void *context, uint64_t id, int64_t end_ns, int wait_status)
{
    const struct steps *steps = context;
    step_tracker_image_ended(steps->tracker, id, end_ns, wait_status);
    steps->next.image_ended(steps->next.context, id, end_ns, wait_status);
}

static int prepare(struct run *run, void *state, struct error *err)
{
    struct steps *steps = state;
    struct step_tracker_options options = {.workspace = run->workspace};
    const struct profile *profile = run->profile;
    if (profile) {
        for (size_t i = 0; i < profile->commands.count; i++)
            strv_add(&steps->names, profile->commands.items[i]);
        /* It may have been started by another name: through a link, or as `node cli.js`. */
        if (profile->recognised)
            strv_add(&steps->names, path_basename(run->argv.items[profile->command_index]));
        options.names = steps->names;
        options.calls = profile->steps.calls;
        options.transcripts = profile->steps.transcripts;
    }
    if (step_tracker_new(&options, &steps->tracker, err) < 0) {
        (void)error_prefix(err, "%s: steps.calls", profile ? profile->origin : "");
        return EXIT_BAD_POLICY;
    }
    run->steps = steps->tracker;
    return 0;
}

static int start(struct run *run, void *state, struct error *err)
{
    (void)err;
    struct steps *steps = state;
    steps->next = run->options.sink;
    run->options.sink = (struct event_sink){
        .context = steps,
        .event = on_event,
        .result = on_result,
        .note = on_note,
        .traffic = on_traffic,
        .image_started = on_image_started,
        .image_ended = on_image_ended,
    };
    return 0;
}

static void finish(struct run *run, void *state)
{
    struct steps *steps = state;
    step_tracker_close(steps->tracker);
    step_tracker_free(steps->tracker);
    strv_free(&steps->names);
    run->steps = NULL;
}

const struct feature feature_steps = {
    .state_size = sizeof(struct steps),
    .prepare = prepare,
    .start = start,
    .finish = finish,
};
