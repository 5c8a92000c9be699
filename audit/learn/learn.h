/* Works out the least that a policy must allow for recorded sessions to run again. */
#pragma once

#include "audit/format/tally.h"
#include "audit/learn/path_set.h"
#include "audit/read/reader.h"

/* The words that start a learned policy's first comment. */
#define LEARNED_FROM "Learned from session "

/* What every learned policy starts with. Its denials come before anything that is learned. */
#define LEARNED_PREAMBLE     \
    "version: 1\n"           \
    "name: learned\n"        \
    "extends: protections\n" \
    "defaults: {read: deny, write: deny, command: deny, network: deny}\n"

/* The destinations that were reached on one port. */
struct port_use {
    uint16_t port;
    struct strv domains; /* globs */
    struct strv cidrs;
};

/* The paths that were asked of one host with one method. */
struct request_use {
    const char *host;
    uint16_t port;
    const char *method;
    struct strv paths; /* globs */
};

/* Something that a session did or tried, and that no rule was learned for. */
struct withheld {
    struct request request; /* its texts belong to the list that holds the row */
    const char *phrase;
    const char *reason;
};

struct lessons {
    struct strv sessions; /* "ID: COMMAND" */
    struct strv gaps;     /* what the records lack */
    char *surroundings;   /* the latest session's, for policy_new_recorded() */
    struct path_set *reads;
    struct path_set *writes;
    struct path_set *devices; /* written, below /dev, /proc or /sys */
    struct path_set *sockets;
    struct path_set *built;    /* programs in the workspace or a temporary directory */
    struct tally commands;     /* of const char *: globs on the names of other programs */
    struct tally ports;        /* of struct port_use */
    struct tally destinations; /* the hosts seen, so that each is added once */
    struct tally requests;     /* of struct request_use */
    struct tally credentials;  /* of struct withheld, like the next */
    struct tally withheld;
    bool nested_sandboxes;
    bool reads_unknown; /* a session ran with --fast */
};

struct lessons *lessons_new(void);
void lessons_free(struct lessons *lessons);

static inline void lessons_cleanup(struct lessons **lessons)
{
    lessons_free(*lessons);
}
#define AUTO_LESSONS CLEANUP(lessons_cleanup)

/* Learns from the calls that ran; one that was blocked is listed, not granted. */
MUST_USE int lessons_add_session(struct lessons *lessons, struct reader *reader, struct error *err);

/* Appends the policy as commented YAML, widening the paths first if there are too many. */
void lessons_print(struct lessons *lessons, struct buf *out);
