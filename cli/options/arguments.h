/* Turns a command line, the AGENTTRACE_* variables and config.yaml into a command's arguments. */
#pragma once

#include "cli/command.h"

/* What was given for one option. A switch that is on has the one value "true". */
struct setting {
    const struct cli_option *option;
    bool given;   /* by some source, so that the weaker ones are ignored */
    char *origin; /* the variable, or the file and line; NULL for the command line */
    struct strv values;
    struct strv replaced; /* the values of the weaker sources, which were ignored */
};

struct arguments {
    const struct command *command;
    struct setting *settings;
    size_t setting_count;
    struct strv operands;
    struct strv paths;
    bool wants_help;
};

/* Parses the words after the command's name, which end with NULL. A failure is a usage error.
 * Either way the caller ends *out with arguments_free(). */
MUST_USE int arguments_parse(const struct command *command, char *const *words, struct arguments *out,
                             struct error *err);

/* Fills each configurable option that the command line left out: from its variable, else from the file
 * at `config_path`, which may be missing. A failure is a configuration error. */
MUST_USE int arguments_configure(struct arguments *arguments, const char *config_path, struct error *err);

void arguments_free(struct arguments *arguments);

/* The named option's setting, or NULL when the command has no such option. */
struct setting *arguments_setting(const struct arguments *arguments, const char *name);

/* Checks one value against the option and keeps it. The message leaves naming the source to the caller. */
MUST_USE int setting_add(struct setting *setting, const char *value, struct error *err);

/* The variable that stands for a configurable option. The caller frees it. */
MUST_USE char *option_variable(const struct cli_option *option);
