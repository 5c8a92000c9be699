/* --secret and the policy's `secrets`: finds the values, and gives the session stand-ins for them. */
#pragma once

#include "cli/run/run.h"
#include "tracer/gate/secret.h"

/* Whether any secret is asked for. */
bool secrets_wanted(const struct run *run, const struct policy *policy);

/* Checks what is asked for, and closes the files that hold values to the session. Returns 0 or an exit
 * status. */
MUST_USE int secrets_add_layer(struct run *run, struct error *err);

/* Reads the values, and replaces each in the command's environment and arguments. Under --dry-run it reads
 * none. Also fills run->inherited_keys. Returns 0 or an exit status; either way the caller frees *out. */
MUST_USE int secrets_prepare(struct run *run, struct secrets *out, struct error *err);

/* Appends a line for --dry-run. */
void secrets_describe(const struct run *run, struct buf *out);
