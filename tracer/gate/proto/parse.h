/* What the gate's parsers share. They make no system call. */
#pragma once

#include "policy/util/span.h"

enum parse_result {
    PARSE_DONE,
    PARSE_PARTIAL, /* valid so far: call again with more */
    PARSE_INVALID,
    PARSE_TOO_LONG,
};
