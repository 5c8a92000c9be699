/* Rewriting an agent's command line: its headless form, and the arguments that keep it supervised. */
#include "policy/profile.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

static void add_all(struct strv *out, const struct strv *words)
{
    for (size_t i = 0; i < words->count; i++)
        strv_add(out, words->items[i]);
}

/* Copies the words up to the one that names the agent, and returns the rest. */
static char *const *add_head(const struct profile *profile, char *const *argv, struct strv *out)
{
    for (size_t i = 0; i <= profile->command_index && *argv; i++)
        strv_add(out, *argv++);
    return argv;
}

int profile_task_command(const struct profile *profile, char *const *argv, const char *task, struct strv *out,
                         struct error *err)
{
    if (!profile->task_args.count)
        return error_set(err, 0, "%s does not say how to pass a task: it needs task.args", profile->origin);
    char *const *rest = add_head(profile, argv, out);
    const struct strv *subcommand = &profile->task_subcommand;
    if (subcommand->count && !(*rest && text_equal(*rest, subcommand->items[0])))
        add_all(out, subcommand);
    for (; *rest; rest++)
        strv_add(out, *rest);
    for (size_t i = 0; i + 1 < profile->task_args.count; i++)
        strv_add(out, profile->task_args.items[i]);
    /* Some agents know no "--". They would take "- item" for an option, and "@name" for a file. */
    bool ambiguous = (*task == '-' || *task == '@') && !text_equal(out->items[out->count - 1], "--");
    strv_add_owned(out, xasprintf("%s%s", ambiguous ? " " : "", task));
    return 0;
}

static bool is_option(const char *word, const struct strv *options)
{
    AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));
    return *word == '-' && strv_contains(options, name);
}

bool profile_needs_supervision_args(const struct profile *profile, char *const *argv)
{
    const struct profile_supervision *supervision = &profile->supervision;
    if (!profile->recognised || !supervision->args.count)
        return false;
    /* Further on, a subcommand's name could be an option's value. */
    char *const *word = argv + profile->command_index + 1;
    if (*word && strv_contains(&supervision->unless, *word))
        return false;
    for (; *word && !text_equal(*word, "--"); word++)
        if (is_option(*word, &supervision->unless) || is_option(*word, &supervision->args))
            return false;
    return true;
}

static bool file_contains(const char *path, const char *text)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return false;
    size_t size = (size_t)status.st_size;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return false;
    bool found = memmem(bytes, size, text, strlen(text)) != NULL;
    munmap(bytes, size);
    return found;
}

bool profile_executable_has_supervision_args(const struct profile *profile)
{
    for (size_t i = 0; i < profile->executables.count; i++)
        if (file_contains(profile->executables.items[i], profile->supervision.args.items[0]))
            return true;
    return false;
}

void profile_supervised_command(const struct profile *profile, char *const *argv, struct strv *out)
{
    char *const *rest = add_head(profile, argv, out);
    add_all(out, &profile->supervision.args);
    for (; *rest; rest++)
        strv_add(out, *rest);
}
