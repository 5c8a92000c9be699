#include "policy/util/address.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "tracer/call/verdict.h"
#include "tracer/decode/address.h"
#include "tracer/decode/decoders.h"
#include "tracer/pin/room.h"
#include "tracer/supervisor.h"
#include "tracer/task/memory.h"
#include "tracer/task/procfs.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>

enum {
    TYPE_MASK = 0xf
};

/* The name of a kind of socket that reaches a network by ways that are not decoded, or NULL. */
static const char *opaque_family(int domain, int type, int protocol, char *name, size_t size)
{
    bool ip = domain == AF_INET || domain == AF_INET6;
    if (domain == AF_UNIX || domain == AF_NETLINK || domain == AF_ALG || domain <= AF_UNSPEC)
        return NULL;
    if (ip && (type == SOCK_DGRAM || (type == SOCK_STREAM && (protocol == 0 || protocol == IPPROTO_TCP))))
        return NULL;
    if (ip && type == SOCK_RAW)
        return "family-raw";
    if (domain == AF_PACKET || domain == AF_VSOCK || domain == AF_BLUETOOTH)
        return domain == AF_PACKET  ? "family-packet"
               : domain == AF_VSOCK ? "family-vsock"
                                    : "family-bluetooth";
    if (ip)
        snprintf(name, size, "family-ip-%d-%d", type, protocol);
    else
        snprintf(name, size, "family-%d", domain);
    return name;
}

void decode_socket(struct task *task)
{
    const uint64_t *args = task->call.given;
    char name[48];
    const struct request request = {
        .kind = KIND_NETWORK,
        .operation = OP_CONNECT,
        .target = opaque_family((int)args[0], (int)args[1] & TYPE_MASK, (int)args[2], name, sizeof name),
    };
    task->call.plan.unobserved = !request.target;
    if (request.target)
        plan_add(task, &request);
}

static void socket_close(void *state)
{
    close_fd(&((struct socket_call *)state)->duplicate);
}

static struct socket_call *socket_new(struct call_plan *plan)
{
    struct socket_call *socket = plan->state = xcalloc(1, sizeof *socket);
    socket->duplicate = -1;
    plan->close = socket_close;
    return socket;
}

/* Containers often forbid pidfd_getfd. The name of the socket's protocol then tells most of what we need. */
static int read_protocol(const char *path, struct socket_call *socket)
{
    char name[32] = "";
    if (getxattr(path, "system.sockprotoname", name, sizeof name - 1) < 0)
        return errno == ENOENT ? EBADF : EPERM;
    if (text_after(name, "UNIX")) {
        /* Datagram and packet sockets share the name "UNIX", and before Linux 5.15 streams did too. */
        socket->family = AF_UNIX;
        socket->type = text_equal(name, "UNIX-STREAM") ? SOCK_STREAM : 0;
        return 0;
    }
    bool stream = strstr(name, "TCP") || text_after(name, "SCTP");
    socket->family = !stream ? AF_UNSPEC : text_ends_with(name, "v6") ? AF_INET6 : AF_INET;
    socket->type = stream ? SOCK_STREAM : SOCK_DGRAM;
    return 0;
}

/* Learns about the call's socket. Returns 0, or an errno value for plan_unreadable(). */
static int inspect_socket(const struct task *task, struct socket_call *socket)
{
    int fd = (int)call_arg(&task->call, task->call.spec->fd);
    char path[48];
    struct stat info;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", task->tid, fd);
    if (stat(path, &info) < 0)
        return errno == ENOENT ? EBADF : EPERM;
    if (!S_ISSOCK(info.st_mode))
        return ENOTSOCK;
    socket->inode = info.st_ino;

    /* A thread can have a table of its own. Linux 6.9 began to give pidfds for threads. */
    socket->duplicate = descriptor_borrow(task->process->pid, task->tid, fd, socket->inode);
    socklen_t size = sizeof socket->type;
    if (socket->duplicate >= 0 &&
        getsockopt(socket->duplicate, SOL_SOCKET, SO_TYPE, &socket->type, &size) == 0)
        return 0;
    return read_protocol(path, socket);
}

static void add_address(struct task *task, struct socket_call *socket)
{
    int family = socket->address.ss_family;
    /* A connect to AF_UNSPEC disconnects. An IPv4 socket's other calls read it as AF_INET. */
    bool ip = (family == AF_INET || (family == AF_UNSPEC && task->call.spec->operation != OP_CONNECT)) &&
              socket->length >= sizeof(struct sockaddr_in);
    ip |= family == AF_INET6 && socket->length >= offsetof(struct sockaddr_in6, sin6_scope_id);
    if (!ip && family != AF_UNIX)
        return;
    int code = inspect_socket(task, socket);
    if (code)
        plan_unreadable(task, code);
    else if (ip)
        address_add_ip(task, socket);
    else
        address_add_unix(task, socket);
}

/* sendmmsg writes into its argument, which therefore cannot be pinned. It runs as a sendmsg of the
 * first message, and its callers send the rest when they see that one went. */
static long finish_first_message(struct task *task, long result)
{
    const struct call *call = &task->call;
    unsigned length = (unsigned)result;
    if (result < 0)
        return result;
    uint64_t address = call_arg(call, call->spec->block) + offsetof(struct mmsghdr, msg_len);
    return memory_write(task->tid, address, &length, sizeof length) ? -EFAULT : 1;
}

static bool has_header(const struct call *call)
{
    return call->given_number == SYS_sendmsg || call->given_number == SYS_sendmmsg;
}

