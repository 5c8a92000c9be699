#include "tracer/syscall/filter.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

int filter_install(const struct filter_options *options, struct error *err)
{
    const struct sock_fprog *program = &filter_programs[options->skip_reads][options->count_forks];
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_set(err, errno, "cannot set no_new_privs");
    /* The flag only saves time, and some kernels, such as gVisor's, do not know it. */
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, program) < 0 &&
        (errno != EINVAL || syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, program) < 0))
        return error_set(err, errno, "cannot install the seccomp filter");
    return 0;
}
