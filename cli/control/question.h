/* How a call that waits for approval is put to the user. */
#pragma once

#include "audit/mask/mask.h"
#include "policy/event.h"

#include <jansson.h>

/* A new JSON object with the texts that docs/guides/approvals.md lists, each masked and safe for a terminal.
 * `always` says what that answer would cover. */
MUST_USE json_t *question_describe(const struct event *event, const char *always,
                                   const struct masker *masker);
