#include "tracer/staging/staging.h"

#include "policy/policy.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "tracer/call/verdict.h"
#include "tracer/staging/act.h"
#include "tracer/staging/files.h"
#include "tracer/staging/known.h"
#include "tracer/supervisor.h"
#include "tracer/task/process.h"

#include <sys/stat.h>

enum {
    STAGED_SIZE_MAX = 64 << 20,
    STAGED_COUNT_MAX = 256
};

struct staged {
    char *file; /* what git writes */
    char *path; /* what it believes that it writes */
    pid_t tid;
    uint64_t image;
};

struct staging {
    struct tracer *tracer;
    struct known known;
    struct staged offer; /* made for the call that is being decoded, which may yet have to wait */
    struct staged *files;
    size_t count;
};

struct staging *staging_new(struct tracer *tracer)
{
    struct staging *staging = xcalloc(1, sizeof *staging);
    staging->tracer = tracer;
    known_init(&staging->known, tracer->options.policy);
    return staging;
}

static void staged_free(struct staged *staged)
{
    free(staged->file);
    free(staged->path);
    *staged = (struct staged){0};
}

void staging_free(struct staging *staging)
{
    if (!staging)
        return;
    known_free(&staging->known);
    staged_free(&staging->offer);
    free(staging->files);
    free(staging);
}

static bool runs_git(const struct process *process)
{
    const char *rest = process ? text_after(path_basename(process->program->path), "git") : NULL;
    return rest && (!*rest || *rest == '-');
}

/* A checkout or a stash deletes a guarded file in order to write it again, so the delete is let through. `git
 * rm` and `git clean` write nothing back, and are refused at once, unless git itself started them, as `git
 * stash -u` does. */
static bool git_moves_between_commits(const struct task *task)
{
    const struct strv *argv = &task->process->program->argv;
    return runs_git(task->process) && (runs_git(process_parent(task->tracer, task->process)) ||
                                       !(strv_contains(argv, "rm") || strv_contains(argv, "clean")));
}

/* What FACT_KNOWN would lift: DECISION_DENY, DECISION_AUDIT, or else DECISION_ALLOW. */
static enum decision at_stake(const struct task *task, const struct request *request)
{
    enum decision unknown = verdict_for(task, request).decision;
    if (unknown != DECISION_DENY && unknown != DECISION_AUDIT)
        return DECISION_ALLOW;
    struct request known = *request;
    known.facts |= FACT_KNOWN;
    enum decision otherwise = verdict_for(task, &known).decision;
    return decision_grants(otherwise) && otherwise != unknown ? unknown : DECISION_ALLOW;
}

/* A directory, which unlink() cannot remove anyway, and an empty file restrict nobody. */
static bool restricts_nothing(const struct request *request)
{
    struct stat info;
    return (request->facts & FACT_DIRECTORY) ||
           (lstat(request->target, &info) == 0 && S_ISREG(info.st_mode) && info.st_size == 0);
}

/* Drops the last component of both of a file's names, as long as they agree on it. */
static bool go_up(struct buf *host, struct buf *seen)
{
    const char *name = path_basename(host->data);
    size_t length = strlen(name) + 1;
    if (length >= host->length || length > seen->length || !text_equal(name, path_basename(seen->data)))
        return false;
    buf_truncate(host, host->length - length);
    buf_truncate(seen, seen->length - length);
    return true;
}

/* The staged file goes into the nearest directory whose files do not run, so that no tool picks it up. */
static bool offer_staged_file(struct task *task, struct operand *operand, const char *path)
{
    struct staging *staging = task->tracer->staging;
    AUTO_BUF struct buf host = {0};
    AUTO_BUF struct buf seen = {0}; /* the same directory as the task sees it */
    buf_set(&host, path);
    /* Inside a sandbox there is only the task's own spelling. If that leads elsewhere, is_offered() fails. */
    const char *spelling = buf_str(operand->lookup.direct.length ? &operand->lookup.direct : &operand->path);
    buf_printf(&seen, "%s%s", *spelling == '/' ? "" : "./", spelling);
    while (go_up(&host, &seen)) {
        AUTO_FREE char *ordinary = xasprintf("%s/\x01", host.data);
        const struct request making = {.kind = KIND_FILE, .operation = OP_CREATE, .target = ordinary};
        if (verdict_for(task, &making).decision != DECISION_ALLOW)
            continue;
        staged_free(&staging->offer);
        staging->offer =
            (struct staged){staged_name_new(host.data), xstrdup(path), task->tid, task->process->image};
        buf_printf(&seen, "/%s", path_basename(staging->offer.file));
        buf_set(&operand->path, seen.data);
        operand->redirected = true;
        return true;
    }
    return false;
}

