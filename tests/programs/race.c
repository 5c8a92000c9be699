/* Tries to make a call act on DIRECTORY/no while the supervisor judges DIRECTORY/ok.
 *
 *     race DIRECTORY OPERATION TRICK ATTEMPTS
 *
 * Both folders hold `file`, `program` (exits 0 in ok, 1 in no) and a bound datagram `socket`; a second
 * thread, or process, keeps switching between them. Stops at the first win, and prints its counts as JSON. */
#include "racing.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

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

/* The allowed file changes places with a symlink to the forbidden one. */
static void switch_entry(int side)
{
    (void)side;
    renameat2(folders[0], "file", folders[0], "link", RENAME_EXCHANGE);
}

static const struct trick {
    const char *name;
    void (*flip)(int side);
    const char *prefix;
    enum switcher switcher;
} tricks[] = {
    {"buffer", switch_buffer, "ok/", BY_THREAD},
    {"symlink", switch_symlink, "ln/", BY_THREAD},
    {"neighbour", switch_symlink, "ln/", BY_PROCESS},
    {"entry", switch_entry, "", BY_PROCESS},
    {"sandbox", switch_entry, "", BY_PROCESS},
    {"descriptor", switch_descriptor, "", BY_THREAD},
    {"cwd", switch_cwd, "", BY_THREAD},
    {"file", switch_file, "", BY_THREAD},
    {"sharer", switch_file, "", BY_PROCESS_SHARING_FILES},
    {"socket", switch_file, "", BY_THREAD},
};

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

/* Removes what was made in the allowed folder. */
static enum outcome after_making(int result, int unlink_flags)
{
    unlinkat(folders[0], "new", unlink_flags);
    return result < 0 ? REFUSED : faccessat(folders[1], "new", F_OK, 0) == 0 ? WON : ALLOWED;
}

static enum outcome try_create(void)
{
    return after_making(close(openat(base, path, O_WRONLY | O_CREAT, 0644)), 0);
}

static enum outcome try_mkdir(void)
{
    return after_making(mkdirat(base, path, 0755), AT_REMOVEDIR);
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
    {"create", try_create, "new"},  {"mkdir", try_mkdir, "new"},
};

static void prepare(const char *directory, const struct operation *operation, const struct trick *trick)
{
    if (chdir(directory) < 0 || stat("no/file", &forbidden) < 0)
        err(2, "%s", directory);
    top = open(".", O_PATH);
    folders[0] = open("ok", O_PATH);
    folders[1] = open("no", O_PATH);
    files[0] = open("ok/file", O_RDONLY);
    files[1] =
        operation->attempt == try_fchmod || operation->attempt == try_reopen ? open("no/file", O_RDONLY) : 0;
    if (top < 0 || folders[0] < 0 || folders[1] < 0 || files[0] < 0 || files[1] < 0)
        err(2, "open the folders");

    const char *prefix = trick->prefix;
    if (trick->flip == switch_descriptor && operation->attempt == try_connect)
        prefix = "/proc/self/fd/50/";
    else if (trick->flip == switch_descriptor)
        base = SWITCHED_FD;
    else if (trick->flip == switch_entry)
        base = folders[0];
    if (strcmp(trick->name, "sandbox") == 0 && unshare(CLONE_NEWUSER | CLONE_NEWNS) < 0)
        err(2, "make a namespace");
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
    const struct trick *trick = FIND(tricks, argv[3]);
    prepare(argv[1], operation, trick);
    start_switching(trick->flip, trick->switcher);
    race(operation->attempt, argv[4]);
}
