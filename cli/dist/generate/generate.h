/* Writes the manual pages and shell completions at build time, from the tables that --help reads. */
#pragma once

#include "cli/command.h"
#include "policy/util/buf.h"

/* Each appends the part of a file that its template marks as generated. */
void generate_command_page(struct buf *out);
void generate_bash(struct buf *out);
void generate_zsh(struct buf *out);
void generate_fish(struct buf *out);

/* Appends Markdown as the sections of a manual page. Tables become lists, which fit any terminal. */
void generate_from_markdown(char *markdown, struct buf *out);

/* Appends text so that roff shows it as it is. */
void roff_add(struct buf *out, const char *text, size_t length);

/* What a shell can offer for an option's value or a command's operands, besides fixed words. */
enum offer_kind {
    OFFER_NONE,
    OFFER_FILE,
    OFFER_DIRECTORY,
    OFFER_SESSION,
    OFFER_COMMAND
};

struct offer {
    enum offer_kind kind;
    struct buf words; /* separated by spaces */
};

void offer_free(struct offer *offer);
#define AUTO_OFFER CLEANUP(offer_free)

struct offer offer_for_option(const struct cli_option *option);
struct offer offer_for_operands(const struct command *command);

/* "" for the top level, and each first word that several commands share. */
void list_groups(struct strv *out);

/* The words that may follow a group, and a summary for each. */
void list_members(const char *group, struct strv *words, struct strv *summaries);