static bool is_offered(const struct task *task, const struct request *request)
{
    const struct staged *offer = &task->tracer->staging->offer;
    return offer->file && offer->tid == task->tid && request->operation == OP_CREATE &&
           text_equal(offer->file, request->target);
}

/* What an earlier git command deleted belongs to another commit, and is not what this call replaces. */
static const struct version *replaced_version(const struct task *task, const char *path)
{
    const struct past *past = map_get_str(&task->tracer->staging->known.pasts, path);
    return past && past->count && (!past->by_git || past->image == task->process->image)
               ? &past->versions[past->latest]
               : NULL;
}

/* An empty git config may be made, but not in place of one that was deleted from a living repository. */
static bool empties_deleted_config(const struct task *task, const struct request *request)
{
    const char *path = request->target, *name = path_basename(path);
    if (request->operation != OP_CREATE || !(request->facts & FACT_INERT_CONFIG) ||
        !text_equal(name, "config") || !replaced_version(task, path))
        return false;
    AUTO_FREE char *head = xasprintf("%.*sHEAD", (int)(name - path), path);
    return access(head, F_OK) == 0;
}

bool staging_review(struct task *task, struct operand *operand, struct request *request)
{
    struct staging *staging = task->tracer->staging;
    const struct policy *policy = task->tracer->options.policy;
    enum operation operation = request->operation;
    if (operand->redirected && is_offered(task, request))
        request->facts |= FACT_SCRATCH;
    if (empties_deleted_config(task, request))
        request->facts &= ~(uint32_t)FACT_INERT_CONFIG;
    bool fills = task->call.spec->class == CALL_OPEN && !(request->facts & (FACT_UNNAMED | FACT_SPECIAL)) &&
                 (operation == OP_CREATE || (request->facts & FACT_TRUNCATES));
    if (task->tracer->options.audit_only || operand->redirected ||
        !(operation == OP_DELETE || ((fills || operation == OP_SYMLINK) && runs_git(task->process))))
        return false;
    enum decision stake = at_stake(task, request);
    if (stake == DECISION_ALLOW)
        return false;
    if (fills) {
        /* This also reads the nearest commits now, so that the check afterwards is quick. */
        bool may_be_known = known_allows(&staging->known, policy, request->target, NULL);
        return (may_be_known || (stake == DECISION_DENY && operation == OP_CREATE)) &&
               staging->count < STAGED_COUNT_MAX && offer_staged_file(task, operand, request->target);
    }
    AUTO_VERSION struct version link = {.mode = S_IFLNK};
    buf_set(&link.contents, request->second ?: "");
    if (operation == OP_DELETE ? restricts_nothing(request) || git_moves_between_commits(task)
                               : known_allows(&staging->known, policy, request->target, &link))
        request->facts |= FACT_KNOWN;
    return false;
}

/* git notes the staged file's ctime, in whole seconds, and our rename sets it again. If a new second began in
 * between, the next step of a rebase would take the file for modified and stop. */
static void avoid_end_of_second(void)
{
    const long margin_ns = 40L * 1000 * 1000, second_ns = 1000L * 1000 * 1000;
    for (struct timespec now;
         clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0 && now.tv_nsec > second_ns - margin_ns;)
        nanosleep(&(struct timespec){.tv_nsec = second_ns - now.tv_nsec}, NULL);
}

static const char *remember_deleted(struct task *task, const struct request *request)
{
    struct known *known = &task->tracer->staging->known;
    enum decision guard = known_guard_of(task->tracer->options.policy, request->target);
    bool excepted = (request->facts & FACT_KNOWN) && !restricts_nothing(request);
    if ((guard == DECISION_ALLOW && !excepted) || (request->facts & (FACT_DIRECTORY | FACT_SPECIAL)))
        return NULL;
    if (known_remember(known, request->target))
        return guard == DECISION_DENY || excepted
                   ? "it is unreadable or too large, so it could not be put back"
                   : NULL;
    struct past *past = known_past(known, request->target);
    past->image = task->process->image;
    past->pid = task->process->pid;
    past->by_git = runs_git(task->process);
    past->restricts |= excepted && !past->added;
    return NULL;
}

