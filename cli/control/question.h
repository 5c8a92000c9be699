/* How a call that waits for approval is put to the user. */
#pragma once

#include "audit/mask/mask.h"
#include "policy/event.h"

/* Lines that say who wants what and why, masked and safe for a terminal. The caller frees them. */
MUST_USE char *question_describe(const struct event *event, const struct masker *masker);

/* A text that is equal for the calls that one "always" covers: the same rule, the same kind of access and
 * the same file, program or host. The caller frees it. */
MUST_USE char *question_scope(const struct event *event);
