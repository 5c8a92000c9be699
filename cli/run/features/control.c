/* Requests to the supervisor: answers, grants and `stop` from outside, and `why` from inside. */
#include "audit/record/recorder.h"
#include "audit/report/summary.h"
#include "cli/control/approvals.h"
#include "cli/control/attendant.h"
#include "cli/control/live.h"
#include "cli/control/notice.h"
#include "cli/control/outside.h"
#include "cli/control/server.h"
#include "cli/directories.h"
#include "policy/revision.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/path.h"
#include "policy/util/text.h"
#include "policy/util/which.h"

#include <fcntl.h>
#include <jansson.h>
#include <signal.h>

enum {
    DEFAULT_APPROVAL_TIMEOUT_MS = 2 * 60 * 1000
};

struct control {
    struct run *run;
    int64_t approval_timeout_ms;
    char *approver; /* resolved */
    struct server *outside;
    struct attendant *attendant;
};

static const struct cli_option options[] = {
    {.name = "ask",
     .configurable = true,
     .help = "Ask instead of denying, wherever no rule but the default applies"},
    {.name = "approval-timeout",
     .value = "DURATION",
     .configurable = true,
     .help = "How long a call waits for 'agenttrace approve' when its rule sets no timeout (default: 2m)"},
    {.name = "approver",
     .value = "PROGRAM",
     .configurable = true,
     .help =
         "Run this outside the session for each question; it reads JSON and prints yes, no, always or never"},
    {.name = "notify",
     .value = "WAY",
     .choices = NOTICE_WAYS,
     .repeatable = true,
     .configurable = true,
     .help = "Announce a question only in these ways (default: all that work here)"},
    {.name = "fixed-policy",
     .configurable = true,
     .help = "Accept no 'agenttrace allow', and keep the Landlock wall tight"},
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

/* The session cannot open the socket's directory, so this check is a second defence. The peer must be alive
 * and untraced: a process of the session that connected and then died would no longer be known to the tracer,
 * and a traced one may be the agent of another session. */
static bool may_control(const struct control *control, const struct ucred *peer)
{
    if (peer->uid != geteuid() && peer->uid != 0)
        return false;
    if (peer->pid == 0) /* from outside our pid namespace, which the session cannot leave */
        return true;
    return !tracer_owns(control->run->tracer, peer->pid) && process_is_untraced(peer->pid);
}

static void list_questions(const struct control *control, struct buf *answer)
{
    json_auto_t *questions = approvals_list(control->run->approvals);
    AUTO_FREE char *text = json_dumps(questions, JSON_COMPACT);
    buf_add_str(answer, text ?: "[]");
}

static int serve_outside(void *context, const struct ucred *peer, const char *request, struct buf *answer,
                         struct error *err)
{
    const struct control *control = context;
    if (!may_control(control, peer))
        return error_set(err, 0, "only the session's user may do this, from outside any session or debugger");
    if (text_equal(request, CONTROL_LIST)) {
        list_questions(control, answer);
        return 0;
    }
    if (text_equal(request, CONTROL_STOP))
        return kill(getpid(), SIGTERM) < 0 ? error_set(err, errno, "cannot stop the session") : 0;
    if (text_after(request, CONTROL_GRANT)) {
        AUTO_STRV struct strv words = {0};
        strv_from_json(text_after(request, CONTROL_GRANT), &words);
        return live_grant(control->run, &words, peer->pid, answer, err);
    }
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
    AUTO_FREE char *found = which("agenttrace", getenv("PATH"));
    AUTO_FREE char *resolved = found ? realpath(found, NULL) : NULL;
    const char *program =
        resolved && text_equal(resolved, directories_binary()) ? "agenttrace" : directories_binary();
    return summary_latest_denials(recorder_database(run->recorder), *subject ? subject : NULL,
                                  run->fixed_by ? NULL : program, answer, err);
}

static int tick(void *context)
{
    const struct control *control = context;
    int expiry_ms = approvals_expire(control->run->approvals);
    int errand_ms = attendant_tick(control->attendant);
    return expiry_ms < 0 || (errand_ms >= 0 && errand_ms < expiry_ms) ? errand_ms : expiry_ms;
}

static void wake(void *server)
{
    server_wake(server);
}

/* Leaves all that the user's next commands read on disk. Without the file they merely wake the supervisor. */
static void leave_state(const struct control *control)
{
    AUTO_FREE char *path = path_child(control->run->session_directory, CONTROL_SUSPENDED);
    AUTO_BUF struct buf questions = {0};
    struct error ignored;
    list_questions(control, &questions);
    (void)!recorder_flush(control->run->recorder, &ignored);
    if (file_replace(path, questions.data, questions.length, 0600, &ignored) < 0)
        unlink(path);
}

static int begin_suspension(void *context)
{
    const struct control *control = context;
    int listener = server_hold(control->outside);
    approvals_pause(control->run->approvals, true);
    leave_state(control);
    return listener;
}

static void serve_in_suspension(void *context)
{
    const struct control *control = context;
    server_serve_waiting(control->outside);
    leave_state(control);
}

static void end_suspension(void *context)
{
    const struct control *control = context;
    AUTO_FREE char *path = path_child(control->run->session_directory, CONTROL_SUSPENDED);
    unlink(path);
    approvals_pause(control->run->approvals, false);
    server_release(control->outside);
}

static const char *why_fixed(const struct run *run)
{
    if (arguments_flag(run->arguments, "fixed-policy"))
        return "--fixed-policy";
    if (strv_contains(arguments_values(run->arguments, "require"), "landlock"))
        return "--require landlock";
    return run->headless ? "being headless" : NULL;
}

static int add_layers(struct run *run, void *state, struct error *err)
{
    struct control *control = state;
    run->fixed_by = why_fixed(run);
    const char *name = arguments_value(run->arguments, "approver");
    AUTO_FREE char *found = name ? which(name, getenv("PATH")) : NULL;
    if (name && (!found || !(control->approver = realpath(found, NULL))))
        return run_fail(EXIT_USAGE, err, 0,
                        "--approver: found no program '%s'; it takes one executable file, without arguments",
                        name);
    if (name)
        policy_protect(run->draft, &(struct protection){.path = control->approver});
    /* With nobody to ask, a denial says more than a question that is refused. */
    if (arguments_flag(run->arguments, "ask") && (!run->headless || name))
        policy_ask_by_default(run->draft);
    return 0;
}

/* Scripts load modules from their own directory, so protecting the file alone would not do. */
static int check_approver(const struct run *run, const char *approver, struct error *err)
{
    AUTO_FREE char *directory = xstrndup(approver, (size_t)(path_basename(approver) - approver) - 1);
    if (run->audit_only || !outside_is_writable(run->policy, directory))
        return 0;
    return run_fail(
        EXIT_BAD_POLICY, err, 0,
        "--approver: %s runs outside the session, but the session can write its directory; move it to %s",
        approver, directories_config());
}

static int prepare(struct run *run, void *state, struct error *err)
{
    struct control *control = state;
    control->run = run;
    control->approval_timeout_ms = DEFAULT_APPROVAL_TIMEOUT_MS;
    run->options.approval = (struct approval_hook){.context = control, .ask = ask, .withdraw = withdraw};
    run->options.query = (struct query_hook){.context = control, .answer = serve_inside};
    run->options.suspension =
        (struct suspension_hook){control, begin_suspension, serve_in_suspension, end_suspension};
    run_setenv(run, SESSION_VARIABLE, run->session_id);
    run_setenv(run, BINARY_VARIABLE, directories_binary());
    int status = control->approver ? check_approver(run, control->approver, err) : 0;
    return status
               ?: arguments_duration(run->arguments, "approval-timeout", &control->approval_timeout_ms, err);
}

static void describe(const struct run *run, void *state, struct buf *out)
{
    const struct control *control = state;
    buf_printf(out, "live grants: %s%s\n", run->fixed_by ? "refused, because of " : "accepted",
               run->fixed_by ?: "");
    if (control->approver)
        buf_printf(out, "approver: %s\n", control->approver);
}

static int start(struct run *run, void *state, struct error *err)
{
    (void)err;
    struct control *control = state;
    run->approvals = approvals_new(&(struct approvals_options){.sink = &run->options.sink,
                                                               .policy = run->policy,
                                                               .masker = run->masker,
                                                               .timeout_ms = control->approval_timeout_ms});
    control->attendant = attendant_new(run, control->approver);
    return 0;
}

static int listen_outside(struct control *control, struct error *err)
{
    const char *directory = control->run->session_directory;
    AUTO_CLOSE int dirfd = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dirfd < 0)
        return error_set(err, errno, "cannot open %s", directory);
    struct control_address address = control_address_in(dirfd);
    struct server_handlers handlers = {.context = control, .request = serve_outside, .tick = tick};
    if (server_start(&address, &handlers, &control->outside, err) < 0)
        return error_prefix(err, "%s", directory);
    return 0;
}

