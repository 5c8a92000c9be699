/* Judges recorded sessions against another policy, and groups the verdicts that would change. */
#pragma once

#include "audit/format/tally.h"
#include "audit/read/reader.h"
#include "policy/policy.h"

/* `allow`, `audit` and `soft_delete` all let a call do its work, so they count as one outcome. */
enum difference_type {
    DIFFERENCE_DENIED,
    DIFFERENCE_ALLOWED,
    DIFFERENCE_CHANGED,     /* now asked about, redirected or absorbed, or no longer so */
    DIFFERENCE_UNDECIDABLE, /* the verdict depends on masked text, or on what the tracer did not look at */
    DIFFERENCE_COUNT
};

/* The calls of one operation on one target that the same two rules judged. */
struct difference {
    enum request_kind kind;
    const char *operation;
    const char *target;
    const char *phrase;
    const char *old_rule;
    const char *new_rule;
    enum decision old_decision;
    enum decision new_decision;
    const char *session; /* of the first call */
    int64_t seq;
    uint64_t count;
};

/* A rule of the new policy. */
struct rule_use {
    enum request_kind kind;
    const char *name;
    const char *origin;
    bool built_in;
    bool matched;
};

/* `struct replay r = {0}` is empty. */
struct replay {
    struct strv sessions;
    struct strv gaps; /* what the records lack */
    uint64_t events;
    uint64_t counts[DIFFERENCE_COUNT];
    struct tally differences[DIFFERENCE_COUNT]; /* of struct difference */
    struct tally rules;                         /* of struct rule_use */
};

/* `policy` is finished, and was built in this session's surroundings: see audit/read/setting.h.
 * If it has revisions, each call is judged by the one that has its verdict's number. */
MUST_USE int replay_session(struct replay *replay, struct reader *reader, const struct policy *policy,
                            struct error *err);

/* An undecidable call is no difference. */
bool replay_differs(const struct replay *replay);

void replay_text(const struct replay *replay, bool all, struct buf *out);
void replay_json(const struct replay *replay, struct buf *out);
void replay_free(struct replay *replay);

#define AUTO_REPLAY CLEANUP(replay_free)
