#include "audit/explain/why.h"

#include "audit/steps/last_change.h"
#include "cli/command.h"
#include "cli/commands/session.h"
#include "cli/control/protocol.h"
#include "cli/directories.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <inttypes.h>
#include <sys/stat.h>

/* The resolved path that the subject names; with `keep_last`, a final symlink stays itself. */
static char *subject_path(const char *subject, bool keep_last)
{
    const char *in_home = text_after(subject, "~/");
    AUTO_FREE char *path = in_home ? xasprintf("%s/%s", directories_home(), in_home) : xstrdup(subject);
    struct stat status;
    if (!keep_last || text_ends_with(path, "/") || lstat(path, &status) < 0 || !S_ISLNK(status.st_mode))
        return directories_resolve(path);
    return directories_resolve_parent(path);
}

/* The supervisor answers, because the record is closed to the session. It knows only absolute paths. */
static int ask_supervisor(const char *subject)
{
    struct why_query query = why_query_parse(subject);
    bool is_path =
        query.path || (query.name && query.name[0] != '@' &&
                       (strchr(query.name, '/') || query.name[0] == '.' || access(query.name, F_OK) == 0));
    AUTO_FREE char *path = subject && is_path ? subject_path(subject, false) : NULL;
    AUTO_BUF struct buf answer = {0};
    struct error err;
    if (control_ask_why(path ? path : subject, &answer, &err) < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);
    fputs(buf_str(&answer), stdout);
    return 0;
}

/* A name can be a host, a program, or a path from here or from the session's workspace, as reports show it.
 */
static int explain(struct reader *reader, const char *subject, struct buf *out, struct error *err)
{
    struct why_query query = why_query_parse(subject);
    if (!subject || query.seq)
        return why_explain(reader, &query, out, err);

    AUTO_FREE char *path = subject_path(subject, true), *resolved = subject_path(subject, false);
    struct why_query here = {.path = path, .resolved = resolved, .name = query.name};
    int found = why_explain(reader, &here, out, err);
    AUTO_FREE char *in_workspace = xasprintf("%s/%s", reader_session(reader)->start.workspace, subject);
    const char *other = query.path ?: in_workspace;
    if (!found)
        found = why_explain(reader, &(struct why_query){.path = other}, out, err);
    size_t length = out->length;
    const char *const here_paths[] = {path, resolved, NULL}, *const other_paths[] = {other, NULL};
    if (found < 0 || steps_tell_last_change(reader, here_paths, out, err) < 0 ||
        (out->length == length && steps_tell_last_change(reader, other_paths, out, err) < 0))
        return -1;
    return found || out->length > length;
}

/* A lone operand is what to explain, unless it can only be a session. */
static bool names_session(const char *word)
{
    AUTO_FREE char *directory = xasprintf("%s/%s", directories_sessions(), word);
    return text_equal(word, "last") || text_equal(path_basename(word), "audit.db") ||
           (!strpbrk(word, "/.") && access(directory, F_OK) == 0);
}

static int run(const struct arguments *arguments)
{
    size_t count = arguments_operands(arguments)->count;
    const char *name = count == 2 ? arguments_operand(arguments, 0) : NULL;
    const char *subject = count ? arguments_operand(arguments, count - 1) : NULL;
    if (subject && !subject[0])
        return cli_failf(EXIT_USAGE,
                         "why: expected an event number, a path or a host, and got an empty word");
    if (subject && !name && !control_inside_session() && names_session(subject))
        name = TAKE(subject);
    if (control_inside_session() && (!name || text_equal(name, "last")))
        return ask_supervisor(subject);

    AUTO_READER struct reader *reader = NULL;
    int status = cli_session_open(name, &reader);
    if (status != 0)
        return status;
    AUTO_BUF struct buf out = {0};
    struct error err;
    const struct session *session = reader_session(reader);
    int found =
        subject && why_explain_variables(session, subject, &out) ? 1 : explain(reader, subject, &out, &err);
    if (found < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);
    if (!found) {
        cli_session_say_gaps(session);
        buf_set(&out, "Nothing was denied.\n");
    }
    if (!subject)
        why_explain_variables(session, NULL, &out);
    if (found || !subject) {
        fputs(buf_str(&out), stdout);
        return 0;
    }
    return cli_failf(EXIT_NO, "none of the %" PRId64 " events of session %s matches '%s'",
                     session->totals.events, session->start.id, subject);
}

const struct command command_why = {
    .name = "why",
    .operands = "[SESSION] [SEQ|PATH|HOST]",
    .max_operands = 2,
    .summary = "Explain a denial, and what would allow it",
    .description =
        "Gives the rule with its file and line, the chain of commands down to the call, the native stack "
        "if the session ran with --stacks, and the narrowest change that would allow the call. A path "
        "covers what lies below it, and gets the step that last changed it; a program's or a removed "
        "variable's name works too. With no operand, it explains the latest denials and names the "
        "removed variables. It exits 1 when no event matches.\n\n"
        "Inside a session it tells the agent its own latest denials, with each rule's message.",
    .run = run,
};
