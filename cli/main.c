/* Finds the subcommand, gathers its arguments and runs it. */
#include "cli/directories.h"
#include "cli/options/arguments.h"
#include "cli/options/help.h"
#include "policy/util/alloc.h"
#include "policy/util/suggest.h"
#include "policy/util/text.h"
#include "tracer/gate/relay/relay.h"

#include <fcntl.h>
#include <malloc.h>

static bool is_help(const char *word)
{
    return text_equal(word, "--help") || text_equal(word, "-h") || text_equal(word, "help");
}

/* The command that the first one or two words name; *words then moves past them. */
static const struct command *find_command(char ***words)
{
    char **at = *words;
    for (const struct command *const *command = commands_all(); *command; command++) {
        const char *second = command_name_within(*command, at[0]);
        if (second ? at[1] && text_equal(second, at[1]) : text_equal((*command)->name, at[0])) {
            *words += second ? 2 : 1;
            return *command;
        }
    }
    return NULL;
}

/* The words that may follow `group`, or with NULL those that may come first. */
static void list_words(const char *group, struct strv *out)
{
    for (const struct command *const *command = commands_all(); *command; command++) {
        const char *rest = group ? command_name_within(*command, group) : (*command)->name;
        AUTO_FREE char *word = rest ? xstrndup(rest, strcspn(rest, " ")) : NULL;
        if (word)
            strv_add_unique(out, word);
    }
}

static const char *closest(const char *word, const struct strv *known)
{
    return suggest_closest(word, (const char *const *)known->items, known->count);
}

static int explain_first_word(const char *word)
{
    if (word[0] == '-')
        return cli_failf(EXIT_USAGE,
                         "a command must come before '%.*s', as in 'agenttrace run -- codex'; "
                         "see 'agenttrace --help'",
                         (int)strcspn(word, "="), word);
    for (const struct command *const *command = commands_all(); *command; command++)
        if (strchr((*command)->name, ' ') && text_equal(word, strchr((*command)->name, ' ') + 1))
            return cli_failf(EXIT_USAGE, "unknown command '%s'; did you mean '%s'?", word, (*command)->name);

    AUTO_STRV struct strv known = {0};
    list_words(NULL, &known);
    const char *near = closest(word, &known);
    if (near)
        return cli_failf(EXIT_USAGE, "unknown command '%s'; did you mean '%s'?", word, near);
    return cli_failf(EXIT_USAGE, "unknown command '%s'; to supervise it, use 'agenttrace run -- %s'", word,
                     word);
}

/* For words that name no command: a group's help, or what is wrong with them. */
static int explain_words(char **words, bool wants_help)
{
    AUTO_STRV struct strv members = {0};
    list_words(words[0], &members);
    if (members.count == 0)
        return explain_first_word(words[0]);
    if (!words[1] || is_help(words[1])) {
        wants_help |= words[1] != NULL;
        help_print_overview(wants_help ? stdout : stderr, words[0]);
        return wants_help ? 0 : EXIT_USAGE;
    }
    const char *near = closest(words[1], &members);
    if (near)
        return cli_failf(EXIT_USAGE, "unknown command '%s %s'; did you mean '%s %s'?", words[0], words[1],
                         words[0], near);
    AUTO_FREE char *all = strv_join(&members, ", ");
    return cli_failf(EXIT_USAGE, "unknown command '%s %s'; '%s' takes %s", words[0], words[1], words[0], all);
}

static int run_command(const struct command *command, char **words, bool wants_help)
{
    struct error err;
    CLEANUP(arguments_free) struct arguments arguments = {0};
    if (!wants_help && arguments_parse(command, words, &arguments, &err) < 0)
        return cli_failf(EXIT_USAGE, "%s (see 'agenttrace %s --help')", err.message, command->name);
    if (wants_help || arguments.wants_help) {
        help_print_command(stdout, command);
        return 0;
    }
    AUTO_FREE char *config = xasprintf("%s/config.yaml", directories_config());
    if (arguments_configure(&arguments, config, &err) < 0)
        return cli_fail(EXIT_BAD_POLICY, &err);
    return command->run(&arguments);
}

static int dispatch(char **words)
{
    bool wants_help = words[0] && is_help(words[0]);
    while (words[0] && is_help(words[0]))
        words++;
    if (!words[0]) {
        help_print_overview(wants_help ? stdout : stderr, NULL);
        return wants_help ? 0 : EXIT_USAGE;
    }
    if (text_equal(words[0], "--version") || text_equal(words[0], "-V") || text_equal(words[0], "version")) {
        puts("agenttrace " AGENTTRACE_VERSION);
        return 0;
    }
    const struct command *command = find_command(&words);
    return command ? run_command(command, words, wants_help) : explain_words(words, wants_help);
}

/* Were 0, 1 or 2 closed, the record could be opened there and get our messages written into it. The
 * placeholders refuse reads and writes like a closed descriptor, and a supervised command never sees them. */
static void reserve_standard_descriptors(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH | O_CLOEXEC) < 0)
            exit(EXIT_CANNOT_RECORD);
}

/* Loading a policy and opening a database make many small blocks. With these settings the heaps grow in
 * fewer steps, and freeing leaves no backlog to merge. */
static void tune_allocator(void)
{
#ifdef __GLIBC__
    mallopt(M_TOP_PAD, 1 << 20);
    mallopt(M_MXFAST, 0);
#endif
}

int main(int argc, char **argv)
{
    tune_allocator();
    relay_run_if_called(argv);
    reserve_standard_descriptors();
    int status = dispatch(argv + (argc > 0));
    errno = 0;
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == 0 && errno != EPIPE)
        return cli_failf(EXIT_CANNOT_RECORD, "cannot write the output%s%s", errno ? ": " : "",
                         errno ? strerror(errno) : "");
    return status;
}
