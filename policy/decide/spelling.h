/* The policy's side of policy/spelling.h. */
#pragma once

#include "policy/decide.h"

struct restrictions;

/* Gathers the patterns of the rules that restrict, and the paths that agenttrace protects. */
struct restrictions *restrictions_new(const struct policy *policy);
void restrictions_free(struct restrictions *restrictions);

typedef struct verdict request_judge(const struct policy *policy, const struct request *request);

/* The strictest verdict that `judge` gives the request as it is spelled, or a rule gives another spelling. */
struct verdict judge_spellings(const struct policy *policy, const struct request *request,
                               request_judge *judge);
