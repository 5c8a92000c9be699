#include "audit/steps/live/handover.h"

#include "policy/util/text.h"

#include <fnmatch.h>

static const char *const interpreters[] = {"env", "node", "nodejs",   "bun", "python",
                                           "sh",  "bash", "python3*", "dash"};

static const struct {
    const char *name;
    const char *subcommand; /* or NULL */
} launchers[] = {
    {"npx", NULL},    {"npx-cli.js", NULL}, {"pnpx", NULL},  {"bunx", NULL},    {"uvx", NULL},
    {"npm", "exec"},  {"npm", "x"},         {"pnpm", "dlx"}, {"pnpm", "exec"},  {"yarn", "dlx"},
    {"mise", "exec"}, {"uv", "run"},        {"pipx", "run"}, {"poetry", "run"},
};

static bool is_interpreter(const char *word)
{
    for (size_t i = 0; i < COUNT_OF(interpreters); i++)
        if (fnmatch(interpreters[i], path_basename(word), 0) == 0)
            return true;
    return false;
}

/* An interpreter that is given a program's text (-c, -e), and no file, is itself the program. */
static size_t program_index(struct command_line line)
{
    size_t index = 0;
    for (size_t i = 1; i < line.argc && is_interpreter(line.argv[index]); i++) {
        const char *word = line.argv[i];
        if (word[0] == '-' && word[1] != '-' && strpbrk(word, "ce"))
            break;
        if (word[0] != '-' && !strchr(word, '='))
            index = i;
    }
    return index;
}

const char *handover_program(struct command_line line)
{
    return line.argc ? path_basename(line.argv[program_index(line)]) : "";
}

bool handover_is_launcher(struct command_line line)
{
    const char *name = handover_program(line);
    size_t next = program_index(line) + 1;
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        const char *subcommand = launchers[i].subcommand;
        if (text_equal(name, launchers[i].name) &&
            (!subcommand || (next < line.argc && text_equal(line.argv[next], subcommand))))
            return true;
    }
    return false;
}

bool handover_passes_arguments(struct command_line parent, struct command_line child)
{
    if (!child.argc)
        return false;
    size_t count = child.argc - program_index(child) - 1;
    if (count >= parent.argc)
        return false;
    for (size_t i = 1; i <= count; i++)
        if (!text_equal(parent.argv[parent.argc - i], child.argv[child.argc - i]))
            return false;
    size_t before = parent.argc - count - 1;
    if (count > 0 && before == program_index(parent))
        return true;
    return text_equal(path_basename(parent.argv[before]), handover_program(child)) &&
           (before == 0 || parent.argv[before - 1][0] != '-' || before == program_index(parent) ||
            text_equal(parent.argv[before - 1], "--"));
}
