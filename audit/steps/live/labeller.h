/* Puts the agent's prompts into the record, and names the tool call behind each step. It reads the
 * transcripts on a thread of its own, and nothing that it finds reaches the tracer. */
#pragma once

#include "audit/record/recorder.h"
#include "audit/steps/live/tracker.h"

struct labeller_options {
    const char *prompts, *tool_calls; /* SQL, or NULL: see docs/reference/profiles.md */
    const char *workspace;
    struct recorder *recorder;
    const struct masker *masker;
};

struct labeller;

/* What the options point to must outlive it. */
MUST_USE int labeller_start(const struct labeller_options *options, struct labeller **out, struct error *err);

/* These two are brief, and for any thread. */
void labeller_add_transcript(struct labeller *labeller, const char *path);
void labeller_add_step(struct labeller *labeller, const struct live_step *step);

/* Reads the transcripts a last time, and frees the labeller. Fails when a query could not be run. */
MUST_USE int labeller_finish(struct labeller *labeller, struct error *err);

/* The text as the record keeps it: masked, and only then cut short, which could leave half a secret.
 * The caller frees it. */
char *label_text(const struct masker *masker, const char *text);
