#include "cli/run/shown.h"

#include "policy/util/escape.h"
#include "policy/util/file.h"
#include "policy/util/text.h"

#include <fcntl.h>
#include <inttypes.h>

void shown_add_text(struct buf *out, const struct masker *masker, const char *text)
{
    AUTO_BUF struct buf masked = {0};
    mask_text(masker, MASK_COMMAND, text, &masked);
    escape_terminal(out, buf_str(&masked));
}

void shown_add_words(struct buf *out, const struct masker *masker, const char *const *words, size_t count)
{
    AUTO_BUF struct buf masked = {0};
    mask_words(masker, words, count, &masked);
    escape_shell_packed(out, &masked);
}

struct unit {
    const char *suffix;
    uint64_t size;
};

/* In the largest unit that divides it. The last unit has size 1. */
static struct shown_amount in_whole_units(uint64_t amount, const struct unit *unit)
{
    while (amount % unit->size != 0)
        unit++;
    struct shown_amount shown;
    snprintf(shown.text, sizeof shown.text, "%" PRIu64 "%s", amount / unit->size, unit->suffix);
    return shown;
}

struct shown_amount shown_duration(int64_t milliseconds)
{
    static const struct unit units[] = {{"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}};
    return in_whole_units((uint64_t)milliseconds, units);
}

struct shown_amount shown_size(uint64_t bytes)
{
    static const struct unit units[] = {{"G", 1 << 30}, {"M", 1 << 20}, {"K", 1 << 10}, {"B", 1}};
    return in_whole_units(bytes, units);
}

/* /proc/PID/cmdline shows the memory that argv points to. */
void shown_blank_in_command_line(struct span text, size_t length)
{
    AUTO_BUF struct buf shown = {0};
    char *words = program_invocation_name;
    if (file_read_at(AT_FDCWD, "/proc/self/cmdline", (size_t)8 << 20, &shown) < 0 ||
        !text_equal(buf_str(&shown), words))
        return;
    for (char *at = words; (at = memmem(at, shown.length - (size_t)(at - words), text.data, text.length));
         at += length)
        memset(at, '*', length);
}
