#include "tracer/task/stack.h"

#include "tracer/task/procfs.h"

#include <inttypes.h>
#include <libunwind-ptrace.h>
#include <string.h>

enum {
    FRAMES_MAX = 32
};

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
        if (unw_get_reg(cursor, UNW_REG_IP, &address) < 0)
            return;
        struct module module = find_module(maps, address);
        int found = unw_get_proc_name(cursor, symbol, sizeof symbol, &offset);
        if (found == 0 || found == -UNW_ENOMEM)
            buf_printf(out, "%s+0x%" PRIx64, symbol, (uint64_t)offset);
        else
            buf_printf(out, "?+0x%" PRIx64, module.offset);
        buf_printf(out, " (%.*s)\n", module.length, module.name);
        if (unw_step(cursor) <= 0)
            return;
    }
}

void stack_describe(pid_t tid, struct buf *out)
{
    AUTO_BUF struct buf maps = {0};
    unw_addr_space_t space = unw_create_addr_space(&_UPT_accessors, 0);
    void *target = _UPT_create(tid);
    unw_cursor_t cursor;
    if (space && target && procfs_read(tid, "maps", &maps) == 0 &&
        unw_init_remote(&cursor, space, target) == 0)
        describe_frames(&cursor, buf_str(&maps), out);
    if (target)
        _UPT_destroy(target);
    if (space)
        unw_destroy_addr_space(space);
}
