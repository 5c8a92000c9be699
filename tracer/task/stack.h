/* Native stacks of stopped tasks. */
#pragma once

#include "policy/util/buf.h"

#include <sys/types.h>

/* Appends a bounded number of frames, one a line: "SYMBOL+0xOFFSET (MODULE)". A frame without a
 * symbol shows its offset in the module. */
void stack_describe(pid_t tid, struct buf *out);
