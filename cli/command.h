/* A subcommand and its options. Parsing, help, manual pages and completions all read these tables. */
#pragma once

#include "policy/util/error.h"
#include "policy/util/strv.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>

enum exit_status {
    EXIT_NO = 1,
    EXIT_USAGE = 64,
    EXIT_BAD_SESSION = 65,
    EXIT_CANNOT_RECORD = 74,
    EXIT_CANNOT_ENFORCE = 77,
    EXIT_BAD_POLICY = 78,
    EXIT_TIMED_OUT = 124,
    EXIT_NOT_EXECUTABLE = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128, /* plus the signal */
};

struct cli_option {
    const char *name;    /* without the dashes; NULL ends a table */
    char letter;         /* its short form, or 0 */
    const char *value;   /* what help calls its value ("FILE"); NULL for a switch */
    const char *choices; /* "text|json" when only those are accepted, else NULL */
    bool repeatable;
    bool configurable; /* may also come from AGENTTRACE_NAME, or from NAME in config.yaml */
    const char *help;
};

/* A parsed command line, merged with the environment and the configuration file. */
struct arguments;

/* A heading of a command's help, and the names of the options below it. */
struct option_group {
    const char *title; /* NULL ends a table */
    const char *const *names;
};

struct command {
    const char *name;     /* "report", or two words: "policy show" */
    const char *operands; /* as help shows them: "[SESSION]" */
    int min_operands;
    int max_operands;      /* -1: any number */
    int options_end_after; /* options end once this many operands were seen; 0: they may come anywhere */
    bool takes_paths;      /* words after "--" are arguments_paths(); otherwise they are operands */
    const char *summary;
    const char *description;                       /* paragraphs for help and the manual page, or NULL */
    const struct cli_option *options[8];           /* tables, so that commands can share one */
    int (*run)(const struct arguments *arguments); /* returns the exit status */

    const struct option_group *groups; /* NULL: help lists the options in the order of their tables */

    /* For tables that are only known at run time: the one at `index`, or NULL after the last. */
    const struct cli_option *(*more_options)(size_t index);
};

/* Every command, in the order of the help, ended by NULL. */
const struct command *const *commands_all(void);

/* The command's option at `index`, counting through all its tables; NULL after the last. */
const struct cli_option *command_option(const struct command *command, size_t index);

/* An option that the command lacks counts as not given. Results live as long as the arguments. */
bool arguments_flag(const struct arguments *arguments, const char *name);
const char *arguments_value(const struct arguments *arguments, const char *name); /* NULL when not given */
const struct strv *arguments_values(const struct arguments *arguments, const char *name);
const struct strv *arguments_operands(const struct arguments *arguments);
const struct strv *arguments_paths(const struct arguments *arguments);

/* For two options that exclude each other: whether `name` comes from a variable or config.yaml, and gives way
 * because `rival` is on the command line. */
bool arguments_overruled(const struct arguments *arguments, const char *name, const char *rival);

/* The option's value as an amount above zero; *out is left alone when it was not given. They return 0, or
 * with *err filled EXIT_USAGE (EXIT_BAD_POLICY for a value from a variable or config.yaml). */
MUST_USE int arguments_count(const struct arguments *arguments, const char *name, unsigned *out,
                             struct error *err);
MUST_USE int arguments_duration(const struct arguments *arguments, const char *name, int64_t *out_ms,
                                struct error *err);
MUST_USE int arguments_size(const struct arguments *arguments, const char *name, uint64_t *out,
                            struct error *err);

/* The operand at `index`, or NULL. */
const char *arguments_operand(const struct arguments *arguments, size_t index);

/* Print "agenttrace: MESSAGE" on stderr, made safe for a terminal. The first two return `status`. */
int cli_fail(int status, const struct error *err);
int cli_failf(int status, const char *format, ...) PRINTF_LIKE(2, 3);
void cli_say(const char *format, ...) PRINTF_LIKE(1, 2);
void cli_vsay(const char *format, va_list args) PRINTF_LIKE(1, 0);

/* Whether stdout is a terminal, and neither NO_COLOR nor TERM=dumb rules colour out. */
bool cli_colours_output(void);
