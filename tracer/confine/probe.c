#include "tracer/confine/probe.h"

#include "policy/policy.h"
#include "tracer/confine/landlock.h"
#include "tracer/confine/privileges.h"
#include "tracer/decode/peers.h"
#include "tracer/tracer.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <string.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum {
    PROBE_TIMEOUT_MS = 30000
};

int probe_run(probe_function *probe, struct error *err)
{
    struct error *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return error_set(err, errno, "cannot map memory for the probe");

    signal(SIGCHLD, SIG_DFL); /* if it came in ignored, there would be no status to wait for */
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(probe(shared) < 0);
    bool ran = child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child;
    if (!ran)
        error_fill(err, errno, "cannot run the probe");
    else if (WIFSIGNALED(status))
        error_fill(err, 0, "the probe was killed by %s", signal_name(WTERMSIG(status)));
    else
        *err = *shared;
    munmap(shared, sizeof *shared);
    return ran && status == 0 ? 0 : -1;
}

int probe_ptrace(struct error *err)
{
    pid_t child = fork();
    if (child < 0)
        return error_set(err, errno, "cannot fork");
    if (child == 0) {
        sleep(PROBE_TIMEOUT_MS / 1000);
        _exit(0);
    }
    int status, result = 0;
    if (ptrace(PTRACE_SEIZE, child, 0, PTRACE_O_EXITKILL | PTRACE_O_TRACESECCOMP) < 0 ||
        ptrace(PTRACE_INTERRUPT, child, 0, 0) < 0 || waitpid(child, &status, 0) < 0)
        result = error_set(err, errno, "cannot trace a child process");
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    return result;
}

/* With no tracer attached, a call that would stop fails with ENOSYS. */
int probe_seccomp(struct error *err)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    int failure = filter ? seccomp_rule_add(filter, SCMP_ACT_TRACE(0), SCMP_SYS(getppid), 0) : -ENOMEM;
    if (!failure)
        failure = seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
    if (!failure)
        failure = seccomp_load(filter);
    seccomp_release(filter);
    /* libseccomp falls back on prctl(), which the tracer does not. */
    if (!failure && syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) < 0 && errno != EFAULT)
        failure = -errno;
    if (failure)
        return error_set(err, -failure, "cannot install a seccomp filter");
    return syscall(SYS_getppid) < 0 ? 0 : error_set(err, 0, "a filtered call ran");
}

static int64_t count_event(void *context, const struct event *event, struct error *err)
{
    (void)event, (void)err;
    return ++*(int64_t *)context;
}

static void ignore_result(void *context, int64_t seq, int code)
{
    (void)context, (void)seq, (void)code;
}

static void ignore_note(void *context, int64_t seq, enum note_kind kind, const char *text)
{
    (void)context, (void)seq, (void)kind, (void)text;
}

static void ignore_start(void *context, const struct process_image *image)
{
    (void)context, (void)image;
}

static void ignore_end(void *context, uint64_t id, int64_t end_ns, int wait_status)
{
    (void)context, (void)id, (void)end_ns, (void)wait_status;
}

static int supervise_own_binary(const struct tracer_options *options, struct error *err)
{
    AUTO_FREE char *binary = realpath("/proc/self/exe", NULL);
    if (!binary)
        return error_set(err, errno, "cannot resolve /proc/self/exe");
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0)
        return error_set(err, errno, "cannot open /dev/null");

    char option[] = "--version";
    struct launch launch = {
        .argv = (char *[]){binary, option, NULL},
        .envp = (char *[]){NULL},
        .cwd = "/",
        .stdio = {null, null, null},
        .detached = true,
        .timeout_ms = PROBE_TIMEOUT_MS,
    };
    struct tracer *tracer;
    if (tracer_new(options, &tracer, err) < 0)
        return -1;
    struct outcome outcome;
    int result = tracer_run(tracer, &launch, &outcome, err);
    tracer_free(tracer);
    if (result == 0 && (outcome.cause != END_EXITED || outcome.wait_status != 0))
        return error_set(err, 0, "a supervised command failed with wait status %#x", outcome.wait_status);
    return result;
}

int probe_pinning(struct error *err)
{
    AUTO_POLICY struct policy *policy = NULL;
    struct policy_context context = {.workspace = "/", .home = "/"};
    if (policy_load(&context, "observe", &policy, err) < 0)
        return -1;
    int64_t events = 0;
    struct tracer_options options = {
        .policy = policy,
        .sink = {.context = &events,
                 .event = count_event,
                 .result = ignore_result,
                 .note = ignore_note,
                 .image_started = ignore_start,
                 .image_ended = ignore_end},
    };
    if (supervise_own_binary(&options, err) < 0)
        return -1;
    return events > 0 ? 0 : error_set(err, 0, "a supervised command ran, and none of its calls was seen");
}

int probe_capabilities(struct error *err)
{
    if (privileges_apply(&(struct privileges){0}, err) < 0)
        return -1;
    cap_t held = cap_get_proc(), none = cap_init();
    bool dropped = held && none && cap_compare(held, none) == 0;
    cap_free(held);
    cap_free(none);
    return dropped ? 0 : error_set(err, 0, "capabilities remain after dropping them");
}

int probe_socket_lookup(struct error *err)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    AUTO_CLOSE int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (server < 0 || bind(server, (struct sockaddr *)&address, length) < 0 || listen(server, 1) < 0 ||
        getsockname(server, (struct sockaddr *)&address, &length) < 0)
        return error_set(err, errno, "cannot listen on 127.0.0.1");
    return peers_find_receiver(&(struct ip_address){AF_INET, {127, 0, 0, 1}}, ntohs(address.sin_port), false)
               ? 0
               : error_set(err, 0, "the kernel does not tell which socket listens on a port");
}

static int enter_wall(const struct wall *wall, int needed_abi, struct error *err)
{
    int abi = landlock_abi();
    if (abi == 0)
        return error_set(err, 0, "Landlock is not available");
    if (abi < needed_abi)
        return error_set(err, 0, "Landlock ABI %d is older than ABI %d", abi, needed_abi);
    return privileges_apply(&(struct privileges){0}, err) < 0 ? -1 : landlock_apply(wall, err);
}

int probe_file_wall(struct error *err)
{
    if (enter_wall(&(struct wall){.restricts_files = true}, LANDLOCK_ABI_FILES, err) < 0)
        return -1;
    AUTO_CLOSE int fd = open("/", O_RDONLY | O_CLOEXEC);
    return fd < 0 && errno == EACCES ? 0
                                     : error_set(err, 0, "a ruleset that grants nothing did not refuse /");
}

int probe_signal_scope(struct error *err)
{
    if (enter_wall(&(struct wall){.restricts_signals = true}, LANDLOCK_ABI_SIGNALS, err) < 0)
        return -1;
    return kill(getppid(), 0) < 0 && errno == EPERM ? 0 : error_set(err, 0, "a signal could leave its scope");
}

/* Some systems hand out the namespace and then withhold every capability in it, so mount something too. */
int probe_user_namespaces(struct error *err)
{
    if (privileges_apply(&(struct privileges){.keep_setfcap = true}, err) < 0)
        return -1;
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0)
        return error_set(err, errno, "cannot make a user namespace");
    if (mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return error_set(err, errno, "cannot mount in a user namespace");
    return 0;
}
