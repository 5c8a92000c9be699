#include "tracer/pin/room.h"

#include "tracer/loop/wake.h"
#include "tracer/supervisor.h"

#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    ALIGNMENT = sizeof(uint64_t),
    SPARE = RETURN_CODE_SIZE + 4 * ALIGNMENT
};

bool room_needs_mapping(const struct task *task)
{
    return task->space->area == AREA_ABSENT || task->space->area == AREA_UNSURE;
}

void room_start_mapping(struct task *task, struct registers *registers)
{
    int fixed = task->space->area == AREA_UNSURE ? MAP_FIXED : MAP_FIXED_NOREPLACE;
    const uint64_t args[SYSCALL_ARGS] = {AREA_START,
                                         AREA_SIZE,
                                         PROT_READ | (task->space->executable ? PROT_EXEC : 0),
                                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | fixed,
                                         UINT64_MAX,
                                         0};
    task->space->area = AREA_MAPPING;
    registers_set_call(registers, SYS_mmap, args);
}

void room_finish_mapping(struct task *task, long result)
{
    struct space *space = task->space;
    space->area = (uint64_t)result == AREA_START ? AREA_READY : AREA_UNAVAILABLE;
    /* A security module can forbid executable memory. The area works without, only slower. */
    if (space->executable && (result == -EACCES || result == -EPERM)) {
        space->executable = false;
        space->area = AREA_ABSENT;
    }
    task->tracer->room_freed |= space->waiters > 0;
}

void room_abandon_mapping(struct task *task)
{
    task->space->area = AREA_UNSURE;
    task->tracer->room_freed = true;
}

bool room_reserve(struct task *task, size_t size)
{
    struct space *space = task->space;
    /* Without an area there is nothing to wait for, and room_write() will fail. */
    if (space->area == AREA_UNAVAILABLE)
        return true;
    return space->area == AREA_READY &&
           slot_reserve(space, &task->call.slot, (uint32_t)(size + SPARE) / ALIGNMENT * ALIGNMENT);
}

void room_release(struct task *task)
{
    if (task->call.slot.address && task->space->waiters)
        task->tracer->room_freed = true;
    slot_release(task->space, &task->call.slot);
}

void room_await(struct task *task)
{
    task->space->waiters++;
    /* The calls that fill the area may all be asleep; see loop/parked.h. */
    wake_soon();
}

void room_stop_awaiting(struct task *task)
{
    task->space->waiters--;
}

void room_retry_waiting(struct tracer *tracer)
{
    tracer->room_freed = false;
    FOR_EACH_TASK (task, tracer)
        if (task->call.parked_for == PARK_AREA)
            call_attempt(task);
}

uint64_t room_pin(struct task *task, const void *bytes, size_t length)
{
    struct buf *pinned = &task->tracer->pinned;
    while (pinned->length % ALIGNMENT)
        buf_add_char(pinned, '\0');
    uint64_t address = task->call.slot.address + pinned->length;
    buf_add(pinned, bytes, length);
    return address;
}

bool room_write(struct task *task)
{
    const struct buf *pinned = &task->tracer->pinned;
    const struct slot *slot = &task->call.slot;
    return !pinned->length ||
           (pinned->length <= slot->size && area_write(&task->tracer->area_writer, task->space, task->tid,
                                                       slot, pinned->data, pinned->length) == 0);
}
