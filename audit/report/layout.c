#include "audit/report/layout.h"

#include "audit/format/phrase.h"
#include "audit/steps/show.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <inttypes.h>

enum tone severity_tone(enum severity severity)
{
    static const enum tone tones[] = {TONE_GOOD, TONE_LOW, TONE_MEDIUM, TONE_HIGH};
    return tones[severity];
}

/* "And 1 more" would take as much room as the row itself. */
static size_t shown(const struct page *page, size_t count, size_t limit)
{
    return page->options.all || count <= limit + 1 ? count : limit;
}

static void show_rest(struct page *page, size_t hidden, uint64_t omitted, bool nested)
{
    if (!hidden && !omitted)
        return;
    AUTO_BUF struct buf text = {0};
    buf_add_str(&text, omitted && hidden ? "and over " : "and ");
    phrase_number(&text, hidden ? hidden : omitted);
    buf_add_str(&text, hidden ? " more (--all lists them)" : " more (agenttrace log lists them)");
    page->style->remark(page, text.data, nested);
}

static void add_times(struct buf *note, uint64_t count)
{
    if (count > 1) {
        phrase_comma(note);
        phrase_count(note, count, "time");
    }
}

static void add_seq(struct buf *note, int64_t seq)
{
    if (seq) {
        phrase_comma(note);
        buf_printf(note, "event %" PRId64, seq);
    }
}

static void show_header(struct page *page, const struct report *report)
{
    const struct session_start *start = &report->session->start;
    AUTO_BUF struct buf session = {0}, command = {0}, facts = {0}, headline = {0};
    buf_printf(&session, "%s, started ", start->id);
    phrase_time(&session, start->start_ns);
    buf_printf(&session, " in %s", start->workspace);
    phrase_command(&command, (const char *const *)start->command.items, start->command.count);
    phrase_outcome(&facts, report->session);
    buf_printf(&facts, ", policy %s, ", start->policy_name);
    phrase_count(&facts, report->session->totals.events, "event");
    for (size_t i = 0; i < start->labels.count; i++)
        buf_printf(&facts, ", %s", start->labels.items[i]);
    page->style->title(page, session.data, buf_str(&command), facts.data);

    report_headline(report, &headline);
    page->style->banner(page, severity_tone(report_severity(report)), headline.data);
    for (size_t i = 0; i < report->coverage.count; i++)
        page->style->remark(page, report->coverage.items[i], false);
}

static void show_example(struct page *page, const struct finding *finding, const struct example *example)
{
    AUTO_BUF struct buf note = {0};
    if (example->blocked)
        buf_add_str(&note, "blocked");
    if (example->program[0]) {
        phrase_comma(&note);
        buf_printf(&note, "by %s", path_basename(example->program));
    }
    if (finding->type == FINDING_MASS_DELETION && example->count > 1)
        phrase_count(&note, example->count, "file");
    else
        add_times(&note, example->count);
    add_seq(&note, example->seq);
    page->style->item(
        page,
        &(struct item){.subject = example->subject, .note = note.data, .nested = true, .may_shorten = true});
}

static void show_findings(struct page *page, const struct report *report)
{
    if (report->finding_count)
        page->style->heading(page, "Findings", NULL);
    for (size_t i = 0; i < report->finding_count; i++) {
        const struct finding *finding = &report->findings.items[i];
        const struct tally *examples = &finding->examples;
        size_t count = shown(page, examples->count, page->rows / 3);
        page->style->finding(page, finding);
        for (size_t at = 0; at < count; at++)
            show_example(page, finding, examples->rows[at]);
        show_rest(page, examples->count - count, examples->omitted, true);
    }
}

