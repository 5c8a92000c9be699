/* Turns the words of `policy check` into the request that a running program would cause. */
#pragma once

#include "policy/request.h"
#include "policy/util/error.h"
#include "policy/util/strv.h"

struct policy_question {
    struct request request;
    struct strv owned; /* the request's strings; it also borrows from the words */
};

/* `words` is OPERATION TARGET [ARG...]; `program` may be NULL. Either way the caller ends *out with
 * policy_question_free(). */
MUST_USE int policy_question_parse(const struct strv *words, const char *program, struct policy_question *out,
                                   struct error *err);
void policy_question_free(struct policy_question *question);
