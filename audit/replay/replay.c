#include "audit/replay/replay.h"

#include "audit/format/phrase.h"
#include "audit/mask/mask.h"
#include "audit/read/memo.h"
#include "audit/read/setting.h"
#include "policy/memory.h"
#include "policy/revision.h"
#include "policy/util/alloc.h"
#include "policy/util/progress.h"
#include "policy/util/text.h"

#define MAX_DIFFERENCES 10000 /* of each type */
#define MAX_RULES 100000

struct pass {
    struct replay *replay;
    const struct session *session;
    struct places places;
    const struct policy *policy;
    const struct policy *own; /* NULL when it does not load */
    struct map matched;       /* a set of rule pointers */
    struct memo *unchanged;
};

static enum decision outcome_of(enum decision decision)
{
    return decision == DECISION_AUDIT || decision == DECISION_SOFT_DELETE ? DECISION_ALLOW : decision;
}

static bool is_masked(const char *text)
{
    return text && strstr(text, MASK_TEXT);
}

static bool is_undecidable(const struct pass *pass, const struct recorded_event *event,
                           const struct verdict *verdict)
{
    const struct request *request = &event->request;
    if (event->masked && !verdict->fixed && !(request->facts & FACT_FUTILE) &&
        (is_masked(request->target) || is_masked(request->second) || is_masked(request->program) ||
         (request->kind == KIND_COMMAND &&
          policy_reads_arguments(policy_numbered(pass->policy, event->policy), request))))
        return true;
    /* The tracer looks into a moved directory or a git config only when its own policy asks. */
    return verdict->inquiry != INQUIRY_NONE && pass->own && outcome_of(event->decision) == DECISION_ALLOW &&
           policy_decide(policy_numbered(pass->own, event->policy), request).inquiry != verdict->inquiry;
}

static void add_difference(struct pass *pass, enum difference_type type, const struct recorded_event *event,
                           const struct verdict *verdict)
{
    const struct request *request = &event->request;
    struct tally *rows = &pass->replay->differences[type];
    pass->replay->counts[type]++;
    struct difference *row = TALLY_ROW(rows, struct difference, MAX_DIFFERENCES, verdict->rule_name,
                                       event->rule, request_operation_name(request), request->target);
    if (!row || row->count++)
        return;
    AUTO_BUF struct buf phrase = {0};
    phrase_request(&phrase, &pass->places, request);
    *row = (struct difference){
        .kind = request->kind,
        .operation = tally_keep(rows, request_operation_name(request)),
        .target = tally_keep(rows, request->target),
        .phrase = tally_keep(rows, buf_str(&phrase)),
        .old_rule = tally_keep(rows, event->rule),
        .new_rule = tally_keep(rows, verdict->rule_name),
        .old_decision = event->decision,
        .new_decision = verdict->decision,
        .session = pass->replay->sessions.items[pass->replay->sessions.count - 1],
        .seq = event->seq,
        .count = 1,
    };
}

static void judge(struct pass *pass, const struct recorded_event *event)
{
    /* Calls of one shape may come from processes with different ancestors. */
    if (!event->request.ancestors && memo_has(pass->unchanged, event))
        return;

    struct verdict verdict = policy_decide(policy_numbered(pass->policy, event->policy), &event->request);
    if (verdict.rule)
        map_entry(&pass->matched, &verdict.rule, sizeof verdict.rule)->value = pass;
    /* Once a rule has woken, the same call may get another verdict. */
    bool refused = verdict.decision == DECISION_DENY ||
                   (verdict.decision == DECISION_APPROVE && event->result == EACCES);
    if (verdict.arms && !refused && policy_remember(pass->policy, verdict.arms))
        memset(pass->unchanged, 0, sizeof *pass->unchanged);
    enum decision before = outcome_of(event->decision), after = outcome_of(verdict.decision);

    if (is_undecidable(pass, event, &verdict))
        add_difference(pass, DIFFERENCE_UNDECIDABLE, event, &verdict);
    else if (before == after && !verdict.arms && !event->request.ancestors)
        memo_add(pass->unchanged, event);
    else if (before == after)
        return;
    else if (after == DECISION_DENY)
        add_difference(pass, DIFFERENCE_DENIED, event, &verdict);
    else if (before == DECISION_DENY && after == DECISION_ALLOW)
        add_difference(pass, DIFFERENCE_ALLOWED, event, &verdict);
    else
        add_difference(pass, DIFFERENCE_CHANGED, event, &verdict);
}

