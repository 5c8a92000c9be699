/* What a running session is doing, followed through its record. Reading takes no lock that the supervisor
 * waits for, so watching does not slow the session. */
#pragma once

#include "audit/format/tally.h"
#include "audit/read/reader.h"
#include "audit/report/denials.h"

struct running_command {
    uint64_t id;
    char *text;
};

struct changed_file {
    char *path;
    const char *change; /* "created", "changed" or "deleted" */
};

struct reached_host {
    const char *name;
    uint64_t calls, denied;
};

struct activity {
    struct reader *reader;
    struct places places;
    struct running_command *commands; /* oldest first */
    size_t command_count;
    struct changed_file *files; /* the latest of the project's own, oldest first */
    size_t file_count;
    struct tally hosts; /* of struct reached_host */
    struct denials denials;

    struct policy *yardstick; /* the default policy, which tells caches from the project's files */
    struct policy *policy;    /* the session's own, with its revisions; or NULL */
    size_t revision_count;
    int64_t last_seq;
    uint64_t last_process;
    int64_t *waiting; /* the seqs of questions that have no answer yet */
    size_t waiting_count;
};

/* Catches up with the record, by a bounded amount. `activity` starts zeroed but for `reader`. */
MUST_USE int activity_update(struct activity *activity, struct error *err);

/* Whether a grant has lifted the denial since. */
bool activity_now_allows(const struct activity *activity, const struct denial *denial);

void activity_free(struct activity *activity);
