#include "tracer/gate/judge/socket_owner.h"

#include "policy/util/alloc.h"

#include <string.h>

/* From the state to the inode: "STATE QUEUES TIMER RETRIES UID PROBES INODE". */
#define COLUMNS_BEFORE_INODE 6

/* The table shows an address as 32-bit words in the machine's byte order; `prefix` is all but the last. */
static uint64_t search_table(const char *path, const char *prefix, const struct sockaddr_in *from,
                             uint16_t port)
{
    AUTO_FREE char *ends = xasprintf(": %s%08X:%04X %s%08X:%04X ", prefix, from->sin_addr.s_addr,
                                     ntohs(from->sin_port), prefix, htonl(INADDR_LOOPBACK), port);
    AUTO_FILE FILE *table = fopen(path, "re");
    char line[256];
    while (table && fgets(line, sizeof line, table)) {
        const char *column = strstr(line, ends);
        if (!column)
            continue;
        column += strlen(ends);
        for (int i = 0; i < COLUMNS_BEFORE_INODE; i++) {
            column += strcspn(column, " ");
            column += strspn(column, " ");
        }
        return strtoull(column, NULL, 10);
    }
    return 0;
}

uint64_t socket_owner_find_inode(const struct sockaddr_in *from, uint16_t port)
{
    uint64_t inode = search_table("/proc/net/tcp", "", from, port);
    AUTO_FREE char *mapped = xasprintf("%016X%08X", 0, htonl(0xffff));
    return inode ? inode : search_table("/proc/net/tcp6", mapped, from, port);
}
