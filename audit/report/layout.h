/* The order and wording of the report for people. The terminal and Markdown differ only in their style. */
#pragma once

#include "audit/report/report.h"

enum tone {
    TONE_PLAIN,
    TONE_GOOD,
    TONE_LOW,
    TONE_MEDIUM,
    TONE_HIGH,
};

enum tone severity_tone(enum severity severity);

/* A line of a list. All but `subject` may be NULL. */
struct item {
    const char *mark; /* ours, and safe to print */
    const char *subject;
    const char *note;
    enum tone tone;
    bool nested;      /* it belongs to the finding or item before it */
    bool may_shorten; /* a command line, whose start says enough */
};

struct page;

/* Every text that these get is untrusted. */
struct style {
    void (*title)(struct page *page, const char *session, const char *command, const char *facts);
    void (*banner)(struct page *page, enum tone tone, const char *text);
    void (*heading)(struct page *page, const char *name, const char *note);
    void (*finding)(struct page *page, const struct finding *finding);
    void (*item)(struct page *page, const struct item *item);
    void (*remark)(struct page *page, const char *text, bool nested);
};

struct page {
    const struct style *style;
    struct text_options options;
    size_t rows; /* that a list shows, unless options.all */
    struct buf *out;
};

/* An empty page for a terminal, and one in Markdown. */
struct page report_text_page(struct text_options options, struct buf *out);
struct page report_markdown_page(bool all, struct buf *out);

void page_lay_out(struct page *page, const struct report *report);

/* Only the findings, denials and hosts: what an overview adds up. */
void page_lay_out_sum(struct page *page, const struct report *sum);
