/* What a policy holds. For the files of policy/ only. */
#pragma once

#include "policy/match/index.h"
#include "policy/rule.h"
#include "policy/secrets.h"
#include "policy/util/map.h"

#include <pthread.h>

struct rule_list {
    struct rule **items;
    size_t count;
};

enum default_slot {
    DEFAULT_READ,
    DEFAULT_WRITE,
    DEFAULT_COMMAND,
    DEFAULT_NETWORK,
    DEFAULT_UNIX,
    DEFAULT_SIGNAL,
    DEFAULT_COUNT
};

extern const char *const default_keys[];

/* An entry of dns_redirects or connect_redirects. It owns the strings of its public part. */
struct reroute {
    char *name, *match;
    struct regex *regex;
    struct dns_redirect dns;
    struct connect_redirect connect;
};

struct reroute_list {
    struct reroute *items;
    size_t count;
};

/* Something in a file that loads and has no effect. */
struct unenforced_key {
    char *key, *source;
    unsigned line;
};

struct policy {
    struct map variables;       /* name to value */
    struct strv used_variables; /* which the record keeps */
    struct map links;           /* a resolved name to its text as a symlink; "" if it is none */
    struct map resolved;        /* a cache for links_resolve() */
    struct map missing;         /* the names that it found not to exist */
    bool recorded;              /* the file system is another machine's: `links` is all that is known */
    struct map origins;         /* if so, "SECTION NAME" to "LINE SOURCE" */

    char *name, *description;
    struct strv layers; /* built-ins and files that were added */
    struct rule_list rules[RULE_KIND_COUNT];
    enum decision defaults[DEFAULT_COUNT];
    bool signal_default_given;
    struct policy_settings settings;
    struct reroute_list dns_redirects, connect_redirects;
    struct protection *protections;
    size_t protection_count;
    struct secret_entry *secrets;
    size_t secret_count;
    bool has_memory; /* some rule has `after` */

    size_t pattern_count, pattern_bytes;
    struct unenforced_key *unenforced;
    size_t unenforced_count;
    struct strv warnings;

    struct path_index files, sockets;
    bool files_depend_on_program;
    struct policy
        *mandatory; /* a policy of only those rules, which it borrows; or NULL. See policy/mandatory.h. */
    struct restrictions *restrictions; /* see policy/spelling.h */

    uint32_t number;                  /* see policy/revision.h */
    struct policy *_Atomic successor; /* owned */

    pthread_mutex_t reference_lock;
    struct policy *reference; /* the built-in protections, loaded when first asked about */
    struct policy *bundles;   /* all the --with bundles and nothing else, likewise */
    struct policy *standard;  /* the default policy, likewise */
};

/* A policy with no variables. */
MUST_USE struct policy *policy_new_bare(void);

/* Takes the rule. */
void rule_list_insert(struct rule_list *list, size_t position, struct rule *rule);

void reroute_free(struct reroute *reroute);
void secret_entry_free(struct secret_entry *entry);

/* Puts the mandatory rules first, and makes policy->mandatory if there are any. It is not yet indexed. */
MUST_USE int mandatory_gather(struct policy *policy, struct error *err);
void mandatory_free(struct policy *mandatory);

/* Finds the rule that each `after` names. */
MUST_USE int memory_link_rules(struct policy *policy, struct error *err);

/* How the names of the rules in `protections` that close credential stores start. */
#define CREDENTIAL_RULE_PREFIX "credentials"

/* The built-in `protections` in the policy's surroundings; NULL if they have no home or workspace. */
const struct policy *policy_reference(const struct policy *policy);
