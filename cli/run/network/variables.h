/* The variables that lead the command's clients to the gate. */
#pragma once

#include "cli/run/run.h"

/* Gives the gate's "127.0.0.1:PORT". */
#define GATE_VARIABLE "AGENTTRACE_GATE"

/* Whether a proxy URL in the caller's environment was put there by another session. */
bool network_is_former_gate(const char *url);

/* Removes what another session left in the command's environment. */
void network_variables_clear(struct run *run);

/* Sets the proxy variables, and replaces the caller's own, which may contain credentials. */
void network_variables_set(struct run *run, uint16_t port);

/* Makes git's ssh connect through `agenttrace tunnel`; `program` is this executable. */
void network_variables_route_ssh(struct run *run, const char *program);
