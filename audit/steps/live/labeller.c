#include "audit/steps/live/labeller.h"

#include "audit/format/phrase.h"
#include "audit/steps/live/transcript.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/map.h"
#include "policy/util/text.h"
#include "policy/util/thread.h"

#include <ctype.h>

#define POLL_NS (200 * NS_PER_MS)
#define MAX_TEXT 4000
#define MAX_CALL_INPUT (256 << 10)
#define KEPT_CALLS 64

/* An agent notes a call before it acts, but some take the time only as they write the note. */
#define LATE_NOTE_NS (2 * NS_PER_SECOND)

/* After this long, a step's label no longer changes. */
#define SETTLED_NS (30 * NS_PER_SECOND)

struct tool_call {
    uint64_t serial; /* from 1 */
    int64_t time_ns;
    char *id, *tool, *text, *input;
};

struct open_step {
    uint32_t number;
    enum step_kind kind;
    int64_t start_ns;
    char *subject;
    uint64_t call; /* the serial of the one that the record names, or 0 */
};

struct labeller {
    struct labeller_options options;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t wake;
    bool finishing;
    struct strv new_paths;
    struct open_step *new_steps;
    size_t new_step_count;

    /* The thread's own. */
    struct transcripts *transcripts;
    struct map steps; /* of struct open_step, by number */
    struct tool_call calls[KEPT_CALLS];
    uint64_t call_count;
    int64_t *prompt_times;
    size_t prompt_count;
};

char *label_text(const struct masker *masker, const char *text)
{
    struct buf masked = {0};
    mask_text(masker, MASK_COMMAND, text, &masked);
    phrase_cut(&masked, MAX_TEXT);
    return buf_take(&masked);
}

static void call_free(struct tool_call *call)
{
    free(call->id);
    free(call->tool);
    free(call->text);
    free(call->input);
}

static void on_entry(void *context, enum transcript_query query, const struct transcript_entry *entry)
{
    struct labeller *labeller = context;
    const struct masker *masker = labeller->options.masker;
    AUTO_FREE char *text = label_text(masker, entry->text);
    if (query == TRANSCRIPT_PROMPTS) {
        const struct value row[PROMPT_COLUMNS] = {value_number(entry->time_ns), value_text(text)};
        recorder_add_row(labeller->options.recorder, TABLE_PROMPTS, MASK_VALUES, row);
        *ARRAY_PUSH(labeller->prompt_times, labeller->prompt_count) = entry->time_ns;
        return;
    }
    struct tool_call *call = &labeller->calls[labeller->call_count++ % KEPT_CALLS];
    call_free(call);
    *call = (struct tool_call){.serial = labeller->call_count,
                               .time_ns = entry->time_ns,
                               .id = label_text(masker, entry->id),
                               .tool = label_text(masker, entry->tool),
                               .text = TAKE(text),
                               .input = xstrndup(*entry->input ? entry->input : entry->text, MAX_CALL_INPUT)};
}

static bool is_in_name(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '-' || c == '.';
}

/* As a whole: "false" does not hold "ls". */
static bool holds(const char *text, const char *part)
{
    for (const char *at = text; *part && (at = strstr(at, part)); at++)
        if ((at == text || !is_in_name(at[-1])) && !is_in_name(at[strlen(part)]))
            return true;
    return false;
}

/* 2: the very command. 1: the call mentions the step's command or file, or the agent wrapped its command. */
static int likeness(const struct tool_call *call, const struct open_step *step)
{
    if (step->kind == STEP_EDITS)
        return holds(call->input, path_basename(step->subject));
    if (text_equal(call->input, step->subject))
        return 2;
    return holds(call->input, step->subject) || holds(step->subject, call->input);
}

static int64_t prompt_time(const struct labeller *labeller, int64_t time_ns)
{
    size_t i = labeller->prompt_count;
    while (i > 0 && labeller->prompt_times[i - 1] > time_ns)
        i--;
    return i ? labeller->prompt_times[i - 1] : 0;
}

/* Time alone cannot tell parallel calls apart, and no label is better than a wrong one. Of the calls that
 * fit best, the last one before the step wins. */
static const struct tool_call *find_call(const struct labeller *labeller, const struct open_step *step)
{
    const struct tool_call *best = NULL;
    int best_likeness = 1;
    int64_t earliest = prompt_time(labeller, step->start_ns);
    uint64_t count = labeller->call_count;
    for (uint64_t i = count > KEPT_CALLS ? count - KEPT_CALLS : 0; i < count; i++) {
        const struct tool_call *call = &labeller->calls[i % KEPT_CALLS];
        if (call->time_ns < earliest || call->time_ns > step->start_ns + LATE_NOTE_NS)
            continue;
        int fit = likeness(call, step);
        if (fit > best_likeness || (fit == best_likeness && (!best || call->time_ns <= step->start_ns))) {
            best = call;
            best_likeness = fit;
        }
    }
    return best;
}

