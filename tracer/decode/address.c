#include "tracer/decode/address.h"

#include "policy/util/address.h"
#include "tracer/call/verdict.h"
#include "tracer/decode/operand.h"
#include "tracer/supervisor.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/un.h>

static bool in_own_network(const struct task *task, const struct destination *destination)
{
    return task->process->sandboxed && socket_is_isolated(destination->socket);
}

/* Which peer an address reaches depends on the socket's type and namespace. Where the verdict rests
 * on that, no other thread may swap the descriptor. False: the task must wait. */
static bool claim_own_peer(struct task *task, struct request *request)
{
    const struct verdict otherwise = judge_quietly(task, request);
    request->facts |= FACT_OWN_PEER;
    return !verdict_interferes(task, &otherwise) || guard_freeze(task, DEPENDS_ON_SHARERS);
}

/* A bind's wildcard address means every interface; anywhere else it means loopback. */
static void read_endpoint(struct destination *destination, bool binds, struct endpoint *endpoint)
{
    struct sockaddr_storage address = destination->address;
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
        ((struct sockaddr_in *)&destination->address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
}

enum step judge_ip_address(struct task *task, struct destination *destination)
{
    struct tracer *tracer = task->tracer;
    const struct network_hook *hook = &tracer->options.network;
    enum operation operation = task->call.spec->operation;
    bool binds = operation == OP_BIND, datagram = destination->type != SOCK_STREAM;
    struct endpoint endpoint = {0};
    char target[ENDPOINT_SIZE];
    read_endpoint(destination, binds, &endpoint);
    struct request request = {
        .kind = KIND_NETWORK,
        .operation = operation,
        .facts = datagram ? FACT_DATAGRAM : 0,
        .target = endpoint_format(&endpoint, target),
        .address = endpoint.address,
        .port = endpoint.port,
    };
    if (binds || datagram)
        peers_add_socket(tracer, destination->inode, binds);
    if (!binds && hook->describe)
        hook->describe(hook->context, &request);
    if (!binds && !(request.facts & FACT_OWN_PEER) && ip_is_loopback(&endpoint.address) &&
        (in_own_network(task, destination) ||
         peers_own_port(tracer, &endpoint.address, endpoint.port, datagram)) &&
        !claim_own_peer(task, &request))
        return STEP_PARK;

    enum step step = judge(task, &request);
    if (step != STEP_RUN || binds || !hook->before)
        return step;
    const struct sockaddr_storage judged = destination->address;
    hook->before(hook->context, &task->call.event, destination->socket, &destination->address);
    if (memcmp(&judged, &destination->address, destination->length) != 0) {
        read_endpoint(destination, false, &endpoint);
        judge_note(task, NOTE_REDIRECT, endpoint_format(&endpoint, target));
    }
    return STEP_RUN;
}

void unix_address_name(const struct destination *destination, struct buf *name)
{
    const struct sockaddr_un *address = (const struct sockaddr_un *)&destination->address;
    size_t length = destination->length - offsetof(struct sockaddr_un, sun_path);
    buf_truncate(name, 0);
    buf_add(name, address->sun_path, address->sun_path[0] ? strnlen(address->sun_path, length) : length);
    for (size_t i = 0; i < name->length; i++)
        if (!name->data[i])
            name->data[i] = '@';
}

static long finish_bind(struct task *task, long result)
{
    struct operand *operand = &task->call.operands[0];
    CLEANUP(lookup_release) struct lookup made = {0};
    if (result == 0)
        lookup_path(task,
                    &(struct lookup_query){.dirfd = AT_FDCWD, .path = operand->path.data, .last = LAST_ENTRY},
                    &made);
    if (made.exists)
        peers_add_file(task->tracer, &made.object.id);
    return result;
}

/* A bind makes a file. It keeps the task's own path, which getsockname must return. */
static enum step judge_socket_file(struct task *task, struct operand *operand, struct request *request)
{
    const struct lookup *lookup = &operand->lookup;
    if (lookup->error || lookup->exists)
        return operand_futile(task, request, lookup->error ? lookup->error : EADDRINUSE);
    if (!guard_freeze(task, lookup->dependence))
        return STEP_PARK;
    enum step step = judge(task, request);
    struct request file = operand_request(task, operand, OP_CREATE);
    file.facts |= FACT_SPECIAL;
    if (step == STEP_RUN)
        step = judge(task, &file);
    if (step == STEP_RUN && judge_decision(task) == DECISION_REDIRECT)
        return call_fail(&task->call, EACCES);
    task->call.finish = finish_bind;
    return step == STEP_RUN ? judge_change(task) : step;
}

static enum step judge_socket_path(struct task *task, struct destination *destination,
                                   struct request *request)
{
    struct operand *operand = &task->call.operands[0];
    struct lookup *lookup = &operand->lookup;
    struct sockaddr_un *address = (struct sockaddr_un *)&destination->address;
    bool binds = request->operation == OP_BIND;
    if (!operand_lookup(task, operand,
                        (struct lookup_query){.last = binds ? LAST_ENTRY : LAST_FOLLOW, .may_create = binds}))
        return STEP_PARK;
    request->target = lookup->name.data;
    request->refusal = lookup->refusal;
    request->facts |= lookup->facts & (FACT_SCRATCH | FACT_MISSING);
    if (binds)
        return judge_socket_file(task, operand, request);

    if (lookup->error || !lookup->exists)
        return operand_futile(task, request, lookup->error ? lookup->error : ENOENT);
    if (!S_ISSOCK(lookup->object.id.mode))
        return operand_futile(task, request, ECONNREFUSED);
    if (lookup->direct.length >= sizeof address->sun_path)
        buf_truncate(&lookup->direct, 0);
    if (!operand_secure(task, operand, false))
        return STEP_PARK;
    if (operand->by_direct) {
        memcpy(address->sun_path, lookup->direct.data, lookup->direct.length + 1);
        destination->length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + lookup->direct.length + 1);
    }
    if (peers_own_file(task->tracer, &lookup->object.id))
        request->facts |= FACT_OWN_PEER;
    return judge(task, request);
}

enum step judge_unix_address(struct task *task, struct destination *destination)
{
    struct operand *operand = &task->call.operands[0];
    struct request request = {.kind = KIND_UNIX, .operation = task->call.spec->operation};
    if (request.operation == OP_BIND)
        peers_add_socket(task->tracer, destination->inode, true);
    /* With no name, a bind picks an abstract one and the other calls fail, as they do with too long a one. */
    if (destination->length <= offsetof(struct sockaddr_un, sun_path) ||
        destination->length > sizeof(struct sockaddr_un))
        return STEP_RUN;
    unix_address_name(destination, &operand->path);
    operand->dirfd = AT_FDCWD;
    operand->has_path = true;
    if (request.operation == OP_BIND)
        request.facts |= FACT_OWN_PEER;
    if (((const struct sockaddr_un *)&destination->address)->sun_path[0])
        return judge_socket_path(task, destination, &request);

    request.target = operand->path.data;
    if (request.operation != OP_BIND &&
        (in_own_network(task, destination) ||
         peers_own_name(task->tracer, request.target, destination->type)) &&
        !claim_own_peer(task, &request))
        return STEP_PARK;
    return judge(task, &request);
}
