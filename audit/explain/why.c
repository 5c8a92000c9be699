#include "audit/explain/why.h"

#include "audit/explain/remedy.h"
#include "audit/format/phrase.h"
#include "audit/format/tally.h"
#include "audit/read/denial.h"
#include "audit/read/setting.h"
#include "audit/report/summary.h"
#include "policy/revision.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/progress.h"
#include "policy/util/text.h"

#include <inttypes.h>

#define MAX_EXPLAINED 3
#define MAX_TOLD_TO_AGENT 8
#define MAX_CHAIN 64
#define MAX_CHAIN_LINE 140
#define LABEL_WIDTH 11

struct explainer {
    struct reader *reader;
    struct policy *policy; /* the session's own; NULL when it does not load */
    bool brief;            /* for the agent: no chain, no stack */
    const char *program;   /* how to call agenttrace for a live grant; NULL when the session takes none */
    struct buf *out;
};

static void add_field(struct buf *out, const char *label, const char *text)
{
    escape_line(out, "  %-*s%s", LABEL_WIDTH, label, text);
}

static void add_verdict_line(struct buf *out, const struct recorded_event *event, bool denied)
{
    AUTO_BUF struct buf text = {0};
    const char *verdict = event->decision == DECISION_ALLOW ? "allowed" : decision_name(event->decision);
    if (denied || denial_is_expected(event))
        verdict = event->enforced ? "denied" : "would be denied (--audit-only)";
    buf_printf(&text, "event %" PRId64 ", %s: ", event->seq, verdict);
    phrase_request(&text, &(struct places){"", "", ""}, &event->request);
    escape_line(out, "%s", text.data);
}

static void add_rule(const struct explainer *explainer, const struct recorded_event *event)
{
    const struct policy *policy = policy_numbered(explainer->policy, event->policy);
    const struct rule *rule = policy ? policy_find_rule(policy, event->request.kind, event->rule) : NULL;
    struct rule_info info = rule ? rule_describe(rule) : (struct rule_info){0};
    AUTO_BUF struct buf text = {0};
    buf_add_str(&text, event->rule);
    if (rule)
        buf_printf(&text, info.line ? ", from %s:%u" : ", from %s", info.source, info.line);
    else if (policy)
        buf_add_str(&text, event->fixed ? ", built into agenttrace" : " (no rule of the policy matched)");
    add_field(explainer->out, "rule", text.data);
    if (info.after)
        add_field(explainer->out, "after", info.after);
    if (info.description)
        add_field(explainer->out, "about", info.description);
    if (!policy || event->decision == DECISION_ALLOW)
        return;

    struct verdict verdict = policy_decide(policy, &event->request);
    if (rule)
        verdict = (struct verdict){.decision = event->decision, .rule_name = event->rule, .rule = rule};
    buf_truncate(&text, 0);
    if (text_equal(verdict.rule_name, event->rule))
        verdict_message(&verdict, &event->request, &text);
    if (text.length && !(info.description && text_equal(text.data, info.description)))
        add_field(explainer->out, "message", text.data);
}

/* The options are spelled out where there are any, so that the user sees what the command opens. A lone
 * word is a switch such as --nested, which a running session cannot take. */
static void add_live_command(const struct explainer *explainer, const struct recorded_event *event,
                             const struct remedy *remedy)
{
    const struct session *session = reader_session(explainer->reader);
    if (!explainer->program || !session->live || (remedy->words.count < 2 && !remedy->rule.length))
        return;
    AUTO_BUF struct buf command = {0};
    escape_shell_words(&command, (const char *[]){explainer->program, "allow", session->start.id}, 3);
    if (remedy->rule.length)
        buf_printf(&command, " %" PRId64, event->seq);
    else
        buf_printf(&command, " %s", remedy->flags.data);
    add_field(explainer->out, "allow now", command.data);
}

static void add_policy(const struct explainer *explainer, const struct recorded_event *event)
{
    const struct session *session = reader_session(explainer->reader);
    if (!event->policy || event->policy > session->revision_count)
        return;
    AUTO_FREE char *text = xasprintf("%" PRIu32 ", in force since the grant of event %" PRId64, event->policy,
                                     session->revisions[event->policy - 1].seq);
    add_field(explainer->out, "policy", text);
}

