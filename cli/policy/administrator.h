/* The administrator's policy: a file of root's that binds every run on the machine.
 *
 *     require: [landlock]               # as --require
 *     forbid: [no-undo, with=docker]    # options, or single values of them
 *     file_rules:
 *       - {name: payroll, paths: [/srv/payroll.db], decision: deny}
 *
 * It is read once for each process. Without the file, every function here succeeds and does nothing. A file
 * that is broken, or that someone other than root could have written, makes every function fail. */
#pragma once

#include "cli/command.h"
#include "policy/mandatory.h"

/* Fails if the option, by its name without dashes, is forbidden with this value. A switch has "true". */
MUST_USE int administrator_permits(const char *option, const char *value, struct error *err);

/* Checks every option that was given, from whatever source, and adds the required layers to --require. */
MUST_USE int administrator_bind(const struct arguments *arguments, struct error *err);

/* Adds its denials, and keeps the session from changing the file. */
MUST_USE int administrator_add_rules(struct policy *policy, struct error *err);

/* Appends one line about what it holds, or nothing when there is no such file. */
MUST_USE int administrator_describe(struct buf *out, struct error *err);
