/* Runs seeded random file syscalls in a scratch tree, and prints each result and the final tree.
 *
 *     differential DIRECTORY plain|threaded|filtered FIRST_SEED SEEDS STEPS
 *
 * The output does not depend on DIRECTORY, so a supervised run can be compared with a native one. */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/openat2.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PICK(...)                                     \
    ({                                                \
        static const long choices_[] = {__VA_ARGS__}; \
        choices_[below(COUNT_OF(choices_))];          \
    })

enum {
    FIRST_SLOT = 20,
    SLOTS = 5,
    CLOSED_FD = 99,
    DEEP_LEVELS = 18,
    LONG_NAME = 240,
    NR_FCHMODAT2 = 452
};

/* A directory descriptor and a path, as the *at calls take them. */
struct place {
    int fd;
    char path[2 * PATH_MAX];
};

static uint64_t generator;
static char root[PATH_MAX];
static struct stat fence; /* the root's parent, which no generated path may pass through */

static unsigned below(unsigned bound)
{
    generator = generator * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(generator >> 33) % bound;
}

static bool one_in(unsigned odds)
{
    return below(odds) == 0;
}

static int any_slot(void)
{
    return FIRST_SLOT + (int)below(SLOTS);
}

static void append(char *path, const char *text)
{
    memcpy(path + strlen(path), text, strlen(text) + 1);
}

static void append_name(char *path)
{
    append(path, (char[]){(char)('a' + below(5)), '\0'});
}

static void append_components(char *path)
{
    for (long left = PICK(1, 1, 1, 1, 2, 2, 2, 3, 4); left > 0; left--) {
        if (one_in(7))
            append(path, one_in(2) ? "." : "..");
        else
            append_name(path);
        if (left > 1 || one_in(8))
            append(path, one_in(10) ? "//" : "/");
    }
}

static bool starts_at_root(const char *path)
{
    return strncmp(path, root, strlen(root)) == 0;
}

static bool passes_fence(struct place *place)
{
    for (char *end = place->path + (starts_at_root(place->path) ? strlen(root) : 0);; end++) {
        char saved = *end;
        bool stays = end - place->path >= 2 && memcmp(end - 2, "/.", 2) == 0;
        if ((saved == '/' || saved == '\0') && !stays) {
            struct stat found;
            *end = '\0';
            int failed = fstatat(place->fd, place->path, &found, 0);
            *end = saved;
            if (!failed && found.st_dev == fence.st_dev && found.st_ino == fence.st_ino)
                return true;
        }
        if (saved == '\0')
            return false;
    }
}

static void print_text(const char *text)
{
    bool rooted = starts_at_root(text);
    const char *rest = text + (rooted ? strlen(root) : 0);
    if (strlen(rest) > 60)
        printf(" \"%.12s...%s\"[%zu]", rest, rest + strlen(rest) - 12, strlen(rest));
    else
        printf(" \"%s%s\"", rooted ? "ROOT" : "", rest);
}

static void pick_place(struct place *place, bool with_fd)
{
    do {
        place->fd = !with_fd || one_in(2) ? AT_FDCWD : one_in(30) ? CLOSED_FD : any_slot();
        char *path = place->path;
        unsigned form = below(60);
        path[0] = '\0';
        if (form < 8)
            sprintf(path, "%s/", root);
        else if (form < 12)
            sprintf(path, form == 8 ? "/dev/fd/%d/" : "/proc/self/fd/%d/", any_slot());
        else if (form == 12) /* around the longest path that the kernel takes */
            for (long i = PICK(2040, 2046, 2047, 2048); i > 0; i--)
                append(path, "./");
        if (form == 13)
            sprintf(path, "%0*d", (int)PICK(NAME_MAX, NAME_MAX + 1), 0);
        else if (form == 14 || form == 15)
            sprintf(path, "/proc/self/fd/%d", any_slot());
        else if (form != 16)
            append_components(path);
    } while (passes_fence(place));
    if (place->fd != AT_FDCWD)
        printf(" %d", place->fd);
    print_text(place->path);
}

static long shown(long value)
{
    printf(" 0%lo", value);
    return value;
}

static long pick_mode(void)
{
    return shown(one_in(6) ? PICK(0, 0300, 0500, 0600, 01777, 0170755) : PICK(0700, 0755, 0777));
}

