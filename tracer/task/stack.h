/* Native stacks of stopped tasks. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"

#include <sys/types.h>

/* Loads libunwind, which the next function needs. */
MUST_USE int stack_load(struct error *err);

/* Appends a bounded number of frames, one a line: "SYMBOL+0xOFFSET (MODULE)". A frame without a
 * symbol shows its offset in the module. */
void stack_describe(pid_t tid, struct buf *out);
