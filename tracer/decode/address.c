#include "tracer/decode/address.h"

#include "policy/util/address.h"
#include "tracer/call/verdict.h"
#include "tracer/decode/operand.h"
#include "tracer/supervisor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

static bool in_own_network(const struct task *task, const struct socket_call *socket)
{
    return task->process->sandboxed && socket_is_isolated(socket->duplicate);
}

/* A bind's wildcard address means every interface; anywhere else it means loopback. */
static void read_endpoint(struct socket_call *socket, bool binds, struct endpoint *endpoint)
{
    struct sockaddr_storage address = socket->address;
    if (address.ss_family == AF_UNSPEC)
        address.ss_family = AF_INET;
    ip_from_sockaddr((const struct sockaddr *)&address, &endpoint->address, &endpoint->port);
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)&address;
    const struct in6_addr *v6 = &((const struct sockaddr_in6 *)&address)->sin6_addr;
    bool any = address.ss_family == AF_INET
                   ? !v4->sin_addr.s_addr
                   : IN6_IS_ADDR_UNSPECIFIED(v6) || (IN6_IS_ADDR_V4MAPPED(v6) && !v6->s6_addr32[3]);
    if (binds && any)
        memset(endpoint->address.bytes, 0, sizeof endpoint->address.bytes);
    else if (any && address.ss_family == AF_INET)
        /* The kernel would send to the socket's own bound address, which need not be the one judged. */
        ((struct sockaddr_in *)&socket->address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
}

/* `target` must be the formatted endpoint. */
static struct request describe_ip(const struct task *task, const struct endpoint *endpoint,
                                  const char *target, uint32_t facts)
{
    const struct network_hook *hook = &task->tracer->options.network;
    struct request request = {
        .kind = KIND_NETWORK,
        .operation = task->call.spec->operation,
        .facts = facts,
        .target = target,
        .address = endpoint->address,
        .port = endpoint->port,
    };
    if (request.operation != OP_BIND && hook->describe)
        hook->describe(hook->context, &request);
    return request;
}

struct request address_implicit_bind(int family, char target[ENDPOINT_SIZE])
{
    const struct endpoint everywhere = {.address.family = (uint8_t)family};
    return (struct request){.kind = KIND_NETWORK,
                            .operation = OP_BIND,
                            .target = endpoint_format(&everywhere, target),
                            .address = everywhere.address};
}

/* A stream ignores the address of a send, unless the send also connects. */
static bool stream_would_use_address(const struct call *call)
{
    uint64_t flags = call->given[call->given_number == SYS_sendmsg ? 2 : 3];
    return call->spec->operation != OP_SEND || (flags & MSG_FASTOPEN);
}

static long finish_ip_bind(struct task *task, long result)
{
    const struct socket_call *socket = task->call.plan.state;
    if (result == 0)
        peers_add_binding(task->tracer, socket->inode, "");
    return result;
}

void address_add_ip(struct task *task, struct socket_call *socket)
{
    struct tracer *tracer = task->tracer;
    bool binds = task->call.spec->operation == OP_BIND, datagram = socket->type != SOCK_STREAM;
    struct endpoint endpoint = {0};
    char target[ENDPOINT_SIZE];
    read_endpoint(socket, binds, &endpoint);
    if (binds || datagram)
        peers_add_socket(tracer, socket->inode, binds);
    bool local = !binds && ip_is_loopback(&endpoint.address),
         isolated = local && in_own_network(task, socket);
    bool own = isolated || (local && peers_own_port(tracer, &endpoint.address, endpoint.port, datagram));
    uint32_t type = datagram ? FACT_DATAGRAM : 0;
    const struct request request =
        describe_ip(task, &endpoint, endpoint_format(&endpoint, target), type | (own ? FACT_OWN_PEER : 0));
    plan_add(task, &request);
    socket->tells_hook = !binds;
    if (binds)
        task->call.plan.finish = finish_ip_bind;
    if (task->sharers->count == 1)
        return;

    /* Another thread could put another socket in this one's place: one of the host's network, or of the other
     * type. During a bind it could have us take an unbound socket for bound; see decode_listen(). */
    if (isolated) {
        const struct request on_host = describe_ip(task, &endpoint, target, type);
        plan_compare(task, &on_host, RESTS_ON_SOCKET);
    }
    if (!datagram || stream_would_use_address(&task->call)) {
        const struct request other_type = describe_ip(task, &endpoint, target, type ^ FACT_DATAGRAM);
        plan_compare(task, &other_type, RESTS_ON_SOCKET);
    }
    if (binds) {
        const struct request unbound = address_implicit_bind(endpoint.address.family, target);
        plan_compare(task, &unbound, RESTS_ON_SOCKET);
    }
}

/* The network hook may send the call elsewhere, such as to the gate. */
static void tell_network_hook(struct task *task, struct socket_call *socket)
{
    const struct network_hook *hook = &task->tracer->options.network;
    const struct sockaddr_storage judged = socket->address;
    const struct row *row = rows_latest(&task->call.rows);
    const struct socket_use use = {&task->call.event, row ? row->seq : 0, socket->duplicate, socket->inode};
    hook->before(hook->context, &use, &socket->address);
    if (memcmp(&judged, &socket->address, socket->length) != 0) {
        struct endpoint endpoint = {0};
        char target[ENDPOINT_SIZE];
        read_endpoint(socket, false, &endpoint);
        verdict_note(task, NOTE_REDIRECT, endpoint_format(&endpoint, target));
    }
}

