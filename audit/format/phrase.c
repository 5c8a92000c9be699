#include "audit/format/phrase.h"

#include "policy/util/clock.h"
#include "policy/util/escape.h"
#include "policy/util/text.h"

#include <inttypes.h>
#include <sys/wait.h>

#define MAX_COMMAND_BYTES 2000

/* printf would be half of the time that a long listing takes. */
void phrase_digits(struct buf *out, int64_t number)
{
    char digits[20], *at = digits + sizeof digits;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--at = (char)('0' + rest % 10);
    while (rest /= 10);
    if (number < 0)
        *--at = '-';
    buf_add(out, at, digits + sizeof digits - at);
}

void phrase_number(struct buf *out, uint64_t number)
{
    if (number < 1000) {
        buf_printf(out, "%" PRIu64, number);
        return;
    }
    phrase_number(out, number / 1000);
    buf_printf(out, ",%03" PRIu64, number % 1000);
}

void phrase_count(struct buf *out, uint64_t count, const char *noun)
{
    phrase_number(out, count);
    buf_printf(out, " %s%s", noun, count == 1 ? "" : text_ends_with(noun, "s") ? "es" : "s");
}

void phrase_bytes(struct buf *out, uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double amount = (double)bytes;
    size_t unit = 0;
    for (; amount >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        amount /= 1024;
    buf_printf(out, "%.*f %s", unit > 0, amount, units[unit]);
}

void phrase_time(struct buf *out, int64_t time_ns)
{
    time_t seconds = time_ns / NS_PER_SECOND;
    struct tm parts;
    char text[64];
    if (gmtime_r(&seconds, &parts) && strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%SZ", &parts))
        buf_add_str(out, text);
}

static void add_duration(struct buf *out, uint64_t duration_ns)
{
    uint64_t seconds = duration_ns / NS_PER_SECOND;
    if (seconds < 1)
        buf_printf(out, "%" PRIu64 " ms", duration_ns / NS_PER_MS);
    else if (seconds < 60)
        buf_printf(out, "%.1f s", (double)duration_ns / NS_PER_SECOND);
    else if (seconds < 3600)
        buf_printf(out, "%" PRIu64 " min %" PRIu64 " s", seconds / 60, seconds % 60);
    else
        buf_printf(out, "%" PRIu64 " h %" PRIu64 " min", seconds / 3600, seconds / 60 % 60);
}

void phrase_wait_status(struct buf *out, int wait_status)
{
    if (wait_status == IMAGE_REPLACED)
        return;
    if (WIFSIGNALED(wait_status))
        buf_printf(out, "killed by %s", signal_name(WTERMSIG(wait_status)));
    else
        buf_printf(out, "exited %d", WEXITSTATUS(wait_status));
}

void phrase_outcome(struct buf *out, const struct session *session)
{
    const struct session_end *end = &session->end;
    if (!end->cause[0]) {
        buf_add_str(out, session->live ? "still running" : "did not finish");
        return;
    }
    buf_add_str(out, end->cause);
    if (end->exit_status >= 0)
        buf_printf(out, text_equal(end->cause, "exited") ? " %" PRId64 : " (status %" PRId64 ")",
                   end->exit_status);
    if (end->end_ns > session->start.start_ns) {
        buf_add_str(out, " after ");
        add_duration(out, (uint64_t)end->end_ns - (uint64_t)session->start.start_ns);
    }
    if (end->message[0])
        buf_printf(out, ": %s", end->message);
}

void phrase_cut(struct buf *text, size_t limit)
{
    if (text->length <= limit)
        return;
    limit -= strlen("...");
    while (limit && ((unsigned char)text->data[limit] & 0xc0) == 0x80)
        limit--;
    buf_truncate(text, limit);
    buf_add_str(text, "...");
}

void phrase_command(struct buf *out, const char *const *argv, size_t argc)
{
    size_t limit = out->length + MAX_COMMAND_BYTES;
    for (size_t i = 0; i < argc && out->length <= limit; i++) {
        if (i)
            buf_add_char(out, ' ');
        escape_shell(out, argv[i]);
    }
    phrase_cut(out, limit);
}

void phrase_subject(struct buf *out, const struct places *places, const struct request *request)
{
    if (request->kind == KIND_COMMAND && request->argc) {
        /* argv[0] is the caller's choice, so it must not stand for the program. */
        const char *name = path_basename(request->second ? request->second : request->target);
        escape_shell(out, name);
        if (request->argc > 1)
            buf_add_char(out, ' ');
        phrase_command(out, request->argv + 1, request->argc - 1);
    } else if (request_leaks_stand_in(request)) {
        buf_printf(out, "the stand-in for %s to %s", request->second ?: "a secret", request->target);
    } else if (request->kind == KIND_SIGNAL) {
        buf_printf(out, "to process %s", request->target);
        if (request->second && request->second[0])
            buf_printf(out, " (%s)", path_basename(request->second));
    } else {
        place_shorten(places, request->target, out);
    }
    if (request->kind == KIND_FILE && request->second) {
        buf_add_str(out, " -> ");
        place_shorten(places, request->second, out);
    }
}

void phrase_request(struct buf *out, const struct places *places, const struct request *request)
{
    buf_add_str(out, request_operation_name(request));
    if (request->target[0]) {
        buf_add_char(out, ' ');
        phrase_subject(out, places, request);
    }
}

void phrase_comma(struct buf *out)
{
    if (out->length)
        buf_add_str(out, ", ");
}
