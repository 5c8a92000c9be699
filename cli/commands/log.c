#include "audit/format/listing.h"
#include "cli/command.h"
#include "cli/commands/session.h"
#include "policy/glob.h"
#include "policy/util/alloc.h"
#include "policy/util/progress.h"
#include "policy/util/text.h"

#include <poll.h>

#define FOLLOW_PAUSE_MS 100
#define OUTPUT_CHUNK (64 << 10)

struct log {
    struct scan_filter filter; /* first_seq moves on as events are printed */
    bool denied;
    struct glob *target;
    struct glob *program;
    const char *format;
    bool colour;
    struct buf output;
};

static void log_free(struct log *log)
{
    glob_free(log->target);
    glob_free(log->program);
    buf_free(&log->output);
}

/* A pattern is read as in a policy, with the session's own home and workspace. */
static int compile_filter(const struct arguments *arguments, const char *option,
                          const struct session *session, struct glob **out)
{
    const char *pattern = arguments_value(arguments, option);
    if (!pattern)
        return 0;
    AUTO_BUF struct buf whole = {0};
    if (text_after(pattern, "~/")) {
        glob_escape(session->start.home, &whole);
        pattern++;
    } else if (text_after(pattern, "*/")) {
        buf_add_char(&whole, '*');
    } else if (strchr(pattern, '/') && !strchr("/*@{", *pattern)) {
        glob_escape(session->start.workspace, &whole);
        buf_add_char(&whole, '/');
        pattern += text_after(pattern, "./") ? 2 : 0;
    }
    buf_add_str(&whole, pattern);
    struct error err;
    if (glob_compile(buf_str(&whole), GLOB_PATH, out, &err) < 0)
        return cli_failf(EXIT_USAGE, "--%s: %s", option, err.message);
    return 0;
}

static int configure(struct log *log, const struct arguments *arguments, const struct session *session)
{
    const char *format = arguments_value(arguments, "format");
    log->format = format ? format : "text";
    log->colour = cli_colours_output();
    log->denied = arguments_flag(arguments, "denied");
    log->filter = (struct scan_filter){.first_seq = 1, .decisions = log->denied ? DECISIONS_REFUSING : 0};
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (strv_contains(arguments_values(arguments, "kind"), request_kind_name(kind)))
            log->filter.kinds |= 1U << kind;
    int status = compile_filter(arguments, "target", session, &log->target);
    return status ? status : compile_filter(arguments, "program", session, &log->program);
}

static bool matches(const struct glob *glob, const char *path)
{
    return path && (glob_match(glob, path) || glob_match(glob, path_basename(path)));
}

static bool is_wanted(const struct log *log, const struct listing_row *row)
{
    const struct request *request = &row->event->request;
    bool second_is_target =
        request->kind == KIND_NETWORK || request->operation == OP_RENAME || request->operation == OP_LINK;
    return (!log->denied || row->denied) && (!log->program || matches(log->program, request->program)) &&
           (!log->target || matches(log->target, request->target) ||
            (second_is_target && matches(log->target, request->second)));
}

static int flush_output(struct log *log)
{
    size_t length = log->output.length;
    bool written = fwrite(buf_str(&log->output), 1, length, stdout) == length && fflush(stdout) == 0;
    buf_truncate(&log->output, 0);
    if (written)
        return 0;
    return errno == EPIPE ? EXIT_CANNOT_RECORD
                          : cli_failf(EXIT_CANNOT_RECORD, "cannot write the output: %s", strerror(errno));
}

static void add_line(struct log *log, const struct listing_row *row)
{
    if (text_equal(log->format, "jsonl"))
        listing_jsonl(&log->output, row);
    else if (text_equal(log->format, "csv"))
        listing_csv(&log->output, row);
    else
        listing_text(&log->output, row, log->colour);
}

