/* Divides the session into steps: the tracker sees each event and image on its way to the record. */
#include "audit/steps/live/labeller.h"
#include "cli/run/forwarding.h"
#include "cli/run/run.h"
#include "policy/profile.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/text.h"

static const struct cli_option options[] = {
    {.name = "no-transcript",
     .configurable = true,
     .help = "Do not read the agent's transcript: steps get no prompts and no labels"},
    {0},
};

struct steps {
    struct event_sink next; /* first: see forwarding_sink() */
    struct run *run;
    struct step_tracker *tracker;
    struct labeller *labeller; /* or NULL */
    struct strv names;
    char *prompts, *tool_calls; /* copies: the last reading comes after the profile is freed */
};

/* The caller frees it. */
static char *command_text(const struct masker *masker, const struct strv *words)
{
    if (words->count == 1)
        return label_text(masker, words->items[0]);
    AUTO_BUF struct buf masked = {0}, line = {0};
    mask_words(masker, (const char *const *)words->items, words->count, &masked);
    escape_shell_packed(&line, &masked);
    return label_text(masker, buf_str(&line));
}

static void on_step(void *context, enum step_moment moment, const struct live_step *step)
{
    const struct steps *steps = context;
    if (steps->labeller && step->by_agent && (moment == STEP_BEGAN || moment == STEP_NAMED))
        labeller_add_step(steps->labeller, step);
    AUTO_FREE char *command = command_text(steps->run->masker, &step->command);
    const struct value row[STAGE_COLUMNS] = {
        [STAGE_STEP] = value_number(step->number),
        [STAGE_KIND] = value_number(step->kind),
        [STAGE_BY_AGENT] = value_number(step->by_agent),
        [STAGE_START] = value_number(step->start_ns),
        [STAGE_END] = value_number(step->end_ns),
        [STAGE_GONE] = value_number(step->gone_ns),
        [STAGE_STATUS] = value_number(step->wait_status),
        [STAGE_BACKGROUND] = value_number(step->background),
        [STAGE_COMMAND] = value_text(command),
    };
    recorder_add_row(steps->run->recorder, TABLE_STAGES, MASK_VALUES, row);
}

static void on_transcript(void *context, const char *path)
{
    const struct steps *steps = context;
    if (steps->labeller)
        labeller_add_transcript(steps->labeller, path);
}

static int64_t on_event(void *context, const struct event *event, struct error *err)
{
    const struct steps *steps = context;
    struct event numbered = *event;
    numbered.step = step_tracker_event(steps->tracker, event);
    return steps->next.event(steps->next.context, &numbered, err);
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

/* An agent may keep work trees of its own among its state. */
static bool workspace_is_state(const struct run *run)
{
    AUTO_FREE char *path = xasprintf("%s/a", run->workspace);
    const struct request request = {.kind = KIND_FILE, .operation = OP_MKDIR, .target = path};
    return text_after(policy_decide(run->policy, &request).rule_name, "agent-");
}

static int prepare(struct run *run, void *state, struct error *err)
{
    struct steps *steps = state;
    steps->run = run;
    struct step_tracker_options wanted = {
        .workspace = run->workspace, .transcript_opened = on_transcript, .context = steps};
    const struct profile *profile = run->profile;
    if (profile) {
        for (size_t i = 0; i < profile->commands.count; i++)
            strv_add(&steps->names, profile->commands.items[i]);
        /* It may have been started by another name: through a link, or as `node cli.js`. */
        if (profile->recognised)
            strv_add(&steps->names, path_basename(run->argv.items[profile->command_index]));
        wanted.workspace_is_state = workspace_is_state(run);
        wanted.names = steps->names;
        wanted.calls = profile->steps.shell_calls;
        wanted.transcripts = profile->steps.transcripts;
    }
    if (step_tracker_new(&wanted, &steps->tracker, err) < 0) {
        (void)error_prefix(err, "%s: steps.shell_calls", profile ? profile->origin : "");
        return EXIT_BAD_POLICY;
    }
    run->steps = steps->tracker;
    return 0;
}

static int start(struct run *run, void *state, struct error *err)
{
    struct steps *steps = state;
    const struct profile_steps *described = run->profile ? &run->profile->steps : NULL;
    if (described && (described->prompts || described->tool_calls) &&
        !arguments_flag(run->arguments, "no-transcript")) {
        steps->prompts = described->prompts ? xstrdup(described->prompts) : NULL;
        steps->tool_calls = described->tool_calls ? xstrdup(described->tool_calls) : NULL;
        const struct labeller_options wanted = {.prompts = steps->prompts,
                                                .tool_calls = steps->tool_calls,
                                                .workspace = run->workspace,
                                                .recorder = run->recorder,
                                                .masker = run->masker};
        if (labeller_start(&wanted, &steps->labeller, err) < 0)
            return EXIT_CANNOT_RECORD;
    }
    step_tracker_listen(steps->tracker, (struct step_listener){steps, on_step});
    steps->next = run->options.sink;
    run->options.sink = forwarding_sink(&steps->next);
    run->options.sink.event = on_event;
    run->options.sink.image_started = on_image_started;
    run->options.sink.image_ended = on_image_ended;
    return 0;
}

static void finish(struct run *run, void *state)
{
    struct steps *steps = state;
    step_tracker_close(steps->tracker);
    step_tracker_free(steps->tracker);
    struct error err;
    if (steps->labeller && labeller_finish(steps->labeller, &err) < 0)
        run_say(run, "steps may lack their labels: the profile's query fails on the transcript: %s",
                err.message);
    strv_free(&steps->names);
    free(steps->prompts);
    free(steps->tool_calls);
    run->steps = NULL;
}

const struct feature feature_steps = {
    .options = options,
    .state_size = sizeof(struct steps),
    .prepare = prepare,
    .start = start,
    .finish = finish,
};
