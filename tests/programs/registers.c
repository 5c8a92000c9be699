/* Opens FILE over and over under a storm of signals, and checks after each open that the
 * registers are as the kernel leaves them. Prints how many opens it made.
 * With "fchown", it checks that call instead, beside a second thread. */
#include "tests/programs/slowness.h"

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    OPENS = 3000,
    MARK = 0x5a5a
};

static void on_alarm(int signal)
{
    (void)signal;
}

#if defined(__x86_64__)
static long checked_open(const char *path)
{
    long result = SYS_openat, dirfd = AT_FDCWD, flags = O_RDONLY;
    const char *name = path;
    register long mode __asm__("r10") = MARK;
    __asm__ volatile("syscall"
                     : "+a"(result), "+D"(dirfd), "+S"(name), "+d"(flags), "+r"(mode)
                     :
                     : "rcx", "r11", "memory");
    if (dirfd != AT_FDCWD || name != path || flags != O_RDONLY || mode != MARK)
        errx(1, "a register changed");
    return result;
}

static long checked_fchown(long fd)
{
    long result = SYS_fchown;
    register long fourth __asm__("r10") = MARK;
    register long fifth __asm__("r8") = MARK;
    register long sixth __asm__("r9") = MARK;
    __asm__ volatile("syscall"
                     : "+a"(result), "+r"(fourth), "+r"(fifth), "+r"(sixth)
                     : "D"(fd), "S"(-1L), "d"(-1L)
                     : "rcx", "r11", "memory");
    if (fourth != MARK || fifth != MARK || sixth != MARK)
        errx(1, "a register changed");
    return result;
}
#else
static long checked_open(const char *path)
{
    register long result __asm__("x0") = AT_FDCWD;
    register const char *name __asm__("x1") = path;
    register long flags __asm__("x2") = O_RDONLY;
    register long mode __asm__("x3") = MARK;
    register long spare __asm__("x7") = MARK; /* a tracer is shown another value in this one */
    register long number __asm__("x8") = SYS_openat;
    __asm__ volatile("svc #0"
                     : "+r"(result), "+r"(name), "+r"(flags), "+r"(mode), "+r"(spare), "+r"(number)
                     :
                     : "memory");
    if (name != path || flags != O_RDONLY || mode != MARK || spare != MARK || number != SYS_openat)
        errx(1, "a register changed");
    return result;
}

/* This processor has no shortcuts. */
static long checked_fchown(long fd)
{
    return fchown((int)fd, (uid_t)-1, (gid_t)-1);
}
#endif

static void *idle(void *unused)
{
    pause();
    return unused;
}

static int change_owner(const char *path)
{
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
    long fd = checked_open(path);
    for (int i = 0; i < OPENS; i++)
        if (checked_fchown(fd))
            errx(1, "fchown failed");
    return 0;
}

int main(int argc, char **argv)
{
    if (argc == 3)
        return change_owner(argv[1]);
    if (argc != 2)
        errx(2, "usage: registers FILE [fchown]");
    const struct sigaction action = {.sa_handler = on_alarm};
    const struct itimerval often = {{0, 700L * slowness()}, {0, 700}};
    sigaction(SIGALRM, &action, NULL);
    setitimer(ITIMER_REAL, &often, NULL);
    for (int i = 0; i < OPENS; i++) {
        /* A higher number would mean that an open ran twice. */
        long fd = checked_open(argv[1]);
        if (fd != 3)
            errx(1, "open returned %ld", fd);
        close((int)fd);
    }
    printf("%d\n", OPENS);
    return 0;
}
