/* The report as a comment on a pull request. */
#include "audit/report/layout.h"

#include "policy/util/escape.h"

#define ROWS 20

static void title(struct page *page, const char *session, const char *command, const char *facts)
{
    buf_add_str(page->out, "## agenttrace report\n\n- **Command:** ");
    escape_markdown_code(page->out, command, false);
    buf_add_str(page->out, "\n- **Outcome:** ");
    escape_markdown(page->out, facts);
    buf_add_str(page->out, "\n- **Session:** ");
    escape_markdown(page->out, session);
    buf_add_char(page->out, '\n');
}

static void banner(struct page *page, enum tone tone, const char *text)
{
    (void)tone;
    buf_add_str(page->out, "\n**");
    escape_markdown(page->out, text);
    buf_add_str(page->out, "**\n\n");
}

static void heading(struct page *page, const char *name, const char *note)
{
    buf_printf(page->out, "\n### %s%s", name, note ? ": " : "");
    escape_markdown(page->out, note);
    buf_add_str(page->out, "\n\n");
}

static void finding(struct page *page, const struct finding *finding)
{
    buf_printf(page->out, "- **%s:** %s (`%s`)\n", severity_name(finding->severity), finding_title(finding),
               finding_id(finding));
}

static void item(struct page *page, const struct item *item)
{
    buf_add_str(page->out, item->nested ? "  - " : "- ");
    if (item->mark && item->mark[0] != '$')
        buf_printf(page->out, "%s ", item->mark);
    escape_markdown_code(page->out, item->subject, false);
    if (item->note && item->note[0]) {
        buf_add_str(page->out, " (");
        escape_markdown(page->out, item->note);
        buf_add_char(page->out, ')');
    }
    buf_add_char(page->out, '\n');
}

static void remark(struct page *page, const char *text, bool nested)
{
    buf_add_str(page->out, nested ? "  - " : "- ");
    escape_markdown(page->out, text);
    buf_add_char(page->out, '\n');
}

struct page report_markdown_page(bool all, struct buf *out)
{
    static const struct style style = {title, banner, heading, finding, item, remark};
    return (struct page){.style = &style, .options.all = all, .rows = ROWS, .out = out};
}

void report_markdown(const struct report *report, bool all, struct buf *out)
{
    struct page page = report_markdown_page(all, out);
    page_lay_out(&page, report);
}
