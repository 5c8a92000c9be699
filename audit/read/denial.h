/* Which events count as denials in the summary, reports, `why` and `learn`. */
#pragma once

#include "audit/read/reader.h"

/* A refusal that is no news to anyone: of what an agent does without, such as telemetry, or of what `ps`
 * and its kin try on every process. */
bool denial_is_expected(const struct recorded_event *event);

/* Whether the call was told no: a denial that is not expected, an approval that was not given, or a change
 * that `undo` could not have taken back. Returns 1, 0 or -1. */
MUST_USE int denial_test(struct reader *reader, const struct recorded_event *event, struct error *err);