static int print_up_to(struct log *log, struct reader *reader, int64_t last_seq)
{
    if (last_seq < log->filter.first_seq)
        return flush_output(log);
    log->filter.last_seq = last_seq;
    AUTO_SCAN struct scan *scan = NULL;
    AUTO_LISTING_ROW struct listing_row row = {0};
    struct progress progress = {.label = "listing", .total = last_seq};
    /* Only while the lines go to a file: on a terminal, or through a pager, it would be drawn over them. */
    bool to_file = lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0;
    struct error err;
    int status = 0, more = scan_open(reader, &log->filter, &scan, &err) < 0 ? -1 : 1;
    while (more > 0 && status == 0 && (more = listing_next(reader, scan, &row, &err)) > 0) {
        if (is_wanted(log, &row))
            add_line(log, &row);
        if (log->output.length > OUTPUT_CHUNK)
            status = flush_output(log);
        if (to_file)
            progress_update(&progress, row.event->seq);
    }
    progress_end(&progress);
    log->filter.first_seq = last_seq + 1;
    status = status ? status : flush_output(log);
    return more < 0 ? cli_fail(EXIT_BAD_SESSION, &err) : status;
}

/* Prints one round behind the record, so that a call's result has had time to arrive. The record is closed
 * between rounds, which lets its supervisor complete the file. */
static int follow(struct log *log, struct reader **reader)
{
    AUTO_FREE char *database = xstrdup(reader_session(*reader)->database);
    for (int64_t settled = 0; reader_session(*reader)->live;) {
        int status = print_up_to(log, *reader, settled);
        settled = reader_session(*reader)->totals.events;
        reader_close(TAKE(*reader));
        /* Wakes early only when whoever reads the output has gone. */
        if (status != 0 || poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, FOLLOW_PAUSE_MS) > 0)
            return status;
        struct error err;
        if (reader_open(database, reader, &err) < 0)
            return cli_fail(EXIT_BAD_SESSION, &err);
    }
    return 0;
}

static int run_log(const struct arguments *arguments)
{
    AUTO_READER struct reader *reader = NULL;
    CLEANUP(log_free) struct log log = {0};
    int status = cli_session_open(arguments_operand(arguments, 0), &reader);
    if (status == 0)
        status = configure(&log, arguments, reader_session(reader));
    if (status != 0)
        return status;
    cli_session_say_gaps(reader_session(reader));
    if (text_equal(log.format, "csv"))
        listing_csv_header(&log.output);
    if (arguments_flag(arguments, "follow") && reader_session(reader)->live) {
        status = follow(&log, &reader);
        if (status != 0 || !reader)
            return status;
        if (text_equal(reader_session(reader)->end.cause, CAUSE_INTERRUPTED))
            cli_session_say_gaps(reader_session(reader));
    }
    return print_up_to(&log, reader, reader_session(reader)->totals.events);
}

static const struct cli_option options[] = {
    {.name = "denied", .help = "Only denials, enforced or not, and approvals that were not given"},
    {.name = "kind",
     .value = "KIND",
     .choices = "file|command|network|unix|signal|syscall|policy|http",
     .repeatable = true,
     .help = "Only events of this kind"},
    {.name = "target", .value = "GLOB", .help = "Only events on a matching path or host"},
    {.name = "program", .value = "GLOB", .help = "Only events of a matching executable"},
    {.name = "follow", .letter = 'f', .help = "Go on printing until a live session ends"},
    {.name = "format", .value = "FORMAT", .choices = "text|jsonl|csv", .help = "The output's format"},
    {0},
};

const struct command command_log = {
    .name = "log",
    .operands = "[SESSION]",
    .max_operands = 1,
    .summary = "List a session's events",
    .description =
        "One line for each event, in order. JSONL and CSV have the columns of the record's `events` "
        "view. A glob without a slash also matches a file's name alone; ~ and relative paths "
        "refer to the session's home and workspace.",
    .options = {options},
    .run = run_log,
};