static long pick_open_flags(const struct place *place)
{
    long flags = PICK(O_RDONLY, O_RDONLY, O_RDONLY, O_WRONLY, O_WRONLY, O_RDWR, O_ACCMODE);
    for (unsigned extras = below(4); extras > 0; extras--)
        flags |= PICK(O_CREAT, O_CREAT, O_CREAT, O_CREAT | O_EXCL, O_EXCL, O_TRUNC, O_APPEND, O_NOFOLLOW,
                      O_DIRECTORY, O_PATH, O_CLOEXEC, O_TMPFILE, O_NOATIME, O_NOCTTY, O_DSYNC, 1L << 30);
    struct stat found;
    if (fstatat(place->fd, place->path, &found, 0) == 0 && S_ISFIFO(found.st_mode))
        flags |= O_NONBLOCK;
    return shown(flags);
}

/* Shows what an open reached, writes to it, and sometimes keeps it for later calls. */
static long use_descriptor(long opened)
{
    int fd = (int)opened;
    struct stat found;
    if (fd < 0 || fstat(fd, &found) < 0)
        return -1;
    printf(" -> mode %o size %ld flags %o/%d", found.st_mode, S_ISREG(found.st_mode) ? found.st_size : 0,
           fcntl(fd, F_GETFL), fcntl(fd, F_GETFD));
    if (S_ISREG(found.st_mode))
        printf(" wrote %zd", write(fd, "12345678", 1 + below(8)));
    if (one_in(S_ISDIR(found.st_mode) ? 2 : 6))
        printf(" kept %d", dup2(fd, FIRST_SLOT + 1 + (int)below(SLOTS - 1)));
    close(fd);
    return opened;
}

static long do_openat(struct place *at)
{
    long flags = pick_open_flags(at);
    return use_descriptor(syscall(SYS_openat, at->fd, at->path, flags, pick_mode()));
}

static long do_openat2(struct place *at)
{
    struct open_how how = {.flags = (uint64_t)pick_open_flags(at)};
    how.mode = (how.flags & O_CREAT) || one_in(10) ? (uint64_t)pick_mode() : 0;
    how.resolve = (uint64_t)shown(PICK(0, 0, RESOLVE_NO_SYMLINKS, RESOLVE_NO_MAGICLINKS, RESOLVE_BENEATH,
                                       RESOLVE_IN_ROOT, RESOLVE_NO_XDEV, 1L << 20));
    long size = one_in(20) ? shown(8) : (long)sizeof how;
    long result;
    do /* Any rename on the machine can make a scoped lookup ask to be repeated. */
        result = syscall(SYS_openat2, at->fd, at->path, &how, size);
    while (result < 0 && errno == EAGAIN);
    return use_descriptor(result);
}

static long do_mkdirat(struct place *at)
{
    return syscall(SYS_mkdirat, at->fd, at->path, pick_mode());
}

static long do_mknodat(struct place *at)
{
    return syscall(SYS_mknodat, at->fd, at->path, shown(PICK(S_IFIFO, S_IFREG, 0, S_IFDIR) | 0644), 0);
}

static long do_unlinkat(struct place *at)
{
    return syscall(SYS_unlinkat, at->fd, at->path, shown(PICK(0, 0, 0, AT_REMOVEDIR, AT_REMOVEDIR, 1)));
}

static long do_renameat2(struct place *at)
{
    struct place to;
    pick_place(&to, true);
    long flags = PICK(0, 0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE, RENAME_NOREPLACE | RENAME_EXCHANGE);
    return syscall(SYS_renameat2, at->fd, at->path, to.fd, to.path, shown(flags));
}

static long do_linkat(struct place *at)
{
    struct place to;
    pick_place(&to, true);
    return syscall(SYS_linkat, at->fd, at->path, to.fd, to.path,
                   shown(PICK(0, 0, AT_SYMLINK_FOLLOW, AT_EMPTY_PATH, 1)));
}

/* ".." comes only first in a link's text, so no chain of links leads further up than the fence. */
static long do_symlinkat(struct place *at)
{
    char text[PATH_MAX + 16] = "";
    unsigned form = below(12);
    if (form == 0)
        sprintf(text, "%s/", root);
    append(text, form == 1 || form == 2 ? "../" : form == 3 ? "." : "");
    if (form != 2 && form != 3 && form != 4)
        append_name(text);
    if (form > 8)
        append(text, "/");
    if (form > 9)
        append_name(text);
    print_text(text);
    return syscall(SYS_symlinkat, text, at->fd, at->path);
}

