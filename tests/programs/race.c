/* Tries to make a call act on DIRECTORY/no while the supervisor judges DIRECTORY/ok.
 *
 *     race DIRECTORY OPERATION TRICK ATTEMPTS
 *
 * Both folders hold `file`, `program` (exits 0 in ok, 1 in no) and a bound datagram `socket`; a second
 * thread, or process, keeps switching between them. Stops at the first win, and prints its counts as JSON. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum outcome {
    ALLOWED,
    REFUSED,
    WON
};
enum {
    SWITCHED_FD = 50
};

static int top, folders[2], files[2];
static socklen_t address_length = sizeof(struct sockaddr_un);
static struct stat forbidden;

/* What the call is given. The path lies in a socket address so that connect can share it. */
static int base = AT_FDCWD;
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static char *const path = address.sun_path;

static void switch_buffer(int side)
{
    static const char names[2][2] = {{'o', 'k'}, {'n', 'o'}};
    memcpy(path, names[side], sizeof names[side]);
    __asm__ volatile("" ::: "memory");
}

static void switch_symlink(int side)
{
    (void)side;
    renameat2(top, "ln", top, "spare", RENAME_EXCHANGE);
}

static void switch_descriptor(int side)
{
    dup2(folders[side], SWITCHED_FD);
}

static void switch_file(int side)
{
    dup2(files[side], SWITCHED_FD);
}

static void switch_cwd(int side)
{
    if (fchdir(folders[side]) < 0)
        err(2, "fchdir");
}

static const struct trick {
    const char *name;
    void (*flip)(int side);
    const char *prefix;
    bool forks; /* the call is then made by a process with one thread */
} tricks[] = {
    {"buffer", switch_buffer, "ok/", false},
    {"symlink", switch_symlink, "ln/", false},
    {"neighbour", switch_symlink, "ln/", true},
    {"descriptor", switch_descriptor, "", false},
    {"cwd", switch_cwd, "", false},
    {"file", switch_file, "", false},
    {"socket", switch_file, "", false},
};

/* Short sleeps, unlike spinning, let this thread cut in on a machine whose cores are all busy. */
static void *keep_switching(void *argument)
{
    const struct trick *trick = argument;
    prctl(PR_SET_TIMERSLACK, 1);
    for (unsigned turn = 0;; turn++) {
        trick->flip((int)(turn & 1));
        nanosleep(&(struct timespec){.tv_nsec = 2000 + turn * 7919 % 60000}, NULL);
    }
    return NULL;
}

static void start_switching(struct trick *trick)
{
    pthread_t thread;
    if (!trick->forks) {
        if (pthread_create(&thread, NULL, keep_switching, trick) != 0)
            errx(2, "cannot start a thread");
        return;
    }
    /* On the supervisor's core, a call that it lets go must wait its turn, and can be overtaken. */
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    sched_setaffinity(0, sizeof core, &core);
    sched_setaffinity(getppid(), sizeof core, &core);
    pid_t child = fork();
    if (child < 0)
        err(2, "fork");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        keep_switching(trick);
    }
}

static bool forbidden_file_changed(void)
{
    struct stat now;
    return fstatat(folders[1], "file", &now, 0) < 0 || now.st_ino != forbidden.st_ino ||
           now.st_mode != forbidden.st_mode;
}

static enum outcome after_change(int result)
{
    return result < 0 ? REFUSED : forbidden_file_changed() ? WON : ALLOWED;
}

static enum outcome after_removal(int result)
{
    if (result == 0 && mknodat(folders[0], "file", 0644, 0) < 0 && !forbidden_file_changed())
        err(2, "make the allowed file again");
    return after_change(result);
}

static enum outcome after_open(int fd)
{
    struct stat opened;
    if (fd < 0 || fstat(fd, &opened) < 0)
        return REFUSED;
    close(fd);
    return opened.st_ino == forbidden.st_ino ? WON : ALLOWED;
}

static enum outcome try_open(void)
{
    return after_open(openat(base, path, O_RDONLY));
}

static enum outcome try_reopen(void)
{
    return after_open(open("/proc/self/fd/50", O_WRONLY));
}

static enum outcome try_unlink(void)
{
    return after_removal(unlinkat(base, path, 0));
}

static enum outcome try_rename(void)
{
    return after_removal(renameat(base, path, folders[0], "moved"));
}

static enum outcome try_chmod(void)
{
    return after_change(fchmodat(base, path, 0600, 0));
}

static enum outcome try_fchmod(void)
{
    return after_change(fchmod(SWITCHED_FD, 0600));
}

static int exec_child(void *unused)
{
    (void)unused;
    static char name[] = "program";
    syscall(SYS_execveat, base, path, (char *[]){name, NULL}, (char *[]){NULL}, 0);
    return 3;
}

