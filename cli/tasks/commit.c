#include "cli/tasks/commit.h"

#include "audit/format/json.h"
#include "audit/format/phrase.h"
#include "audit/sessions/sessions.h"
#include "cli/tasks/touched.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/file.h"
#include "policy/util/path.h"
#include "policy/util/text.h"

#define TASK_TRAILER "Agenttrace-Task: %.16s"

enum {
    SUBJECT_LIMIT = 72,
    BODY_LIMIT = 4096,
};

/* $1 is git, $2 the root, $3 the file of paths and $4 the message. --only leaves out what else is staged. */
static const char commit_script[] =
    "set -e; cd \"$2\"; from=\"--pathspec-from-file=$3\"\n"
    "\"$1\" add --all --pathspec-file-nul \"$from\"\n"
    "exec \"$1\" commit --quiet --only --cleanup=whitespace --pathspec-file-nul \"$from\" --message \"$4\"";

static json_t *open_task(const struct committer *committer)
{
    return progress_file_part(committer->progress, "open");
}

/* Paths need not be UTF-8, so the file holds their digests. */
static struct digest path_key(const char *path)
{
    return digest_of(path, strlen(path));
}

/* Whether the commit has `parent` as its only one, and holds `text`. The raw object is what would be pushed.
 */
static bool commit_is(const struct git *git, const char *commit, const char *parent, const char *text)
{
    AUTO_BUF struct buf raw = {0};
    AUTO_FREE char *line = xasprintf("\nparent %s\nauthor ", parent);
    struct error ignored;
    return git_ask(git, GIT_WORDS("cat-file", "commit", commit), &raw, &ignored) == 0 &&
           text_after(strchrnul(raw.data, '\n'), line) && strstr(raw.data, text);
}

/* Whether all that is on the branch since the task began is the task's: the agent's own commits, or ours, if
 * the run was killed before the inspector had seen it. */
static bool tip_is_the_tasks(const struct committer *committer, const char *tip)
{
    const json_t *open = open_task(committer);
    const char *base = json_text_at(open, "base"), *trailers = json_text_at(open, "committing");
    if (!base || text_equal(tip, base) ||
        !text_equal(json_text_at(open, "branch") ?: "", committer->git->branch))
        return false;
    return text_equal(tip, json_text_at(open, "left_at") ?: "") ||
           (trailers && commit_is(committer->git, tip, base, trailers));
}

static int return_to_start(const struct committer *committer, struct error *err)
{
    const struct git *git = committer->git;
    const json_t *open = open_task(committer);
    if (git_do(git,
               GIT_WORDS("update-ref", "-m", "agenttrace: back to before the task", git->branch,
                         json_text_at(open, "base")),
               err) < 0)
        return -1;
    return git_restore_index(git, json_text_at(open, "index"), err);
}

static int note_users_work(const struct committer *committer, const struct strv *earlier, struct error *err)
{
    CLEANUP(touched_free) struct touched touched = {0};
    AUTO_STRV struct strv paths = {0};
    if (touched_collect(earlier, &touched, err) < 0 || git_list_uncommitted(committer->git, &paths, err) < 0)
        return -1;
    const json_t *before = json_object_get(open_task(committer), "users_work");
    json_t *work = json_object();
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *path = path_child(committer->git->root, paths.items[i]);
        const struct digest key = path_key(path);
        json_object_set_new(work, key.hex,
                            touched_has(&touched, path) ? json_copy(json_object_get(before, key.hex))
                                                        : json_string(digest_of_path(path).hex));
    }
    json_object_set_new(open_task(committer), "users_work", work);
    return 0;
}

int commit_recover(const struct committer *committer, struct error *err)
{
    AUTO_BUF struct buf tip = {0};
    if (git_tip(committer->git, &tip, err) < 0)
        return -1;
    return tip_is_the_tasks(committer, tip.data) ? return_to_start(committer, err) : 0;
}

int commit_note_start(const struct committer *committer, const struct strv *earlier, struct error *err)
{
    json_t *open = open_task(committer);
    AUTO_BUF struct buf tip = {0}, index = {0};
    if (git_tip(committer->git, &tip, err) < 0)
        return -1;
    if (git_save_index(committer->git, &index, err) < 0)
        return error_prefix(err, "cannot note what is staged");
    json_object_set_new(open, "branch", json_text(committer->git->branch));
    json_object_set_new(open, "base", json_string(tip.data));
    json_object_set_new(open, "index", json_string(index.data));
    json_object_del(open, "left_at");
    json_object_del(open, "committing");
    return note_users_work(committer, earlier, err);
}

void commit_note_end(const struct committer *committer)
{
    AUTO_BUF struct buf tip = {0};
    struct error ignored;
    if (git_tip(committer->git, &tip, &ignored) == 0)
        json_object_set_new(open_task(committer), "left_at", json_string(tip.data));
}

