/* The command tables in the terms of bash, zsh and fish. The logic around them is in the templates. */
#include "cli/dist/generate/generate.h"
#include "policy/util/alloc.h"

#include <string.h>

static const struct {
    const char *bash, *zsh, *fish;
} offer_texts[] = {
    [OFFER_NONE] = {"none", "", ""},
    [OFFER_FILE] = {"file", "_files", ""},
    [OFFER_DIRECTORY] = {"directory", "_files -/", "(__fish_complete_directories)"},
    [OFFER_SESSION] = {"session", "_agenttrace_sessions", "(__agenttrace_sessions)"},
    [OFFER_COMMAND] = {"command", "_normal", "(__fish_complete_command)"},
};

struct shell {
    void (*add_group)(struct buf *out, const char *group, const struct strv *words,
                      const struct strv *summaries);
    void (*add_command)(struct buf *out, const struct command *command);
};

static void generate(const struct shell *shell, struct buf *out)
{
    AUTO_STRV struct strv groups = {0};
    list_groups(&groups);
    for (size_t i = 0; i < groups.count; i++) {
        AUTO_STRV struct strv words = {0}, summaries = {0};
        list_members(groups.items[i], &words, &summaries);
        shell->add_group(out, groups.items[i], &words, &summaries);
    }
    for (const struct command *const *command = commands_all(); *command; command++)
        shell->add_command(out, *command);
}

/* For use inside single quotes; each of `special` gets a backslash. */
static void add_quoted(struct buf *out, const char *text, const char *special)
{
    for (; *text; text++) {
        if (*text == '\'')
            buf_add_str(out, "'\\''");
        else
            buf_printf(out, "%s%c", strchr(special, *text) ? "\\" : "", *text);
    }
}

static void add_bash_offer(struct buf *out, const struct offer *offer)
{
    buf_printf(out, "operand=%s words='%s' ;;\n", offer_texts[offer->kind].bash, buf_str(&offer->words));
}

static void add_bash_group(struct buf *out, const char *group, const struct strv *words,
                           const struct strv *summaries)
{
    (void)summaries;
    AUTO_FREE char *joined = strv_join(words, " ");
    buf_printf(out, "    'agenttrace%s%s') options='--help%s' operand=none words='%s' ;;\n",
               *group ? " " : "", group, *group ? "" : " --version", joined);
}

static void add_bash_command(struct buf *out, const struct command *command)
{
    AUTO_BUF struct buf names = {0};
    const struct cli_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++) {
        buf_printf(&names, "--%s ", option->name);
        if (!option->value)
            continue;
        AUTO_OFFER struct offer offer = offer_for_option(option);
        buf_printf(out, "    'agenttrace %s/--%s'", command->name, option->name);
        if (option->letter)
            buf_printf(out, " | 'agenttrace %s/-%c'", command->name, option->letter);
        buf_add_str(out, ") ");
        add_bash_offer(out, &offer);
    }
    AUTO_OFFER struct offer offer = offer_for_operands(command);
    buf_printf(out, "    'agenttrace %s') options='%s--help' ", command->name, buf_str(&names));
    add_bash_offer(out, &offer);
}

void generate_bash(struct buf *out)
{
    generate(&(struct shell){add_bash_group, add_bash_command}, out);
}

static void add_zsh_function_name(struct buf *out, const char *words)
{
    buf_printf(out, "_agenttrace_command%s", *words ? "_" : "");
    for (; *words; words++)
        buf_add_char(out, *words == ' ' ? '_' : *words);
}

static void add_zsh_action(struct buf *out, const struct offer *offer)
{
    const char *function = offer_texts[offer->kind].zsh;
    if (offer->words.length && *function)
        buf_printf(out, "{compadd -- %s; %s}", offer->words.data, function);
    else if (offer->words.length)
        buf_printf(out, "(%s)", offer->words.data);
    else
        buf_add_str(out, *function ? function : " ");
}

