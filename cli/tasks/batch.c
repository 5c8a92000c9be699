#include "cli/tasks/batch.h"

#include "audit/format/json.h"
#include "audit/sessions/sessions.h"
#include "cli/directories.h"
#include "cli/policy/setup.h"
#include "cli/run/headless/text.h"
#include "cli/tasks/commit.h"
#include "cli/tasks/judge.h"
#include "cli/tasks/push.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/text.h"

const struct cli_option batch_options[] = {
    {.name = "tasks",
     .value = "DIR|FILE",
     .help =
         "Run a directory's files, or a file's checklist items, as tasks; those that are done are skipped"},
    {.name = "again", .help = "With --tasks, run those that are done too"},
    {.name = "judge",
     .value = "TEXT|@FILE",
     .help = "Have the agent review each task by these criteria once its checks pass"},
    {.name = "commit", .help = "Commit what each task that passes has changed"},
    {.name = "commit-allow",
     .value = "PATH",
     .repeatable = true,
     .help = "Let a commit hold this tree or glob, though it is large, runs later or holds a secret"},
    {.name = "push",
     .value = "REMOTE",
     .help = "Push each such commit, from outside the session; implies --commit"},
    {.name = "accept-git-changes",
     .help = "With --push, accept git's remotes, hooks and config as they are now"},
    {0},
};

struct batch {
    const struct arguments *arguments;
    struct leader leader;
    struct job_list jobs;
    char *id, *criteria;
    bool commits;
    struct policy *policy;
    struct progress_file progress;
    struct git git;
    struct inspector inspector;
    struct committer committer;
    struct pusher pusher; /* `remote` is NULL without --push */

    json_t *entries; /* for --result, one for each task */
    json_t *result;  /* the last session's, with the batch's own ending */
    int status;
};

bool batch_is_wanted(const struct arguments *arguments)
{
    for (const struct cli_option *option = batch_options; option->name; option++)
        if (arguments_flag(arguments, option->name))
            return true;
    return false;
}

/* Ends the batch. Returns false, for the callers that tell whether it goes on. */
static bool fail(struct batch *batch, int status, const char *cause, const char *message)
{
    cli_say("%s", message);
    batch->status = children_stop_signal() ? EXIT_SIGNAL_BASE + children_stop_signal() : status;
    json_object_update_new(batch->result,
                           JSON_OBJECT_OF({"cause", json_text(children_stop_signal() ? "stopped" : cause)},
                                          {"message", json_text(message)}));
    return false;
}

static bool save(struct batch *batch)
{
    struct error err;
    return progress_file_save(&batch->progress, &err) == 0 ||
           fail(batch, EXIT_CANNOT_RECORD, "record-failed", err.message);
}

static void say_of_job(const struct batch *batch, const struct job *job, const char *text)
{
    if (!arguments_flag(batch->arguments, "quiet"))
        cli_say("task %zu of %zu: %s", (size_t)(job - batch->jobs.items) + 1, batch->jobs.count, text);
}

static int check_options(const struct batch *batch, struct error *err)
{
    static const char *const needs[][2] = {{"again", "tasks"}, {"accept-git-changes", "push"}};
    const struct arguments *arguments = batch->arguments;
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        if (arguments_flag(arguments, needs[i][0]) && !arguments_flag(arguments, needs[i][1]))
            return error_set(err, 0, "--%s needs --%s", needs[i][0], needs[i][1]);
    if (arguments_flag(arguments, "commit-allow") && !batch->commits)
        return error_set(err, 0, "--commit-allow needs --commit");
    if (arguments_flag(arguments, "judge") && !arguments_flag(arguments, "task") &&
        !arguments_flag(arguments, "tasks"))
        return error_set(err, 0, "--judge needs --task or --tasks");
    if (arguments_flag(arguments, "judge") && arguments_flag(arguments, "no-undo"))
        return error_set(err, 0, "--judge needs the diff, which --no-undo does not keep");
    if (batch->commits && arguments_flag(arguments, "user"))
        return error_set(err, 0, "--commit cannot be combined with --user; start agenttrace as that user");
    return 0;
}

