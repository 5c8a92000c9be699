/* Opens each FILE under a seccomp filter of its own, and prints 0 or the errno value for it.
 *
 *     filtered calls|addresses FILE...
 *
 * The filter kills the process for an openat2, or for a call from outside the C library's part of memory. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define LOAD(offset) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)
#define KILL_OR_ALLOW \
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

int main(int argc, char **argv)
{
    if (argc < 3)
        errx(2, "usage: filtered calls|addresses FILE...");
    const uint32_t library = (uint32_t)((uintptr_t)open >> 32);
    struct sock_filter calls[] = {LOAD(offsetof(struct seccomp_data, nr)),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat2, 0, 1), KILL_OR_ALLOW};
    struct sock_filter addresses[] = {LOAD(offsetof(struct seccomp_data, instruction_pointer) + 4),
                                      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, library - 1, 1, 0), KILL_OR_ALLOW};
    const struct sock_fprog filter = {sizeof calls / sizeof *calls,
                                      strcmp(argv[1], "calls") == 0 ? calls : addresses};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0)
        err(2, "install a filter");
    for (int i = 2; i < argc; i++)
        printf("%d\n", open(argv[i], O_RDONLY | O_CREAT, 0600) < 0 ? errno : 0);
    return 0;
}
