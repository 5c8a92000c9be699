#include "policy/util/address.h"
#include "policy/util/text.h"
#include "tracer/call/verdict.h"
#include "tracer/decode/address.h"
#include "tracer/decode/decoders.h"
#include "tracer/supervisor.h"
#include "tracer/task/memory.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>

enum {
    ADDRESS_ROOM = 256,
    TYPE_MASK = 0xf,
    PIDFD_FOR_THREAD = 0200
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

enum step decode_socket(struct task *task)
{
    const uint64_t *args = task->call.given;
    char name[48];
    const struct request request = {
        .kind = KIND_NETWORK,
        .operation = OP_CONNECT,
        .target = opaque_family((int)args[0], (int)args[1] & TYPE_MASK, (int)args[2], name, sizeof name),
    };
    task->call.unobserved = !request.target;
    return request.target ? judge(task, &request) : STEP_RUN;
}

static void destination_close(struct destination *destination)
{
    close_fd(&destination->socket);
}

/* Learns about the call's socket. That only adds facts: the address alone is pinned. Returns an errno
 * value if the call is bound to fail. */
static int fetch_socket(const struct task *task, struct destination *destination)
{
    int fd = (int)call_arg(&task->call, task->call.spec->fd);
    char path[48], protocol[32] = "";
    struct stat info;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", task->tid, fd);
    if (stat(path, &info) < 0)
        return EBADF;
    if (!S_ISSOCK(info.st_mode))
        return ENOTSOCK;
    destination->inode = info.st_ino;

    AUTO_CLOSE int pidfd = (int)syscall(SYS_pidfd_open, task->process->pid, 0);
    destination->socket = pidfd < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, pidfd, fd, 0);
    /* The leader's table may not be this thread's, and containers often forbid pidfd_getfd. */
    if (fstat(destination->socket, &info) < 0 || info.st_ino != destination->inode)
        close_fd(&destination->socket);
    socklen_t size = sizeof destination->type;
    if (getsockopt(destination->socket, SOL_SOCKET, SO_TYPE, &destination->type, &size) == 0)
        return 0;
    bool named = getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) > 0;
    bool stream = text_after(protocol, "TCP") ||
                  (text_after(protocol, "UNIX") && task->call.spec->operation != OP_SEND);
    destination->type = named && stream ? SOCK_STREAM : SOCK_DGRAM;
    return 0;
}

static enum step judge_destination(struct task *task, struct destination *destination)
{
    int family = destination->address.ss_family;
    /* A connect to AF_UNSPEC disconnects. An IPv4 socket's other calls read it as AF_INET. */
    bool ip = (family == AF_INET || (family == AF_UNSPEC && task->call.spec->operation != OP_CONNECT)) &&
              destination->length >= sizeof(struct sockaddr_in);
    ip |= family == AF_INET6 && destination->length >= offsetof(struct sockaddr_in6, sin6_scope_id);
    if (!ip && family != AF_UNIX)
        return STEP_RUN;
    int code = fetch_socket(task, destination);
    if (code)
        return call_fail(&task->call, code);
    return ip ? judge_ip_address(task, destination) : judge_unix_address(task, destination);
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

static enum step decode_message(struct task *task, struct destination *destination)
{
    struct call *call = &task->call;
    bool several = call->given_number == SYS_sendmmsg;
    if (several && (unsigned)call->given[2] == 0)
        return STEP_RUN;
    struct msghdr header;
    int code = memory_read(task->tid, call_arg(call, call->spec->block), &header, sizeof header);
    if (code == 0 && header.msg_name) {
        if ((int)header.msg_namelen < 0)
            return call_fail(call, EINVAL);
        destination->length = header.msg_namelen < sizeof destination->address ? header.msg_namelen
                                                                               : sizeof destination->address;
        code = memory_read(task->tid, (uintptr_t)header.msg_name, &destination->address, destination->length);
    }
    enum step step = code ? judge_unreadable(task, code) : judge_destination(task, destination);
    if (step != STEP_RUN || !PINNING)
        return step;
    if (header.msg_name) {
        header.msg_name = (void *)call_pin(task, &destination->address, destination->length);
        header.msg_namelen = destination->length;
    }
    call->args[1] = call_pin(task, &header, sizeof header);
    if (several) {
        call->number = SYS_sendmsg;
        call->args[2] = call->given[3];
        call->finish = finish_first_message;
    }
    return STEP_RUN;
}

enum step decode_address(struct task *task)
{
    struct call *call = &task->call;
    CLEANUP(destination_close) struct destination destination = {.socket = -1};
    enum step step = call_reserve(task, ADDRESS_ROOM);
    if (step != STEP_RUN)
        return step;
    if (call->given_number == SYS_sendmsg || call->given_number == SYS_sendmmsg)
        return decode_message(task, &destination);

    uint8_t block = call->spec->block;
    destination.length = (socklen_t)call_arg(call, block + 1);
    if (!call_arg(call, block) && call->given_number == SYS_sendto)
        return STEP_RUN;
    if (destination.length > sizeof destination.address)
        return call_fail(call, EINVAL);
    int code = memory_read(task->tid, call_arg(call, block), &destination.address, destination.length);
    step = code ? judge_unreadable(task, code) : judge_destination(task, &destination);
    if (step == STEP_RUN && PINNING) {
        call->args[block - 1] = call_pin(task, &destination.address, destination.length);
        call->args[block] = destination.length;
    }
    return step;
}

enum step decode_listen(struct task *task)
{
    struct operand *operand = &task->call.operands[0];
    CLEANUP(destination_close) struct destination local = {.socket = -1, .length = sizeof local.address};
    if (fetch_socket(task, &local))
        return STEP_RUN;
    peers_add_socket(task->tracer, local.inode, true);
    if (getsockname(local.socket, (struct sockaddr *)&local.address, &local.length) < 0)
        return STEP_RUN;

    if (local.address.ss_family == AF_UNIX && local.length > offsetof(struct sockaddr_un, sun_path)) {
        unix_address_name(&local, &operand->path);
        struct request request = {
            .kind = KIND_UNIX, .operation = OP_LISTEN, .facts = FACT_OWN_PEER, .target = operand->path.data};
        if (((const struct sockaddr_un *)&local.address)->sun_path[0]) {
            lookup_path(task,
                        &(struct lookup_query){.dirfd = AT_FDCWD, .path = request.target, .last = LAST_ENTRY},
                        &operand->lookup);
            request.target = operand->lookup.name.data;
        }
        return judge(task, &request);
    }

    /* Listening on a socket that has no port binds it to every interface. */
    struct endpoint endpoint = {0};
    char target[ENDPOINT_SIZE];
    if (!ip_from_sockaddr((const struct sockaddr *)&local.address, &endpoint.address, &endpoint.port) ||
        endpoint.port)
        return STEP_RUN;
    memset(endpoint.address.bytes, 0, sizeof endpoint.address.bytes);
    const struct request request = {.kind = KIND_NETWORK,
                                    .operation = OP_BIND,
                                    .target = endpoint_format(&endpoint, target),
                                    .address = endpoint.address};
    return judge(task, &request);
}
