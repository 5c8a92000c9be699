/* What a renamed directory carries along.
 *
 * Moving a/ to b/ also moves a/.env to b/.env. Where the rules treat the two ends differently, each entry
 * below the directory must be allowed to move. */
#pragma once

#include "tracer/task/task.h"

/* Walks the directory that `move` renames. Adds to the plan the first entry that may not move, and one entry
 * for each rule that asks for approval. A directory that cannot be read may not move.
 *
 * A large tree is not walked here. It is left as an errand, which runs under the tree lock while the call is
 * parked. The next attempt gets its result. */
void carry_add_obstacles(struct task *task, const struct request *move, const struct object *directory);
