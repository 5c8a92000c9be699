#include "tracer/gate/relay/cell.h"

#include "tracer/confine/landlock.h"
#include "tracer/confine/privileges.h"
#include "tracer/gate/messages.h"

#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

static const int allowed_calls[] = {
    SCMP_SYS(recvfrom),     SCMP_SYS(recvmsg),      SCMP_SYS(shutdown),        SCMP_SYS(setsockopt),
    SCMP_SYS(close),        SCMP_SYS(epoll_ctl),    SCMP_SYS(epoll_wait),      SCMP_SYS(epoll_pwait),
    SCMP_SYS(brk),          SCMP_SYS(munmap),       SCMP_SYS(mremap),          SCMP_SYS(madvise),
    SCMP_SYS(futex),        SCMP_SYS(getrandom),    SCMP_SYS(getpid),          SCMP_SYS(clock_gettime),
    SCMP_SYS(gettimeofday), SCMP_SYS(rt_sigreturn), SCMP_SYS(restart_syscall), SCMP_SYS(exit_group),
};

void cell_enter(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    prctl(PR_SET_NAME, RELAY_NAME);
    syscall(SYS_close_range, RELAY_CHANNEL_FD + 1, ~0U, 0);
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){descriptors.rlim_max, descriptors.rlim_max});
}

/* Any other call fails rather than kills: libraries look for optional files, and do without them. */
static int install_filter(struct error *err)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int code = filter ? 0 : -ENOMEM;
    for (size_t i = 0; i < COUNT_OF(allowed_calls) && !code; i++)
        code = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed_calls[i], 0);
    /* With an address, sendto() could connect a socket by TCP Fast Open. */
    code = code ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(sendto), 1, SCMP_A4(SCMP_CMP_EQ, 0));
    code = code
               ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1,
                                   SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
    code = code
               ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mprotect), 1,
                                   SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
    code = code ?: seccomp_load(filter);
    seccomp_release(filter);
    return code ? error_set(err, -code, "cannot install the gate's seccomp filter") : 0;
}

int cell_lock(struct error *err)
{
    int abi = landlock_abi();
    const struct wall wall = {.restricts_files = abi >= LANDLOCK_ABI_FILES,
                              .restricts_reading = true,
                              .restricts_signals = abi >= LANDLOCK_ABI_SIGNALS};
    if (privileges_apply(&(struct privileges){0}, err) < 0 || landlock_apply(&wall, err) < 0)
        return -1;
    return install_filter(err);
}
