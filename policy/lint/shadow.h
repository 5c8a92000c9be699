/* Which earlier rule keeps a rule from ever matching. A report is certain; some shadows go unseen. */
#pragma once

#include "policy/model.h"

struct shadow {
    const struct rule *by;         /* an earlier rule, one that grants if any does; NULL: no shadow */
    const struct pattern *subject; /* NULL when the whole rule is shadowed, else one of its paths */
};

/* A partial shadow is reported only where a grant covers a path of a denial. */
struct shadow shadow_find(const struct policy *policy, enum request_kind kind, size_t position);