static int choose_paths(const struct committer *committer, const struct strv *sessions, struct strv *chosen,
                        struct error *err)
{
    CLEANUP(touched_free) struct touched touched = {0};
    AUTO_STRV struct strv paths = {0};
    if (touched_collect(sessions, &touched, err) < 0 || git_list_uncommitted(committer->git, &paths, err) < 0)
        return -1;
    const json_t *users_work = json_object_get(open_task(committer), "users_work");
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *path = path_child(committer->git->root, paths.items[i]);
        const char *before = json_text_at(users_work, path_key(path).hex);
        if (!touched_has(&touched, path) || (before && text_equal(before, digest_of_path(path).hex)))
            continue;
        if (before)
            inspector_refuse(committer->inspector, paths.items[i],
                             "also holds uncommitted work from before the task");
        strv_add(chosen, paths.items[i]);
    }
    return 0;
}

static void write_message(const struct committer *committer, const struct job *job, const char *trailers,
                          struct buf *out)
{
    AUTO_BUF struct buf subject = {0}, body = {0}, whole = {0};
    mask_text(committer->inspector->masker, MASK_COMMAND, job->title, &subject);
    mask_text(committer->inspector->masker, MASK_COMMAND, job->text ?: "", &body);
    phrase_cut(&subject, SUBJECT_LIMIT);
    phrase_cut(&body, BODY_LIMIT);
    bool has_more = body.length && !text_ends_with(body.data, buf_str(&subject));
    buf_printf(&whole, "%s\n\n%s%s%s", buf_str(&subject), has_more ? body.data : "", has_more ? "\n\n" : "",
               trailers);
    escape_terminal_lines(out, whole.data);
}

/* git runs the repository's hooks and filters, so it gets a session of its own. */
static int run_git_commit(const struct committer *committer, const struct job *job, const struct strv *paths,
                          const char *trailers, struct error *err)
{
    const struct git *git = committer->git;
    AUTO_FREE char *list = path_child(git->directory, "agenttrace-paths"), *id = session_new_id();
    AUTO_BUF struct buf packed = {0}, message = {0};
    for (size_t i = 0; i < paths->count; i++) {
        buf_printf(&packed, ":(literal)%s", paths->items[i]);
        buf_add_char(&packed, '\0');
    }
    write_message(committer, job, trailers, &message);
    if (file_replace(list, packed.data, packed.length, 0600, err) < 0)
        return -1;
    AUTO_CHILD_END struct child_end end = {0};
    child_run(committer->leader,
              &(struct child_order){ROLE_GIT, id, job->name,
                                    .command = GIT_WORDS("/bin/sh", "-c", commit_script, "commit",
                                                         git->program, git->root, list, message.data)},
              &end);
    unlink(list);
    return end.status
               ? error_set(
                     err, 0,
                     "git commit, or one of its hooks, failed with status %d; see `agenttrace report %s`",
                     end.status, id)
               : 0;
}

static int commit_and_inspect(const struct committer *committer, const struct job *job,
                              const struct strv *paths, const char *trailers, struct buf *commit,
                              struct error *err)
{
    const char *base = json_text_at(open_task(committer), "base");
    json_object_set_new(open_task(committer), "committing", json_string(trailers));
    if (progress_file_save(committer->progress, err) < 0 ||
        run_git_commit(committer, job, paths, trailers, err) < 0 || git_tip(committer->git, commit, err) < 0)
        return -1;
    if (!commit_is(committer->git, commit->data, base, trailers))
        return error_set(err, 0, "a hook has replaced the commit, added another, or removed its trailers");
    return inspector_inspect(committer->inspector, base, commit->data, paths, err);
}

int commit_make(const struct committer *committer, const struct job *job, const struct strv *sessions,
                const struct child_end *end, struct buf *commit, struct error *err)
{
    const struct strv *refusals = &committer->inspector->refusals;
    AUTO_BUF struct buf tip = {0};
    AUTO_STRV struct strv paths = {0};
    if (git_tip(committer->git, &tip, err) < 0 || return_to_start(committer, err) < 0 ||
        choose_paths(committer, sessions, &paths, err) < 0)
        return -1;
    AUTO_FREE char *trailers =
        xasprintf("Agenttrace-Session: %s\nAgenttrace-Digest: %s\n" TASK_TRAILER,
                  child_end_text(end, "session"), child_end_text(end, "digest"), job->key.hex);
    int status = paths.count && !refusals->count
                     ? commit_and_inspect(committer, job, &paths, trailers, commit, err)
                     : 0;
    if (status == 0 && !refusals->count)
        return 0;
    buf_truncate(commit, 0);
    struct error worse;
    if (return_to_start(committer, &worse) < 0)
        return error_set(err, 0, "the commit did not pass, and cannot be taken off the branch: %s",
                         worse.message);
    return status < 0 ? -1 : error_set(err, 0, "the commit was refused");
}

int commit_find(const struct git *git, const struct job *job, struct buf *commit, struct error *err)
{
    AUTO_FREE char *pattern = xasprintf("--grep=" TASK_TRAILER, job->key.hex);
    return git_ask(git, GIT_WORDS("rev-list", "-1", "--fixed-strings", pattern, "HEAD", "--"), commit, err);
}
