/* A recorded session's prompts and steps. docs/guides/undo.md says what they are. A record from before steps
 * were kept has none. Every text is untrusted. */
#pragma once

#include "audit/read/reader.h"
#include "audit/steps/live/tracker.h"

struct prompt_row {
    int64_t time_ns;
    char *text;
};

struct step_effects;

struct step_row {
    uint32_t number;
    uint32_t prompt; /* 0: none is known */
    enum step_kind kind;
    int64_t start_ns;
    int64_t end_ns;  /* 0 while it runs, or when the supervisor died first */
    int wait_status; /* of a command that has ended */
    bool background; /* it left processes running */
    int64_t gone_ns; /* when the last of its processes ended, or 0 */
    uint32_t beside; /* an earlier step that was still running when this one began, or 0 */
    char *command;   /* for edits: the program that made them */
    char *tool;      /* these three come from the transcript, and may be NULL */
    char *call_id;
    char *detail;
    struct step_effects *effects; /* see effects.h; NULL when it had none, or they were not asked for */
};

struct step_list {
    struct step_row *items; /* step N is at N - 1 */
    size_t count;
    struct prompt_row *prompts; /* likewise */
    size_t prompt_count;
    struct step_effects *outside; /* of the events that have no step */
};

/* *out starts zeroed, and needs steps_free() also after a failure. */
MUST_USE int steps_load(struct reader *reader, struct step_list *out, struct error *err);
void steps_free(struct step_list *list);
#define AUTO_STEPS CLEANUP(steps_free)

/* The first and the last step of a prompt. False when it has none. */
bool steps_of_prompt(const struct step_list *list, uint32_t prompt, uint32_t *first, uint32_t *last);

/* Appends what the step was, on one line: "npm test", "Edit src/a.c", "edits by claude". */
void step_phrase(const struct step_row *step, const char *workspace, struct buf *out);

/* Appends the start of a prompt's text, on one line. */
void prompt_phrase(const struct prompt_row *prompt, struct buf *out);

/* A command's status as a shell would give it, or -1. */
int step_exit_status(const struct step_row *step);
