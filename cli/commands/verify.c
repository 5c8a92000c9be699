#include "audit/read/verify.h"
#include "cli/command.h"
#include "cli/commands/session.h"
#include "policy/util/escape.h"
#include "policy/util/text.h"

#include <inttypes.h>
#include <strings.h>

static int verify(const struct arguments *arguments)
{
    AUTO_READER struct reader *reader = NULL;
    int status = cli_session_open(arguments_operand(arguments, 0), &reader);
    if (status != 0)
        return status;
    const struct session *session = reader_session(reader);
    struct session_totals totals;
    struct error err;
    int intact = record_verify(reader, &totals, &err);
    if (intact < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);
    if (!intact)
        return cli_failf(EXIT_NO, "%s fails verification: %s", session->database, err.message);

    const char *expected = arguments_value(arguments, "expect");
    if (expected && text_after(expected, "sha256:"))
        expected = text_after(expected, "sha256:");
    if (expected && strcasecmp(expected, totals.digest) != 0)
        return cli_failf(EXIT_NO, "%s fails verification: its digest%s is %s, not the expected %s",
                         session->database, session->live ? " so far" : "", totals.digest, expected);

    cli_session_say_gaps(session);
    AUTO_BUF struct buf id = {0};
    escape_terminal(&id, session->start.id);
    printf("ok: session %s is intact%s, with %" PRId64 " event%s\ndigest %s%s\n", buf_str(&id),
           session->live ? " so far" : "", totals.events, totals.events == 1 ? "" : "s", totals.digest,
           expected ? " (as expected)" : "");
    return 0;
}

static const struct cli_option options[] = {
    {.name = "expect", .value = "DIGEST", .help = "Also require the digest that the run printed at its end"},
    {0},
};

const struct command command_verify = {
    .name = "verify",
    .operands = "[SESSION]",
    .max_operands = 1,
    .summary = "Check that a record was not changed",
    .description =
        "Recomputes the record's SHA-256 chain, and exits 1 if a row was edited, added, removed or "
        "reordered, or if events were lost in a crash. Whoever can write the file can also rebuild the "
        "chain: to rule that out, keep the digest somewhere else and pass it to --expect.",
    .options = {options},
    .run = verify,
};