static void add_remedy(const struct explainer *explainer, const struct recorded_event *event)
{
    if (setting_granted_since(explainer->policy, event)) {
        add_field(explainer->out, "since", "the user has allowed this, so it would pass now");
        return;
    }
    AUTO_REMEDY struct remedy remedy = {0};
    remedy_find(policy_numbered(explainer->policy, event->policy), event, &remedy);
    add_live_command(explainer, event, &remedy);
    if (remedy.flags.length)
        add_field(explainer->out, "allow with", remedy.flags.data);
    if (remedy.rule.length) {
        add_field(explainer->out, "allow with", "--overlay FILE, where FILE holds");
        add_field(explainer->out, "", remedy.rule.data);
    }
    if (remedy.note)
        add_field(explainer->out, "note", remedy.note);
}

static int add_note(const struct explainer *explainer, int64_t seq, enum note_kind kind, const char *label,
                    struct error *err)
{
    AUTO_BUF struct buf text = {0};
    int found = reader_note(explainer->reader, seq, kind, &text, err);
    char *rest = text.data;
    for (char *line; found > 0 && (line = strsep(&rest, "\n")); label = "")
        if (line[0])
            add_field(explainer->out, label, line);
    return found < 0 ? -1 : 0;
}

static char *chain_line(const struct process_image *image)
{
    AUTO_BUF struct buf command = {0};
    escape_shell(&command, path_basename(image->argc ? image->argv[0] : image->program));
    if (image->argc > 1) {
        buf_add_char(&command, ' ');
        phrase_command(&command, image->argv + 1, image->argc - 1);
    }
    phrase_cut(&command, MAX_CHAIN_LINE);
    return xasprintf("%s  (pid %d)", command.data, image->pid);
}

/* From the command that `run` started down to the caller. Forks that ran no program add nothing. */
static int add_chain(const struct explainer *explainer, uint64_t id, struct error *err)
{
    AUTO_STRV struct strv lines = {0};
    while (id && lines.count < MAX_CHAIN) {
        const struct recorded_process *process = NULL;
        int found = reader_process(explainer->reader, id, &process, err);
        if (found < 0)
            return -1;
        if (!found)
            break;
        id = process->image.parent_id;
        if (process->image.forked)
            continue;
        strv_add_owned(&lines, chain_line(&process->image));
    }
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_BUF struct buf line = {0};
        buf_printf(&line, "%s%s", i ? "-> " : id ? "... " : "", lines.items[lines.count - 1 - i]);
        add_field(explainer->out, i ? "" : "commands", line.data);
    }
    return 0;
}

static int explain(const struct explainer *explainer, int64_t seq, struct error *err)
{
    const struct recorded_event *event = NULL;
    int found = reader_event(explainer->reader, seq, &event, err);
    int denied = found > 0 ? denial_test(explainer->reader, event, err) : 0;
    if (found <= 0 || denied < 0)
        return denied < 0 ? -1 : found;

    struct buf *out = explainer->out;
    add_verdict_line(out, event, denied);
    add_rule(explainer, event);
    add_policy(explainer, event);
    if (event->request.program)
        add_field(out, "program", event->request.program);
    if (event->result > 0)
        add_field(out, "error", strerror(event->result));
    if (add_note(explainer, seq, NOTE_REASON, "reason", err) < 0 ||
        add_note(explainer, seq, NOTE_STATUS, "status", err) < 0 ||
        add_note(explainer, seq, NOTE_APPROVAL, "approval", err) < 0 ||
        add_note(explainer, seq, NOTE_REDIRECT, "instead", err) < 0)
        return -1;
    if (!explainer->brief && (add_chain(explainer, event->process_id, err) < 0 ||
                              add_note(explainer, seq, NOTE_STACK, "stack", err) < 0))
        return -1;
    if (denied || denial_is_expected(event))
        add_remedy(explainer, event);
    return 1;
}

/* Fills `latest` with the newest denials that match, one for each distinct call, newest first.
 * Expected ones must be asked about. */
static int find_denials(struct reader *reader, const struct why_query *query, size_t limit,
                        struct tally *latest, struct error *err)
{
    AUTO_SCAN struct scan *scan = NULL;
    if (scan_open(reader, &(struct scan_filter){.decisions = DECISIONS_REFUSING, .backwards = true}, &scan,
                  err) < 0)
        return -1;
    const struct recorded_event *event = NULL;
    int status = 0;
    while (!latest->omitted && (status = scan_next(scan, &event, err)) > 0) {
        if (!why_query_matches(query, &event->request))
            continue;
        if ((status = denial_test(reader, event, err)) < 0)
            break;
        status |= !why_query_is_empty(query) && denial_is_expected(event);
        int64_t *seq = status ? TALLY_ROW(latest, int64_t, limit, event->rule,
                                          request_operation_name(&event->request), event->request.target)
                              : NULL;
        if (seq && !*seq)
            *seq = event->seq;
    }
    return status < 0 ? -1 : 0;
}