static bool asks_questions(const struct policy *policy)
{
    for (size_t i = 0; i < policy_rule_count(policy); i++)
        if (rule_describe(policy_rule_at(policy, i)).decision == DECISION_APPROVE)
            return true;
    return policy_settings(policy)->ask;
}

/* Some file systems hold no sockets. The rules do not depend on this one, so the run goes on. */
static int ready(struct run *run, void *state, struct error *err)
{
    struct control *control = state;
    if (listen_outside(control, err) < 0) {
        cli_say("'approve', 'allow' and 'stop' cannot reach this session, so approvals are denied: %s",
                err->message);
    } else if (!run->headless || control->approver) {
        approvals_attend(run->approvals, wake, control->outside);
        if (!run->audit_only && !run->headless && asks_questions(run->policy))
            run_say(run,
                    "some calls will wait for your answer: run 'agenttrace approve %s' in another terminal, "
                    "or after Ctrl-Z",
                    run->session_id);
    }
    return 0;
}

/* Without the gate, a connection shows only its address. */
static int admit(const struct run *run, void *state, const struct opening *opening, struct error *err)
{
    (void)state;
    if (!opening->by_name || strv_contains(&run->layers, "gate"))
        return 0;
    return error_set(
        err, 0, "under --no-gate, names are resolved only at the start; allow the host's address instead");
}

static void finish(struct run *run, void *state)
{
    struct control *control = state;
    if (run->approvals)
        approvals_attend(run->approvals, NULL, NULL);
    if (control->outside) {
        AUTO_FREE char *path = path_child(run->session_directory, CONTROL_SOCKET);
        unlink(path);
    }
    server_stop(TAKE(control->outside));
    attendant_free(control->attendant);
    free(control->approver);
}

const struct feature feature_control = {
    .options = options,
    .state_size = sizeof(struct control),
    .layers = add_layers,
    .prepare = prepare,
    .describe = describe,
    .start = start,
    .ready = ready,
    .admit = admit,
    .finish = finish,
};
