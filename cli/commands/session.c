#include "cli/commands/session.h"

#include "cli/command.h"
#include "cli/directories.h"
#include "policy/util/text.h"

#include <sys/ioctl.h>

static int find(const char *name, bool live_only, struct session_entry *entry)
{
    AUTO_FREE char *workspace = directories_workspace();
    struct session_query query = {.name = name, .workspace = workspace, .live_only = live_only};
    struct error err;
    return sessions_find(directories_sessions(), &query, entry, &err) < 0 ? cli_fail(EXIT_BAD_SESSION, &err)
                                                                          : 0;
}

int cli_session_find(const char *name, struct session_entry *entry)
{
    return find(name, false, entry);
}

int cli_session_find_live(const char *name, struct session_entry *entry)
{
    return find(name, true, entry);
}

int cli_session_open(const char *name, struct reader **reader)
{
    AUTO_SESSION_ENTRY struct session_entry entry = {0};
    int status = cli_session_find(name, &entry);
    struct error err;
    if (status == 0 && session_open(&entry, reader, &err) < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);
    return status;
}

void cli_session_say_gaps(const struct session *session)
{
    if (session->start.not_recorded.count) {
        AUTO_FREE char *phrases = strv_join(&session->start.not_recorded, "; ");
        cli_say("not recorded in session %s: %s", session->start.id, phrases);
    }
    if (text_equal(session->end.cause, CAUSE_INTERRUPTED))
        cli_say("session %s was interrupted: %s", session->start.id, session->end.message);
    else if (text_equal(session->end.cause, CAUSE_SNAPSHOT))
        cli_say("session %s was still running when this copy was made", session->start.id);
    else if (!session->live && !*session->end.cause)
        cli_say("session %s has no end: this may be a copy without its -wal and -spool files",
                session->start.id);
}

struct text_options cli_text_options(bool all)
{
    struct winsize size = {0};
    return (struct text_options){.all = all,
                                 .colour = cli_colours_output(),
                                 .width = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0};
}
