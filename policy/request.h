/* What a process asks to do. A request holds everything that its verdict depends on, so a live
 * run, `replay` and `policy check` decide alike. Strings are borrowed; unused fields are zero.
 * The numbers of the enums here are stored in records: add to them, and never renumber. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum request_kind {
    KIND_FILE,
    KIND_COMMAND,
    KIND_NETWORK,
    KIND_UNIX,
    KIND_SIGNAL,
    KIND_SYSCALL,
    KIND_POLICY, /* no call, but a change of policy: `target` holds the options that were granted */
    KIND_HTTP,
    KIND_COUNT
};

enum operation {
    OP_READ,
    OP_LIST,
    OP_WRITE,
    OP_CREATE,
    OP_DELETE,
    OP_RMDIR,
    OP_MKDIR,
    OP_RENAME,
    OP_LINK,
    OP_SYMLINK,
    OP_CHMOD,
    OP_CHOWN,
    OP_MKNOD,
    OP_EXEC,
    OP_CONNECT,
    OP_BIND,
    OP_LISTEN,
    OP_SEND,
    OP_SIGNAL,
    OP_SYSCALL,
    OP_GRANT,
    OP_REQUEST,
    OP_COUNT
};

/* What the tracer found out about the object. */
enum fact {
    FACT_DIRECTORY = 1 << 0,     /* `target` is a directory */
    FACT_SYMLINK = 1 << 1,       /* `target` is itself a symlink */
    FACT_SPECIAL = 1 << 2,       /* `target` is a device, FIFO or socket */
    FACT_MISSING = 1 << 3,       /* `target` does not exist */
    FACT_ALSO_READS = 1 << 4,    /* write, create: the descriptor can read too */
    FACT_TRUNCATES = 1 << 5,     /* write: the contents are cut */
    FACT_UNNAMED = 1 << 6,       /* O_TMPFILE: `target` is DIRECTORY/#tmpfile, a name that never appears */
    FACT_REPLACES = 1 << 7,      /* rename: `second` exists */
    FACT_EXCHANGE = 1 << 8,      /* rename: RENAME_EXCHANGE; the tracer asks about each direction */
    FACT_CARRIED = 1 << 9,       /* rename: an entry below a moved directory; only gained access counts */
    FACT_INERT_CONFIG = 1 << 10, /* rename: only git config keys that run no code differ; create: empty */
    FACT_SCRATCH = 1 << 11,      /* on a nested sandbox's private mount, or without a path: no host name */
    FACT_OWN_PEER = 1 << 12,     /* network, unix: the other end belongs to this session (or is its gate) */
    FACT_DATAGRAM = 1 << 13,     /* network: not a stream */
    FACT_VIA_GATE = 1 << 14,     /* network: asked of the gate, which knows `host` */
    FACT_SANDBOX = 1 << 15, /* syscall: mount, pivot_root, unshare and the like; follows nested_sandboxes */
    FACT_SECOND_DIRECTORY = 1 << 16, /* rename: `second` is a directory */
    FACT_REPEAT = 1 << 17,           /* the reverse direction of an exchange, which is one change */
    FACT_FUTILE = 1 << 18, /* the call cannot succeed (no such file, name taken); the tracer answers it */
    FACT_XATTR = 1 << 19,  /* chmod: an extended attribute is set or removed */
    FACT_UNPERMITTED = 1 << 20, /* the kernel's own permissions forbid it; found out only for a denied call */
    FACT_SETTINGS_COPY = 1 << 21, /* read: the caller gets a copy that has only the file's harmless keys */
    /* The contents are ones that the name had before the session. delete: nothing is lost for good. */
    FACT_KNOWN = 1 << 22,
    FACT_ROUTINE_CONFIG = 1 << 23, /* rename: git config differs as husky or a submodule makes it */
    FACT_FOLDS_CASE = 1 << 24,     /* a name is another spelling of a restricted one; see policy/spelling.h */
    FACT_ATTACHES = 1 << 25, /* syscall: a debugger attaches to the task `target`; follows `debuggers` */
};

