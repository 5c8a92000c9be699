/* Divides a session into steps while it runs, from nothing but its events and process images.
 *
 * A step is one command of the agent with all that it starts, or one run of the agent's own edits. The
 * agent is the launched program, or the one that a launcher such as npx hands over to. Steps are numbered
 * from 1 as they begin, with no gaps. They can overlap: calls run in parallel, and a background job keeps
 * the number of the step that started it. docs/guides/undo.md has the rules.
 *
 * Every function may be called from any thread. */
#pragma once

#include "policy/event.h"
#include "policy/util/strv.h"

/* The step of what the agent does between steps: reading, talking to its model, writing its state. */
#define STEP_NONE 0

/* The numbers are stored in records. */
enum step_kind {
    STEP_COMMAND,
    STEP_EDITS,
};

enum step_moment {
    STEP_BEGAN,
    STEP_NAMED,    /* its command or its file has become known, or better known */
    STEP_RETURNED, /* its first process has ended, and others go on in the background */
    STEP_ENDED,    /* nothing more will have this number */
};

struct live_step {
    uint32_t number;
    enum step_kind kind;
    int64_t start_ns;
    int64_t end_ns;      /* when it returned, or made its last edit; 0 until then */
    int64_t gone_ns;     /* at STEP_ENDED: when the last of its processes ended */
    int wait_status;     /* of a command's first process */
    bool background;     /* it left processes running when it returned */
    bool by_agent;       /* by the one that the profile describes, so that it belongs to a prompt */
    struct strv command; /* a shell's script as one word, or a command's words; for edits, the program */
    char *file;          /* for edits: the first file among them, or NULL */
};

/* Called on the tracer's thread with the tracker locked, so it must be brief and may not call the tracker.
 * Nothing marks the end of a run of edits: its STEP_ENDED comes with the next step, or when the agent ends.
 */
struct step_listener {
    void *context;
    void (*tell)(void *context, enum step_moment moment, const struct live_step *step);
};

/* What a profile adds. All of it may be empty. */
struct step_tracker_options {
    const char *workspace;
    struct strv names;       /* basenames that start the agent */
    struct strv calls;       /* regexes on the command lines of its shell calls; none: any "sh -c" */
    struct strv transcripts; /* path globs; a transcript that grows between two edits separates them */
    bool workspace_is_state; /* the workspace lies in the agent's state, so that a change there is an edit */

    /* Told the path whenever the agent opens a transcript for writing. Like a listener, it must be brief. */
    void (*transcript_opened)(void *context, const char *path);
    void *context;
};

struct step_tracker;

/* What the options point to must outlive the tracker. Fails on a malformed regex. */
MUST_USE int step_tracker_new(const struct step_tracker_options *options, struct step_tracker **out,
                              struct error *err);
void step_tracker_listen(struct step_tracker *tracker, struct step_listener listener);

/* These three are given all that the event sink is given, before it. */
uint32_t step_tracker_event(struct step_tracker *tracker, const struct event *event);
void step_tracker_image_started(struct step_tracker *tracker, const struct process_image *image);
void step_tracker_image_ended(struct step_tracker *tracker, uint64_t id, int64_t end_ns, int wait_status);

/* The step of a change that is about to run, for a change hook. Never STEP_NONE: a change that belongs to
 * no step yet begins a run of edits. */
uint32_t step_tracker_change(struct step_tracker *tracker, const struct event *event);

/* Ends the steps that are still open, and calls no listener afterwards. A listener calls this before it goes
 * away. Both take NULL. */
void step_tracker_close(struct step_tracker *tracker);
void step_tracker_free(struct step_tracker *tracker);