/* The record has each process's parent. An earlier image of the same process is no ancestor. */
static int find_ancestors(struct reader *reader, uint64_t id, char **out, struct error *err)
{
    for (int below = 0; id;) {
        const struct recorded_process *process = NULL;
        int found = reader_process(reader, id, &process, err);
        if (found <= 0)
            return found;
        if (below && process->image.pid != below) {
            AUTO_FREE char *nearer = *out;
            *out = ancestors_extend(nearer, process->image.program);
        }
        below = process->image.pid;
        id = process->image.parent_id;
    }
    return 0;
}

static int judge_events(struct pass *pass, struct reader *reader, struct error *err)
{
    AUTO_PROGRESS struct progress progress = {.label = "replaying", .total = pass->session->totals.events};
    AUTO_SCAN struct scan *scan = NULL;
    if (scan_open(reader, NULL, &scan, err) < 0)
        return -1;
    const struct recorded_event *event = NULL;
    int more = 0;
    while ((more = scan_next(scan, &event, err)) > 0) {
        pass->replay->events++;
        struct recorded_event whole = *event;
        AUTO_FREE char *ancestors = NULL;
        if ((event->request.kind == KIND_NETWORK || event->request.kind == KIND_HTTP) &&
            find_ancestors(reader, event->process_id, &ancestors, err) < 0)
            return -1;
        whole.request.ancestors = ancestors;
        judge(pass, &whole);
        progress_update(&progress, event->seq);
    }
    return more;
}

static void note_rules(const struct pass *pass, const struct policy *policy)
{
    struct tally *rules = &pass->replay->rules;
    for (size_t i = 0; i < policy_rule_count(policy); i++) {
        const struct rule *rule = policy_rule_at(policy, i);
        struct rule_info info = rule_describe(rule);
        struct rule_use *use =
            TALLY_ROW(rules, struct rule_use, MAX_RULES, request_kind_name(info.kind), info.name);
        if (!use)
            return;
        if (!use->name) {
            AUTO_FREE char *origin = xasprintf(info.line ? "%s:%u" : "%s", info.source, info.line);
            *use = (struct rule_use){info.kind, tally_keep(rules, info.name), tally_keep(rules, origin),
                                     .built_in = text_after(origin, "built-in") ||
                                                 text_after(origin, "profile ") ||
                                                 text_after(origin, "recorded ")};
        }
        use->matched |= map_get(&pass->matched, &rule, sizeof rule) != NULL;
    }
}

int replay_session(struct replay *replay, struct reader *reader, const struct policy *policy,
                   struct error *err)
{
    const struct session *session = reader_session(reader);
    AUTO_POLICY struct policy *own = setting_own_policy(session);
    strv_add(&replay->sessions, session->start.id);
    for (size_t i = 0; i < session->start.not_recorded.count; i++)
        strv_add_unique(&replay->gaps, session->start.not_recorded.items[i]);

    AUTO_FREE struct memo *unchanged = xcalloc(1, sizeof *unchanged);
    struct pass pass = {replay, session, setting_places(session), policy, own, .unchanged = unchanged};
    policy_forget(policy);
    int status = judge_events(&pass, reader, err);
    for (uint32_t number = 0; number <= session->revision_count; number++) {
        note_rules(&pass, policy_numbered(policy, number));
        if (policy_numbered(policy, number) == policy_current(policy))
            break;
    }
    map_free(&pass.matched, NULL);
    return status;
}

bool replay_differs(const struct replay *replay)
{
    return replay->counts[DIFFERENCE_DENIED] || replay->counts[DIFFERENCE_ALLOWED] ||
           replay->counts[DIFFERENCE_CHANGED];
}

void replay_free(struct replay *replay)
{
    strv_free(&replay->sessions);
    strv_free(&replay->gaps);
    for (size_t i = 0; i < DIFFERENCE_COUNT; i++)
        tally_free(&replay->differences[i]);
    tally_free(&replay->rules);
}
