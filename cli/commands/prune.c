#include "audit/sessions/prune.h"
#include "audit/format/phrase.h"
#include "cli/command.h"
#include "cli/directories.h"
#include "policy/util/clock.h"
#include "policy/util/escape.h"
#include "policy/util/units.h"

#include <string.h>

/* Elsewhere that is seconds or bytes. Here such a misreading of "30" would remove everything. */
static bool is_bare_number(const char *text)
{
    return !text[strspn(text, "0123456789.")];
}

static int parse_limits(const struct arguments *arguments, struct prune_limits *limits)
{
    *limits = (struct prune_limits){.now_ns = clock_wall_ns(), .older_than_ms = -1, .max_bytes = UINT64_MAX};
    const char *age = arguments_value(arguments, "older-than"),
               *size = arguments_value(arguments, "max-size");
    struct error err;
    if (age && duration_parse(age, &limits->older_than_ms, &err) < 0)
        return cli_failf(EXIT_USAGE, "--older-than: %s", err.message);
    if (age && limits->older_than_ms > 0 && is_bare_number(age))
        return cli_failf(EXIT_USAGE, "--older-than needs a unit, as in %sd or %sh", age, age);
    if (size && size_parse(size, &limits->max_bytes, &err) < 0)
        return cli_failf(EXIT_USAGE, "--max-size: %s", err.message);
    if (size && limits->max_bytes > 0 && is_bare_number(size))
        return cli_failf(EXIT_USAGE, "--max-size needs a unit, as in %sM or %sG", size, size);
    return 0;
}

static void print_removal(const char *verb, const struct session_entry *entry,
                          const struct prune_verdict *verdict)
{
    static const char *const reasons[] = {
        [PRUNE_RETENTION] = "past its policy's retention_days",
        [PRUNE_AGE] = "past --older-than",
        [PRUNE_SIZE] = "the oldest beyond --max-size",
    };
    AUTO_BUF struct buf line = {0};
    escape_terminal(&line, entry->id);
    buf_add_str(&line, " (");
    phrase_bytes(&line, verdict->bytes);
    printf("%s %s, %s)\n", verb, line.data, reasons[verdict->reason]);
}

struct amount {
    size_t sessions;
    uint64_t bytes;
};

static void print_totals(const char *verb, struct amount removed, struct amount kept)
{
    AUTO_BUF struct buf line = {0};
    phrase_count(&line, removed.sessions, "session");
    buf_add_str(&line, " (");
    phrase_bytes(&line, removed.bytes);
    buf_printf(&line, "), leaving %zu (", kept.sessions);
    phrase_bytes(&line, kept.bytes);
    printf("%s %s)\n", verb, line.data);
}

static int prune(const struct arguments *arguments)
{
    struct prune_limits limits;
    int status = parse_limits(arguments, &limits);
    if (status != 0)
        return status;
    AUTO_SESSION_LIST struct session_list list = {0};
    struct error err;
    if (sessions_list(directories_sessions(), &list, &err) < 0)
        return cli_fail(EXIT_BAD_SESSION, &err);

    bool dry_run = arguments_flag(arguments, "dry-run");
    const char *verb = dry_run ? "would remove" : "removed";
    AUTO_FREE struct prune_verdict *verdicts = prune_choose(&list, &limits);
    struct amount removed = {0}, kept = {0};
    for (size_t i = list.count; i-- > 0;) {
        bool goes = verdicts[i].reason != PRUNE_KEEP;
        if (goes && !dry_run && session_remove(directories_sessions(), list.items[i].id, &err) < 0) {
            status = cli_fail(EXIT_CANNOT_RECORD, &err);
            goes = false;
        }
        if (goes)
            print_removal(verb, &list.items[i], &verdicts[i]);
        struct amount *amount = goes ? &removed : &kept;
        amount->sessions++;
        amount->bytes += verdicts[i].bytes;
    }
    print_totals(verb, removed, kept);
    if (!removed.sessions && kept.sessions && limits.older_than_ms < 0 && limits.max_bytes == UINT64_MAX)
        puts("No session is past its retention_days. To remove more, give --older-than or --max-size.");
    return status;
}

static const struct cli_option options[] = {
    {.name = "older-than",
     .value = "DURATION",
     .configurable = true,
     .help = "Remove the sessions that ended longer ago, such as 30d"},
    {.name = "max-size",
     .value = "SIZE",
     .configurable = true,
     .help = "Remove the oldest sessions until the rest fit, such as 2G"},
    {.name = "dry-run", .letter = 'n', .help = "Only say what would be removed"},
    {0},
};

const struct command command_prune = {
    .name = "prune",
    .operands = "",
    .summary = "Remove old sessions",
    .description =
        "Removes each session that is past the audit.retention_days of the policy it ran under, and "
        "those that the options name. A session's undo store goes with it. A running session, and "
        "a file named by `run --db`, are never removed.",
    .options = {options},
    .run = prune,
};