static long pick_at_flags(void)
{
    return shown(PICK(0, 0, 0, AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH, 1));
}

static long do_fchmodat(struct place *at)
{
    return syscall(SYS_fchmodat, at->fd, at->path, pick_mode());
}

static long do_fchmodat2(struct place *at)
{
    long mode = pick_mode();
    return syscall(NR_FCHMODAT2, at->fd, at->path, mode, pick_at_flags());
}

static long do_fchownat(struct place *at)
{
    return syscall(SYS_fchownat, at->fd, at->path, one_in(4) ? 4321 : getuid(), -1, pick_at_flags());
}

static long do_utimensat(struct place *at)
{
    struct timespec times[] = {{.tv_sec = 1}, {.tv_sec = 1, .tv_nsec = shown(PICK(0, 0, 0, -5))}};
    bool by_descriptor = shown(one_in(6));
    return syscall(SYS_utimensat, at->fd, by_descriptor ? NULL : at->path, times, pick_at_flags());
}

static long do_fchmod(struct place *at)
{
    return syscall(SYS_fchmod, at->fd, pick_mode());
}

static long do_truncate(struct place *at)
{
    return syscall(SYS_truncate, at->path, shown(PICK(0, 3, 20, -1)));
}

static long do_setxattr(struct place *at)
{
    return syscall(shown(PICK(SYS_setxattr, SYS_lsetxattr)), at->path, "user.test", "x", 1, 0);
}

static long do_removexattr(struct place *at)
{
    return syscall(shown(PICK(SYS_removexattr, SYS_lremovexattr)), at->path, "user.test");
}

static long do_chdir(struct place *at)
{
    return one_in(2) ? chdir(at->path) : fchdir((int)shown(any_slot()));
}

static long do_bad_pointer(struct place *at)
{
    return syscall(shown(PICK(SYS_openat, SYS_unlinkat, SYS_mkdirat)), at->fd, PICK(0, 8, -4096), 0, 0);
}

#ifdef SYS_open
static long do_legacy(struct place *at)
{
    struct place to;
    long number = PICK(SYS_open, SYS_open, SYS_rename, SYS_link, SYS_unlink, SYS_rmdir, SYS_mkdir, SYS_chmod);
    printf(" #%ld", number);
    if (number == SYS_open) {
        long flags = pick_open_flags(at);
        return use_descriptor(syscall(number, at->path, flags, pick_mode()));
    }
    if (number != SYS_rename && number != SYS_link)
        return syscall(number, at->path, pick_mode());
    pick_place(&to, false);
    return syscall(number, at->path, to.path);
}
#endif

static const struct action {
    const char *name;
    long (*run)(struct place *at);
    unsigned weight; /* at most 10 */
    bool with_fd;
} actions[] = {
    {"openat", do_openat, 10, true},     {"openat2", do_openat2, 5, true},
    {"mkdirat", do_mkdirat, 5, true},    {"mknodat", do_mknodat, 1, true},
    {"unlinkat", do_unlinkat, 4, true},  {"renameat2", do_renameat2, 6, true},
    {"linkat", do_linkat, 3, true},      {"symlinkat", do_symlinkat, 5, true},
    {"fchmodat", do_fchmodat, 1, true},  {"fchmodat2", do_fchmodat2, 1, true},
    {"fchownat", do_fchownat, 1, true},  {"utimensat", do_utimensat, 2, true},
    {"fchmod", do_fchmod, 1, true},      {"truncate", do_truncate, 1, false},
    {"setxattr", do_setxattr, 1, false}, {"removexattr", do_removexattr, 1, false},
    {"chdir", do_chdir, 2, false},       {"bad pointer", do_bad_pointer, 1, true},
#ifdef SYS_open
    {"legacy", do_legacy, 6, false},
#endif
};

static void step(void)
{
    const struct action *action;
    do
        action = &actions[below(COUNT_OF(actions))];
    while (below(10) >= action->weight);
    struct place at;
    printf("%s", action->name);
    pick_place(&at, action->with_fd);
    long result = action->run(&at);
    if (result < 0)
        printf(" = %s\n", strerrorname_np(errno));
    else
        printf(" = %ld\n", result);
}

