/* Picks out of a session's processes the commands that someone chose to run.
 *
 * For an agent those are the scripts that it gave to a shell. For any other command they are the programs
 * that it started itself, apart from what a shell's start-up files run. The rest is only counted by name. */
#pragma once

#include "audit/format/tally.h"
#include "audit/read/reader.h"

struct command_row {
    const char *text;
    uint64_t process_id; /* of the first run */
    uint64_t count;
    uint16_t number; /* from 1 */
    bool wrapped;    /* see shell_script_unwrap() */
    bool ended;
    int wait_status; /* of the latest run that ended */
};

struct program_row {
    const char *name;
    uint64_t count;
};

/* A shell that read its commands from a download. */
struct piped_download {
    const char *text;
    uint64_t count;
};

struct commands {
    struct tally chosen;    /* of struct command_row */
    struct tally others;    /* of struct program_row, the most frequent first */
    struct tally downloads; /* of struct piped_download */
    uint64_t count;         /* runs of chosen commands */
};

MUST_USE int commands_collect(struct reader *reader, struct commands *out, struct error *err);
void commands_free(struct commands *commands);