static void add_zsh_group(struct buf *out, const char *group, const struct strv *words,
                          const struct strv *summaries)
{
    add_zsh_function_name(out, group);
    buf_add_str(out, "() {\n    _agenttrace_group ");
    add_zsh_function_name(out, group);
    for (size_t i = 0; i < words->count; i++) {
        buf_printf(out, " \\\n        '%s:", words->items[i]);
        add_quoted(out, summaries->items[i], "");
        buf_add_char(out, '\'');
    }
    buf_add_str(out, "\n}\n");
}

static void add_zsh_option(struct buf *out, const struct cli_option *option, const char *spelling)
{
    buf_printf(out, " \\\n        '%s%s[", option->repeatable ? "*" : "", spelling);
    add_quoted(out, option->help, "[]:\\");
    buf_add_char(out, ']');
    if (option->value) {
        AUTO_OFFER struct offer offer = offer_for_option(option);
        buf_add_char(out, ':');
        add_quoted(out, option->value, ":");
        buf_add_char(out, ':');
        add_zsh_action(out, &offer);
    }
    buf_add_char(out, '\'');
}

static void add_zsh_command(struct buf *out, const struct command *command)
{
    add_zsh_function_name(out, command->name);
    buf_add_str(out, "() {\n    _arguments -S '--help[Show help]'");
    const struct cli_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++) {
        AUTO_FREE char *spelling = xasprintf("--%s%s", option->name, option->value ? "=" : "");
        add_zsh_option(out, option, spelling);
        if (option->letter)
            add_zsh_option(out, option, (char[]){'-', option->letter, '\0'});
    }
    AUTO_OFFER struct offer offer = offer_for_operands(command);
    buf_printf(out, " \\\n        '%s:", offer.kind == OFFER_COMMAND ? "(-)*::command" : "*:operand");
    add_zsh_action(out, &offer);
    buf_add_str(out, "'\n}\n");
}

void generate_zsh(struct buf *out)
{
    generate(&(struct shell){add_zsh_group, add_zsh_command}, out);
}

static void add_fish_offer(struct buf *out, const struct offer *offer)
{
    const char *function = offer_texts[offer->kind].fish;
    buf_add_str(out, offer->kind == OFFER_FILE ? " -F" : " -f");
    if (offer->words.length || *function)
        buf_printf(out, " -a '%s%s%s'", buf_str(&offer->words), offer->words.length && *function ? " " : "",
                   function);
}

static void add_fish_description(struct buf *out, const char *text)
{
    buf_add_str(out, " -d '");
    add_quoted(out, text, "\\");
    buf_add_str(out, "'\n");
}

static void add_fish_group(struct buf *out, const char *group, const struct strv *words,
                           const struct strv *summaries)
{
    for (size_t i = 0; i < words->count; i++) {
        buf_printf(out, "complete -c agenttrace -n '__agenttrace_after %s' -a %s", group, words->items[i]);
        add_fish_description(out, summaries->items[i]);
    }
}

static void add_fish_command(struct buf *out, const struct command *command)
{
    AUTO_FREE char *start = xasprintf("complete -c agenttrace -n '__agenttrace_in %s'", command->name);
    const struct cli_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++) {
        buf_printf(out, "%s -l %s", start, option->name);
        if (option->letter)
            buf_printf(out, " -s %c", option->letter);
        if (option->value) {
            AUTO_OFFER struct offer offer = offer_for_option(option);
            buf_add_str(out, " -r");
            add_fish_offer(out, &offer);
        }
        add_fish_description(out, option->help);
    }
    AUTO_OFFER struct offer offer = offer_for_operands(command);
    buf_add_str(out, start);
    add_fish_offer(out, &offer);
    buf_add_char(out, '\n');
}

void generate_fish(struct buf *out)
{
    generate(&(struct shell){add_fish_group, add_fish_command}, out);
}
