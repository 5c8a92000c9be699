/* Logging in from inside a session. A browser started there could not use its profile, and would end with
 * the session. So a rule turns `xdg-open LOGIN_URL` into a command that does nothing, and the supervisor,
 * seeing that rule apply, opens the URL outside. Only the profile's login URLs get out this way. */
#pragma once

#include "cli/run/run.h"

struct login {
    struct event_sink next; /* first: see forwarding_sink() */
    char *browser;          /* absolute; NULL when this run opens no URL */
    const struct strv *urls;
    bool started;
    int to_opener;
    unsigned opened;
};

/* Finds the user's browser, and appends the rule as a policy overlay; nothing if there is none to open. */
void login_plan(struct login *login, const struct run *run, struct buf *overlay);

/* Starts the process that opens URLs, and puts `login` in front of the run's sink. */
MUST_USE int login_start(struct login *login, struct run *run, struct error *err);

void login_finish(struct login *login);
