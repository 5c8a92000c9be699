#include "cli/commands/changes.h"

#include "cli/commands/session.h"
#include "cli/directories.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

/* By the text alone: the path may be gone, or have become a symlink. */
static char *normalise(const char *base, const char *given)
{
    AUTO_FREE char *joined = given[0] == '/' ? xstrdup(given) : path_child(base, given);
    struct buf path = {0};
    char *position = NULL;
    for (const char *part = strtok_r(joined, "/", &position); part; part = strtok_r(NULL, "/", &position)) {
        if (text_equal(part, "..") && path.length > 0)
            buf_truncate(&path, (size_t)(strrchr(path.data, '/') - path.data));
        else if (!text_equal(part, ".") && !text_equal(part, ".."))
            buf_printf(&path, "/%s", part);
    }
    if (path.length == 0)
        buf_add_char(&path, '/');
    return buf_take(&path);
}

/* A relative path starts at the working directory if that is in the workspace, and else at the workspace. */
static char *locate(const char *workspace, const char *given)
{
    AUTO_FREE char *cwd = getcwd(NULL, 0);
    AUTO_FREE char *path = normalise(cwd && path_below(cwd, workspace) ? cwd : workspace, given);
    if (path_below(path, workspace))
        return TAKE(path);
    /* It may reach the workspace through a symlink, as $PWD often does. */
    for (char *end = strchrnul(path + 1, '/');; end = strchrnul(end + 1, '/')) {
        AUTO_FREE char *prefix = xstrndup(path, (size_t)(end - path));
        AUTO_FREE char *resolved = directories_resolve(prefix);
        if (path_below(resolved, workspace))
            return xasprintf("%s%s", resolved, end);
        if (!*end)
            return TAKE(path);
    }
}

static int explain(const struct session_entry *session, const struct error *err)
{
    if (err->code == ENOENT)
        return cli_failf(EXIT_BAD_SESSION,
                         "session %s has no undo store: it ran with --no-undo, or never started",
                         session->id);
    if (err->code == EBUSY)
        return cli_failf(EXIT_NO, "another undo of session %s is running", session->id);
    return cli_fail(EXIT_BAD_SESSION, err);
}

static int find_session(const struct arguments *arguments, struct session_entry *session)
{
    const char *name = arguments_operand(arguments, 0);
    int status = cli_session_find(name, session);
    if (status == 0 && session->directory)
        return 0;
    struct error err;
    AUTO_READER struct reader *reader = NULL;
    if (status == 0 && session_open(session, &reader, &err) == 0)
        return cli_failf(EXIT_BAD_SESSION,
                         "%s is only a record: earlier contents stay in the session's own directory",
                         session->database);
    if (status == 0)
        cli_say("%s is not a session", name);
    if (name && arguments_paths(arguments)->count == 0)
        cli_say("to name a path, put '--' before it");
    return EXIT_BAD_SESSION;
}

int changes_open(const struct arguments *arguments, enum changes_use use, struct changes *out)
{
    const struct strv *paths = arguments_paths(arguments);
    if (strv_contains(paths, ""))
        return cli_failf(EXIT_USAGE, "a PATH cannot be empty; '.' names the working directory");
    const struct session_entry *session = &out->session;
    int status = find_session(arguments, &out->session);
    if (status != 0)
        return status;
    if (use != CHANGES_SHOW && session->live)
        return cli_failf(EXIT_NO,
                         "session %s is still running; wait for it, or end it with 'agenttrace stop %s'",
                         session->id, session->id);
    struct error err;
    if (undo_store_open(session->directory, use == CHANGES_UNDO, &out->store, &err) < 0)
        return explain(session, &err);
    for (size_t i = 0; i < paths->count; i++)
        strv_add_owned(&out->paths, locate(out->store->workspace, paths->items[i]));
    return 0;
}

void changes_close(struct changes *changes)
{
    session_entry_free(&changes->session);
    undo_store_close(&changes->store);
    strv_free(&changes->paths);
}
