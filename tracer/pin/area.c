#include "tracer/pin/area.h"

#include "policy/util/alloc.h"
#include "tracer/task/procfs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/ptrace.h>

bool area_overlaps(uint64_t start, uint64_t length)
{
    start &= ADDRESS_MASK;
    return length && start < AREA_END && (start >= AREA_START || length > AREA_START - start);
}

static void close_file(struct memory_file *file)
{
    if (!file || !file->space)
        return;
    close_fd(&file->fd);
    TAKE(file->space)->file = NULL;
}

struct space *space_new(enum area_state area)
{
    struct space *space = xmalloc(sizeof *space);
    *space = (struct space){.references = 1, .area = area, .executable = MACHINE_HAS_SHORTCUTS};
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
    close_file(space->file);
    free(space);
}

bool slot_reserve(struct space *space, struct slot *slot, uint32_t size)
{
    uint64_t address = AREA_START;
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

static bool open_file(struct area_writer *writer, struct space *space, pid_t tid)
{
    struct memory_file *file =
        space->file ? space->file : &writer->files[writer->next++ % COUNT_OF(writer->files)];
    close_file(file);
    file->fd = procfs_open(tid, "mem", O_WRONLY);
    if (file->fd < 0)
        return false;
    file->space = space;
    space->file = file;
    return true;
}

static bool write_file(const struct space *space, const struct slot *slot, const void *bytes, size_t length)
{
    return space->file && pwrite(space->file->fd, bytes, length, (off_t)slot->address) == (ssize_t)length;
}

/* A slot's size is a multiple of the word's, so the last word fits. */
static int poke(pid_t tid, const struct slot *slot, const char *bytes, size_t length)
{
    for (size_t at = 0; at < length; at += sizeof(long)) {
        long word = 0;
        memcpy(&word, bytes + at, MIN(sizeof word, length - at));
        if (ptrace(PTRACE_POKEDATA, tid, slot->address + at, word) < 0)
            return -1;
    }
    return 0;
}

/* Whether /proc/PID/mem can write to read-only pages depends on proc_mem.force_override. With "always" it
 * can. With "ptrace" it can for as long as the thread through which it was opened is alive. With "never" it
 * cannot, and only ptrace is left, which takes a call for each word. */
int area_write(struct area_writer *writer, struct space *space, pid_t tid, const struct slot *slot,
               const void *bytes, size_t length)
{
    if (write_file(space, slot, bytes, length))
        return 0;
    bool opened = !writer->files_refused && open_file(writer, space, tid);
    if (opened && write_file(space, slot, bytes, length))
        return 0;
    close_file(space->file);
    if (poke(tid, slot, bytes, length) < 0)
        return -1;
    writer->files_refused |= opened;
    return 0;
}
