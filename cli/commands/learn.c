#include "audit/learn/learn.h"

#include "cli/command.h"
#include "cli/commands/session.h"
#include "cli/directories.h"
#include "policy/util/file.h"
#include "policy/util/text.h"
#include "policy/util/yaml.h"

#include <fcntl.h>
#include <sys/stat.h>

static const struct cli_option options[] = {
    {.name = "output", .letter = 'o', .value = "FILE", .help = "Write the policy here instead of to stdout"},
    {.name = "force", .help = "Replace FILE even if it is no learned policy"},
    {0},
};

static int learn_from(const char *name, struct lessons *lessons)
{
    AUTO_READER struct reader *reader = NULL;
    int status = cli_session_open(name, &reader);
    if (status != 0)
        return status;
    cli_session_say_gaps(reader_session(reader));
    struct error err;
    return lessons_add_session(lessons, reader, &err) < 0 ? cli_fail(EXIT_BAD_SESSION, &err) : 0;
}

static bool holds_other_work(const char *path)
{
    AUTO_BUF struct buf old = {0};
    return file_read_at(AT_FDCWD, path, YAML_MAX_BYTES, &old) < 0 ||
           (old.length && !text_after(old.data, "# " LEARNED_FROM));
}

static int save(const char *path, const struct buf *policy, bool force)
{
    struct stat status;
    struct error err;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode)) {
        AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
        if (fd < 0 || fd_write_all(fd, policy->data, policy->length) < 0)
            return cli_failf(EXIT_CANNOT_RECORD, "cannot write %s: %s", path, strerror(errno));
        return 0;
    }
    if (exists && !force && holds_other_work(path))
        return cli_failf(EXIT_USAGE, "%s exists and is no learned policy; --force replaces it", path);
    AUTO_FREE char *resolved = directories_resolve(path);
    if (file_replace(resolved, policy->data, policy->length, exists ? status.st_mode & 0777 : 0644, &err) < 0)
        return cli_fail(EXIT_CANNOT_RECORD, &err);
    cli_say("wrote %s; read it, then try it with `agenttrace replay --policy %s`", path, path);
    return 0;
}

static int run(const struct arguments *arguments)
{
    AUTO_LESSONS struct lessons *lessons = lessons_new();
    for (size_t i = 0; i == 0 || i < arguments_operands(arguments)->count; i++) {
        int status = learn_from(arguments_operand(arguments, i), lessons);
        if (status != 0)
            return status;
    }
    AUTO_BUF struct buf policy = {0};
    lessons_print(lessons, &policy);
    const char *path = arguments_value(arguments, "output");
    if (path && !text_equal(path, "-"))
        return save(path, &policy, arguments_flag(arguments, "force"));
    fputs(policy.data, stdout);
    return 0;
}

const struct command command_learn = {
    .name = "learn",
    .operands = "[SESSION...]",
    .max_operands = -1,
    .summary = "Write a least-privilege policy from recorded sessions",
    .description =
        "The policy allows what the sessions did and denies the rest. Paths become directories and "
        "variables, temporary names become globs, and hosts go by name. Credentials are never granted: "
        "they are listed in a comment, as are calls that were blocked. Record with --audit-only, so "
        "that the work runs to its end.",
    .options = {options},
    .run = run,
};
