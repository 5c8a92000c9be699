#include "tracer/staging/act.h"

#include "policy/policy.h"
#include "policy/util/clock.h"
#include "tracer/staging/files.h"
#include "tracer/supervisor.h"

#include <string.h>
#include <sys/stat.h>

struct change {
    struct event event;
    int64_t seq;
    bool announced;
};

static void record(const struct actor *actor, struct request request, struct change *change)
{
    const struct event_sink *sink = &actor->tracer->options.sink;
    struct error err;
    request.kind = KIND_FILE;
    request.program = actor->program;
    change->event = (struct event){.time_ns = clock_wall_ns(),
                                   .process_id = actor->image,
                                   .pid = actor->pid,
                                   .request = request,
                                   .verdict = policy_decide(actor->tracer->options.policy, &request),
                                   .enforced = true,
                                   .result = RESULT_NOT_OBSERVED};
    change->seq = sink->event(sink->context, &change->event, &err);
    if (change->seq < 0)
        lifetime_fail(actor->tracer, END_RECORD_FAILED, &err);
}

/* Returns 0 when the change may be made, or an errno value. */
static int begin(const struct actor *actor, struct request request, struct change *change)
{
    const struct change_hook *hook = &actor->tracer->options.change;
    record(actor, request, change);
    if (change->seq < 0 || !decision_grants(change->event.verdict.decision))
        return EACCES;
    if (!hook->before)
        return 0;
    struct error why = {0};
    enum hook_answer answer = hook->before(hook->context, &change->event, ++actor->tracer->last_ticket, &why);
    if (answer == HOOK_ABORT)
        lifetime_fail(actor->tracer, END_RECORD_FAILED, &why);
    change->announced = answer == HOOK_PROCEED;
    return change->announced ? 0 : EAGAIN;
}

static bool conclude(const struct actor *actor, const struct change *change, int code, const char *reason)
{
    const struct tracer_options *options = &actor->tracer->options;
    if (change->announced && options->change.after)
        options->change.after(options->change.context, &change->event, code);
    if (change->seq > 0 && reason)
        options->sink.note(options->sink.context, change->seq, NOTE_REASON, reason);
    if (change->seq > 0)
        options->sink.result(options->sink.context, change->seq, code);
    return code == 0;
}

static struct request writing(const char *path, uint32_t facts)
{
    struct stat info;
    bool exists = lstat(path, &info) == 0 && S_ISREG(info.st_mode);
    return (struct request){.operation = exists ? OP_WRITE : OP_CREATE,
                            .target = path,
                            .facts = facts | (exists ? FACT_TRUNCATES : FACT_MISSING)};
}

bool act_place(const struct actor *actor, const char *staged, const char *path, uint32_t facts,
               const char *reason)
{
    struct change change = {0};
    int code = begin(actor, writing(path, facts), &change) ?: staged_rename(staged, path);
    if (decision_grants(change.event.verdict.decision))
        reason = code ? "what git wrote could not be put in place" : NULL;
    return conclude(actor, &change, code, reason);
}

/* An empty file does not count: sandboxes leave those as mount points. */
static bool has_contents(const char *path)
{
    struct stat info;
    return lstat(path, &info) == 0 && !S_ISDIR(info.st_mode) && info.st_size > 0;
}

bool act_put_back(const struct actor *actor, const char *path, const struct version *version)
{
    if (has_contents(path))
        return false;
    struct change change = {0};
    /* The user's file matters more than a record of its return, so a failure of either does not stop it. */
    begin(actor, writing(path, FACT_KNOWN), &change);
    int code = decision_grants(change.event.verdict.decision) ? version_write(path, version) : EACCES;
    return conclude(actor, &change, code, code ? "the deleted file could not be put back" : NULL);
}

void act_revoke_deletion(const struct actor *actor, const char *path, const struct version *version)
{
    if (has_contents(path))
        return;
    struct change denial = {0};
    record(actor, (struct request){.operation = OP_DELETE, .target = path}, &denial);
    bool back = act_put_back(actor, path, version);
    conclude(actor, &denial, EACCES,
             back ? "git removed it, and it was put back when the session ended"
                  : "git removed it, and it could NOT be put back: restore it with `agenttrace undo`");
}