/* Copies the address, and the header that points to it. Returns 0 or an errno value. */
static int read_address(const struct task *task, struct socket_call *socket)
{
    const struct call *call = &task->call;
    uint64_t address = call_arg(call, call->spec->block);
    if (has_header(call)) {
        int code = memory_read(task->tid, address, &socket->header, sizeof socket->header);
        if (code || !socket->header.msg_name)
            return code;
        if ((int)socket->header.msg_namelen < 0)
            return EINVAL;
        address = (uintptr_t)socket->header.msg_name;
        socket->length = MIN(socket->header.msg_namelen, (socklen_t)sizeof socket->address);
    } else {
        socket->length = (socklen_t)call_arg(call, call->spec->block + 1);
    }
    return socket->length > sizeof socket->address
               ? EINVAL
               : memory_read(task->tid, address, &socket->address, socket->length);
}

static void prepare_address(struct task *task)
{
    struct call *call = &task->call;
    struct socket_call *socket = call->plan.state;
    address_prepare(task, socket);
    if (!PINNING)
        return;
    if (!has_header(call)) {
        call->args[call->spec->block - 1] = room_pin(task, &socket->address, socket->length);
        call->args[call->spec->block] = socket->length;
        return;
    }
    if (socket->header.msg_name) {
        socket->header.msg_name = (void *)room_pin(task, &socket->address, socket->length);
        socket->header.msg_namelen = socket->length;
    }
    call->args[1] = room_pin(task, &socket->header, sizeof socket->header);
    if (call->given_number == SYS_sendmmsg) {
        call->number = SYS_sendmsg;
        call->args[2] = call->given[3];
        call->plan.finish = finish_first_message;
    }
}

void decode_address(struct task *task)
{
    struct call *call = &task->call;
    if ((call->given_number == SYS_sendto && !call_arg(call, call->spec->block)) ||
        (call->given_number == SYS_sendmmsg && (unsigned)call->given[2] == 0))
        return;
    struct socket_call *socket = socket_new(&call->plan);
    int code = read_address(task, socket);
    if (code) {
        /* The kernel looks at the descriptor first. Only connect reads the address before it minds the type.
         */
        int earlier = inspect_socket(task, socket);
        bool precedes = earlier == EBADF || (earlier == ENOTSOCK && call->spec->operation != OP_CONNECT);
        plan_unreadable(task, precedes ? earlier : code);
        return;
    }
    add_address(task, socket);
    call->plan.premises |= RESTS_ON_BYTES;
    call->plan.room = sizeof socket->address + sizeof socket->header;
    call->plan.prepare = prepare_address;
}

/* `bound` is the name that the session's bind gave the socket, or NULL. */
static void add_unix_listen(struct task *task, const struct socket_call *socket, const char *bound)
{
    struct operand *operand = &task->call.operands[0];
    struct request request = {
        .kind = KIND_UNIX, .operation = OP_LISTEN, .facts = FACT_OWN_PEER, .target = bound};
    if (!bound && socket->duplicate < 0) {
        plan_fail(task, EACCES, "the socket was not bound in this session, and its name cannot be read");
        return;
    }
    if (!bound) {
        /* The kernel refuses a socket without a name. Another process could give it one meanwhile. */
        if (socket->length <= offsetof(struct sockaddr_un, sun_path)) {
            plan_answer(task, socket->type == SOCK_DGRAM ? -EOPNOTSUPP : -EINVAL);
            return;
        }
        unix_address_name(socket, &operand->path);
        request.target = operand->path.data;
    }
    if (!bound && ((const struct sockaddr_un *)&socket->address)->sun_path[0]) {
        lookup_path(task,
                    &(struct lookup_query){.dirfd = AT_FDCWD, .path = request.target, .last = LAST_ENTRY},
                    &operand->lookup);
        request.target = operand->lookup.name.data;
    }
    plan_add(task, &request);
}

/* Listening on an IP socket that is not bound binds it to a free port on every interface. A port in the
 * socket's name does not show that it is bound: after a failed connect the name keeps a port that the socket
 * has lost. So only a bind that the session was seen to make counts. */
static void add_implicit_bind(struct task *task, const struct socket_call *socket)
{
    char target[ENDPOINT_SIZE];
    const struct request request = address_implicit_bind(socket->family, target);
    struct endpoint named = {0};
    /* It may also have been bound outside the session. Where no rule minds, that gets no misleading row. */
    bool has_port =
        ip_from_sockaddr((const struct sockaddr *)&socket->address, &named.address, &named.port) &&
        named.port;
    if (!has_port || verdict_for(task, &request).decision != DECISION_ALLOW)
        plan_add(task, &request);
}

void decode_listen(struct task *task)
{
    struct socket_call *socket = socket_new(&task->call.plan);
    int code = inspect_socket(task, socket);
    if (code) {
        plan_unreadable(task, code);
        return;
    }
    peers_add_socket(task->tracer, socket->inode, true);
    socket->length = sizeof socket->address;
    if (socket->duplicate >= 0 &&
        getsockname(socket->duplicate, (struct sockaddr *)&socket->address, &socket->length) == 0)
        socket->family = socket->address.ss_family;

    const char *bound = peers_find_binding(task->tracer, socket->inode);
    if (socket->family == AF_UNIX)
        add_unix_listen(task, socket, bound && *bound ? bound : NULL);
    else if ((socket->family == AF_INET || socket->family == AF_INET6) && (!bound || *bound))
        add_implicit_bind(task, socket);
    task->call.plan.premises |= RESTS_ON_SOCKET;
}
