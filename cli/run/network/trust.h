/* Whom the gate and the session's clients trust: the user's roots, and for the clients the session's CA too.
 */
#pragma once

#include "cli/run/home/scratch.h"
#include "cli/run/run.h"

/* Zeroed, it has no files. */
struct trust {
    struct scratch directory; /* which the session can read and cannot change */
    struct buf roots;         /* PEM */
    size_t system_length;     /* of their first part, which is the system's */
};

/* Chooses the directory, and adds its rules to run->draft. */
MUST_USE int trust_add_layer(struct run *run, struct trust *trust, struct error *err);

/* Makes the directory, if one was chosen. It must exist before the Landlock wall is planned. */
MUST_USE int trust_make_directory(struct trust *trust, struct error *err);

/* Reads the system's roots, and those that SSL_CERT_FILE and its like name. */
void trust_read_roots(const struct run *run, struct trust *trust);

/* Writes the roots and the CA's certificate there, and points each client's variable at them. */
MUST_USE int trust_install(struct run *run, struct trust *trust, const char *certificate, struct error *err);

void trust_finish(const struct run *run, struct trust *trust);
