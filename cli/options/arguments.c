#include "cli/options/arguments.h"

#include "policy/util/alloc.h"
#include "policy/util/suggest.h"
#include "policy/util/text.h"

#include <ctype.h>
#include <strings.h>

const struct cli_option *command_option(const struct command *command, size_t index)
{
    size_t fixed = 0;
    while (fixed < COUNT_OF(command->options) && command->options[fixed])
        fixed++;
    for (size_t i = 0;; i++) {
        const struct cli_option *table = NULL;
        if (i < fixed)
            table = command->options[i];
        else if (command->more_options)
            table = command->more_options(i - fixed);
        if (!table)
            return NULL;
        for (; table->name; table++)
            if (index-- == 0)
                return table;
    }
}

struct setting *arguments_setting(const struct arguments *arguments, const char *name)
{
    for (size_t i = 0; i < arguments->setting_count; i++)
        if (text_equal(arguments->settings[i].option->name, name))
            return &arguments->settings[i];
    return NULL;
}

static bool is_choice(const char *choices, const char *value)
{
    size_t length = strlen(value);
    for (const char *at = choices;; at++) {
        const char *end = strchrnul(at, '|');
        if ((size_t)(end - at) == length && strncasecmp(at, value, length) == 0)
            return true;
        if (*end == '\0')
            return false;
        at = end;
    }
}

static int set_switch(struct setting *setting, const char *value, struct error *err)
{
    bool on = is_choice("true|yes|on|1", value);
    if (!on && !is_choice("false|no|off|0", value))
        return error_set(err, 0, "expected true or false, not '%s'", value);
    strv_free(&setting->values);
    if (on)
        strv_add(&setting->values, "true");
    return 0;
}

int setting_add(struct setting *setting, const char *value, struct error *err)
{
    const struct cli_option *option = setting->option;
    setting->given = true;
    if (!option->value)
        return set_switch(setting, value, err);
    if (*value == '\0')
        return error_set(err, 0, "the value is empty; expected %s", option->value);

    AUTO_FREE char *kept = xstrdup(value);
    if (option->choices) {
        if (!is_choice(option->choices, value))
            return error_set(err, 0, "expected one of %s, not '%s'", option->choices, value);
        for (char *c = kept; *c; c++)
            *c = (char)tolower((unsigned char)*c);
    }
    if (!option->repeatable && setting->values.count > 0) {
        if (text_equal(setting->values.items[0], kept))
            return 0;
        return error_set(err, 0, "it takes one value, but got '%s' and '%s'", setting->values.items[0], kept);
    }
    strv_add_owned(&setting->values, TAKE(kept));
    return 0;
}

static int unknown_option(const struct arguments *arguments, const char *word, struct error *err)
{
    const char *bare = word + strspn(word, "-");
    AUTO_FREE char *name = xstrndup(bare, strcspn(bare, "="));
    AUTO_STRV struct strv names = {0};
    for (size_t i = 0; i < arguments->setting_count; i++)
        strv_add(&names, arguments->settings[i].option->name);
    strv_add(&names, "help");

    int shown = (int)strcspn(word, "="); /* the value may be a secret */
    const char *near =
        strlen(name) > 1 ? suggest_closest(name, (const char *const *)names.items, names.count) : NULL;
    if (near)
        return error_set(err, 0, "unknown option '%.*s'; did you mean '--%s'?", shown, word, near);
    return error_set(err, 0, "unknown option '%.*s'", shown, word);
}

/* Gives the option its value: the attached one, else the next word, which *words then moves to. */
static int take_value(struct setting *setting, const char *attached, char *const **words, struct error *err)
{
    const struct cli_option *option = setting->option;
    const char *value = attached;
    if (!value && !option->value)
        value = "true";
    if (!value) {
        value = (*words)[1];
        if (!value || text_equal(value, "--"))
            return error_set(err, 0, "--%s needs a value: %s", option->name, option->value);
        ++*words;
    }
    return setting_add(setting, value, err) < 0 ? error_prefix(err, "--%s", option->name) : 0;
}

