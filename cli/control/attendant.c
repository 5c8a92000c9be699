#include "cli/control/attendant.h"

#include "cli/control/approvals.h"
#include "cli/control/notice.h"
#include "cli/control/outside.h"
#include "cli/directories.h"
#include "policy/revision.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/text.h"

#include <fcntl.h>
#include <jansson.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define APPROVER_LOG "approver.log"

enum {
    POLL_MS = 50,
    MAX_APPROVERS = 8,
    ANSWER_LIMIT = 4096,
};

enum errand {
    ERRAND_DESKTOP,
    ERRAND_POPUP,
    ERRAND_APPROVER, /* and the next MAX_APPROVERS - 1 */
    ERRAND_COUNT = ERRAND_APPROVER + MAX_APPROVERS
};

struct helper {
    pid_t pid; /* 0: none runs */
    json_int_t question;
    int output;
};

struct attendant {
    const struct run *run;
    const char *approver;
    const char *binary;
    char *state_variable;
    struct helper helpers[ERRAND_COUNT];
    json_int_t told;     /* the user knows of the questions up to this one */
    json_int_t referred; /* and the approver of those up to this one */
};

static const int no_streams[3] = {-1, -1, -1};

struct attendant *attendant_new(const struct run *run, const char *approver)
{
    struct attendant *attendant = xmalloc(sizeof *attendant);
    /* The pop-up gets the environment of tmux's server, which may name another state directory. */
    const char *base = getenv("XDG_STATE_HOME");
    *attendant = (struct attendant){
        .run = run,
        .approver = approver,
        .binary = directories_binary(),
        .state_variable = base && base[0] == '/'
                              ? xasprintf("XDG_STATE_HOME=%s", base)
                              : xasprintf("XDG_STATE_HOME=%s/.local/state", directories_home()),
    };
    return attendant;
}

static json_int_t id_of(const json_t *question)
{
    return json_integer_value(json_object_get(question, "request"));
}

static bool is_open(const json_t *questions, json_int_t id)
{
    for (size_t i = 0; i < json_array_size(questions); i++)
        if (id_of(json_array_get(questions, i)) == id)
            return true;
    return false;
}

/* Returns whether it runs now. */
static bool send_on_errand(struct attendant *attendant, enum errand errand, const char *const *argv)
{
    struct helper *helper = &attendant->helpers[errand];
    struct error ignored; /* there are other ways to reach the user */
    int pid =
        helper->pid ? -1 : outside_start(policy_current(attendant->run->policy), argv, no_streams, &ignored);
    if (pid > 0)
        *helper = (struct helper){.pid = pid, .output = -1};
    return pid > 0;
}

/* Notification daemons read the body as markup. */
static bool show_on_desktop(struct attendant *attendant, const char *text)
{
    if (!notice_wanted(attendant->run, "desktop") || (!getenv("DISPLAY") && !getenv("WAYLAND_DISPLAY")) ||
        getenv("SSH_CONNECTION"))
        return false;
    AUTO_BUF struct buf body = {0};
    for (; *text; text++)
        buf_printf(&body, strchr("<>&\\", *text) ? "&#%d;" : "%c", *text);
    return send_on_errand(attendant, ERRAND_DESKTOP,
                          (const char *[]){"notify-send", "--app-name=agenttrace", "--",
                                           "agenttrace has a question", body.data, NULL});
}

static void tell_user(struct attendant *attendant, const json_t *question)
{
    const struct run *run = attendant->run;
    AUTO_FREE char *text = xasprintf("%s. Press Ctrl-Z and run: agenttrace approve",
                                     json_string_value(json_object_get(question, "summary")));
    if (show_on_desktop(attendant, text))
        notice_ring(run);
    else
        notice_show(run, text);
    const char *pane = getenv("TMUX_PANE");
    if (notice_wanted(run, "popup") && getenv("TMUX") && pane && !attendant->approver)
        send_on_errand(attendant, ERRAND_POPUP,
                       (const char *[]){"tmux", "display-popup", "-E", "-w", "90%", "-h", "16", "-t", pane,
                                        "env", attendant->state_variable, attendant->binary, "approve",
                                        "--once", run->session_id, NULL});
}

