/* What can be completed, read off the names that help gives to values and operands. */
#include "cli/dist/generate/generate.h"
#include "cli/options/help.h"
#include "policy/policy.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <ctype.h>

void offer_free(struct offer *offer)
{
    buf_free(&offer->words);
}

static void add_word(struct offer *offer, const char *word, size_t length)
{
    buf_printf(&offer->words, "%s%.*s", offer->words.length ? " " : "", (int)length, word);
}

/* In "NAME|none" or "install|uninstall [COMMAND...]", the lower-case words stand for themselves. */
static void add_literal_words(struct offer *offer, const char *text)
{
    while (*text && *text != ' ') {
        size_t length = strcspn(text, "| ");
        if (islower((unsigned char)*text))
            add_word(offer, text, length);
        text += length + (text[length] == '|');
    }
}

struct offer offer_for_option(const struct cli_option *option)
{
    struct offer offer = {0};
    add_literal_words(&offer, option->choices ? option->choices : option->value);
    if (strstr(option->value, "DIR"))
        offer.kind = OFFER_DIRECTORY;
    else if (strstr(option->value, "PATH") ||
             (strstr(option->value, "FILE") && !strstr(option->value, "@FILE")))
        offer.kind = OFFER_FILE;

    AUTO_STRV struct strv names = {0};
    if (text_equal(option->name, "policy"))
        policy_list_builtins(&names);
    else if (text_equal(option->name, "with"))
        policy_list_bundles(&names);
    for (size_t i = 0; i < names.count; i++)
        add_word(&offer, names.items[i], strlen(names.items[i]));
    return offer;
}

struct offer offer_for_operands(const struct command *command)
{
    const char *operands = command->operands ? command->operands : "";
    struct offer offer = {0};
    add_literal_words(&offer, operands);
    if (text_after(operands, "[--] COMMAND"))
        offer.kind = OFFER_COMMAND;
    else if (strstr(operands, "SESSION"))
        offer.kind = OFFER_SESSION;
    else if (strstr(operands, "FILE") || strstr(operands, "TARGET"))
        offer.kind = OFFER_FILE;
    return offer;
}

void list_groups(struct strv *out)
{
    strv_add(out, "");
    for (const struct command *const *command = commands_all(); *command; command++) {
        const char *name = (*command)->name, *space = strchr(name, ' ');
        AUTO_FREE char *group = space ? xstrndup(name, space - name) : NULL;
        if (group)
            strv_add_unique(out, group);
    }
}

void list_members(const char *group, struct strv *words, struct strv *summaries)
{
    for (const struct command *const *command = commands_all(); *command; command++) {
        const char *rest = *group ? command_name_within(*command, group) : (*command)->name;
        AUTO_FREE char *word = rest ? xstrndup(rest, strcspn(rest, " ")) : NULL;
        if (!word || strv_contains(words, word))
            continue;
        strv_add(words, word);
        strv_add_owned(summaries,
                       strchr(rest, ' ') ? xasprintf("The %s commands", word) : xstrdup((*command)->summary));
    }
}
