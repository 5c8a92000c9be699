/* What a record says about its session as a whole. The recorder takes these and the reader gives them. */
#pragma once

#include "policy/util/strv.h"

#include <stdint.h>

/* Given to the recorder, a text may be NULL. From the reader it is "" instead. */
struct session_start {
    const char *id;
    struct strv command;
    const char *cwd;
    const char *workspace;
    const char *home;
    struct strv labels; /* KEY=VALUE */
    const char *agent;  /* the profile's name */
    const char *task;
    bool audit_only;

    const char *policy_name;
    const char *policy;       /* the merged policy, as YAML */
    struct strv variables;    /* NAME=VALUE: the policy's variables */
    const char *policy_state; /* whatever else reloading the policy needs; opaque to the record */
    int64_t retention_days;   /* 0: keep */

    struct strv layers;
    struct strv not_recorded; /* phrases; the recorder adds one for `skip_allowed` */
    struct strv removed_variables;
    struct strv inherited_keys; /* names of the agent's API keys that its commands could read */
    bool skip_allowed;          /* log_allowed: false. Events with DECISION_ALLOW are left out. */

    /* The recorder fills these. */
    int64_t start_ns;
    int64_t supervisor_pid;
    const char *hostname;
    const char *user;
    const char *version;
};

/* The two causes that the record itself gives. */
#define CAUSE_INTERRUPTED "interrupted" /* the supervisor died, and a reader recovered its spool */

/* The message of such an end when the spool did not have all that the database lacked. Records hold these
 * words, and `verify` knows the loss by them. */
#define MESSAGE_EVENTS_LOST "the supervisor died and its spool is damaged, so the last events are missing"
#define CAUSE_SNAPSHOT "snapshot" /* exported while it ran */

struct session_end {
    const char *cause;   /* "exited", "signaled", "timeout" ...; from the reader "" while there is no end */
    int64_t exit_status; /* of `agenttrace run`; -1 when not known */
    const char *message; /* more about the cause */
    int64_t end_ns;      /* the recorder fills it */
};

#define DIGEST_TEXT_SIZE 65

struct session_totals {
    int64_t events;
    int64_t denials; /* events with DECISION_DENY, enforced or not, and approvals that were not given */
    int64_t processes;
    char digest[DIGEST_TEXT_SIZE]; /* the end of the SHA-256 chain, in hex */
};