static bool read_options(struct batch *batch)
{
    const struct arguments *arguments = batch->arguments;
    const char *criteria = arguments_value(arguments, "judge");
    struct error err;
    if (check_options(batch, &err) < 0 || job_list_read(arguments, &batch->jobs, &err) < 0)
        return fail(batch, EXIT_USAGE, "not-started", err.message);
    if (criteria && task_text_read(criteria, &batch->criteria, &err) < 0) {
        error_add_context(&err, "--judge");
        return fail(batch, EXIT_USAGE, "not-started", err.message);
    }
    if (policy_setup_begin(arguments, &batch->policy, &err) < 0 ||
        policy_setup_finish(arguments, batch->policy, true, &err) < 0)
        return fail(batch, EXIT_BAD_POLICY, "bad-policy", err.message);
    if (batch->commits && !policy_settings(batch->policy)->log_allowed)
        return fail(batch, EXIT_BAD_POLICY, "bad-policy",
                    "--commit finds a task's changes in its record, which `log_allowed: false` leaves out");
    if (batch->commits && (git_open(batch->policy, &batch->git, &err) < 0 ||
                           inspector_open(arguments, &batch->git, &batch->inspector, &err) < 0)) {
        error_add_context(&err, "--commit");
        return fail(batch, EXIT_USAGE, "not-started", err.message);
    }
    if (progress_file_open(policy_variable(batch->policy, "PROJECT_ROOT"),
                           !arguments_flag(arguments, "dry-run"), &batch->progress, &err) < 0)
        return fail(batch, EXIT_CANNOT_RECORD, "record-failed", err.message);
    return true;
}

/* With --commit the branch has the last word: a fresh clone knows its finished tasks by their trailers, and a
 * task whose commit is gone runs again. The task that was open when a run was killed has not passed its
 * inspection. */
static bool is_done(const struct batch *batch, const struct job *job, json_t *entry)
{
    const json_t *done = json_object_get(progress_file_part(&batch->progress, "done"), job->key.hex);
    const char *open = json_text_at(progress_file_part(&batch->progress, "open"), "key");
    if (job->ticked)
        return true;
    if (!arguments_flag(batch->arguments, "tasks") || arguments_flag(batch->arguments, "again") ||
        text_equal(open ?: "", job->key.hex))
        return false;
    AUTO_BUF struct buf commit = {0};
    struct error ignored;
    bool on_branch = batch->commits && commit_find(&batch->git, job, &commit, &ignored) == 0 && commit.length;
    if (!on_branch && (!done || (batch->commits && json_text_at(done, "commit"))))
        return false;
    json_object_set_new(entry, "session", json_text(json_text_at(done, "session")));
    json_object_set_new(entry, "commit", json_text(on_branch ? commit.data : json_text_at(done, "commit")));
    return true;
}

static void list_entries(struct batch *batch)
{
    for (const struct job *job = batch->jobs.items; job < batch->jobs.items + batch->jobs.count; job++) {
        json_t *entry =
            JSON_OBJECT_OF({"name", json_text(job->name)}, {"state", json_text("waiting")},
                           {"session", json_null()}, {"commit", json_null()}, {"reviews", json_array()});
        if (is_done(batch, job, entry))
            json_object_set_new(entry, "state", json_text("skipped"));
        json_array_append_new(batch->entries, entry);
    }
}

static json_t *entry_of(const struct batch *batch, const struct job *job)
{
    return json_array_get(batch->entries, (size_t)(job - batch->jobs.items));
}

static bool is_waiting(const struct batch *batch, const struct job *job)
{
    return text_equal(json_text_at(entry_of(batch, job), "state"), "waiting");
}

/* With --tasks, audit.db becomes audit-1.db, audit-2.db and so on. */
static char *database_for(const struct batch *batch, const struct job *job)
{
    const char *given = arguments_value(batch->arguments, "db");
    if (!given || !arguments_flag(batch->arguments, "tasks"))
        return given ? xstrdup(given) : NULL;
    const char *ending = strrchr(path_basename(given), '.') ?: strchr(given, '\0');
    return xasprintf("%.*s-%zu%s", (int)(ending - given), given, (size_t)(job - batch->jobs.items) + 1,
                     ending);
}

static void show_plan(struct batch *batch)
{
    const struct job *first = NULL;
    AUTO_BUF struct buf text = {0}, safe = {0};
    for (const struct job *job = batch->jobs.items; job < batch->jobs.items + batch->jobs.count; job++) {
        buf_printf(&text, "# task %s: %s%s\n", job->name, job->title,
                   is_waiting(batch, job) ? "" : " (done, so skipped)");
        first = first || !is_waiting(batch, job) ? first : job;
    }
    if (batch->criteria)
        buf_printf(&text, "# judge: %.*s\n", (int)strcspn(batch->criteria, "\n"), batch->criteria);
    if (batch->commits)
        buf_printf(&text, "# commit: on %s\n", batch->git.branch);
    if (batch->pusher.remote)
        buf_printf(&text, "# push: to %s\n", batch->pusher.remote);
    escape_terminal_lines(&safe, text.data);
    fputs(safe.data, stdout);
    AUTO_CHILD_END struct child_end end = {0};
    if (first)
        child_run(&batch->leader,
                  &(struct child_order){ROLE_TASK, batch->id, first->name, .task = first->text}, &end);
    batch->status = end.status;
}

