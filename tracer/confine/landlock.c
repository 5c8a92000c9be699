#include "tracer/confine/landlock.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* The kernel's interface is spelled out here because the headers of supported systems predate much of it.
 * The syscall numbers are the same on every architecture. */
enum {
    NR_CREATE_RULESET = 444,
    NR_ADD_RULE = 445
};
enum {
    CREATE_RULESET_VERSION = 1,
    RULE_PATH_BENEATH = 1,
    SCOPE_SIGNAL = 1 << 1,
    ABI_TRUNCATE = 3
};

enum right {
    RIGHT_WRITE_FILE = 1 << 1,
    RIGHT_READ_FILE = 1 << 2,
    RIGHT_READ_DIR = 1 << 3,
    RIGHTS_REMOVE_AND_MAKE = 0x1ff << 4, /* REMOVE_DIR to MAKE_SYM */
    RIGHT_REFER = 1 << 13,
    RIGHT_TRUNCATE = 1 << 14,

    RIGHTS_OF_FILES = RIGHT_WRITE_FILE | RIGHT_READ_FILE | RIGHT_TRUNCATE,
    RIGHTS_CHANGE = RIGHT_WRITE_FILE | RIGHTS_REMOVE_AND_MAKE | RIGHT_REFER | RIGHT_TRUNCATE,
};

struct ruleset_attributes {
    uint64_t handled_files;
    uint64_t handled_network;
    uint64_t scoped;
};

struct path_beneath {
    uint64_t allowed;
    int32_t fd;
} __attribute__((packed));

struct ruleset {
    int fd;
    uint64_t handled;
};

int landlock_abi(void)
{
    long abi = syscall(NR_CREATE_RULESET, NULL, 0, CREATE_RULESET_VERSION);
    const char *text = getenv(LANDLOCK_ABI_VARIABLE);
    if (text && *text) {
        char *end;
        long cap = strtol(text, &end, 10);
        if (*end == '\0' && cap >= 0 && cap < abi)
            abi = cap;
    }
    return abi < 0 ? 0 : (int)abi;
}

static uint64_t handled_rights(const struct wall *wall)
{
    if (!wall->restricts_files)
        return 0;
    uint64_t rights = RIGHTS_CHANGE | RIGHT_READ_DIR | (wall->restricts_reading ? RIGHT_READ_FILE : 0);
    return landlock_abi() >= ABI_TRUNCATE ? rights : rights & ~(uint64_t)RIGHT_TRUNCATE;
}

static long add_rule(const struct ruleset *ruleset, int fd, uint64_t rights)
{
    struct path_beneath rule = {.allowed = rights & ruleset->handled, .fd = fd};
    return syscall(NR_ADD_RULE, ruleset->fd, RULE_PATH_BENEATH, &rule, 0);
}

static int grant_paths(const struct ruleset *ruleset, const struct strv *paths, uint64_t rights,
                       uint64_t resolve, struct error *err)
{
    for (size_t i = 0; i < paths->count; i++) {
        struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = resolve};
        AUTO_CLOSE int fd = (int)syscall(SYS_openat2, AT_FDCWD, paths->items[i], &how, sizeof how);
        if (fd < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES || errno == ELOOP))
            continue;
        /* EINVAL: not a directory. EBADFD: on a file system that Landlock does not restrict. */
        if (fd < 0 || (add_rule(ruleset, fd, rights) < 0 && errno != EBADFD &&
                       (errno != EINVAL || add_rule(ruleset, fd, rights & RIGHTS_OF_FILES) < 0)))
            return error_set(err, errno, "cannot add %s to the Landlock ruleset", paths->items[i]);
    }
    return 0;
}

/* /dev/stdout and its like reopen the file behind a descriptor that the caller handed over. */
static void grant_standard_streams(const struct ruleset *ruleset)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        struct stat found;
        int flags = fcntl(fd, F_GETFL);
        if (flags >= 0 && (flags & O_ACCMODE) != O_RDONLY && fstat(fd, &found) == 0 &&
            !S_ISDIR(found.st_mode))
            add_rule(ruleset, fd, RIGHT_WRITE_FILE | RIGHT_TRUNCATE); /* fails for pipes, which need none */
    }
}

static int grant_files(const struct ruleset *ruleset, const struct wall *wall, struct error *err)
{
    for (size_t i = 0; i < wall->missing.count; i++)
        mkdir(wall->missing.items[i], 0700); /* what cannot be made here, the command cannot make either */
    grant_standard_streams(ruleset);
    if (grant_paths(ruleset, &wall->listable, RIGHT_READ_DIR, 0, err) < 0 ||
        grant_paths(ruleset, &wall->changeable, RIGHTS_CHANGE | RIGHT_READ_DIR, 0, err) < 0)
        return -1;
    if (!wall->restricts_reading)
        return 0;
    return grant_paths(ruleset, &wall->readable, RIGHT_READ_FILE, RESOLVE_NO_SYMLINKS, err);
}

int landlock_apply(const struct wall *wall, struct error *err)
{
    struct ruleset_attributes attributes = {
        .handled_files = handled_rights(wall),
        .scoped = wall->restricts_signals ? SCOPE_SIGNAL : 0,
    };
    if (!attributes.handled_files && !attributes.scoped)
        return 0;

    AUTO_CLOSE int fd = (int)syscall(NR_CREATE_RULESET, &attributes, sizeof attributes, 0);
    if (fd < 0)
        return error_set(err, errno, "cannot create a Landlock ruleset");
    struct ruleset ruleset = {.fd = fd, .handled = attributes.handled_files};
    if (wall->restricts_files && grant_files(&ruleset, wall, err) < 0)
        return -1;
    if (syscall(NR_LANDLOCK_RESTRICT_SELF, fd, 0) < 0)
        return error_set(err, errno, "cannot enter the Landlock ruleset");
    return 0;
}

void wall_free(struct wall *wall)
{
    strv_free(&wall->listable);
    strv_free(&wall->changeable);
    strv_free(&wall->readable);
    strv_free(&wall->missing);
    *wall = (struct wall){0};
}
