#include "tracer/pin/area.h"

#include "policy/util/alloc.h"
#include "tracer/task/procfs.h"

#include <fcntl.h>

struct space *space_new(enum area_state area)
{
    struct space *space = xmalloc(sizeof *space);
    *space = (struct space){.references = 1, .area = area, .memory = -1, .executable = true};
    return space;
}

struct space *space_share(struct space *space)
{
    space->references++;
    return space;
}

void space_release(struct space *space)
{
    if (!space || --space->references)
        return;
    close_fd(&space->memory);
    free(space);
}

bool slot_reserve(struct space *space, struct slot *slot, uint32_t size)
{
    uint32_t address = AREA_START;
    struct slot **link = &space->slots;
    for (; *link && (*link)->address - address < size; link = &(*link)->next)
        address = (*link)->address + (*link)->size;
    if (AREA_END - address < size)
        return false;
    *slot = (struct slot){.next = *link, .address = address, .size = size};
    *link = slot;
    space->slot_count++;
    return true;
}

void slot_release(struct space *space, struct slot *slot)
{
    if (!slot->address)
        return;
    struct slot **link = &space->slots;
    while (*link != slot)
        link = &(*link)->next;
    *link = slot->next;
    space->slot_count--;
    *slot = (struct slot){0};
}

int space_write(struct space *space, pid_t tid, uint64_t address, const void *bytes, size_t length)
{
    if (space->memory < 0 && (space->memory = procfs_open(tid, "mem", O_WRONLY)) < 0)
        return -1;
    ssize_t written = pwrite(space->memory, bytes, length, (off_t)address);
    if (written >= 0 && (size_t)written != length)
        errno = EIO;
    return (size_t)written == length ? 0 : -1;
}
