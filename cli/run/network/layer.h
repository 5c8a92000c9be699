/* Turns --net, --allow and an agent's API hosts into rules. */
#pragma once

#include "cli/run/run.h"

struct network_choice {
    bool gate;
    bool offline;    /* --net none */
    bool needs_list; /* --net allow */
    bool direct_dns; /* --no-gate has opened the name servers */
};

/* Adds to run->draft. Returns 0 or an exit status. */
MUST_USE int network_layer_add(struct run *run, struct network_choice *choice, struct error *err);
