#include "cli/command.h"
#include "cli/control/client.h"

#include <poll.h>

enum {
    POLL_MS = 10,
    PATIENCE_MS = 60 * 1000,
};

static int stop(const struct arguments *arguments)
{
    AUTO_SESSION_ENTRY struct session_entry session = {0};
    int status = control_find_session(arguments_operand(arguments, 0), &session);
    if (status != 0)
        return status;

    /* A session that has just begun does not listen yet, and one that is ending listens no more. */
    bool asked = false;
    for (int waited = 0; session_is_live(&session); waited += POLL_MS) {
        if (waited >= PATIENCE_MS)
            return cli_failf(EXIT_NO, "session %s has not ended after %d s", session.id, PATIENCE_MS / 1000);
        if (!asked) {
            struct error err;
            asked = client_stop(&session, &err) == 0;
            if (!asked && err.code != ECONNREFUSED)
                return cli_fail(EXIT_BAD_SESSION, &err);
        }
        poll(NULL, 0, POLL_MS);
    }
    printf("stopped %s\n", session.id);
    return 0;
}

const struct command command_stop = {
    .name = "stop",
    .operands = "[SESSION]",
    .max_operands = 1,
    .summary = "End a running session",
    .description =
        "Every process of the session gets TERM and CONT, and after a short grace KILL. This command "
        "returns when the record is complete. The default session is this workspace's newest "
        "running one, else the newest running one.",
    .run = stop,
};