/* The latest match, preferring a call that was refused for a reason outside the policy, and then one that
 * had an effect. Gives 0 when there is none. */
static int find_latest(struct reader *reader, const struct why_query *query, int64_t *seq, struct error *err)
{
    AUTO_PROGRESS struct progress progress = {.label = "searching",
                                              .total = reader_session(reader)->totals.events};
    AUTO_SCAN struct scan *scan = NULL;
    if (scan_open(reader, NULL, &scan, err) < 0)
        return -1;
    const struct recorded_event *event = NULL;
    int more = 0, best = 0;
    while ((more = scan_next(scan, &event, err)) > 0) {
        int rank = event->notes & 1U << NOTE_REASON ? 2 : !(event->request.facts & FACT_FUTILE);
        if (rank >= best && why_query_matches(query, &event->request)) {
            best = rank;
            *seq = event->seq;
        }
        progress_update(&progress, event->seq);
    }
    return more;
}

static int explain_matches(struct explainer *explainer, const struct why_query *query, struct error *err)
{
    AUTO_POLICY struct policy *policy = setting_own_policy(reader_session(explainer->reader));
    explainer->policy = policy;
    if (query->seq)
        return explain(explainer, query->seq, err);

    AUTO_TALLY struct tally latest = {0};
    size_t limit = explainer->brief ? MAX_TOLD_TO_AGENT : MAX_EXPLAINED;
    if (find_denials(explainer->reader, query, limit, &latest, err) < 0)
        return -1;
    for (size_t i = 0; i < latest.count; i++) {
        buf_add_str(explainer->out, i ? "\n" : "");
        if (explain(explainer, *(int64_t *)latest.rows[i], err) < 0)
            return -1;
    }
    if (latest.omitted && !explainer->brief)
        buf_add_str(explainer->out, "\nEarlier denials match too: `agenttrace log --denied` lists them.\n");
    if (latest.count || why_query_is_empty(query) || explainer->brief)
        return latest.count > 0;

    int64_t seq = 0;
    if (find_latest(explainer->reader, query, &seq, err) < 0)
        return -1;
    return seq ? explain(explainer, seq, err) : 0;
}

int why_explain(struct reader *reader, const struct why_query *query, struct buf *out, struct error *err)
{
    return explain_matches(&(struct explainer){.reader = reader, .program = "agenttrace", .out = out}, query,
                           err);
}

bool why_explain_variables(const struct session *session, const char *name, struct buf *out)
{
    const struct strv *removed = &session->start.removed_variables;
    if (name ? !strv_contains(removed, name) : !removed->count)
        return false;
    AUTO_FREE char *names = name ? xstrdup(name) : strv_join(removed, ", ");
    AUTO_FREE char *option = xasprintf("--env %s", name ?: removed->count == 1 ? names : "NAME");
    buf_add_str(out, out->length ? "\n" : "");
    escape_line(out, "removed from the environment: %s", names);
    add_field(out, "allow with", option);
    return true;
}

/* The record is closed to the session, so a number must not open any event but a denial. */
static int may_tell(struct reader *reader, int64_t seq, struct error *err)
{
    const struct recorded_event *event = NULL;
    int found = reader_event(reader, seq, &event, err);
    return found > 0 && !denial_is_expected(event) ? denial_test(reader, event, err) : found;
}

int summary_latest_denials(const char *database, const char *subject, const char *program, struct buf *out,
                           struct error *err)
{
    AUTO_READER struct reader *reader = NULL;
    if (reader_open(database, &reader, err) < 0)
        return -1;
    if (subject && why_explain_variables(reader_session(reader), subject, out))
        return 0;
    struct why_query query = why_query_parse(subject);
    int found = query.seq ? may_tell(reader, query.seq, err) : 1;
    if (found > 0)
        found = explain_matches(
            &(struct explainer){.reader = reader, .brief = true, .program = program, .out = out}, &query,
            err);
    if (found > 0 && program)
        buf_add_str(out, "\nOnly the user can change the policy. Do not work around a denial: say what you "
                         "need it for, and\n"
                         "ask them to run its `allow now` command, in another terminal or after Ctrl-Z. Then "
                         "try again.\n");
    else if (found > 0)
        buf_add_str(out,
                    "\nOnly the user can change the policy, by restarting the session. Do not work around a "
                    "denial:\nsay what you need it for, and name the option that would allow it.\n");
    else if (found == 0)
        buf_add_str(out, subject ? "agenttrace has denied nothing like that in this session.\n"
                                 : "agenttrace has denied nothing in this session.\n");
    if (found == 0 || !subject)
        why_explain_variables(reader_session(reader), NULL, out);
    return found < 0 ? -1 : 0;
}