/* Notes the session before it starts. If the run is killed, the next one then knows whose the changes are. */
static bool open_job(struct batch *batch, const struct job *job, const char *id, struct strv *sessions)
{
    json_t *open = progress_file_part(&batch->progress, "open");
    if (!text_equal(json_text_at(open, "key") ?: "", job->key.hex))
        json_object_clear(open);
    const json_t *earlier = json_object_get(open, "sessions");
    for (size_t i = 0; i < json_array_size(earlier); i++) {
        AUTO_SESSION_ENTRY struct session_entry entry = {0};
        struct error ignored;
        const struct session_query query = {.name = json_string_value(json_array_get(earlier, i)) ?: "?"};
        if (sessions_find(directories_sessions(), &query, &entry, &ignored) == 0 &&
            access(entry.database, F_OK) == 0)
            strv_add(sessions, query.name);
    }
    struct error err;
    if (batch->commits && commit_note_start(&batch->committer, sessions, &err) < 0)
        return fail(batch, EXIT_NO, "commit-failed", err.message);
    strv_add(sessions, id);
    json_object_update_new(
        open, JSON_OBJECT_OF({"key", json_text(job->key.hex)}, {"sessions", json_texts(sessions)}));
    return save(batch);
}

/* A status that is about the set-up rather than the task stays what it is. */
static int status_after_failure(const struct batch *batch, const struct child_end *end)
{
    static const char *const about_the_task[] = {"exited", "signaled", "timeout", "idle", "memory"};
    for (size_t i = 0; arguments_flag(batch->arguments, "tasks") && i < COUNT_OF(about_the_task); i++)
        if (text_equal(child_end_text(end, "cause"), about_the_task[i]))
            return EXIT_NO;
    return end->status;
}

static bool commit_job(struct batch *batch, const struct job *job, const struct strv *sessions,
                       const struct child_end *end, struct buf *commit)
{
    struct error err;
    const struct strv *refusals = &batch->inspector.refusals;
    if (commit_make(&batch->committer, job, sessions, end, commit, &err) == 0)
        return true;
    for (size_t i = 0; i < refusals->count; i++)
        cli_say("%s", refusals->items[i]);
    json_object_set_new(entry_of(batch, job), "refusals", json_texts(refusals));
    return fail(batch, EXIT_NO, refusals->count ? "commit-refused" : "commit-failed", err.message);
}

static bool close_job(struct batch *batch, const struct job *job, const char *id, const char *commit)
{
    json_object_set_new(progress_file_part(&batch->progress, "done"), job->key.hex,
                        JSON_OBJECT_OF({"session", json_text(id)}, {"commit", json_text(commit)}));
    if (commit)
        json_object_set_new(progress_file_part(&batch->progress, "passed"), commit, json_true());
    json_object_del(batch->progress.root, "open");
    json_object_update_new(entry_of(batch, job),
                           JSON_OBJECT_OF({"state", json_text("passed")}, {"commit", json_text(commit)}));
    AUTO_FREE char *text = commit ? xasprintf("passed, and committed as %.12s", commit)
                                  : xstrdup(batch->commits ? "passed, with nothing to commit" : "passed");
    say_of_job(batch, job, text);
    return save(batch);
}

static bool run_job(struct batch *batch, const struct job *job)
{
    AUTO_FREE char *id = session_new_id(), *database = database_for(batch, job);
    AUTO_STRV struct strv sessions = {0};
    json_t *entry = entry_of(batch, job);
    say_of_job(batch, job, job->title);
    json_object_set_new(entry, "state", json_text("failed"));
    if (!open_job(batch, job, id, &sessions))
        return false;

    struct review review = {&batch->leader, batch->criteria, job, &sessions,
                            json_object_get(entry, "reviews")};
    AUTO_CHILD_END struct child_end end = {0};
    child_run(&batch->leader,
              &(struct child_order){ROLE_TASK, id, job->name, job->text, database,
                                    .review = batch->criteria ? review_run : NULL, .context = &review},
              &end);
    json_object_update(entry, end.result);
    json_object_update(batch->result, end.result);
    if (batch->commits)
        commit_note_end(&batch->committer);

    AUTO_BUF struct buf commit = {0};
    if (children_stop_signal())
        fail(batch, EXIT_NO, "stopped", "the run was stopped");
    else if (end.status != 0)
        batch->status = status_after_failure(batch, &end);
    else if (!batch->commits || commit_job(batch, job, &sessions, &end, &commit))
        return close_job(batch, job, id, commit.length ? commit.data : NULL);
    json_object_update_existing(entry, batch->result);
    json_object_set_new(entry, "exit_status", json_integer(end.status ?: batch->status));
    if (child_end_text(&end, "session")[0])
        cli_say(
            "task %s did not pass. Its changes are in the workspace: `agenttrace diff %s` shows them, and "
            "`agenttrace undo %s` takes them back",
            job->name, id, id);
    return false;
}

