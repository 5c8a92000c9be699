/* The table of subcommands. */
#include "cli/command.h"

extern const struct command command_run;
extern const struct command command_watch;
extern const struct command command_report;
extern const struct command command_steps;
extern const struct command command_log;
extern const struct command command_why;
extern const struct command command_replay;
extern const struct command command_learn;
extern const struct command command_diff;
extern const struct command command_undo;
extern const struct command command_redo;
extern const struct command command_verify;
extern const struct command command_export;
extern const struct command command_sessions;
extern const struct command command_stop;
extern const struct command command_prune;
extern const struct command command_allow;
extern const struct command command_approve;
extern const struct command command_policy_show;
extern const struct command command_policy_check;
extern const struct command command_policy_lint;
extern const struct command command_policy_import;
extern const struct command command_policy_trust;
extern const struct command command_doctor;
extern const struct command command_tunnel;
extern const struct command command_wrap;

const struct command *const *commands_all(void)
{
    /* clang-format off */
    static const struct command *const table[] = {
        &command_run,
        &command_watch,
        &command_report,
        &command_steps,
        &command_log,
        &command_why,
        &command_replay,
        &command_learn,
        &command_diff,
        &command_undo,
        &command_redo,
        &command_verify,
        &command_export,
        &command_sessions,
        &command_stop,
        &command_prune,
        &command_allow,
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
    /* clang-format on */
    return table;
}