void address_prepare(struct task *task, struct socket_call *socket)
{
    if (socket->tells_hook && task->tracer->options.network.before)
        tell_network_hook(task, socket);
    if (task->call.route.holders & BY_RESOLVED_NAME) {
        const struct buf *direct = &task->call.operands[0].lookup.direct;
        memcpy(((struct sockaddr_un *)&socket->address)->sun_path, direct->data, direct->length + 1);
        socket->length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + direct->length + 1);
    }
}

void unix_address_name(const struct socket_call *socket, struct buf *name)
{
    const struct sockaddr_un *address = (const struct sockaddr_un *)&socket->address;
    size_t length = socket->length - offsetof(struct sockaddr_un, sun_path);
    buf_truncate(name, 0);
    buf_add(name, address->sun_path, address->sun_path[0] ? strnlen(address->sun_path, length) : length);
    for (size_t i = 0; i < name->length; i++)
        if (!name->data[i])
            name->data[i] = '@';
}

static long finish_unix_bind(struct task *task, long result)
{
    const struct call *call = &task->call;
    const struct socket_call *socket = call->plan.state;
    if (result != 0)
        return result;
    peers_add_binding(task->tracer, socket->inode,
                      call->plan.count ? call->plan.items[0].request->target : "@");
    CLEANUP(lookup_release) struct lookup made = {0};
    const struct lookup_query query = {
        .dirfd = AT_FDCWD, .path = call->operands[0].path.data, .last = LAST_ENTRY};
    if (((const struct sockaddr_un *)&socket->address)->sun_path[0])
        lookup_path(task, &query, &made);
    if (made.exists)
        peers_add_file(task->tracer, &made.object.id);
    return result;
}

/* A bind to a path also makes a file. */
static void add_socket_file(struct task *task, const struct operand *operand, const struct request *request)
{
    const struct lookup *lookup = &operand->lookup;
    if (lookup->error || lookup->exists) {
        plan_add_futile(task, request, lookup->error ? lookup->error : EADDRINUSE);
        return;
    }
    plan_add(task, request);
    struct request file = operand_request(task, operand, OP_CREATE);
    file.facts |= FACT_SPECIAL;
    struct plan_item *item = plan_add(task, &file);
    item->changes = true;
    if (item->effect == DECISION_REDIRECT)
        plan_fail(task, EACCES, "a socket's file cannot be redirected");
    /* The kernel must get the task's own path, because getsockname returns it. */
    operands_rely(task, 1);
    task->call.plan.offers = 0;
}

static void add_socket_path(struct task *task, struct operand *operand, struct request *request)
{
    struct lookup *lookup = &operand->lookup;
    bool binds = request->operation == OP_BIND;
    operand_look_up(task, operand,
                    (struct lookup_query){.last = binds ? LAST_ENTRY : LAST_FOLLOW, .may_create = binds});
    request->target = lookup->name.data;
    request->refusal = lookup->refusal;
    request->facts |= lookup->facts & (FACT_SCRATCH | FACT_MISSING);
    task->call.plan.premises |= RESTS_ON_OBJECT;
    if (binds) {
        add_socket_file(task, operand, request);
    } else if (lookup->error || !lookup->exists) {
        plan_add_futile(task, request, lookup->error ? lookup->error : ENOENT);
    } else if (!S_ISSOCK(lookup->object.id.mode)) {
        plan_add_futile(task, request, ECONNREFUSED);
    } else {
        if (peers_own_file(task->tracer, &lookup->object.id))
            request->facts |= FACT_OWN_PEER;
        plan_add(task, request);
        if (lookup->direct.length >= sizeof((struct sockaddr_un){0}).sun_path)
            buf_truncate(&lookup->direct, 0);
        operands_rely(task, 1);
    }
}

void address_add_unix(struct task *task, struct socket_call *socket)
{
    struct operand *operand = &task->call.operands[0];
    struct request request = {.kind = KIND_UNIX, .operation = task->call.spec->operation};
    if (request.operation == OP_BIND) {
        peers_add_socket(task->tracer, socket->inode, true);
        request.facts |= FACT_OWN_PEER;
        task->call.plan.finish = finish_unix_bind;
    }
    /* With no name, a bind picks an abstract one and the other calls fail, as they do with too long a one. */
    if (socket->length <= offsetof(struct sockaddr_un, sun_path) ||
        socket->length > sizeof(struct sockaddr_un))
        return;
    unix_address_name(socket, &operand->path);
    operand->dirfd = AT_FDCWD;
    operand->has_path = true;
    if (((const struct sockaddr_un *)&socket->address)->sun_path[0]) {
        add_socket_path(task, operand, &request);
        return;
    }

    /* An abstract name can be bound once for each type, in each network namespace. Whether it reaches the
     * session's own socket therefore depends on the sender's. */
    request.target = operand->path.data;
    const struct request to_stranger = request;
    if (request.operation != OP_BIND &&
        (in_own_network(task, socket) || peers_own_name(task->tracer, request.target, socket->type)))
        request.facts |= FACT_OWN_PEER;
    plan_add(task, &request);
    if (request.facts != to_stranger.facts)
        plan_compare(task, &to_stranger, RESTS_ON_SOCKET);
}
