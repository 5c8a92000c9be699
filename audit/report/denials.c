#include "audit/report/denials.h"

#include "audit/explain/remedy.h"
#include "audit/format/phrase.h"
#include "audit/read/setting.h"
#include "policy/revision.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#define MAX_ROWS 2000
#define MAX_ROWS_PER_RULE 500

static void describe(struct denial *denial, struct tally *rows, struct reader *reader,
                     const struct policy *policy, const struct recorded_event *event, const char *target)
{
    const struct request *request = &event->request;
    AUTO_REMEDY struct remedy remedy = {0};
    AUTO_BUF struct buf phrase = {0}, reason = {0};
    const struct places places = setting_places(reader_session(reader));
    struct error ignored;
    remedy_find(policy_numbered(policy, event->policy), event, &remedy);
    if ((!remedy.note || request->refusal == REFUSAL_DEBUGGER) &&
        reader_note(reader, event->seq, NOTE_REASON, &reason, &ignored) > 0)
        remedy.note = tally_keep(rows, reason.data);
    struct request grouped = *request;
    grouped.target = target;
    phrase_request(&phrase, &places, &grouped);
    bool unapproved = event->decision == DECISION_APPROVE && !event->unkept;
    *denial = (struct denial){
        .kind = request->kind,
        .operation = tally_keep(rows, request_operation_name(request)),
        .target = tally_keep(rows, request->target),
        .phrase = tally_keep(rows, buf_str(&phrase)),
        .rule = tally_keep(rows, event->rule),
        .program = tally_keep(rows, request->program ? request->program : ""),
        .flags = tally_keep(rows, remedy.flags.data),
        .overlay = tally_keep(rows, remedy.rule.data),
        .note = unapproved ? "it needed an approval, and got none" : remedy.note,
        .tree = remedy.words.count == 2 && request->kind == KIND_FILE && remedy.words.items[1][0] == '/'
                    ? tally_keep(rows, remedy.words.items[1])
                    : NULL,
        .seq = event->seq,
        .enforced = event->enforced,
    };
}

void denials_add(struct denials *denials, struct reader *reader, const struct policy *policy,
                 const struct recorded_event *event)
{
    const struct request *request = &event->request;
    *(event->enforced ? &denials->blocked : &denials->unenforced) += 1;
    size_t *of_rule = TALLY_ROW(&denials->by_rule, size_t, MAX_ROWS, event->rule);
    size_t limit = of_rule && *of_rule < MAX_ROWS_PER_RULE ? MAX_ROWS : 0;
    /* One sandbox makes hundreds of mounts, and they all have one cause. */
    bool sandbox = request->facts & FACT_SANDBOX;
    AUTO_BUF struct buf target = {0};
    place_without_pids(request->target, &target);
    struct denial *denial = TALLY_ROW(
        &denials->rows, struct denial, limit, event->rule, sandbox ? "" : request_operation_name(request),
        sandbox ? "" : buf_str(&target), request->kind == KIND_FILE ? request->second : NULL);
    if (!denial)
        return;
    if (!denial->count && of_rule) {
        describe(denial, &denials->rows, reader, policy, event, buf_str(&target));
        denial->rank = (*of_rule)++;
    }
    denial->count++;
}

static int compare_denials(const void *left, const void *right)
{
    const struct denial *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return a->seq < b->seq ? -1 : a->seq > b->seq;
}

static bool same_text(const char *a, const char *b)
{
    return text_equal(a ?: "", b ?: "");
}

/* Whether the hint for `wide` lifts the other denial too. A grant yields to a rule that closes something
 * narrower, so a wider tree is known to do only for the same rule. */
static bool hint_covers(const struct denial *wide, const struct denial *other)
{
    bool same_rule = text_equal(wide->rule, other->rule);
    if (wide->tree && other->tree && same_rule && path_below(other->tree, wide->tree))
        return text_after(wide->flags, "--rw") || text_after(other->flags, "--ro");
    return same_text(wide->flags, other->flags) && same_text(wide->overlay, other->overlay) &&
           (wide->flags || (same_rule && same_text(wide->note, other->note)));
}

static void add_to_cause(struct denials *denials, struct denial *denial)
{
    for (denial->cause = 0; denial->cause < denials->cause_count; denial->cause++) {
        struct cause *cause = &denials->causes[denial->cause];
        bool covered = hint_covers(cause->hinted, denial);
        if (!covered && !hint_covers(denial, cause->hinted))
            continue;
        if (!covered || (denial->note && !cause->hinted->note && hint_covers(denial, cause->hinted)))
            cause->hinted = denial;
        cause->others++;
        return;
    }
    *ARRAY_PUSH(denials->causes, denials->cause_count) = (struct cause){denial, denial, 0};
}

void denials_sort(struct denials *denials)
{
    tally_sort(&denials->rows, compare_denials);
    free(TAKE(denials->causes));
    denials->cause_count = 0;
    for (size_t i = 0; i < denials->rows.count; i++)
        add_to_cause(denials, denials->rows.rows[i]);
}

void denials_phrase(const struct denials *denials, struct buf *out)
{
    if (denials->blocked) {
        phrase_count(out, denials->blocked, "call");
        buf_add_str(out, denials->unenforced ? " denied, and " : " denied");
    }
    if (denials->unenforced) {
        phrase_count(out, denials->unenforced, "call");
        buf_add_str(out, " would have been denied without --audit-only");
    }
    if (!denials->blocked && !denials->unenforced)
        buf_add_str(out, "nothing denied");
}

void cause_phrase_details(const struct cause *cause, struct buf *out)
{
    const struct denial *denial = cause->first;
    buf_printf(out, "rule %s", denial->rule);
    if (denial->program[0])
        buf_printf(out, ", by %s", path_basename(denial->program));
    if (denial->count > 1) {
        buf_add_str(out, ", ");
        phrase_count(out, denial->count, "time");
    }
    if (cause->others) {
        buf_add_str(out, ", and ");
        phrase_number(out, cause->others);
        buf_add_str(out, " more like it");
    }
}

void denials_free(struct denials *denials)
{
    tally_free(&denials->rows);
    tally_free(&denials->by_rule);
    free(denials->causes);
}
