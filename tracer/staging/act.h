/* Changes that the supervisor makes for a process. Each is judged, recorded and shown to the change hook as
 * if the process had made it, so that `replay`, reports and `undo` need not know the difference. */
#pragma once

#include "policy/event.h"
#include "tracer/staging/history.h"

struct tracer;

struct actor {
    struct tracer *tracer;
    uint64_t image;
    int pid;
    const char *program; /* may be NULL */
};

/* Renames the staged file to `path` if the policy allows that, with `facts`. Otherwise records the denial
 * with `reason` and returns false. */
bool act_place(const struct actor *actor, const char *staged, const char *path, uint32_t facts,
               const char *reason);

/* Writes a version that the session deleted, unless the name has been given new contents. */
bool act_put_back(const struct actor *actor, const char *path, const struct version *version);

/* The same, and records the deletion as denied. */
void act_revoke_deletion(const struct actor *actor, const char *path, const struct version *version);