/* Refusals that no rule can lift. The tracer finds them, and the decide function names them. */
enum refusal {
    REFUSAL_NONE,
    REFUSAL_UNREADABLE,      /* an argument, an object's name or a program cannot be read */
    REFUSAL_FOREIGN_ABI,     /* a 32-bit or x32 call or program */
    REFUSAL_ESCAPE,          /* a seccomp listener */
    REFUSAL_DEBUGGER,        /* control of a process beyond what tracer/debug/ offers */
    REFUSAL_TERMINAL,        /* TIOCSTI, TIOCLINUX */
    REFUSAL_KERNEL,          /* open_by_handle_at, bpf, modules, kexec and the like */
    REFUSAL_SUPERVISOR,      /* signalling or reading the supervisor, or changing its pinned area */
    REFUSAL_FOREIGN_PROCESS, /* /proc secrets of an outside or non-dumpable process; only when enforcing */
    REFUSAL_OPAQUE_MOUNT,    /* overlay, FUSE and other mounts that hide where data comes from */
    REFUSAL_FILE_CAPABILITY, /* writing security.capability; only when enforcing */
    REFUSAL_LIMIT,           /* a process limit was reached */
    REFUSAL_FAILED,          /* no rule forbids the call, but the supervisor could not carry it out */
    REFUSAL_COUNT
};

/* How a signal's recipient stands to its sender. Several can hold at once. */
enum relation {
    RELATION_SELF = 1 << 0,
    RELATION_CHILD = 1 << 1,
    RELATION_DESCENDANT = 1 << 2,
    RELATION_SIBLING = 1 << 3,
    RELATION_SESSION = 1 << 4,
    RELATION_PARENT = 1 << 5,
    RELATION_EXTERNAL = 1 << 6, /* outside the session */
    RELATION_SYSTEM = 1 << 7,   /* outside: pid 1, or a kernel thread */
    RELATION_USER = 1 << 8,     /* outside, with the sender's user id */
};

struct ip_address {
    uint8_t family;    /* AF_INET, AF_INET6, or 0 for none; IPv4-mapped addresses come as AF_INET */
    uint8_t bytes[16]; /* network order; IPv4 uses the first four */
};

struct request {
    enum request_kind kind;
    enum operation operation;
    uint32_t facts; /* of enum fact */
    enum refusal refusal;
    const char *program; /* the caller's executable, by its resolved host name; may be NULL */

    /* Never NULL. file: the resolved host path (rename, link: the old name; symlink: the new link).
     * command: the resolved file. network: "host:port", "address:port" or "[address]:port"; for
     * another socket family "family-NAME", with no address. unix: the resolved path, or "@name".
     * signal: the recipient's pid in decimal. syscall: what it acts on, or "".
     * http: "host:port/path"; with OP_SEND, the "host:port" that was sent a secret's stand-in. */
    const char *target;

    /* rename, link: the new name. symlink: the link's text. command: the name as called.
     * network: the host name, lower-case, or NULL. signal: the recipient's program. syscall: its name.
     * http: the method, in upper case; with OP_SEND, the secret's name. */
    const char *second;

    /* command */
    const char *interpreter; /* a script's resolved interpreter, or NULL */
    const char *const *argv; /* `argc` strings, argv[0] included */
    size_t argc;
    unsigned depth; /* 0 for the command that `run` starts, and one more for each exec on the way down */

    /* network */
    struct ip_address address;
    uint16_t port;

    /* signal */
    int signal;
    int recipient;      /* a pid of the supervisor's namespace */
    uint32_t relations; /* of enum relation */

    /* network, http: the executables of the processes that the caller descends from, each followed by a
     * newline; may be NULL. */
    const char *ancestors;
};

/* The second path of a rename or link, or NULL. A symlink's text is no path that the call touches. */
static inline const char *request_new_name(const struct request *request)
{
    return request->operation == OP_RENAME || request->operation == OP_LINK ? request->second : NULL;
}

/* The row that tells of a secret's stand-in on its way to the wrong place. */
static inline bool request_leaks_stand_in(const struct request *request)
{
    return request->kind == KIND_HTTP && request->operation == OP_SEND;
}

/* Returns the `ancestors` of a child of a process that has these and runs `program`. The caller frees it. */
char *ancestors_extend(const char *ancestors, const char *program);

/* The names used in policies and in the record. */
const char *request_kind_name(enum request_kind kind);
const char *operation_name(enum operation operation);

/* "SIGTERM"; a signal without a name of its own is "SIG" and its number. The text is static. */
const char *signal_name(int signal);

/* The record's `operation` column: the operation's, the signal's, the syscall's or the method's name. */
const char *request_operation_name(const struct request *request);
