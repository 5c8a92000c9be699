/* Which events count as denials in the summary, reports, `why` and `learn`. */
#pragma once

#include "audit/read/reader.h"

/* A refusal that is no news to anyone: of what an agent or a tool does without, such as telemetry; of what
 * `ps` and its kin try on every process; or of what the kernel would have refused anyway. */
bool denial_is_expected(const struct recorded_event *event);

/* Whether it is a refused look by the system's `ps` or its kin at the private /proc entries of a process. */
bool request_lists_processes(const struct request *request);

/* Whether the call was told no: a denial that is not expected, an approval that was not given, or a change
 * that `undo` could not have taken back. Returns 1, 0 or -1. */
MUST_USE int denial_test(struct reader *reader, const struct recorded_event *event, struct error *err);

/* How many events pass denial_test(), or -1. This is the number that users are told, everywhere. */
MUST_USE int64_t denial_count(struct reader *reader, struct error *err);
