#include "cli/control/live.h"

#include "audit/record/recorder.h"
#include "cli/control/approvals.h"
#include "cli/policy/openings.h"
#include "cli/policy/setup.h"
#include "cli/run/features.h"
#include "policy/glob.h"
#include "policy/util/clock.h"
#include "policy/util/escape.h"

static int record_change(const struct run *run, const struct policy *next, const struct strv *words, int pid,
                         struct error *err)
{
    AUTO_BUF struct buf shown = {0}, options = {0}, text = {0}, bindings = {0};
    escape_shell_words(&shown, (const char *const *)words->items, words->count);
    struct event event = {
        .time_ns = clock_wall_ns(),
        .pid = pid,
        .request = {.kind = KIND_POLICY, .operation = OP_GRANT, .target = buf_str(&shown)},
        .enforced = !run->audit_only,
    };
    event.verdict = policy_decide(policy_current(run->policy), &event.request);
    /* Straight to the recorder: what other features put in front of it is meant for calls. */
    const struct event_sink sink = recorder_sink(run->recorder);
    int64_t seq = sink.event(sink.context, &event, err);
    if (seq < 0)
        return -1;

    strv_to_json(words, &options);
    policy_print(next, &text);
    policy_print_bindings(next, &bindings);
    const struct value row[REVISION_COLUMNS] = {
        [REVISION_SEQ] = value_number(seq),
        [REVISION_TIME] = value_number(event.time_ns),
        [REVISION_OPTIONS] = value_text(options.data),
        [REVISION_POLICY] = value_text(text.data),
        [REVISION_STATE] = value_text(bindings.data),
    };
    recorder_add_row(run->recorder, TABLE_REVISIONS, MASK_VALUES, row);
    return recorder_flush(run->recorder, err);
}

/* A bundle would have let these through, but a running process cannot be given a variable. */
static void warn_of_variables(const struct run *run, const struct policy *before, const struct policy *next,
                              struct buf *out)
{
    const struct strv *passed = &policy_settings(next)->env_pass;
    AUTO_STRV struct strv lacking = {0};
    for (size_t i = 0; i < passed->count; i++) {
        if (strv_contains(&policy_settings(before)->env_pass, passed->items[i]))
            continue;
        for (size_t j = 0; j < run->removed_variables.count; j++)
            if (glob_match_once(passed->items[i], GLOB_TEXT, run->removed_variables.items[j]))
                strv_add_unique(&lacking, run->removed_variables.items[j]);
    }
    AUTO_FREE char *names = strv_join(&lacking, ", ");
    if (lacking.count)
        escape_line(out, "warning: the session started without %s, and only a new session can get a variable",
                    names);
}

int live_grant(struct run *run, const struct strv *words, int pid, struct buf *out, struct error *err)
{
    if (run->fixed_by)
        return error_set(
            err, 0, "session %s accepts no grant, because of %s; give the options to a new `agenttrace run`",
            run->session_id, run->fixed_by);
    const struct policy *before = policy_current(run->policy);
    if (policy_number(before) >= POLICY_MAX_REVISIONS)
        return error_set(err, 0, "a session takes at most %d grants", POLICY_MAX_REVISIONS);
    AUTO_POLICY struct policy *next = NULL;
    if (policy_setup_revise(before, words, &next, err) < 0)
        return -1;
    AUTO_OPENINGS struct openings openings = {0};
    policy_list_openings(before, next, &openings);
    if (openings_describe(&openings, next, out, err) < 0)
        return -1;
    for (size_t i = 0; i < openings.count; i++)
        if (!opening_is_link(&openings, i) && !openings.items[i].obstacle &&
            features_admit(run->features, run, &openings.items[i], err) < 0)
            return -1;
    warn_of_variables(run, before, next, out);
    if (!openings.count)
        return 0;
    if (record_change(run, next, words, pid, err) < 0)
        return -1;
    features_follow_policy(run->features, run, next);
    policy_succeed(before, TAKE(next));
    size_t released = approvals_review(run->approvals);
    if (released)
        escape_line(out, "%zu waiting call%s let through", released, released == 1 ? " was" : "s were");
    return 0;
}
