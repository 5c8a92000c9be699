#include "audit/report/denials.h"

#include "audit/explain/remedy.h"
#include "audit/format/phrase.h"
#include "policy/util/text.h"

#define MAX_ROWS 2000
#define MAX_ROWS_PER_RULE 500

static void describe(struct denial *denial, struct tally *rows, const struct places *places,
                     const struct policy *policy, const struct recorded_event *event, const char *target)
{
    const struct request *request = &event->request;
    AUTO_REMEDY struct remedy remedy = {0};
    AUTO_BUF struct buf phrase = {0};
    remedy_find(policy, event, &remedy);
    struct request grouped = *request;
    grouped.target = target;
    phrase_request(&phrase, places, &grouped);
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
        .seq = event->seq,
        .enforced = event->enforced,
    };
}

void denials_add(struct denials *denials, const struct places *places, const struct policy *policy,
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
        describe(denial, &denials->rows, places, policy, event, buf_str(&target));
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

void denials_sort(struct denials *denials)
{
    tally_sort(&denials->rows, compare_denials);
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

void denial_phrase_details(const struct denial *denial, struct buf *out)
{
    buf_printf(out, "rule %s", denial->rule);
    if (denial->program[0])
        buf_printf(out, ", by %s", path_basename(denial->program));
    if (denial->count > 1) {
        buf_add_str(out, ", ");
        phrase_count(out, denial->count, "time");
    }
}

void denials_free(struct denials *denials)
{
    tally_free(&denials->rows);
    tally_free(&denials->by_rule);
}
