/* Passes a command's output on through a pipe, as it comes, and keeps the end of it. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"

struct capture;

/* What is written to capture_input() goes on to the descriptor `destination`. */
MUST_USE int capture_start(int destination, struct capture **out, struct error *err);
int capture_input(const struct capture *capture);

/* Call once the command is gone. Appends the end of the output, as text without NULs, to `tail`, and frees
 * the capture. Either may be NULL. */
void capture_finish(struct capture *capture, struct buf *tail);
