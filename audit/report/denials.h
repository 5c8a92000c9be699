/* A session's denied calls, with repeats grouped. */
#pragma once

#include "audit/format/places.h"
#include "audit/format/tally.h"
#include "audit/read/denial.h"
#include "policy/policy.h"

struct denial {
    enum request_kind kind;
    const char *operation;
    const char *target;
    const char *phrase; /* "read ~/.ssh/id" */
    const char *rule;
    const char *program; /* of the first call; "" when unknown */
    const char *flags;   /* these three are its remedy, and NULL where that has none */
    const char *overlay;
    const char *note;
    const char *tree; /* the path, if `flags` is one --ro or --rw */
    int64_t seq;      /* of the first call */
    uint64_t count;
    size_t cause; /* its place in `causes`, after denials_sort() */
    size_t rank;  /* among the rows of its rule */
    bool enforced;
};

/* Denials that one hint lifts. People are shown the first of them, and the hint once. */
struct cause {
    const struct denial *first;
    const struct denial *hinted; /* the one whose hint covers them all */
    size_t others;               /* rows besides the first */
};

struct denials {
    struct tally rows;    /* of struct denial */
    struct tally by_rule; /* of size_t: the number of rows */
    struct cause *causes; /* in the order of `rows`, after denials_sort() */
    size_t cause_count;
    uint64_t blocked;
    uint64_t unenforced; /* calls that ran because of --audit-only */
};

/* Takes an event that passed denial_test(). `policy` is the session's own, or NULL. */
void denials_add(struct denials *denials, struct reader *reader, const struct policy *policy,
                 const struct recorded_event *event);

/* Puts the first row of each rule first, so that one noisy rule cannot push the others out of sight.
 * Then finds the causes. */
void denials_sort(struct denials *denials);

/* "3 calls denied", "1 call would have been denied" */
void denials_phrase(const struct denials *denials, struct buf *out);

/* "rule credentials, by cat, 2 times, and 3 more like it" */
void cause_phrase_details(const struct cause *cause, struct buf *out);

void denials_free(struct denials *denials);