static void start_approver(struct attendant *attendant, struct helper *helper, json_t *question)
{
    const struct run *run = attendant->run;
    json_object_set_new(question, "session", json_string(run->session_id));
    json_object_set_new(question, "workspace", json_string(run->workspace));
    AUTO_FREE char *log_path = xasprintf("%s/" APPROVER_LOG, run->session_directory);
    AUTO_CLOSE int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    AUTO_CLOSE int input = memfd_create("question", MFD_CLOEXEC);
    AUTO_CLOSE int output = memfd_create("answer", MFD_CLOEXEC);
    struct error err;
    int pid = input < 0 || output < 0 || json_dumpfd(question, input, JSON_COMPACT) < 0 ||
                      write(input, "\n", 1) < 0 || lseek(input, 0, SEEK_SET) < 0
                  ? error_set(&err, errno, "cannot pass a question on")
                  : outside_start(policy_current(run->policy), (const char *[]){attendant->approver, NULL},
                                  (int[]){input, output, log}, &err);
    if (pid > 0)
        *helper = (struct helper){.pid = pid, .question = id_of(question), .output = take_fd(&output)};
    else
        dprintf(log, "agenttrace: %s\n", err.message);
}

/* Anything but a clear answer from a program that succeeded leaves the question to the user. */
static void take_answer(const struct attendant *attendant, const struct helper *helper)
{
    AUTO_BUF struct buf text = {0};
    struct error ignored;
    if (lseek(helper->output, 0, SEEK_SET) < 0 || fd_read_all(helper->output, ANSWER_LIMIT, &text) < 0)
        return;
    while (text.length && strchr(" \t\r\n", text.data[text.length - 1]))
        buf_truncate(&text, text.length - 1);
    (void)!approvals_answer(attendant->run->approvals, (uint64_t)helper->question, buf_str(&text), &ignored);
}

static void collect(struct attendant *attendant, struct helper *helper, int options)
{
    int status = -1;
    if (!helper->pid || TEMP_FAILURE_RETRY(waitpid(helper->pid, &status, options)) == 0)
        return;
    if (helper->question && status == 0)
        take_answer(attendant, helper);
    close_fd(&helper->output);
    *helper = (struct helper){0};
}

static void refer_to_approver(struct attendant *attendant, const json_t *questions)
{
    struct helper *helper = attendant->helpers + ERRAND_APPROVER, *end = attendant->helpers + ERRAND_COUNT;
    for (size_t i = 0; i < json_array_size(questions); i++) {
        json_t *question = json_array_get(questions, i);
        while (helper < end && helper->pid)
            helper++;
        if (helper < end && id_of(question) > attendant->referred) {
            attendant->referred = id_of(question);
            start_approver(attendant, helper, question);
        }
    }
}

int attendant_tick(struct attendant *attendant)
{
    for (size_t i = 0; i < ERRAND_COUNT; i++)
        collect(attendant, &attendant->helpers[i], WNOHANG);
    json_auto_t *questions = approvals_list(attendant->run->approvals);
    size_t count = json_array_size(questions);
    /* While an earlier question waits, the user has been called already. */
    if (count && id_of(json_array_get(questions, 0)) > attendant->told)
        tell_user(attendant, json_array_get(questions, 0));
    if (count)
        attendant->told = id_of(json_array_get(questions, count - 1));
    if (attendant->approver)
        refer_to_approver(attendant, questions);

    bool busy = false;
    for (const struct helper *helper = attendant->helpers; helper < attendant->helpers + ERRAND_COUNT;
         helper++) {
        if (helper->question && !is_open(questions, helper->question))
            kill(-helper->pid, SIGKILL);
        busy |= helper->pid != 0;
    }
    return busy ? POLL_MS : -1;
}

void attendant_free(struct attendant *attendant)
{
    if (!attendant)
        return;
    for (struct helper *helper = attendant->helpers; helper < attendant->helpers + ERRAND_COUNT; helper++) {
        helper->question = 0;
        if (helper->pid)
            kill(-helper->pid, SIGKILL);
        collect(attendant, helper, 0);
    }
    free(attendant->state_variable);
    free(attendant);
}
