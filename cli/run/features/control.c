/* Requests to the supervisor: approvals and `stop` from outside, and `why` from inside. */
#include "audit/record/recorder.h"
#include "audit/report/summary.h"
#include "cli/control/approvals.h"
#include "cli/control/server.h"
#include "cli/run/run.h"
#include "policy/policy.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <fcntl.h>
#include <signal.h>

enum {
    DEFAULT_APPROVAL_TIMEOUT_MS = 2 * 60 * 1000
};

struct control {
    struct run *run;
    int64_t approval_timeout_ms;
    struct server *outside;
};

static const struct cli_option options[] = {
    {.name = "approval-timeout",
     .value = "DURATION",
     .configurable = true,
     .help = "How long a call waits for 'agenttrace approve' when its rule sets no timeout (default: 2m)"},
    {0},
};

static void answer_tracer(void *context, uint64_t ticket, bool proceed)
{
    const struct control *control = context;
    tracer_answer(control->run->tracer, ticket, proceed);
}

static enum hook_answer ask(void *context, const struct event *event, int64_t seq, uint64_t ticket)
{
    struct control *control = context;
    struct approval_waiter waiter = {.context = control, .ticket = ticket, .answer = answer_tracer};
    return approvals_ask(control->run->approvals, event, seq, &waiter);
}

static void withdraw(void *context, uint64_t ticket)
{
    struct control *control = context;
    approvals_withdraw(control->run->approvals, control, ticket);
}

/* The socket's directory is closed to the session, so this is a second line. A process of the session that
 * connected and then died is no longer the tracer's, hence the demand that the peer be alive. Refusing every
 * traced process also keeps out the agents of other sessions. */
static bool may_control(const struct control *control, const struct ucred *peer)
{
    if (peer->uid != geteuid() && peer->uid != 0)
        return false;
    if (peer->pid == 0) /* from outside our pid namespace, which the session cannot leave */
        return true;
    return !tracer_owns(control->run->tracer, peer->pid) && process_is_untraced(peer->pid);
}

static void list_questions(struct approvals *approvals, struct buf *answer)
{
    AUTO_STRV struct strv questions = {0};
    approvals_list(approvals, &questions);
    for (size_t i = 0; i < questions.count; i++)
        buf_add(answer, questions.items[i], strlen(questions.items[i]) + 1);
}

static int serve_outside(void *context, const struct ucred *peer, const char *request, struct buf *answer,
                         struct error *err)
{
    const struct control *control = context;
    if (!may_control(control, peer))
        return error_set(err, 0, "only the session's user may do this, from outside any session or debugger");
    if (text_equal(request, CONTROL_LIST)) {
        list_questions(control->run->approvals, answer);
        return 0;
    }
    if (text_equal(request, CONTROL_STOP))
        return kill(getpid(), SIGTERM) < 0 ? error_set(err, errno, "cannot stop the session") : 0;

    const char *rest = text_after(request, CONTROL_ANSWER);
    char *word = NULL;
    uint64_t id = rest ? strtoull(rest, &word, 10) : 0;
    if (!word || *word != ' ')
        return error_set(err, 0, "the supervisor does not know this request; is it another version?");
    return approvals_answer(control->run->approvals, id, word + 1, err);
}

static int serve_inside(void *context, const char *subject, struct buf *answer, struct error *err)
{
    const struct run *run = ((const struct control *)context)->run;
    if (recorder_flush(run->recorder, err) < 0)
        return -1;
    return summary_latest_denials(recorder_database(run->recorder), *subject ? subject : NULL, answer, err);
}

static int expire(void *context)
{
    const struct control *control = context;
    return approvals_expire(control->run->approvals);
}

static void wake(void *server)
{
    server_wake(server);
}

static int prepare(struct run *run, void *state, struct error *err)
{
    struct control *control = state;
    control->run = run;
    control->approval_timeout_ms = DEFAULT_APPROVAL_TIMEOUT_MS;
    run->options.approval = (struct approval_hook){.context = control, .ask = ask, .withdraw = withdraw};
    run->options.query = (struct query_hook){.context = control, .answer = serve_inside};
    run_setenv(run, SESSION_VARIABLE, run->session_id);
    return arguments_duration(run->arguments, "approval-timeout", &control->approval_timeout_ms, err);
}

static int start(struct run *run, void *state, struct error *err)
{
    (void)err;
    const struct control *control = state;
    run->approvals = approvals_new(&(struct approvals_options){
        .sink = &run->options.sink, .masker = run->masker, .timeout_ms = control->approval_timeout_ms});
    return 0;
}

static int listen_outside(struct control *control, struct error *err)
{
    const char *directory = control->run->session_directory;
    AUTO_CLOSE int dirfd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dirfd < 0)
        return error_set(err, errno, "cannot open %s", directory);
    struct control_address address = control_address_in(dirfd);
    struct server_handlers handlers = {.context = control, .request = serve_outside, .tick = expire};
    if (server_start(&address, &handlers, &control->outside, err) < 0)
        return error_prefix(err, "%s", directory);
    return 0;
}

static bool has_approve_rule(const struct policy *policy)
{
    for (size_t i = 0; i < policy_rule_count(policy); i++)
        if (rule_describe(policy_rule_at(policy, i)).decision == DECISION_APPROVE)
            return true;
    return false;
}

/* Some file systems hold no sockets. The rules do not depend on this one, so the run goes on. */
static int ready(struct run *run, void *state, struct error *err)
{
    struct control *control = state;
    if (listen_outside(control, err) < 0) {
        cli_say("'approve' and 'stop' cannot reach this session, so approvals are denied: %s", err->message);
    } else if (!run->headless) {
        approvals_attend(run->approvals, wake, control->outside);
        if (!run->audit_only && has_approve_rule(run->policy))
            run_say(run, "some calls will wait for approval: run 'agenttrace approve %s' in another terminal",
                    run->session_id);
    }
    return 0;
}

static void finish(struct run *run, void *state)
{
    struct control *control = state;
    if (run->approvals)
        approvals_attend(run->approvals, NULL, NULL);
    if (control->outside) {
        AUTO_FREE char *path = xasprintf("%s/" CONTROL_SOCKET, run->session_directory);
        unlink(path);
    }
    server_stop(TAKE(control->outside));
}

const struct feature feature_control = {
    .options = options,
    .state_size = sizeof(struct control),
    .prepare = prepare,
    .start = start,
    .ready = ready,
    .finish = finish,
};