static bool push(struct batch *batch, const struct job *job)
{
    struct error err;
    int sent = batch->pusher.remote ? push_branch(&batch->pusher, job->name, &err) : 0;
    if (sent < 0) {
        error_add_context(&err, "nothing was pushed");
        return fail(batch, EXIT_NO, "push-refused", err.message);
    }
    AUTO_FREE char *text = sent ? xasprintf("pushed to %s", batch->pusher.remote) : NULL;
    if (text)
        say_of_job(batch, job, text);
    return true;
}

static void run_jobs(struct batch *batch)
{
    struct error err;
    bool going = true, unpushed = false;
    if (batch->commits && commit_recover(&batch->committer, &err) < 0) {
        going = fail(batch, EXIT_NO, "commit-failed", err.message);
    } else if (batch->pusher.remote &&
               push_begin(&batch->pusher, arguments_flag(batch->arguments, "accept-git-changes"), &err) < 0) {
        error_add_context(&err, "--push");
        going = fail(batch, EXIT_NO, "push-refused", err.message);
    }
    for (const struct job *job = batch->jobs.items; going && job < batch->jobs.items + batch->jobs.count;
         job++) {
        /* An earlier run may have ended between a commit and its push. */
        unpushed = !is_waiting(batch, job);
        if (children_stop_signal())
            going = fail(batch, EXIT_NO, "stopped", "the run was stopped");
        else if (unpushed)
            say_of_job(batch, job, "done already");
        else
            going = run_job(batch, job) && push(batch, job);
    }
    if (going && unpushed)
        push(batch, &batch->jobs.items[batch->jobs.count - 1]);
    if (batch->pusher.remote)
        push_end(&batch->pusher);
    save(batch);
    if (arguments_flag(batch->arguments, "tasks") && !arguments_flag(batch->arguments, "quiet"))
        cli_say("to sum up these sessions: agenttrace report --label batch=%s", batch->id);
}

static void write_result(struct batch *batch, const struct result_file *file)
{
    struct error err;
    AUTO_BUF struct buf text = {0};
    json_object_update_new(batch->result, JSON_OBJECT_OF({"exit_status", json_integer(batch->status)},
                                                         {"batch", json_text(batch->id)},
                                                         {"tasks", json_incref(batch->entries)}));
    json_print(batch->result, &text);
    if (file->fd >= 0 && result_file_put(file, &text, &err) < 0) {
        cli_say("--result: %s", err.message);
        batch->status = batch->status ?: EXIT_CANNOT_RECORD;
    }
}

static void batch_free(struct batch *batch)
{
    job_list_free(&batch->jobs);
    free(batch->id);
    free(batch->criteria);
    inspector_close(&batch->inspector);
    git_close(&batch->git);
    progress_file_close(&batch->progress);
    policy_free(batch->policy);
    json_decref(batch->entries);
    json_decref(batch->result);
}

int batch_run(const struct arguments *arguments, session_function *run_session,
              const struct result_file *result)
{
    CLEANUP(batch_free)
    struct batch batch = {
        .arguments = arguments,
        .id = session_new_id(),
        .commits = arguments_flag(arguments, "commit") || arguments_flag(arguments, "push"),
        .committer = {&batch.leader, &batch.git, &batch.inspector, &batch.progress},
        .pusher = {&batch.leader, &batch.git, &batch.progress, arguments_value(arguments, "push")},
        .entries = json_array(),
        .result = JSON_OBJECT_OF({"session", json_null()}, {"cause", json_text("exited")},
                                 {"message", json_null()}),
    };
    batch.leader = (struct leader){arguments, run_session, batch.id};
    children_catch_signals();
    if (read_options(&batch)) {
        list_entries(&batch);
        (arguments_flag(arguments, "dry-run") ? show_plan : run_jobs)(&batch);
    }
    write_result(&batch, result);
    return batch.status;
}