static void label(const struct labeller *labeller, struct open_step *step)
{
    const struct tool_call *call = find_call(labeller, step);
    bool forgotten = step->call && step->call + KEPT_CALLS <= labeller->call_count;
    if (!call || call->serial == step->call || forgotten)
        return;
    step->call = call->serial;
    const struct value row[LABEL_COLUMNS] = {value_number(step->number), value_text(call->tool),
                                             value_text(call->id),
                                             value_text(*call->text ? call->text : NULL)};
    recorder_add_row(labeller->options.recorder, TABLE_LABELS, MASK_VALUES, row);
}

static void step_free(void *pointer)
{
    struct open_step *step = pointer;
    if (step)
        free(step->subject);
    free(step);
}

/* With the lock held. */
static void take_news(struct labeller *labeller)
{
    for (size_t i = 0; i < labeller->new_paths.count; i++)
        transcripts_add(labeller->transcripts, labeller->new_paths.items[i]);
    strv_free(&labeller->new_paths);
    for (size_t i = 0; i < labeller->new_step_count; i++) {
        struct open_step *step = xmalloc(sizeof *step);
        *step = labeller->new_steps[i];
        struct map_entry *entry = map_entry(&labeller->steps, &step->number, sizeof step->number);
        step_free(entry->value);
        entry->value = step;
    }
    free(TAKE(labeller->new_steps));
    labeller->new_step_count = 0;
}

static void catch_up(struct labeller *labeller)
{
    int64_t now = clock_wall_ns();
    transcripts_read(labeller->transcripts);
    for (struct map_entry *entry = map_next(&labeller->steps, NULL), *next; entry; entry = next) {
        struct open_step *step = entry->value;
        next = map_next(&labeller->steps, entry);
        label(labeller, step);
        if (now - step->start_ns > SETTLED_NS)
            step_free(map_remove(&labeller->steps, &step->number, sizeof step->number));
    }
}

static void *follow(void *context)
{
    struct labeller *labeller = context;
    for (bool last = false; !last;) {
        int64_t due = clock_steady_ns() + POLL_NS;
        pthread_mutex_lock(&labeller->lock);
        if (!labeller->finishing)
            pthread_cond_clockwait(&labeller->wake, &labeller->lock, CLOCK_MONOTONIC,
                                   &(struct timespec){due / NS_PER_SECOND, due % NS_PER_SECOND});
        last = labeller->finishing;
        take_news(labeller);
        pthread_mutex_unlock(&labeller->lock);
        catch_up(labeller);
    }
    return NULL;
}

static void labeller_free(struct labeller *labeller)
{
    transcripts_free(labeller->transcripts);
    map_free(&labeller->steps, step_free);
    for (size_t i = 0; i < KEPT_CALLS; i++)
        call_free(&labeller->calls[i]);
    free(labeller->prompt_times);
    free(labeller);
}

int labeller_start(const struct labeller_options *options, struct labeller **out, struct error *err)
{
    struct labeller *labeller = xmalloc(sizeof *labeller);
    *labeller = (struct labeller){
        .options = *options, .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    labeller->transcripts =
        transcripts_new(&(struct transcript_options){.queries = {options->prompts, options->tool_calls},
                                                     .workspace = options->workspace,
                                                     .start_ns = clock_wall_ns(),
                                                     .found = on_entry,
                                                     .context = labeller});
    if (thread_start(&labeller->thread, follow, labeller, err) < 0) {
        labeller_free(labeller);
        return -1;
    }
    *out = labeller;
    return 0;
}

void labeller_add_transcript(struct labeller *labeller, const char *path)
{
    pthread_mutex_lock(&labeller->lock);
    strv_add_unique(&labeller->new_paths, path);
    pthread_mutex_unlock(&labeller->lock);
}

void labeller_add_step(struct labeller *labeller, const struct live_step *step)
{
    char *subject = step->kind == STEP_EDITS ? xstrdup(step->file ?: "") : strv_join(&step->command, " ");
    pthread_mutex_lock(&labeller->lock);
    *ARRAY_PUSH(labeller->new_steps, labeller->new_step_count) =
        (struct open_step){step->number, step->kind, step->start_ns, .subject = subject};
    pthread_mutex_unlock(&labeller->lock);
}

int labeller_finish(struct labeller *labeller, struct error *err)
{
    pthread_mutex_lock(&labeller->lock);
    labeller->finishing = true;
    pthread_cond_signal(&labeller->wake);
    pthread_mutex_unlock(&labeller->lock);
    pthread_join(labeller->thread, NULL);
    const char *problem = transcripts_problem(labeller->transcripts);
    int status = problem ? error_set(err, 0, "%s", problem) : 0;
    labeller_free(labeller);
    return status;
}
