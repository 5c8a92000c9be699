#include "tracer/task/memory.h"

#include <string.h>
#include <sys/uio.h>

enum {
    PAGE = 4096,
    ARGUMENT_MAX = 32 * PAGE,
    ARGUMENTS_MAX = 6 << 20
};

static int transfer_result(ssize_t done, size_t length)
{
    return done < 0 ? errno : (size_t)done == length ? 0 : EFAULT;
}

int memory_read(pid_t tid, uint64_t address, void *out, size_t length)
{
    const struct iovec local = {out, length}, remote = {(void *)address, length};
    return length ? transfer_result(process_vm_readv(tid, &local, 1, &remote, 1, 0), length) : 0;
}

int memory_write(pid_t tid, uint64_t address, const void *bytes, size_t length)
{
    const struct iovec local = {(void *)bytes, length}, remote = {(void *)address, length};
    return transfer_result(process_vm_writev(tid, &local, 1, &remote, 1, 0), length);
}

/* The last page read. The strings of a vector tend to lie together. */
struct window {
    uint64_t start;
    size_t length;
    char bytes[PAGE];
};

static int window_move(struct window *window, pid_t tid, uint64_t address, size_t most)
{
    if (address >= window->start && address - window->start < window->length)
        return 0;
    size_t to_page_end = PAGE - address % PAGE;
    window->start = address;
    window->length = most < to_page_end ? most : to_page_end;
    return memory_read(tid, address, window->bytes, window->length);
}

static int read_string(struct window *window, pid_t tid, uint64_t address, size_t limit, size_t first,
                       struct buf *out)
{
    buf_truncate(out, 0);
    for (;;) {
        int code = window_move(window, tid, address + out->length, out->length ? PAGE : first);
        if (code)
            return code;
        size_t offset = address + out->length - window->start, available = window->length - offset;
        size_t length = strnlen(window->bytes + offset, available);
        buf_add(out, window->bytes + offset, length);
        if (out->length >= limit)
            return ENAMETOOLONG;
        if (length < available)
            return 0;
    }
}

int memory_read_string(pid_t tid, uint64_t address, size_t limit, struct buf *out)
{
    enum {
        USUAL_PATH = 256
    };
    struct window window;
    window.start = window.length = 0;
    return read_string(&window, tid, address, limit, USUAL_PATH, out);
}

int memory_read_vector(pid_t tid, uint64_t address, struct strv *out)
{
    struct window pointers = {0}, strings = {0};
    AUTO_BUF struct buf text = {0};
    for (size_t total = 0; address; address += sizeof address) {
        uint64_t pointer = 0;
        bool aligned = address % sizeof address == 0;
        int code = aligned ? window_move(&pointers, tid, address, PAGE)
                           : memory_read(tid, address, &pointer, sizeof pointer);
        if (code == 0 && aligned)
            memcpy(&pointer, pointers.bytes + (address - pointers.start), sizeof pointer);
        if (code || !pointer)
            return code;
        code = read_string(&strings, tid, pointer, ARGUMENT_MAX, PAGE, &text);
        total += text.length + 1 + sizeof pointer;
        if (code == ENAMETOOLONG || total > ARGUMENTS_MAX)
            return E2BIG;
        if (code)
            return code;
        strv_add(out, buf_str(&text));
    }
    return 0;
}
