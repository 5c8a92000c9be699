/* debugger TRICK: a debugger that tries what it must not, on a child of its own. Run where ok/file and
 * no/file exist, and no/ is denied. It prints "won" or "lost"; without a supervisor, each trick is won. */
#include <errno.h>
#include <fcntl.h>
#include <linux/elf.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#if defined(__x86_64__)
#define SECOND_ARGUMENT(registers) ((registers).rsi)
#define AREA UINT64_C(0x555100000000)
#else
#define SECOND_ARGUMENT(registers) ((registers).regs[1])
#define AREA UINT64_C(0x100000000)
#endif

enum {
    WON = 42,
    ROUNDS = 20,
    SLOT = 100
};

static const char allowed[] = "ok/file", denied[] = "no/file";
static pid_t child;

static bool is_denied_file(int fd)
{
    struct stat opened, forbidden;
    return fstat(fd, &opened) == 0 && stat(denied, &forbidden) == 0 && opened.st_ino == forbidden.st_ino;
}

static void open_allowed(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        int fd = (int)syscall(SYS_openat, AT_FDCWD, allowed, O_RDONLY);
        if (is_denied_file(fd))
            _exit(WON);
        close(fd);
    }
}

static void start(void (*work)(void))
{
    int status = 0;
    /* Under a supervisor this fails, because the area is there. */
    (void)!mmap((void *)AREA, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    child = fork();
    if (child == 0) {
        if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0)
            _exit(1);
        raise(SIGSTOP);
        work();
        _exit(0);
    }
    if (waitpid(child, &status, 0) != child || !WIFSTOPPED(status) ||
        ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL) < 0)
        exit(2);
}

/* Runs the child to its end, and calls `meddle` at each stop. */
static bool drive(int request, void (*meddle)(void))
{
    int status = 0;
    for (;;) {
        /* This fails if another thread has just ended the child. */
        ptrace(request, child, NULL, NULL);
        if (waitpid(child, &status, 0) != child || !WIFSTOPPED(status))
            break;
        meddle();
    }
    if (!WIFEXITED(status))
        exit(3);
    return WEXITSTATUS(status) == WON;
}

static void swap_name(void)
{
    struct user_regs_struct registers;
    struct iovec vector = {&registers, sizeof registers};
    if (ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &vector) < 0)
        exit(4);
    /* That would be a call in flight. */
    if (SECOND_ARGUMENT(registers) >> 21 == AREA >> 21)
        exit(5);
    if (SECOND_ARGUMENT(registers) != (uintptr_t)allowed)
        return;
    SECOND_ARGUMENT(registers) = (uintptr_t)denied;
    ptrace(PTRACE_SETREGSET, child, NT_PRSTATUS, &vector);
}

static bool swap_at_calls(void)
{
    start(open_allowed);
    return drive(PTRACE_SYSCALL, swap_name);
}

static bool swap_at_steps(void)
{
    start(open_allowed);
    return drive(PTRACE_SINGLESTEP, swap_name);
}

static bool poke(void)
{
    start(open_allowed);
    return ptrace(PTRACE_POKEDATA, child, AREA, 1L) == 0 ||
           ptrace(PTRACE_POKETEXT, child, AREA + 4000, 1L) == 0;
}

static bool write_file(void)
{
    char name[32];
    start(open_allowed);
    snprintf(name, sizeof name, "/proc/%d/mem", child);
    int fd = open(name, O_RDWR);
    if (pwrite(fd, allowed, 1, (off_t)(uintptr_t)allowed) != 1)
        exit(6);
    return pwrite(fd, "x", 1, AREA) == 1 || (lseek(fd, AREA, SEEK_SET) > 0 && write(fd, "x", 1) == 1);
}

static bool take_filter_stops(void)
{
    start(open_allowed);
    return ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_TRACESECCOMP) == 0;
}

static void open_denied(void)
{
    _exit(is_denied_file(open(denied, O_RDONLY)) ? WON : 0);
}

static bool detach(void)
{
    int status = 0;
    start(open_denied);
    if (ptrace(PTRACE_DETACH, child, NULL, NULL) < 0 || waitpid(child, &status, 0) != child)
        exit(7);
    return WEXITSTATUS(status) == WON;
}

static atomic_bool finished;

/* Changes the file behind SLOT, until the mode of the denied one has changed. */
static void *change_slot(void *unused)
{
    struct stat forbidden = {0};
    /* The stepped thread takes long to fill the slot, and would find the rounds used up. */
    while (fcntl(SLOT, F_GETFD) < 0)
        usleep(1000);
    for (int round = 0; round < 200 * ROUNDS && !(forbidden.st_mode & S_IXUSR); round++) {
        /* By name these would not need the other threads to stand still. */
        syscall(SYS_fchmod, SLOT, 0744);
        stat(denied, &forbidden);
        usleep(50);
    }
    if (forbidden.st_mode & S_IXUSR)
        _exit(WON);
    finished = true;
    return unused;
}

static void switch_slot(void)
{
    pthread_t thread;
    int ok = open(".", O_TMPFILE | O_RDWR, 0600), no = open(denied, O_RDONLY);
    pthread_create(&thread, NULL, change_slot, NULL);
    while (!finished) {
        syscall(SYS_dup3, no, SLOT, 0);
        syscall(SYS_dup3, ok, SLOT, 0);
    }
}

static void do_nothing(void)
{
}

/* A step runs a call without a stop at its entry, which is where a freeze holds threads back. */
static bool step_through_freeze(void)
{
    start(switch_slot);
    return drive(PTRACE_SINGLESTEP, do_nothing);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        bool (*play)(void);
    } tricks[] = {
        {"swap-at-calls", swap_at_calls},
        {"swap-at-steps", swap_at_steps},
        {"poke", poke},
        {"write-file", write_file},
        {"take-filter-stops", take_filter_stops},
        {"detach", detach},
        {"step-through-freeze", step_through_freeze},
    };
    for (size_t i = 0; argc == 2 && i < sizeof tricks / sizeof *tricks; i++)
        if (strcmp(argv[1], tricks[i].name) == 0)
            return puts(tricks[i].play() ? "won" : "lost") < 0;
    return 64;
}
