/* The report's bottom line. */
#include "audit/report/report.h"

#include "audit/format/phrase.h"
#include "policy/util/text.h"

#include <ctype.h>

enum severity report_severity(const struct report *report)
{
    return report->findings.items[0].severity;
}

void report_headline(const struct report *report, struct buf *out)
{
    static const char *const openings[] = {
        [SEVERITY_NONE] = "No findings",
        [SEVERITY_LOW] = "Nothing alarming",
        [SEVERITY_MEDIUM] = "Worth a look",
        [SEVERITY_HIGH] = "Needs your attention",
    };
    buf_printf(out, "%s: ", openings[report_severity(report)]);
    if (!report->finding_count) {
        buf_add_str(out, report->session && report->session->start.not_recorded.count
                             ? "nothing was denied, and nothing in this partial record stands out."
                             : "nothing was denied, and nothing stands out.");
        return;
    }
    const char *title = finding_title(&report->findings.items[0]);
    buf_printf(out, "it %c%s", tolower((unsigned char)title[0]), title + 1);
    if (report->finding_count > 1) {
        buf_add_str(out, " (and ");
        phrase_count(out, report->finding_count - 1, "more finding");
        buf_add_char(out, ')');
    }
    buf_add_char(out, '.');
}

enum fail_on fail_on_parse(const char *value)
{
    if (!value)
        return FAIL_ON_NOTHING;
    return text_equal(value, "finding") ? FAIL_ON_FINDING : FAIL_ON_DENIED;
}

bool report_fails(const struct report *report, enum fail_on fail_on, struct buf *reason)
{
    if (fail_on == FAIL_ON_DENIED && report->denials.blocked + report->denials.unenforced) {
        buf_add_str(reason, "--fail-on denied: ");
        denials_phrase(&report->denials, reason);
        return true;
    }
    if (fail_on != FAIL_ON_FINDING || report_severity(report) < SEVERITY_MEDIUM)
        return false;
    for (size_t i = 0; i < report->finding_count && report->findings.items[i].severity >= SEVERITY_MEDIUM;
         i++)
        buf_printf(reason, "%s %s", i ? "," : "--fail-on finding:", finding_id(&report->findings.items[i]));
    return true;
}
