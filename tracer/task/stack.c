#include "tracer/task/stack.h"

#include "tracer/task/procfs.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <libunwind-ptrace.h>
#include <string.h>

enum {
    FRAMES_MAX = 32
};

// clang-format off
#define UNWIND_SYMBOLS(EACH) \
    EACH(unw_create_addr_space) EACH(unw_destroy_addr_space) EACH(unw_init_remote) EACH(unw_get_reg) \
    EACH(unw_get_proc_name) EACH(unw_step) EACH(_UPT_create) EACH(_UPT_destroy) EACH(_UPT_accessors)
// clang-format on

/* libunwind's names are macros for longer ones that hold the processor's name. */
#define QUOTED(name) #name
#define EXPANDED(name) QUOTED(name)

static struct {
#define DECLARE(name) __typeof__(name) *(name);
    UNWIND_SYMBOLS(DECLARE)
} unwind;

int stack_load(struct error *err)
{
    /* The second library uses the first without naming it. */
    void *generic = dlopen("libunwind-" EXPANDED(UNW_TARGET) ".so.8", RTLD_NOW | RTLD_GLOBAL);
    void *remote = generic ? dlopen("libunwind-ptrace.so.0", RTLD_NOW) : NULL;
    if (!remote)
        return error_set(err, 0, "--stacks needs libunwind (the package libunwind8): %s", dlerror());
#define LOAD(name)                                                                        \
    if (!(unwind.name = dlsym(generic, EXPANDED(name)) ?: dlsym(remote, EXPANDED(name)))) \
        return error_set(err, 0, "this libunwind lacks " #name);
    UNWIND_SYMBOLS(LOAD)
    return 0;
}

struct module {
    const char *name;
    int length;
    uint64_t offset;
};

/* Reads lines of the form "START-END PERMISSIONS OFFSET DEVICE INODE NAME". */
static struct module find_module(const char *maps, uint64_t address)
{
    for (const char *line = maps; *line; line += *line == '\n') {
        char *at = NULL;
        uint64_t start = strtoull(line, &at, 16), end = strtoull(at + 1, &at, 16);
        line = strchrnul(at, '\n');
        if (address < start || address >= end)
            continue;
        uint64_t offset = strtoull(at + strlen(" rwxp "), &at, 16);
        const char *name = at + strcspn(at, "/[\n");
        if (name < line)
            return (struct module){name, (int)(line - name), address - start + offset};
    }
    return (struct module){"?", 1, address};
}

static void describe_frames(unw_cursor_t *cursor, const char *maps, struct buf *out)
{
    for (int frame = 0; frame < FRAMES_MAX; frame++) {
        char symbol[256];
        unw_word_t address = 0, offset = 0;
        if (unwind.unw_get_reg(cursor, UNW_REG_IP, &address) < 0)
            return;
        struct module module = find_module(maps, address);
        int found = unwind.unw_get_proc_name(cursor, symbol, sizeof symbol, &offset);
        if (found == 0 || found == -UNW_ENOMEM)
            buf_printf(out, "%s+0x%" PRIx64, symbol, (uint64_t)offset);
        else
            buf_printf(out, "?+0x%" PRIx64, module.offset);
        buf_printf(out, " (%.*s)\n", module.length, module.name);
        if (unwind.unw_step(cursor) <= 0)
            return;
    }
}

void stack_describe(pid_t tid, struct buf *out)
{
    AUTO_BUF struct buf maps = {0};
    unw_addr_space_t space = unwind.unw_create_addr_space(unwind._UPT_accessors, 0);
    void *target = unwind._UPT_create(tid);
    unw_cursor_t cursor;
    if (space && target && procfs_read(tid, "maps", &maps) == 0 &&
        unwind.unw_init_remote(&cursor, space, target) == 0)
        describe_frames(&cursor, buf_str(&maps), out);
    if (target)
        unwind._UPT_destroy(target);
    if (space)
        unwind.unw_destroy_addr_space(space);
}
