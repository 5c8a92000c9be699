#include "tracer/task/places.h"

#include "tracer/task/procfs.h"

#include <fcntl.h>
#include <sys/param.h>

static void forget(struct place_link *link)
{
    if (link->tid)
        close_fd(&link->link);
    link->tid = 0;
}

void places_init(struct places *places, uint64_t descriptors)
{
    places->count = (unsigned)MIN(descriptors / 16 + 1, PLACES_MAX);
}

int places_read(struct places *places, pid_t tid, int dirfd, struct buf *out)
{
    struct place_link *link = &places->links[((unsigned)tid * 7 + (unsigned)dirfd * 67) % places->count];
    bool known = link->tid == tid && link->dirfd == dirfd;
    /* An open link belongs to its task, and not to the id. After that task's end it fails to be read. */
    if (known && link->link >= 0 && link_read(link->link, "", out) == 0)
        return 0;
    char name[24] = "cwd";
    if (dirfd != AT_FDCWD)
        snprintf(name, sizeof name, "fd/%d", dirfd);
    forget(link);
    *link = (struct place_link){tid, dirfd, known ? procfs_open(tid, name, O_PATH | O_NOFOLLOW) : -1};
    return procfs_read_link(tid, name, out);
}

void places_free(struct places *places)
{
    for (size_t i = 0; i < COUNT_OF(places->links); i++)
        forget(&places->links[i]);
}
