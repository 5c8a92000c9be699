/* The relay: the gate's own process, which reads and carries all that clients and servers send.
 * tracer/gate/messages.h says how it works with the supervisor. */
#pragma once

/* The program calls this first of all. If it was started as the relay, this serves and never returns. */
void relay_run_if_called(char *const *argv);
