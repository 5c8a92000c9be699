/* The --help texts, made from the command tables. */
#pragma once

#include "cli/command.h"

/* Lists every command, or with `group` ("policy") only those whose first word it is. */
void help_print_overview(FILE *out, const char *group);

void help_print_command(FILE *out, const struct command *command);

/* What follows "GROUP " in a two-word command's name, or NULL when it is not in that group. */
const char *command_name_within(const struct command *command, const char *group);