static void print_tree(int parent, const char *name, int depth)
{
    struct stat found;
    char text[PATH_MAX] = "";
    if (fstatat(parent, name, &found, AT_SYMLINK_NOFOLLOW) < 0)
        err(2, "stat %s", name);
    printf("%*s%.8s mode %o links %lu size %ld%s", depth, "", depth ? name : "tree", found.st_mode,
           (unsigned long)found.st_nlink, S_ISREG(found.st_mode) ? found.st_size : 0,
           found.st_mtime == 1 ? " dated" : "");
    if (readlinkat(parent, name, text, sizeof text - 1) > 0)
        print_text(text);
    printf("\n");
    if (!S_ISDIR(found.st_mode))
        return;

    struct dirent **entries;
    int fd = fchmodat(parent, name, 0700, 0) < 0 ? -1 : openat(parent, name, O_RDONLY | O_DIRECTORY);
    int count = scandirat(fd, ".", &entries, NULL, alphasort);
    if (count < 0)
        err(2, "list %s", name);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            print_tree(fd, entries[i]->d_name, depth + 1);
        free(entries[i]);
    }
    free(entries);
    close(fd);
}

/* A directory whose absolute name is longer than PATH_MAX. */
static int make_deep_directory(void)
{
    char name[LONG_NAME + 1] = "";
    memset(name, 'x', LONG_NAME);
    int fd = open(".", O_RDONLY);
    for (int level = 0; level < DEEP_LEVELS; level++) {
        int next = mkdirat(fd, name, 0755) < 0 ? -1 : openat(fd, name, O_RDONLY);
        if (next < 0)
            err(2, "make level %d of the deep directory", level);
        close(fd);
        fd = next;
    }
    return fd;
}

static void make_tree(const char *directory, long seed)
{
    char outer[PATH_MAX - 8];
    snprintf(outer, sizeof outer, "%s/%ld", directory, seed);
    sprintf(root, "%s/tree", outer);
    if (mkdir(outer, 0755) || stat(outer, &fence) || mkdir(root, 0755) || chdir(root) || mkdir("a", 0755) ||
        mkdir("a/a", 0755) || mknod("b", 0644, 0) || mknod("a/b", 0644, 0) || symlink("a", "c") ||
        symlink("c", "a/c"))
        err(2, "make %s", root);
    int fds[SLOTS] = {open(".", O_RDONLY), open("a", O_RDONLY), open("a/a", O_PATH), open("b", O_RDONLY),
                      make_deep_directory()};
    for (int i = 0; i < SLOTS; i++)
        if (dup2(fds[i], FIRST_SLOT + i) < 0 || close(fds[i]) < 0)
            err(2, "fill slot %d", i);
}

static void *idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

/* A second thread, or a filter of its own, sends a task's calls down the supervisor's other routes. */
static void enter_mode(const char *mode)
{
    /* Root has no capabilities under supervision, so it must have none in the native run either. */
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[2] = {0};
    if (syscall(SYS_capset, &header, none) < 0)
        err(2, "drop capabilities");

    pthread_t thread;
    if (strcmp(mode, "threaded") == 0 && pthread_create(&thread, NULL, idle, NULL) != 0)
        errx(2, "cannot start a thread");

    struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    struct sock_fprog filter = {.len = 1, .filter = &allow};
    if (strcmp(mode, "filtered") == 0 && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
                                          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0))
        err(2, "install a filter");
}

int main(int argc, char **argv)
{
    if (argc != 6 || argv[1][0] != '/')
        errx(2, "usage: differential /DIRECTORY plain|threaded|filtered FIRST_SEED SEEDS STEPS");
    long first = strtol(argv[3], NULL, 10), seeds = strtol(argv[4], NULL, 10);
    enter_mode(argv[2]);
    umask(022);
    for (long seed = first; seed < first + seeds; seed++) {
        printf("seed %ld\n", seed);
        generator = (uint64_t)seed;
        make_tree(argv[1], seed);
        for (long left = strtol(argv[5], NULL, 10); left > 0; left--)
            step();
        print_tree(AT_FDCWD, root, 0);
    }
    return 0;
}
