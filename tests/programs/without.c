/* without FEATURE COMMAND...: runs the command as on a host that lacks or forbids the feature. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The call fails if its argument is `value`, or with -1 always. */
static const struct feature {
    const char *name;
    unsigned call, argument;
    int value, error;
} features[] = {
    {"ptrace", SYS_ptrace, 0, -1, EPERM},
    {"pidfd_getfd", SYS_pidfd_getfd, 0, -1, EPERM},
    {"leases", SYS_fcntl, 1, F_SETLEASE, EINVAL},
    {"netlink", SYS_socket, 0, AF_NETLINK, EPROTONOSUPPORT},
    {"seccomp-flags", SYS_seccomp, 1, SECCOMP_FILTER_FLAG_SPEC_ALLOW, EINVAL},
};

int main(int argc, char **argv)
{
    const struct feature *it = features, *end = features + sizeof features / sizeof *features;
    while (argc >= 3 && it < end && strcmp(it->name, argv[1]) != 0)
        it++;
    if (argc < 3 || it == end)
        return 2;
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, it->call, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
                 offsetof(struct seccomp_data, args) + it->argument * sizeof(__u64)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, it->value, 0, it->value >= 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | it->error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {.len = sizeof code / sizeof code[0], .filter = code};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
        execv(argv[2], argv + 2);
    perror("without");
    return 2;
}
