#include "audit/export/export.h"
#include "cli/command.h"
#include "cli/commands/session.h"
#include "policy/util/text.h"

#include <inttypes.h>
#include <signal.h>

static int write_file(struct reader *reader, const char *path)
{
    struct error err;
    signal(SIGXFSZ, SIG_IGN);
    if (export_database(reader, path, &err) < 0)
        return cli_fail(EXIT_CANNOT_RECORD, &err);
    cli_say("exported session %s to %s", reader_session(reader)->start.id, path);
    return 0;
}

static int send_logs(struct reader *reader, const struct otlp_options *options)
{
    int64_t total = reader_session(reader)->totals.events;
    struct otlp_outcome outcome;
    struct error err;
    if (export_otlp(reader, options, &outcome, &err) < 0)
        return cli_failf(outcome.unreadable ? EXIT_BAD_SESSION : EXIT_CANNOT_RECORD,
                         "%s; %" PRId64 " of %" PRId64 " events were delivered", err.message,
                         outcome.sent - outcome.rejected, total);
    if (outcome.rejected)
        return cli_failf(EXIT_CANNOT_RECORD, "the collector rejected %" PRId64 " of %" PRId64 " events: %s",
                         outcome.rejected, total, *outcome.remark ? outcome.remark : "it gave no reason");
    if (*outcome.remark)
        cli_say("the collector warns: %s", outcome.remark);
    cli_say("sent the %" PRId64 " events of session %s", outcome.sent, reader_session(reader)->start.id);
    return 0;
}

static int run_export(const struct arguments *arguments)
{
    const char *path = arguments_value(arguments, "output");
    const char *url = arguments_value(arguments, "otlp");
    CLEANUP(otlp_options_free) struct otlp_options otlp = {0};
    struct error err;
    /* With -o alone nothing is sent, whatever the variables say. */
    if ((url || !path) && otlp_options_read(url, &otlp, &err) < 0)
        return cli_fail(EXIT_USAGE, &err);
    if (!path && !otlp.url)
        return cli_failf(EXIT_USAGE, "export needs -o FILE.db, --otlp URL or OTEL_EXPORTER_OTLP_ENDPOINT");
    if (path && (!*path || text_equal(path, "-")))
        return cli_failf(EXIT_USAGE, "-o needs a file's name; for a stream, use `log --format jsonl`");
    for (size_t i = 0; i < otlp.warnings.count; i++)
        cli_say("warning: %s", otlp.warnings.items[i]);
    int status = arguments_duration(arguments, "retry-for", &otlp.retry_ms, &err);
    if (status != 0)
        return cli_fail(status, &err);

    AUTO_READER struct reader *reader = NULL;
    if ((status = cli_session_open(arguments_operand(arguments, 0), &reader)) != 0)
        return status;
    cli_session_say_gaps(reader_session(reader));
    if (reader_session(reader)->live)
        cli_say("session %s is still running: this is its record so far", reader_session(reader)->start.id);
    if (path)
        status = write_file(reader, path);
    return status == 0 && otlp.url ? send_logs(reader, &otlp) : status;
}

static const struct cli_option options[] = {
    {.name = "output", .letter = 'o', .value = "FILE.db", .help = "Write one self-contained database"},
    {.name = "otlp", .value = "URL", .help = "Send the events to an OpenTelemetry collector as logs"},
    {.name = "retry-for", .value = "DURATION", .help = "How long to retry one request (default 20s)"},
    {0},
};

const struct command command_export = {
    .name = "export",
    .operands = "[SESSION]",
    .max_operands = 1,
    .summary = "Copy a record to a file or a log collector",
    .description =
        "The file has the same digest as the record, and every command that takes a SESSION reads it. An "
        "existing file is never overwritten.\n\n"
        "--otlp speaks OTLP/HTTP with JSON; a URL without a path gets /v1/logs. With neither option, the "
        "events go to OTEL_EXPORTER_OTLP_ENDPOINT. The other OTEL_EXPORTER_OTLP variables give headers, "
        "compression, the time-out and certificates. The status is 74 unless every event was delivered.",
    .options = {options},
    .run = run_export,
};
