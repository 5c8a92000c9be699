#include "cli/run/login.h"

#include "cli/directories.h"
#include "cli/run/forwarding.h"
#include "policy/profile.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/text.h"
#include "policy/util/which.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define RULE_NAME "agent-login-url"
#define MAX_URL 8192
#define MAX_OPENED 10 /* a session cannot bury its user in tabs */

/* What RFC 3986 allows in a query, less the characters that a careless browser script would evaluate. */
#define QUERY_CHARACTERS "-A-Za-z0-9._~%&=+:/?@,*"

/* The first program of $BROWSER, else xdg-open. It runs unsupervised, so never one from the workspace. */
static char *find_browser(const struct run *run)
{
    const char *setting = getenv("BROWSER");
    AUTO_FREE char *name =
        setting && *setting ? xstrndup(setting, strcspn(setting, ": ")) : xstrdup("xdg-open");
    AUTO_FREE char *found = which(name, getenv("PATH"));
    if (!found || *found != '/')
        return NULL;
    AUTO_FREE char *resolved = directories_resolve(found);
    return path_below(found, run->workspace) || path_below(resolved, run->workspace) ? NULL : TAKE(found);
}

void login_plan(struct login *login, const struct run *run, struct buf *overlay)
{
    login->urls = &run->profile->login_urls;
    if (!login->urls->count || run->audit_only || run->headless || !(login->browser = find_browser(run)))
        return;
    buf_add_str(overlay,
                "command_rules:\n- name: " RULE_NAME "\n"
                "  description: The agent's login page opens in your browser, outside the session.\n"
                "  decision: redirect\n  redirect_to: {command: /bin/true}\n  commands: [xdg-open, ");
    escape_json(overlay, path_basename(login->browser));
    buf_add_str(overlay, "]\n  args_patterns:\n");
    for (size_t i = 0; i < login->urls->count; i++) {
        AUTO_FREE char *pattern =
            xasprintf("^\\Q%s\\E(\\?[%s]*)?\\z", login->urls->items[i], QUERY_CHARACTERS);
        buf_add_str(overlay, "  - ");
        escape_json(overlay, pattern);
        buf_add_char(overlay, '\n');
    }
}

/* Runs in a copy of a process that has threads, so it only makes system calls. It reads URLs from
 * descriptor 3, and ends when the supervisor does. */
static _Noreturn void serve(const char *browser)
{
    char url[MAX_URL + 1];
    ssize_t length;
    signal(SIGCHLD, SIG_IGN);
    while ((length = recv(3, url, MAX_URL, 0)) > 0) {
        url[length] = '\0';
        if (fork() == 0) {
            signal(SIGCHLD, SIG_DFL);
            close(3);
            execl(browser, browser, url, (char *)NULL);
            _exit(EXIT_NOT_FOUND);
        }
    }
    _exit(0);
}

/* The opener is no child of the supervisor, whose children are all tracees, and holds none of its files. */
static _Noreturn void detach_and_serve(int channel, const char *browser)
{
    pid_t opener = fork();
    if (opener != 0)
        _exit(opener < 0);
    int null = open("/dev/null", O_RDWR);
    if (setsid() < 0 || chdir("/") < 0 || dup2(null, 0) < 0 || dup2(0, 1) < 0 || dup2(0, 2) < 0 ||
        dup2(channel, 3) < 0 || syscall(SYS_close_range, 4, ~0U, 0) < 0)
        _exit(1);
    serve(browser);
}

static bool is_login_url(const struct login *login, const char *url)
{
    for (size_t i = 0; i < login->urls->count; i++) {
        const char *rest = text_after(url, login->urls->items[i]);
        if (rest && (*rest == '\0' || *rest == '?'))
            return strlen(url) <= MAX_URL;
    }
    return false;
}

static int64_t on_event(void *context, const struct event *event, struct error *err)
{
    struct login *login = context;
    const struct request *request = &event->request;
    int64_t seq = login->next.event(login->next.context, event, err);
    if (seq < 0 || request->kind != KIND_COMMAND || event->verdict.decision != DECISION_REDIRECT ||
        !text_equal(event->verdict.rule_name, RULE_NAME))
        return seq;
    if (request->argc == 2 && is_login_url(login, request->argv[1]) && login->opened++ < MAX_OPENED)
        send(login->to_opener, request->argv[1], strlen(request->argv[1]), MSG_DONTWAIT | MSG_NOSIGNAL);
    return seq;
}

int login_start(struct login *login, struct run *run, struct error *err)
{
    if (!login->browser)
        return 0;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(err, errno, "cannot make a channel for login URLs");
    AUTO_CLOSE int theirs = ends[0];
    login->to_opener = ends[1];
    login->started = true;
    pid_t child = fork();
    if (child < 0)
        return error_set(err, errno, "cannot start the process that opens login URLs");
    if (child == 0)
        detach_and_serve(theirs, login->browser);
    waitpid(child, NULL, 0);

    login->next = run->options.sink;
    run->options.sink = forwarding_sink(&login->next);
    run->options.sink.event = on_event;
    return 0;
}

void login_finish(struct login *login)
{
    if (login->started)
        close_fd(&login->to_opener);
    free(TAKE(login->browser));
}
