/* The table of subcommands. */
#include "cli/command.h"

extern const struct command command_run __attribute__((weak));
extern const struct command command_report __attribute__((weak));
extern const struct command command_log __attribute__((weak));
extern const struct command command_why __attribute__((weak));
extern const struct command command_replay __attribute__((weak));
extern const struct command command_learn __attribute__((weak));
extern const struct command command_diff __attribute__((weak));
extern const struct command command_undo __attribute__((weak));
extern const struct command command_verify __attribute__((weak));
extern const struct command command_export __attribute__((weak));
extern const struct command command_sessions __attribute__((weak));
extern const struct command command_stop __attribute__((weak));
extern const struct command command_prune __attribute__((weak));
extern const struct command command_approve __attribute__((weak));
extern const struct command command_policy_show __attribute__((weak));
extern const struct command command_policy_check __attribute__((weak));
extern const struct command command_policy_lint __attribute__((weak));
extern const struct command command_policy_import __attribute__((weak));
extern const struct command command_policy_trust __attribute__((weak));
extern const struct command command_doctor __attribute__((weak));
extern const struct command command_tunnel __attribute__((weak));
extern const struct command command_wrap __attribute__((weak));

const struct command *const *commands_all(void)
{
    static const struct command *table[] = {
        &command_run,
        &command_report,
        &command_log,
        &command_why,
        &command_replay,
        &command_learn,
        &command_diff,
        &command_undo,
        &command_verify,
        &command_export,
        &command_sessions,
        &command_stop,
        &command_prune,
        &command_approve,
        &command_policy_show,
        &command_policy_check,
        &command_policy_lint,
        &command_policy_import,
        &command_policy_trust,
        &command_doctor,
        &command_wrap,
        &command_tunnel,
        NULL,
    };
    size_t kept = 0;
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        const struct command *command = TAKE(table[i]);
        if (command)
            table[kept++] = command;
    }
    return table;
}
