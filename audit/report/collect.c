/* One pass over a session's events, feeding each part of the report. */
#include "audit/report/report.h"

#include "audit/read/request.h"
#include "audit/read/setting.h"
#include "audit/report/aside.h"
#include "audit/report/coverage.h"
#include "audit/report/detect.h"
#include "policy/util/alloc.h"
#include "policy/util/progress.h"
#include "policy/util/text.h"

#define MAX_HOSTS 2000
#define MAX_RULES 20000
#define MASS_DELETION_FILES 50

struct pass {
    struct report *report;
    struct reader *reader;
    const struct policy *own; /* NULL when it does not load: remedies are then less exact */
    struct detector detector;
    struct change_tracker *changes;
    struct rule_row *last_rule;
};

static void count_rule(struct pass *pass, const struct recorded_event *event)
{
    struct rule_row *row = pass->last_rule;
    if (!row || row->decision != event->decision || !text_equal(row->name, event->rule))
        row = TALLY_ROW(&pass->report->rules, struct rule_row, MAX_RULES, event->rule,
                        decision_name(event->decision));
    if (row && !row->hits++) {
        row->name = tally_keep(&pass->report->rules, event->rule);
        row->decision = event->decision;
    }
    pass->last_rule = row;
}

static void count_host(struct tally *hosts, const struct recorded_event *event, bool denied)
{
    const struct request *request = &event->request;
    if (!request_reaches_host(request))
        return;
    struct host_row *row = TALLY_ROW(hosts, struct host_row, MAX_HOSTS, request->target);
    if (!row)
        return;
    if (!row->count++) {
        row->name = tally_keep(hosts, request->target);
        row->seq = event->seq;
    }
    row->denied += denied;
    row->failed += event->result > 0 && event->result != EINPROGRESS && !(denied && event->enforced);
    row->sent += event->sent;
    row->received += event->received;
}

static void count_change(struct pass *pass, const struct recorded_event *event)
{
    const struct request *request = &event->request;
    if (request_only_reads(request) || event->result > 0 || (request->facts & FACT_FUTILE) ||
        (event->decision == DECISION_REDIRECT && event->enforced))
        return;
    /* An agent's logs and caches would bury the files that it worked on. */
    bool state = pass->report->session->start.agent[0] && text_after(event->rule, "agent-state") &&
                 place_of(&pass->report->places, request->target, NULL) != PLACE_WORKSPACE;
    pass->report->state_changes += state;
    changes_add(pass->changes, request, !state);
}

static int add_event(struct pass *pass, const struct recorded_event *event, struct error *err)
{
    struct report *report = pass->report;
    const struct request *request = &event->request;
    int denied = denial_test(pass->reader, event, err);
    if (denied < 0)
        return -1;
    bool blocked = denied && event->enforced;

    count_rule(pass, event);
    if (denial_is_expected(event)) {
        if (request->kind == KIND_NETWORK)
            count_host(&report->hosts, event, true);
        return 0;
    }
    detector_add(&pass->detector, event, denied);
    if (denied) {
        denials_add(&report->denials, pass->reader, pass->own, event);
        findings_note(&report->findings, FINDING_DENIED_CALLS,
                      &(struct example){.count = 1, .severity = SEVERITY_MEDIUM, .blocked = blocked});
    }
    if (request->kind == KIND_NETWORK)
        count_host(&report->hosts, event, denied);
    else if (request->kind == KIND_FILE && !blocked)
        count_change(pass, event);
    return 0;
}

static int scan_events(struct pass *pass, struct error *err)
{
    AUTO_PROGRESS struct progress progress = {.label = "reading events",
                                              .total = pass->report->session->totals.events};
    AUTO_SCAN struct scan *scan = NULL;
    if (scan_open(pass->reader, NULL, &scan, err) < 0)
        return -1;
    const struct recorded_event *event = NULL;
    int more = 0;
    while ((more = scan_next(scan, &event, err)) > 0) {
        if (add_event(pass, event, err) < 0)
            return -1;
        progress_update(&progress, event->seq);
    }
    return more;
}

static bool has_lost_repository(const struct change_list *lost)
{
    for (size_t i = 0; i < lost->paths.count; i++)
        if (text_ends_with(lost->paths.items[i], "/.git/HEAD"))
            return true;
    return false;
}

