#include "tracer/decode/peers.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "tracer/supervisor.h"
#include "tracer/task/procfs.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>

enum {
    GENERATION_SIZE = 8192,
    OPTION_NETNS_COOKIE = 71
};

/* A socket has only an inode number. */
struct member {
    uint64_t device, inode, born;
};

/* Takes `name`. */
static void add_locked(struct recent_set *set, const struct member *member, char *name)
{
    if (set->young.count >= GENERATION_SIZE) {
        map_free(&set->old, free);
        set->old = set->young;
        set->young = (struct map){0};
    }
    struct map_entry *entry = map_entry(&set->young, member, sizeof *member);
    free(entry->value);
    entry->value = name;
}

static void add(struct tracer *tracer, struct recent_set *set, struct member member, const char *name)
{
    pthread_mutex_lock(&tracer->lock);
    add_locked(set, &member, xstrdup(name));
    pthread_mutex_unlock(&tracer->lock);
}

/* A member that is asked about is still in use, so it becomes young again. */
static const char *find_locked(struct recent_set *set, const struct member *member)
{
    const char *old = map_get(&set->old, member, sizeof *member);
    if (old && !map_get(&set->young, member, sizeof *member))
        add_locked(set, member, xstrdup(old));
    return map_get(&set->young, member, sizeof *member);
}

static bool contains(struct tracer *tracer, struct recent_set *set, struct member member)
{
    pthread_mutex_lock(&tracer->lock);
    bool found = find_locked(set, &member);
    pthread_mutex_unlock(&tracer->lock);
    return found;
}

static bool owns_socket(struct tracer *tracer, uint64_t inode)
{
    const struct member member = {.inode = inode};
    return inode && (contains(tracer, &tracer->peers.servers, member) ||
                     contains(tracer, &tracer->peers.clients, member));
}

void peers_add_socket(struct tracer *tracer, uint64_t inode, bool server)
{
    add(tracer, server ? &tracer->peers.servers : &tracer->peers.clients, (struct member){.inode = inode},
        "");
}

void peers_add_binding(struct tracer *tracer, uint64_t inode, const char *name)
{
    add(tracer, &tracer->peers.bindings, (struct member){.inode = inode}, name);
}

const char *peers_find_binding(struct tracer *tracer, uint64_t inode)
{
    return find_locked(&tracer->peers.bindings, &(struct member){.inode = inode});
}

void peers_add_file(struct tracer *tracer, const struct identity *file)
{
    add(tracer, &tracer->peers.servers, (struct member){file->device, file->inode, (uint64_t)file->born}, "");
}

bool peers_own_file(struct tracer *tracer, const struct identity *file)
{
    return contains(tracer, &tracer->peers.servers,
                    (struct member){file->device, file->inode, (uint64_t)file->born});
}

uint64_t peers_find_receiver(const struct ip_address *address, uint16_t port, bool datagram)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } query = {
        {.nlmsg_len = sizeof query, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
        {.sdiag_family = address->family,
         .sdiag_protocol = datagram ? IPPROTO_UDP : IPPROTO_TCP,
         .idiag_states = UINT32_MAX,
         .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}},
    };
    /* For UDP the kernel takes the two ends the other way round. */
    struct inet_diag_sockid *id = &query.body.id;
    *(datagram ? &id->idiag_dport : &id->idiag_sport) = htons(port);
    memcpy(datagram ? id->idiag_dst : id->idiag_src, address->bytes, address->family == AF_INET ? 4 : 16);

    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } reply = {0};
    AUTO_CLOSE int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (fd < 0 || send(fd, &query, sizeof query, 0) < 0 ||
        recv(fd, &reply, sizeof reply, MSG_DONTWAIT) != sizeof reply)
        return 0;
    return reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY ? reply.body.idiag_inode : 0;
}

bool peers_own_port(struct tracer *tracer, const struct ip_address *address, uint16_t port, bool datagram)
{
    return owns_socket(tracer, peers_find_receiver(address, port, datagram));
}

/* Reads lines of the form "NUMBER: REFERENCES PROTOCOL FLAGS TYPE STATE INODE NAME". */
bool peers_own_name(struct tracer *tracer, const char *name, int type)
{
    AUTO_BUF struct buf table = {0};
    if (procfs_read(getpid(), "net/unix", &table) < 0)
        return false;
    bool own = false;
    for (char *rest = table.data, *line; (line = strsep(&rest, "\n"));) {
        enum {
            REFERENCES,
            PROTOCOL,
            FLAGS,
            TYPE,
            STATE,
            INODE,
            FIELDS
        };
        unsigned long fields[FIELDS];
        char *at = strchr(line, ':');
        if (!at)
            continue;
        at++;
        for (int i = 0; i < FIELDS; i++)
            fields[i] = strtoul(at, &at, i == INODE ? 10 : 16);
        /* Accepted sockets show their listener's name. A name with a newline can forge a line, so
         * every socket that could receive must be the session's. */
        if (*at != ' ' || !text_equal(at + 1, name) || (type && fields[TYPE] != (unsigned long)type) ||
            (fields[TYPE] != SOCK_DGRAM && !fields[FLAGS]))
            continue;
        if (!owns_socket(tracer, fields[INODE]))
            return false;
        own = true;
    }
    return own;
}

static uint64_t namespace_cookie(int socket)
{
    uint64_t cookie = 0;
    socklen_t size = sizeof cookie;
    return getsockopt(socket, SOL_SOCKET, OPTION_NETNS_COOKIE, &cookie, &size) == 0 ? cookie : 0;
}

bool socket_is_isolated(int other)
{
    AUTO_CLOSE int own = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    uint64_t ours = namespace_cookie(own), theirs = namespace_cookie(other);
    return ours && theirs && ours != theirs;
}

void peers_free(struct peers *peers)
{
    struct recent_set *sets[] = {&peers->servers, &peers->clients, &peers->bindings};
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        map_free(&sets[i]->young, free);
        map_free(&sets[i]->old, free);
    }
}
