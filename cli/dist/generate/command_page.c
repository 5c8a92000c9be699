/* The COMMANDS section of agenttrace(1). */
#include "cli/dist/generate/generate.h"
#include "cli/options/arguments.h"

#include <string.h>

void roff_add(struct buf *out, const char *text, size_t length)
{
    static const char *const escapes[] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['`'] = "\\(ga",
        ['"'] = "\\(dq", ['~'] = "\\(ti", ['^'] = "\\(ha",
    };
    for (size_t i = 0; i < length; i++) {
        unsigned char c = text[i];
        if (c == '.' && (!out->length || out->data[out->length - 1] == '\n'))
            buf_add_str(out, "\\&");
        if (c < COUNT_OF(escapes) && escapes[c])
            buf_add_str(out, escapes[c]);
        else
            buf_add_char(out, c);
    }
}

static void add_between(struct buf *out, const char *before, const char *text, const char *after)
{
    buf_add_str(out, before);
    roff_add(out, text, strlen(text));
    buf_add_str(out, after);
}

static void add_option(struct buf *out, const struct cli_option *option)
{
    buf_add_str(out, ".TP\n");
    if (option->letter)
        buf_printf(out, "\\fB\\-%c\\fR, ", option->letter);
    add_between(out, "\\fB\\-\\-", option->name, "\\fR");
    if (option->value)
        add_between(out, " \\fI", option->choices ? option->choices : option->value, "\\fR");
    add_between(out, "\n", option->help, option->repeatable ? ". Repeatable.\n" : ".\n");
    if (option->configurable) {
        AUTO_FREE char *variable = option_variable(option);
        add_between(out, "(Variable \\fB", variable, "\\fR, ");
        add_between(out, "key \\fB", option->name, "\\fR.)\n");
    }
}

static void add_command(struct buf *out, const struct command *command)
{
    add_between(out, ".SS ", command->name, command_option(command, 0) ? " [OPTION...]" : "");
    if (command->operands && *command->operands)
        add_between(out, " ", command->operands, "");
    add_between(out, "\n", command->summary, ".\n");
    for (const char *text = command->description; text && *text; text += strspn(text, "\n ")) {
        size_t length = strcspn(text, "\n");
        buf_add_str(out, ".PP\n");
        roff_add(out, text, length);
        buf_add_char(out, '\n');
        text += length;
    }
    const struct cli_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++)
        add_option(out, option);
}

void generate_command_page(struct buf *out)
{
    for (const struct command *const *command = commands_all(); *command; command++)
        add_command(out, *command);
}