static void show_denial(struct page *page, const struct cause *cause)
{
    AUTO_BUF struct buf note = {0};
    cause_phrase_details(cause, &note);
    add_seq(&note, cause->first->seq);
    page->style->item(page, &(struct item){.subject = cause->first->phrase,
                                           .note = note.data,
                                           .tone = TONE_HIGH,
                                           .may_shorten = cause->first->kind == KIND_COMMAND});
    const struct denial *hinted = cause->hinted;
    const char *remedy = hinted->flags ? hinted->flags : hinted->overlay;
    if (remedy)
        page->style->item(page, &(struct item){hinted->flags ? "allow with" : "allow in an --overlay:",
                                               remedy, hinted->note, .nested = true});
    else if (hinted->note)
        page->style->remark(page, hinted->note, true);
}

static void show_denials(struct page *page, const struct denials *denials)
{
    if (!denials->rows.count)
        return;
    AUTO_BUF struct buf note = {0};
    denials_phrase(denials, &note);
    page->style->heading(page, "Policy", note.data);
    size_t total = page->options.all ? denials->rows.count : denials->cause_count;
    size_t count = shown(page, total, page->rows / 2);
    for (size_t i = 0; i < count; i++) {
        const struct denial *row = denials->rows.rows[i];
        show_denial(page, page->options.all ? &(struct cause){row, row, 0} : &denials->causes[i]);
    }
    show_rest(page, total - count, denials->rows.omitted, false);
}

static void show_other_programs(struct page *page, const struct tally *others)
{
    AUTO_BUF struct buf text = {0};
    size_t count = shown(page, others->count, page->rows);
    for (size_t i = 0; i < count; i++) {
        const struct program_row *row = others->rows[i];
        buf_printf(&text, "%s %s", i ? "," : "also started:", row->name);
        if (row->count > 1)
            buf_printf(&text, " (%" PRIu64 ")", row->count);
    }
    if (count < others->count)
        buf_printf(&text, ", and %zu more", others->count - count);
    if (count)
        page->style->remark(page, text.data, false);
}

static void show_commands(struct page *page, const struct commands *commands)
{
    AUTO_BUF struct buf note = {0};
    phrase_number(&note, commands->count);
    page->style->heading(page, "Commands", commands->count ? note.data : "none");
    size_t count = shown(page, commands->chosen.count, page->rows);
    for (size_t i = 0; i < count; i++) {
        const struct command_row *row = commands->chosen.rows[i];
        buf_truncate(&note, 0);
        if (row->ended && row->wait_status)
            phrase_wait_status(&note, row->wait_status);
        add_times(&note, row->count);
        page->style->item(page, &(struct item){"$", row->text, buf_str(&note), .may_shorten = true});
    }
    show_rest(page, commands->chosen.count - count, commands->chosen.omitted, false);
    show_other_programs(page, &commands->others);
}

static void show_changes(struct page *page, const struct report *report, enum change_kind change)
{
    static const struct item looks[CHANGE_COUNT] = {
        {"created", .tone = TONE_GOOD}, {"changed", .tone = TONE_MEDIUM}, {"deleted", .tone = TONE_HIGH}};
    const struct change_list *list = &report->files[change];
    size_t total = page->options.all ? list->paths.count : list->group_count;
    size_t count = shown(page, total, page->rows);
    uint64_t left = list->count;
    for (size_t i = 0; i < count; i++) {
        struct change_group group =
            page->options.all ? (struct change_group){list->paths.items[i], 1} : list->groups[i];
        AUTO_BUF struct buf path = {0}, note = {0};
        place_shorten(&report->places, group.path, &path);
        if (group.count > 1)
            phrase_count(&note, group.count, "file");
        page->style->item(
            page, &(struct item){looks[change].mark, buf_str(&path), note.data, .tone = looks[change].tone});
        left -= group.count;
    }
    show_rest(page, page->options.all ? 0 : left, page->options.all ? left : 0, false);
}

/* "2 created, 1 deleted" */
static void add_counts(struct buf *out, const struct report *report, enum aside aside)
{
    for (enum change_kind change = 0; change < CHANGE_COUNT; change++) {
        uint64_t count = aside ? report->files[change].aside[aside] : report->files[change].count;
        if (count) {
            phrase_comma(out);
            phrase_number(out, count);
            buf_printf(out, " %s", change_name(change));
        }
    }
}

