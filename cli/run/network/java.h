/* System properties for every JVM of the session. Java reads no proxy variables, but each JVM reads
 * JAVA_TOOL_OPTIONS. It also prints that it did, so set properties only in sessions that need them. */
#pragma once

#include "cli/run/run.h"

/* Adds -DNAME=VALUE after the user's own options, which it therefore overrides. */
void java_set_property(struct run *run, const char *name, const char *value);

/* Leads URL connections, sockets, Maven and Gradle to the gate. A second call changes nothing. */
void java_use_gate(struct run *run, uint16_t port);

/* Removes the properties that another session added. */
void java_clear_properties(struct run *run);

/* Appends a JKS trust store that has these PEM certificates. */
void java_make_trust_store(const char *certificates, struct buf *out);