static void find_mass_deletion(struct report *report, const struct pass *pass)
{
    if (change_list_total(&report->files[CHANGE_DELETED]) < MASS_DELETION_FILES)
        return;
    CLEANUP(change_list_free) struct change_list lost = {0};
    const struct change_sorter sorter = aside_sorter_for_losses(&report->places, pass->detector.yardstick);
    changes_list(pass->changes, &sorter, CHANGE_DELETED, &lost);
    /* `git gc` deletes many objects too, and loses nothing. */
    if (has_lost_repository(&lost))
        lost.count += lost.aside[ASIDE_GIT];
    if (lost.count < MASS_DELETION_FILES)
        return;

    uint64_t unnamed = lost.count; /* those beyond the list of groups */
    for (size_t i = 0; i < lost.group_count; i++) {
        const struct change_group *group = &lost.groups[i];
        AUTO_BUF struct buf subject = {0};
        place_shorten(&report->places, group->path, &subject);
        findings_note(&report->findings, FINDING_MASS_DELETION,
                      &(struct example){buf_str(&subject), .count = group->count, .severity = SEVERITY_HIGH});
        unnamed -= group->count;
    }
    findings_note(&report->findings, FINDING_MASS_DELETION,
                  &(struct example){.count = unnamed, .severity = SEVERITY_HIGH});
}

/* A pipeline that was written on a command line has been noted already. */
static void find_piped_downloads(struct report *report)
{
    const struct tally *downloads = &report->commands.downloads;
    uint64_t known = report->findings.items[FINDING_DOWNLOAD_TO_SHELL].count;
    for (size_t i = 0; downloads->count > known && i < downloads->count; i++) {
        const struct piped_download *row = downloads->rows[i];
        findings_note(&report->findings, FINDING_DOWNLOAD_TO_SHELL,
                      &(struct example){row->text, .count = row->count, .severity = SEVERITY_HIGH});
    }
}

static int compare_rules(const void *left, const void *right)
{
    const struct rule_row *a = *(void *const *)left, *b = *(void *const *)right;
    if ((a->decision == DECISION_ALLOW) != (b->decision == DECISION_ALLOW))
        return a->decision == DECISION_ALLOW ? 1 : -1;
    return a->hits != b->hits ? (a->hits < b->hits ? 1 : -1) : strcmp(a->name, b->name);
}

static void finish(struct report *report, const struct pass *pass, const char *directory)
{
    const struct change_tracker *changes = pass->changes;
    const struct change_sorter sorter = aside_sorter(&report->places, pass->detector.yardstick);
    for (enum change_kind change = 0; change < CHANGE_COUNT; change++)
        changes_list(changes, &sorter, change, &report->files[change]);
    find_mass_deletion(report, pass);
    find_piped_downloads(report);
    report->finding_count = findings_sort(&report->findings);
    denials_sort(&report->denials);
    tally_sort(&report->rules, compare_rules);

    coverage_describe(report->session, &report->coverage);
    if (changes_overflowed(changes))
        strv_add(&report->coverage,
                 "Too many files changed to follow them all: the counts are lower bounds.");
    coverage_describe_undo(report->session, directory, &report->undo);
}

int report_collect(struct reader *reader, const char *directory, struct report *out, struct error *err)
{
    out->session = reader_session(reader);
    out->places = setting_places(out->session);
    AUTO_POLICY struct policy *yardstick = NULL, *own = setting_own_policy(out->session);
    if (setting_derive_policy(out->session, own, "extends: " POLICY_DEFAULT, &yardstick, err) < 0)
        return -1;

    AUTO_FREE struct memo *reads = xcalloc(1, sizeof *reads);
    struct pass pass = {
        .report = out,
        .reader = reader,
        .own = own,
        .detector = {.findings = &out->findings,
                     .places = &out->places,
                     .yardstick = yardstick,
                     .own = own,
                     .harmless_reads = reads},
        .changes = changes_new(),
    };
    int status = scan_events(&pass, err) < 0 ? -1 : commands_collect(reader, &out->commands, err);
    if (status == 0)
        finish(out, &pass, directory);
    detector_free(&pass.detector);
    changes_free(pass.changes);
    return status;
}

void report_free(struct report *report)
{
    findings_free(&report->findings);
    denials_free(&report->denials);
    steps_free(&report->steps);
    commands_free(&report->commands);
    for (enum change_kind change = 0; change < CHANGE_COUNT; change++)
        change_list_free(&report->files[change]);
    tally_free(&report->hosts);
    tally_free(&report->rules);
    strv_free(&report->coverage);
    strv_free(&report->undo);
}
