/* A secret as the gate uses it: the value, its stand-in, and where the one may replace the other. */
#pragma once

#include "policy/util/address.h"
#include "policy/util/strv.h"

struct secret_entry;

struct secret_host {
    char *glob; /* a domain glob, or an address */
    uint16_t port;
};

struct secret {
    char *name;
    char *value;
    char *stand_in; /* differs from the value only in letters and digits */
    struct secret_host *hosts;
    size_t host_count;

    /* Whole header lines, or NULL: for any request that brings no credentials, and for such a one of git's.
     */
    char *header;
    char *git_header;

    const struct secret_entry *entry; /* the policy's, or NULL */
    struct strv agent_programs;       /* path globs, if the entry's `programs` name the agent */
};

struct secrets {
    struct secret *items;
    size_t count;
};

/* The mask of the secrets that are bound to this host and port. */
uint64_t secrets_bound_to(const struct secrets *secrets, const struct endpoint *site);

/* The mask of those that this program may use. It may be NULL. */
uint64_t secrets_open_to(const struct secrets *secrets, const char *program);

/* Adds to the mask the secrets that share a value, and so a stand-in, with one in it. */
uint64_t secrets_with_twins(const struct secrets *secrets, uint64_t mask);

void secrets_free(struct secrets *secrets);
