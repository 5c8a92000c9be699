#include "cli/options/help.h"

#include "cli/directories.h"
#include "policy/util/alloc.h"
#include "policy/util/buf.h"
#include "policy/util/text.h"

enum {
    WIDTH = 100,
    COMMAND_COLUMN = 18,
    OPTION_COLUMN = 30,
};

/* Fills lines from `column` on, word by word; the text's own line breaks are kept. */
static void print_wrapped(FILE *out, const char *text, int column)
{
    int at = column;
    while (*text) {
        int length = (int)strcspn(text, " \n");
        if (at > column && at + length > WIDTH) {
            fprintf(out, "\n%*s", column, "");
            at = column;
        }
        at += fprintf(out, "%.*s", length, text);
        text += length;
        if (*text == '\n') {
            fprintf(out, "\n%*s", column, "");
            at = column;
        } else if (*text == ' ' && at + 1 + (int)strcspn(text + 1, " \n") <= WIDTH) {
            at += fprintf(out, " ");
        } else {
            at = WIDTH + 1;
        }
        text += *text != '\0';
    }
    fputc('\n', out);
}

static void print_entry(FILE *out, const char *term, const char *text, int column)
{
    int used = fprintf(out, "  %s", term);
    if (used + 2 > column) {
        fputc('\n', out);
        used = 0;
    }
    fprintf(out, "%*s", column - used, "");
    print_wrapped(out, text, column);
}

const char *command_name_within(const struct command *command, const char *group)
{
    const char *rest = text_after(command->name, group);
    return rest && *rest == ' ' ? rest + 1 : NULL;
}

void help_print_overview(FILE *out, const char *group)
{
    if (group)
        fprintf(out, "Usage: agenttrace %s COMMAND [OPTION...]\n\nCommands:\n", group);
    else
        fputs("Usage: agenttrace COMMAND [OPTION...]\n\n"
              "Runs a coding agent under a policy, and records what it does.\n\n"
              "  agenttrace run -- codex     supervise an agent, or any other command\n"
              "  agenttrace report           see what it did\n\n"
              "Commands:\n",
              out);
    for (const struct command *const *command = commands_all(); *command; command++)
        if (!group || command_name_within(*command, group))
            print_entry(out, (*command)->name, (*command)->summary, COMMAND_COLUMN);
    fputs("\n'agenttrace COMMAND --help' lists a command's options; 'agenttrace --version' gives the "
          "version.\n",
          out);
}

static void print_option(FILE *out, const struct cli_option *option)
{
    AUTO_BUF struct buf term = {0};
    if (option->letter)
        buf_printf(&term, "-%c, ", option->letter);
    buf_printf(&term, "--%s", option->name);
    if (option->value)
        buf_printf(&term, " %s", option->choices ? option->choices : option->value);
    AUTO_FREE char *text = xasprintf("%s%s%s", option->help, option->repeatable ? " (repeatable)" : "",
                                     option->configurable ? " [*]" : "");
    print_entry(out, buf_str(&term), text, OPTION_COLUMN);
}

static void print_group(FILE *out, const struct command *command, const struct option_group *group)
{
    fprintf(out, "\n%s:\n", group->title);
    const struct cli_option *option = NULL;
    for (const char *const *name = group->names; *name; name++)
        for (size_t i = 0; (option = command_option(command, i)); i++)
            if (text_equal(option->name, *name))
                print_option(out, option);
}

static bool is_grouped(const struct command *command, const struct cli_option *option)
{
    for (const struct option_group *group = command->groups; group && group->title; group++)
        for (const char *const *name = group->names; *name; name++)
            if (text_equal(option->name, *name))
                return true;
    return false;
}

void help_print_command(FILE *out, const struct command *command)
{
    const char *operands = command->operands ? command->operands : "";
    fprintf(out, "Usage: agenttrace %s [OPTION...]%s%s\n\n", command->name, *operands ? " " : "", operands);
    print_wrapped(out, command->summary, 0);
    if (command->description) {
        fputc('\n', out);
        print_wrapped(out, command->description, 0);
    }

    for (const struct option_group *group = command->groups; group && group->title; group++)
        print_group(out, command, group);
    fputs(command->groups ? "\nOther options:\n" : "\nOptions:\n", out);
    bool configurable = false;
    const struct cli_option *option = NULL;
    for (size_t i = 0; (option = command_option(command, i)); i++) {
        if (!is_grouped(command, option))
            print_option(out, option);
        configurable |= option->configurable;
    }
    print_entry(out, "-h, --help", "Show this help", OPTION_COLUMN);
    if (configurable)
        fprintf(out, "\n[*] Also read from the variable AGENTTRACE_NAME, then from NAME in %s/config.yaml\n",
                directories_config());
}
