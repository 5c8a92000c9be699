#include "policy/request.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include "policy/util/cleanup.h"

#include <assert.h>
#include <signal.h>

static const char *const kind_names[] = {"file",   "command", "network", "unix",
                                         "signal", "syscall", "policy",  "http"};
static_assert(COUNT_OF(kind_names) == KIND_COUNT, "every kind has a name");

static const char *const operation_names[] = {
    "read",   "list",    "write",  "create",  "delete", "rmdir",   "mkdir",   "rename",
    "link",   "symlink", "chmod",  "chown",   "mknod",  "exec",    "connect", "bind",
    "listen", "send",    "signal", "syscall", "grant",  "request",
};
static_assert(COUNT_OF(operation_names) == OP_COUNT, "every operation has a name");

#define NAMED(signal) [signal] = #signal
#define NUMBERED(number) [number] = "SIG" #number
#define TEN(tens)                                                                                  \
    NUMBERED(tens##0), NUMBERED(tens##1), NUMBERED(tens##2), NUMBERED(tens##3), NUMBERED(tens##4), \
        NUMBERED(tens##5), NUMBERED(tens##6), NUMBERED(tens##7), NUMBERED(tens##8), NUMBERED(tens##9)
static const char *const signal_names[] = {
    NUMBERED(0),    NAMED(SIGHUP),  NAMED(SIGINT),    NAMED(SIGQUIT), NAMED(SIGILL),    NAMED(SIGTRAP),
    NAMED(SIGABRT), NAMED(SIGBUS),  NAMED(SIGFPE),    NAMED(SIGKILL), NAMED(SIGUSR1),   NAMED(SIGSEGV),
    NAMED(SIGUSR2), NAMED(SIGPIPE), NAMED(SIGALRM),   NAMED(SIGTERM), NAMED(SIGSTKFLT), NAMED(SIGCHLD),
    NAMED(SIGCONT), NAMED(SIGSTOP), NAMED(SIGTSTP),   NAMED(SIGTTIN), NAMED(SIGTTOU),   NAMED(SIGURG),
    NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGVTALRM), NAMED(SIGPROF), NAMED(SIGWINCH),  NAMED(SIGIO),
    NAMED(SIGPWR),  NAMED(SIGSYS),  NUMBERED(32),     NUMBERED(33),   NUMBERED(34),     NUMBERED(35),
    NUMBERED(36),   NUMBERED(37),   NUMBERED(38),     NUMBERED(39),   TEN(4),           TEN(5),
    NUMBERED(60),   NUMBERED(61),   NUMBERED(62),     NUMBERED(63),   NUMBERED(64),
};

const char *request_kind_name(enum request_kind kind)
{
    return kind < KIND_COUNT ? kind_names[kind] : "unknown";
}

const char *operation_name(enum operation operation)
{
    return operation < OP_COUNT ? operation_names[operation] : "unknown";
}

const char *signal_name(int signal)
{
    return signal >= 0 && (size_t)signal < COUNT_OF(signal_names) ? signal_names[signal] : "unknown";
}

const char *request_operation_name(const struct request *request)
{
    if (request->kind == KIND_SIGNAL)
        return signal_name(request->signal);
    if ((request->kind == KIND_SYSCALL || request->operation == OP_REQUEST) && request->second)
        return request->second;
    return operation_name(request->operation);
}

char *ancestors_extend(const char *ancestors, const char *program)
{
    ancestors = ancestors ?: "";
    for (const char *line = ancestors; *line; line = strchr(line, '\n') + 1) {
        const char *rest = text_after(line, program);
        if (rest && *rest == '\n')
            return xstrdup(ancestors);
    }
    /* A name with a newline in it could pose as two programs. */
    return strchr(program, '\n') ? xstrdup(ancestors) : xasprintf("%s%s\n", ancestors, program);
}