static int parse_long(struct arguments *arguments, char *const **words, struct error *err)
{
    const char *text = **words + 2;
    const char *end = strchrnul(text, '=');
    AUTO_FREE char *name = xstrndup(text, (size_t)(end - text));
    struct setting *setting = arguments_setting(arguments, name);
    if (!setting)
        return unknown_option(arguments, **words, err);
    return take_value(setting, *end ? end + 1 : NULL, words, err);
}

static int parse_short(struct arguments *arguments, char *const **words, struct error *err)
{
    const char *word = **words;
    for (const char *letter = word + 1; *letter; letter++) {
        struct setting *setting = NULL;
        for (size_t i = 0; i < arguments->setting_count && !setting; i++)
            if (arguments->settings[i].option->letter == *letter)
                setting = &arguments->settings[i];
        if (!setting)
            return unknown_option(arguments, word, err);
        if (setting->option->value)
            return take_value(setting, letter[1] ? letter + 1 : NULL, words, err);
        if (take_value(setting, NULL, words, err) < 0)
            return -1;
    }
    return 0;
}

static int check_operands(const struct arguments *arguments, struct error *err)
{
    const struct command *command = arguments->command;
    int count = (int)arguments->operands.count;
    if (count < command->min_operands)
        return error_set(err, 0, "missing %s: the usage is 'agenttrace %s [OPTION...] %s'",
                         command->options_end_after == 1 ? "command" : "operand", command->name,
                         command->operands);
    if (command->max_operands >= 0 && count > command->max_operands)
        return error_set(err, 0, "unexpected operand '%s'%s",
                         arguments->operands.items[command->max_operands],
                         command->takes_paths ? "; paths go after '--'" : "");
    return 0;
}

int arguments_parse(const struct command *command, char *const *words, struct arguments *out,
                    struct error *err)
{
    *out = (struct arguments){.command = command};
    for (const struct cli_option *option; (option = command_option(command, out->setting_count));)
        ARRAY_PUSH(out->settings, out->setting_count)->option = option;

    struct strv *rest = &out->operands;
    for (; *words; words++) {
        const char *word = *words;
        if (text_equal(word, "--")) {
            rest = command->takes_paths ? &out->paths : rest;
            words++;
            break;
        }
        if (text_equal(word, "--help") || text_equal(word, "-h")) {
            out->wants_help = true;
            return 0;
        }
        if (word[0] == '-' && word[1] != '\0') {
            if ((word[1] == '-' ? parse_long : parse_short)(out, &words, err) < 0)
                return -1;
            continue;
        }
        strv_add(&out->operands, word);
        if ((int)out->operands.count == command->options_end_after) {
            words++;
            break;
        }
    }
    for (; *words; words++)
        strv_add(rest, *words);
    return check_operands(out, err);
}

void arguments_free(struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->setting_count; i++) {
        strv_free(&arguments->settings[i].values);
        strv_free(&arguments->settings[i].replaced);
        free(arguments->settings[i].origin);
    }
    free(arguments->settings);
    strv_free(&arguments->operands);
    strv_free(&arguments->paths);
    *arguments = (struct arguments){0};
}

const struct strv *arguments_values(const struct arguments *arguments, const char *name)
{
    static const struct strv none;
    const struct setting *setting = arguments_setting(arguments, name);
    return setting ? &setting->values : &none;
}

const char *arguments_value(const struct arguments *arguments, const char *name)
{
    const struct strv *values = arguments_values(arguments, name);
    return values->count ? values->items[values->count - 1] : NULL;
}

bool arguments_flag(const struct arguments *arguments, const char *name)
{
    return arguments_values(arguments, name)->count > 0;
}

bool arguments_overruled(const struct arguments *arguments, const char *name, const char *rival)
{
    return arguments_flag(arguments, name) && arguments_setting(arguments, name)->origin &&
           arguments_flag(arguments, rival) && !arguments_setting(arguments, rival)->origin;
}

const struct strv *arguments_operands(const struct arguments *arguments)
{
    return &arguments->operands;
}

const struct strv *arguments_paths(const struct arguments *arguments)
{
    return &arguments->paths;
}

const char *arguments_operand(const struct arguments *arguments, size_t index)
{
    return index < arguments->operands.count ? arguments->operands.items[index] : NULL;
}