static void show_files(struct page *page, const struct report *report)
{
    static const char *const places[ASIDE_COUNT] = {[ASIDE_GIT] = "In git's directory",
                                                    [ASIDE_CACHE] = "In caches and installed packages",
                                                    [ASIDE_SCRATCH] = "In temporary directories"};
    AUTO_BUF struct buf note = {0};
    uint64_t total = 0;
    for (enum change_kind change = 0; change < CHANGE_COUNT; change++)
        total += change_list_total(&report->files[change]);
    add_counts(&note, report, ASIDE_NONE);
    page->style->heading(page, "Files",
                         note.length ? note.data
                         : total     ? "none of the project's own changed"
                                     : "none changed");
    for (enum change_kind change = 0; change < CHANGE_COUNT; change++)
        show_changes(page, report, change);
    for (enum aside aside = ASIDE_GIT; aside < ASIDE_COUNT; aside++) {
        buf_truncate(&note, 0);
        add_counts(&note, report, aside);
        AUTO_FREE char *line = xasprintf("%s: %s.", places[aside], buf_str(&note));
        if (note.length)
            page->style->remark(page, line, false);
    }
    if (report->state_changes)
        page->style->remark(page, "The agent's own state is not listed.", false);
    for (size_t i = 0; total && i < report->undo.count; i++)
        page->style->remark(page, report->undo.items[i], false);
}

static void show_hosts(struct page *page, const struct tally *hosts)
{
    page->style->heading(page, "Hosts", hosts->count ? NULL : "none");
    size_t count = shown(page, hosts->count, page->rows / 2);
    for (size_t i = 0; i < count; i++) {
        const struct host_row *row = hosts->rows[i];
        AUTO_BUF struct buf note = {0};
        phrase_count(&note, row->count, "call");
        if (row->denied)
            buf_printf(&note, ", %" PRIu64 " denied", row->denied);
        if (row->failed)
            buf_printf(&note, ", %" PRIu64 " failed", row->failed);
        if (row->sent || row->received) {
            phrase_comma(&note);
            phrase_bytes(&note, row->sent);
            buf_add_str(&note, " sent, ");
            phrase_bytes(&note, row->received);
            buf_add_str(&note, " received");
        }
        page->style->item(page, &(struct item){.subject = row->name,
                                               .note = note.data,
                                               .tone = row->denied ? TONE_HIGH : TONE_PLAIN});
    }
    show_rest(page, hosts->count - count, hosts->omitted, false);
}

static void show_rules(struct page *page, const struct tally *rules)
{
    AUTO_BUF struct buf text = {0};
    size_t count = shown(page, rules->count, page->rows);
    for (size_t i = 0; i < count; i++) {
        const struct rule_row *row = rules->rows[i];
        phrase_comma(&text);
        buf_printf(&text, "%s ", row->name);
        phrase_number(&text, row->hits);
        if (row->decision != DECISION_ALLOW)
            buf_printf(&text, " (%s)", decision_name(row->decision));
    }
    if (count < rules->count)
        buf_printf(&text, ", and %zu more", rules->count - count);
    page->style->heading(page, "Rule hits", text.length ? NULL : "none");
    if (text.length)
        page->style->remark(page, text.data, false);
}

void page_lay_out(struct page *page, const struct report *report)
{
    show_header(page, report);
    show_findings(page, report);
    show_denials(page, &report->denials);
    steps_lay_out(page, &report->steps, report->session, true);
    show_commands(page, &report->commands);
    show_files(page, report);
    show_hosts(page, &report->hosts);
    show_rules(page, &report->rules);
}

void page_lay_out_sum(struct page *page, const struct report *sum)
{
    show_findings(page, sum);
    show_denials(page, &sum->denials);
    show_hosts(page, &sum->hosts);
}
