/* What each step did: its files, its hosts and its denials. */
#pragma once

#include "audit/format/tally.h"
#include "audit/report/changes.h"
#include "audit/steps/steps.h"

/* A host, or a denied call. */
struct effect_row {
    const char *text; /* "example.com:443", "read ~/.ssh/id" */
    const char *rule; /* of a denial */
    int64_t seq;      /* of the first call */
    uint64_t count;
    bool enforced; /* a denial that was not only noted, under --audit-only */
};

struct step_effects {
    struct change_list files[CHANGE_COUNT]; /* the step's net change; scratch space and state are left out */
    struct tally hosts, denials;            /* of struct effect_row */

    /* From the undo store. */
    struct strv unattributed; /* paths that another step could write at the same time */
    bool undone;              /* `undo` has taken some of its changes back */
    bool stands;              /* and some not, outside git's directory */

    struct change_tracker *tracker; /* while the events are read */
};

/* `directory` is the session's own on this machine, or NULL. */
MUST_USE int steps_add_effects(struct reader *reader, const char *directory, struct step_list *list,
                               struct error *err);
void step_effects_free(struct step_effects *effects);

/* Whether there is nothing to show. Takes NULL. */
bool step_effects_are_empty(const struct step_effects *effects);

/* The number of its changes in git's directory and in caches. */
uint64_t step_effects_aside(const struct step_effects *effects);

/* Whether the event is a change to a file that took place. */
bool event_changes_file(const struct recorded_event *event, bool denied);
