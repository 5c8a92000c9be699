/* Prompts and steps, with their effects, for people and for scripts. */
#pragma once

#include "audit/report/layout.h"
#include "audit/steps/effects.h"

/* With `brief`, as part of a report: only the steps that had an effect, and only as many as fit. */
void steps_lay_out(struct page *page, const struct step_list *list, const struct session *session,
                   bool brief);

/* Adds "prompts", "steps" and "outside_steps" to the object, with at most `limit` steps.
 * docs/reference/json.md lists the fields. */
void steps_add_json(json_t *object, const struct step_list *list, const struct session *session,
                    size_t limit);

/* Gives each step in such an object its `diff`, from the undo store in the session's directory. */
MUST_USE int steps_add_diffs(json_t *object, const struct step_list *list, const char *directory,
                             struct error *err);