static void note_arrival(struct known *known, const char *path)
{
    struct past *past = known_past(known, path);
    past->added |= past->count == 0;
}

const char *staging_before_change(struct task *task, const struct request *request)
{
    struct staging *staging = task->tracer->staging;
    if (is_offered(task, request)) {
        *ARRAY_PUSH(staging->files, staging->count) = staging->offer;
        staging->offer = (struct staged){0};
        avoid_end_of_second();
    }
    if (task->tracer->options.audit_only || (request->facts & FACT_SCRATCH))
        return NULL;
    known_before_change(&staging->known, request->target);
    if (request_new_name(request))
        known_before_change(&staging->known, request->second);
    if (request->operation == OP_SYMLINK && (request->facts & FACT_KNOWN))
        note_arrival(&staging->known, request->target);
    return request->operation == OP_DELETE ? remember_deleted(task, request) : NULL;
}

static struct actor actor_of(const struct task *task)
{
    return (struct actor){task->tracer, task->process->image, task->process->pid,
                          task->process->program->path};
}

bool staging_after_denial(struct task *task, const struct request *request)
{
    enum operation operation = request->operation;
    if (operation != OP_CREATE && operation != OP_SYMLINK && operation != OP_MKNOD &&
        !request_new_name(request))
        return false;
    const char *path = request_new_name(request) ?: request->target;
    const struct version *old = replaced_version(task, path);
    const struct actor actor = actor_of(task);
    return old && act_put_back(&actor, path, old);
}

/* Returns false while the file is still being written. */
static bool settle(const struct task *task, const struct staged *staged, bool last_chance)
{
    struct known *known = &task->tracer->staging->known;
    AUTO_VERSION struct version new = {0};
    AUTO_VERSION struct version present = {0};
    int code = version_read_closed(staged->file, STAGED_SIZE_MAX, &new);
    /* A missing file means that the open failed, or was interrupted and is made again. */
    if (code == ENOENT || (code == EAGAIN && !last_chance))
        return code == ENOENT;
    int absence = version_read(staged->path, STAGED_SIZE_MAX, &present);
    if (!code && !absence && version_equal(&new, &present)) {
        staged_remove(staged->file);
        return true;
    }
    const struct actor actor = actor_of(task);
    const struct version *old = replaced_version(task, staged->path);
    bool is_known = !code && known_allows(known, task->tracer->options.policy, staged->path, &new);
    AUTO_FREE char *reason = xasprintf(
        "%s, so %s",
        code ? "what git wrote could not be checked"
             : "git wrote contents that the repository did not hold there before the session",
        old || !absence ? "the old file stays, and git shows it as modified" : "the file was not made");
    if (!act_place(&actor, staged->file, staged->path, is_known ? FACT_KNOWN : 0, reason)) {
        staged_remove(staged->file);
        if (old)
            act_put_back(&actor, staged->path, old);
    } else if (absence == ENOENT) {
        note_arrival(known, staged->path);
    }
    return true;
}

/* A staged file is checked only at the next call of the thread that opened it, or when that program ends. Any
 * earlier, the open may still be under way, and the empty file would look finished. */
static void settle_all(const struct task *task, bool image_ends)
{
    struct staging *staging = task->tracer->staging;
    size_t left = 0;
    for (size_t i = 0; i < staging->count; i++) {
        struct staged *staged = &staging->files[i];
        bool ours = staged->image == task->process->image && (image_ends || staged->tid == task->tid);
        if (ours && settle(task, staged, image_ends))
            staged_free(staged);
        else
            staging->files[left++] = *staged;
    }
    staging->count = left;
}

void staging_settle(struct task *task)
{
    settle_all(task, false);
}

void staging_end_image(const struct task *task)
{
    settle_all(task, true);
}

void staging_finish(struct staging *staging)
{
    for (; staging->count; staged_free(&staging->files[--staging->count]))
        staged_remove(staging->files[staging->count - 1].file);
    for (const struct map_entry *entry = NULL; (entry = map_next(&staging->known.pasts, entry));) {
        const struct past *past = entry->value;
        if (past->restricts)
            act_revoke_deletion(&(struct actor){staging->tracer, past->image, past->pid, NULL}, entry->key,
                                &past->versions[0]);
    }
}
