/* Which other calls an answer covers. */
#pragma once

#include "policy/event.h"
#include "policy/glob.h"
#include "policy/util/strv.h"

/* A call that was asked about. It owns its texts. */
struct asked_call {
    struct request request;
    const char *rule;
    bool by_default; /* no rule but the default applies */
    int pid;
    struct strv argv;
    struct strv texts;
};

/* Whether one process makes the very same request twice, as a client does that opens several connections. */
bool asked_call_equal(const struct asked_call *a, const struct asked_call *b);

/* Whether `later` belongs to the same act as `earlier`, which was just answered: a shell tries the next
 * directory on PATH after a "no", and `cp` sets the mode of the file that it was allowed to make. */
bool asked_call_continues(const struct asked_call *earlier, bool allowed, const struct asked_call *later);

/* What "always" and "never" cover. Zeroed, it holds nothing. */
struct scope {
    struct asked_call call;
    struct glob *paths;     /* file */
    char *subcommand;       /* command; NULL for any */
    bool exact_arguments;   /* command: its subcommand cannot be told */
    struct buf description; /* "changing anything in /srv/data"; not yet masked or escaped */
};

void scope_choose(struct scope *scope, const struct policy *policy, const struct event *event);
bool scope_covers(const struct scope *scope, const struct policy *policy, const struct asked_call *call);
void scope_free(struct scope *scope);
