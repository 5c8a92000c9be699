/* One rule, as written and as compiled. For the files of policy/ only. */
#pragma once

#include "policy/match/pattern.h"
#include "policy/match/regex.h"
#include "policy/policy.h"

#include <stdatomic.h>

#define BIT(number) (UINT32_C(1) << (number))
#define READ_OPERATIONS (BIT(OP_READ) | BIT(OP_LIST))
#define FILE_OPERATIONS (BIT(OP_MKNOD + 1) - 1)
#define OUTGOING_OPERATIONS (BIT(OP_CONNECT) | BIT(OP_SEND))
#define SERVING_OPERATIONS (BIT(OP_BIND) | BIT(OP_LISTEN))

/* Among a rule's `unless` facts, one that no request carries: bubblewrap makes an empty file. */
#define FACT_MOUNT_POINT BIT(31)

/* Each kind has a list of rules. Those of KIND_SYSCALL and KIND_POLICY stay empty. */
#define RULE_KIND_COUNT KIND_COUNT

/* The keys of a rule that hold a list, in the order in which they are printed. */
enum field {
    FIELD_PATHS,
    FIELD_EXCEPT,
    FIELD_COMMANDS,
    FIELD_SUBCOMMANDS,
    FIELD_ARGS_PATTERNS,
    FIELD_DOMAINS,
    FIELD_CIDRS,
    FIELD_PORTS,
    FIELD_METHODS,
    FIELD_SIGNALS,
    FIELD_OPERATIONS,
    FIELD_PROGRAMS,
    FIELD_UNLESS,
    FIELD_COUNT
};

enum signal_target {
    TARGET_ANY,
    TARGET_SELF,
    TARGET_CHILDREN,
    TARGET_DESCENDANTS,
    TARGET_SIBLINGS,
    TARGET_SESSION,
    TARGET_PARENT,
    TARGET_EXTERNAL,
    TARGET_SYSTEM,
    TARGET_USER,
    TARGET_PROCESS,
    TARGET_PID_RANGE,
};

/* Each is indexed by its enum and ends with NULL. */
extern const char *const rule_section_keys[];
extern const char *const rule_field_keys[];
extern const char *const signal_target_names[];
extern const char *const decision_names[];

struct rule_pattern {
    struct pattern pattern; /* with no separator, it is tried on the last component of a path */
    bool is_twin;           /* the pattern before it, with symlinks resolved */
};

struct pattern_list {
    struct rule_pattern *items;
    size_t count;
};

struct subnet {
    struct ip_address address;
    unsigned bits;
};

struct port_range {
    uint16_t low, high;
};

struct redirect {
    char *written;  /* a path, a command or a signal */
    char *expanded; /* file, command */
    bool preserve_tree;
    bool is_file; /* `expanded` was a file at start, and stands for itself */
    struct strv args, args_append;
    int signal;
};

struct rule {
    enum request_kind kind;
    enum decision decision;
    char *name, *description, *message, *source;
    unsigned line;
    int64_t timeout_ms;
    bool is_grant;
    bool is_untrusted;
    bool covers_descendants; /* `programs` is also tried on the caller's ancestors */
    size_t position;         /* among the rules of its kind, once the policy is finished */
    struct strv written[FIELD_COUNT];

    /* See policy/memory.h. */
    char *after;
    atomic_bool dormant; /* it has `after`, and that has not happened */
    bool is_awaited;     /* some rule's `after` names it */

    uint32_t operations;
    uint32_t unless;              /* facts that exempt a request */
    struct pattern_list subjects; /* paths, commands, domains, or a signal's recipient */
    struct pattern_list exceptions;
    struct pattern_list programs;
    struct pattern_list url_paths; /* http; in lower case unless the rule lets requests pass */
    struct redirect redirect;

    struct regex **arguments; /* one for each of written[FIELD_ARGS_PATTERNS] */
    size_t argument_count;
    uint64_t min_depth, max_depth;

    struct subnet *subnets;
    size_t subnet_count;
    struct port_range *ports;
    size_t port_count;

    uint64_t signals; /* bit N-1 for signal N */
    enum signal_target target;
    char *target_pattern;
    uint64_t min_pid, max_pid;
};

#define NO_DEPTH_LIMIT UINT32_MAX

/* A rule with no condition. */
MUST_USE struct rule *rule_new(enum request_kind kind, const char *source, unsigned line);
void rule_free(struct rule *rule);

static inline void rule_cleanup(struct rule **rule)
{
    rule_free(*rule);
}
#define AUTO_RULE CLEANUP(rule_cleanup)

/* See policy/mandatory.h. */
bool rule_is_mandatory(const struct rule *rule);

bool pattern_list_match(const struct pattern_list *list, const char *text);

/* Whether one pattern of the list matches all that `inner` does. It may say no when it cannot tell. */
bool pattern_list_covers(const struct pattern_list *outer, const struct pattern *inner);

/* Whether the rule's `programs`, if it has any, match the caller. `program` may be NULL. */
bool rule_fits_program(const struct rule *rule, const char *program);

/* The same, and for a rule that covers descendants also the caller's ancestors. */
bool rule_names_caller(const struct rule *rule, const struct request *request);

bool rule_fits_port(const struct rule *rule, uint16_t port);

/* Whether the rule's `after`, `operations`, `unless` and `programs` let it apply. */
bool rule_fits_caller(const struct rule *rule, const struct request *request);

/* Whether it is a network rule that can let a connection out. */
bool rule_lets_out(const struct rule *rule);

/* Whether a network rule's domains and CIDRs, if it has any, match every destination. */
bool rule_fits_any_host(const struct rule *rule);