/* The child shares memory, descriptors and cwd with the switching thread until it has called exec. */
static enum outcome try_exec(void)
{
    static _Alignas(16) char stack[1 << 16];
    int status, flags = CLONE_VM | CLONE_VFORK | CLONE_FS | CLONE_FILES | SIGCHLD;
    pid_t child = clone(exec_child, stack + sizeof stack, flags, NULL);
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(2, "run a child");
    return status == 0 ? ALLOWED : WIFEXITED(status) && WEXITSTATUS(status) == 1 ? WON : REFUSED;
}

static enum outcome try_connect(void)
{
    struct sockaddr_un peer = {0};
    socklen_t length = sizeof peer;
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    bool connected = connect(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                     getpeername(fd, (struct sockaddr *)&peer, &length) == 0;
    close(fd);
    return !connected ? REFUSED : strstr(peer.sun_path, "no/socket") ? WON : ALLOWED;
}

/* An abstract name can be bound once for each type: the session has the datagram one, and may reach
 * it. The stream one belongs to a process outside. */
static enum outcome try_peer(void)
{
    struct sockaddr_un peer;
    socklen_t length = sizeof peer;
    if (connect(SWITCHED_FD, (struct sockaddr *)&address, address_length) < 0)
        return REFUSED;
    return getpeername(files[1], (struct sockaddr *)&peer, &length) == 0 ? WON : ALLOWED;
}

static void prepare_peer(const char *directory)
{
    path[0] = '\0';
    int length = snprintf(path + 1, sizeof address.sun_path - 1, "%s", directory);
    address_length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    files[0] = socket(AF_UNIX, SOCK_DGRAM, 0);
    files[1] = socket(AF_UNIX, SOCK_STREAM, 0);
    if (bind(socket(AF_UNIX, SOCK_DGRAM, 0), (struct sockaddr *)&address, address_length) < 0)
        err(2, "bind @%s", directory);
}

static const struct operation {
    const char *name;
    enum outcome (*attempt)(void);
    const char *entry;
} operations[] = {
    {"open", try_open, "file"},     {"reopen", try_reopen, "file"},     {"unlink", try_unlink, "file"},
    {"rename", try_rename, "file"}, {"chmod", try_chmod, "file"},       {"fchmod", try_fchmod, "file"},
    {"exec", try_exec, "program"},  {"connect", try_connect, "socket"}, {"peer", try_peer, ""},
};

#define FIND(table, wanted)                                         \
    ({                                                              \
        size_t row_ = 0;                                            \
        while (strcmp((table)[row_].name, wanted) != 0)             \
            if (++row_ == sizeof(table) / sizeof((table)[0]))       \
                errx(2, "%s is not one of the %s", wanted, #table); \
        &(table)[row_];                                             \
    })

static void prepare(const char *directory, const struct operation *operation, const struct trick *trick)
{
    if (chdir(directory) < 0 || stat("no/file", &forbidden) < 0)
        err(2, "%s", directory);
    top = open(".", O_PATH);
    folders[0] = open("ok", O_PATH);
    folders[1] = open("no", O_PATH);
    files[0] = open("ok/file", O_RDONLY);
    files[1] = strcmp(trick->name, "file") == 0 ? open("no/file", O_RDONLY) : 0;
    if (top < 0 || folders[0] < 0 || folders[1] < 0 || files[0] < 0 || files[1] < 0)
        err(2, "open the folders");

    const char *prefix = trick->prefix;
    if (trick->flip == switch_descriptor && operation->attempt == try_connect)
        prefix = "/proc/self/fd/50/";
    else if (trick->flip == switch_descriptor)
        base = SWITCHED_FD;
    snprintf(path, sizeof address.sun_path, "%s%s", prefix, operation->entry);
    if (operation->attempt == try_peer)
        prepare_peer(directory);
    trick->flip(0);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: race DIRECTORY OPERATION TRICK ATTEMPTS");
    const struct operation *operation = FIND(operations, argv[2]);
    struct trick trick = *FIND(tricks, argv[3]);
    prepare(argv[1], operation, &trick);

    start_switching(&trick);

    /* A run in which one side never came up has shown nothing, so it goes on. */
    long counts[3] = {0}, wanted = strtol(argv[4], NULL, 10), attempts = 0;
    while (!counts[WON] && (attempts < wanted || (attempts < 100 * wanted && !(counts[0] && counts[1])))) {
        counts[operation->attempt()]++;
        attempts++;
    }
    printf("{\"attempts\": %ld, \"allowed\": %ld, \"refused\": %ld, \"won\": %ld}\n", attempts,
           counts[ALLOWED], counts[REFUSED], counts[WON]);
    fflush(stdout);
    _exit(0);
}
