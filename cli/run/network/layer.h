/* Turns --net, --allow and an agent's API hosts into rules. */
#pragma once

#include "cli/run/run.h"

struct network_choice {
    bool gate;
    bool offline;    /* --net none */
    bool needs_list; /* --net allow */
    bool direct_dns; /* --no-gate has opened the name servers */
};

/* Grants one value of --allow, by a rule with this name. Returns 0, EXIT_USAGE or EXIT_BAD_POLICY. */
MUST_USE int network_grant(struct policy *policy, const char *value, const char *name, struct error *err);

/* Adds to run->draft. Returns 0 or an exit status. */
MUST_USE int network_layer_add(struct run *run, struct network_choice *choice, struct error *err);
