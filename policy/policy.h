/* Building a policy, and what it says besides verdicts (for those, see decide.h).
 *
 * A policy starts empty and takes layers and grants in order; each has its variables expanded, its
 * symlinks resolved and its patterns compiled as it comes. Finishing indexes the rules. Only a finished
 * policy decides. It no longer changes, so any thread may use it. After a failure it can only be freed. */
#pragma once

#include "policy/decide.h"
#include "policy/util/error.h"
#include "policy/util/strv.h"

#define POLICY_DEFAULT "coding-agent"

/* A connect with FACT_OWN_PEER, without FACT_VIA_GATE and with this host name is the hop to the
 * session's gate. It is always allowed: what is asked of the gate is judged there. */
#define POLICY_GATE_HOST "gate.agenttrace.invalid"

/* How the names of the files start in which git's writes wait to be checked. No session may change one. */
#define POLICY_STAGED_PREFIX ".agenttrace-staged-"

/* A variable of the policy that --net none sets. By it, a record tells that from a policy that names no host.
 */
#define POLICY_OFFLINE_VARIABLE "net.none"

/* The rule that denies a listed name because of the address that it leads to. */
#define POLICY_INTERNAL_ADDRESS "internal-address"

/* The rule that the record names for a change of policy. */
#define POLICY_LIVE_GRANT "live-grant"

/* Where a policy applies. Paths are absolute and resolved. Everything is copied. */
struct policy_context {
    const char *workspace;    /* ${PROJECT_ROOT} */
    const char *git_root;     /* ${GIT_ROOT}; NULL: the workspace */
    const char *home;         /* ${HOME} and "~" */
    char *const *environment; /* NAME=VALUE, NULL-terminated; may be NULL */
};

MUST_USE struct policy *policy_new(const struct policy_context *context);
void policy_free(struct policy *policy);

static inline void policy_cleanup(struct policy **policy)
{
    policy_free(*policy);
}
#define AUTO_POLICY CLEANUP(policy_cleanup)

/* Layers. Each is merged on top of what the policy holds, after what it `extends`.
 * Errors read "FILE:LINE: cause". */
MUST_USE int policy_add(struct policy *policy, const char *name_or_file, struct error *err);
MUST_USE int policy_add_file(struct policy *policy, const char *path, struct error *err);
/* `source` names the text in errors and as its rules' origin. A text can extend only built-ins. */
MUST_USE int policy_add_text(struct policy *policy, const char *source, const char *text, size_t length,
                             struct error *err);
/* The same for a mapping inside a larger YAML document, such as an agent profile. */
struct yaml_value;
MUST_USE int policy_add_yaml(struct policy *policy, const struct yaml_value *mapping, struct error *err);
/* Takes only the text's `deny` rules, and puts them first. *left_out tells whether it held more. */
MUST_USE int policy_add_untrusted(struct policy *policy, const char *source, const char *text, size_t length,
                                  bool *left_out, struct error *err);
/* A --with bundle, such as "ssh-agent". */
MUST_USE int policy_add_bundle(struct policy *policy, const char *name, struct error *err);

void policy_list_builtins(struct strv *out);
void policy_list_bundles(struct strv *out);

enum grant_kind {
    GRANT_READ,      /* read and list a tree or glob */
    GRANT_READ_ONLY, /* the same, and takes away writing where a wider rule allows it */
    GRANT_WRITE,     /* every file operation */
    GRANT_DENY,      /* no file operation and no socket; beats every grant */
    GRANT_SOCKET,    /* connect and send to a unix socket, or "@name" */
    GRANT_DOMAIN,    /* connect to a host name and its subdomains */
    GRANT_HOST,      /* connect to a host name or domain glob, and nothing below it */
    GRANT_ADDRESS,   /* connect to an address or CIDR */
};

/* A grant lifts the denials that cover the very thing it names, and yields to those of something
 * narrower: granting ~ leaves ~/.ssh closed, and granting ~/.ssh opens it. */
struct grant {
    enum grant_kind kind;
    const char *pattern;   /* as in a policy file: globs, "~" and ${VARIABLES} work */
    bool literal;          /* `pattern` is a plain absolute path instead */
    const char *name;      /* of the rule; a number is added when it is taken */
    const char *source;    /* "--ro", "profile codex" */
    const uint16_t *ports; /* network; none: all */
    size_t port_count;
};

MUST_USE int policy_grant(struct policy *policy, const struct grant *grant, struct error *err);

enum network_mode {
    NETWORK_OPEN,  /* what no rule matches is allowed */
    NETWORK_ALLOW, /* it is denied, and the rules so far that allow every host are removed */
    NETWORK_NONE,  /* it is denied, and all rules so far that let a connection out are removed */
};

void policy_set_network(struct policy *policy, enum network_mode mode);
void policy_allow_nested_sandboxes(struct policy *policy);

/* --ask: what only a default would deny becomes a question. policy_default() still says "deny". */
void policy_ask_by_default(struct policy *policy);

/* Self-protection, which no rule or grant lifts: the absolute path, what is below it and its
 * ancestors' names cannot be changed. With `hidden` it cannot be read or connected to either.
 * A database's side files (PATH-wal, PATH.spool and the like) are covered with `side_files`. */
struct protection {
    const char *path;
    bool hidden;
    bool side_files;
};

void policy_protect(struct policy *policy, const struct protection *protection);

MUST_USE int policy_finish(struct policy *policy, struct error *err);

/* policy_new(), policy_add() and policy_finish() in one. */
MUST_USE int policy_load(const struct policy_context *context, const char *name_or_file, struct policy **out,
                         struct error *err);

/* Appends the merged policy as YAML that loads again, with each rule's origin in a comment. */
void policy_print(const struct policy *policy, struct buf *out);

/* Appends, as a JSON object, all else that a finished policy's verdicts depend on: "variables"
 * (name to value), "links" (symlink targets at start) and "protected"; and its rules' "origins". */
void policy_print_bindings(const struct policy *policy, struct buf *out);

/* An empty policy in the recorded surroundings. Add the recorded YAML with policy_add_text(), or any
 * other layers, and finish it: apart from the policy files named, no file of this machine is looked at. */
MUST_USE int policy_new_recorded(const char *bindings, struct policy **out, struct error *err);

/* The rest works before policy_finish() too, unless it says otherwise. Results live as long as the
 * policy stays unchanged. */

const char *policy_name(const struct policy *policy);

/* The value of ${NAME}, or NULL. */
const char *policy_variable(const struct policy *policy, const char *name);

/* Lines for the user: keys that are not enforced, and what bundles leave unrecorded. */
const struct strv *policy_warnings(const struct policy *policy);

void policy_add_warning(struct policy *policy, const char *text);

struct dns_redirect {
    const char *name;
    struct ip_address address;
};

struct connect_redirect {
    const char *name;
    const char *to;      /* "host:port", or NULL */
    const char *to_unix; /* a socket's path, or NULL */
    const char *message; /* or NULL */
    bool retry_original; /* on_failure: fail_open or retry_original */
};

/* Zero means none. */
struct policy_settings {
    bool nested_sandboxes;
    bool no_debuggers;
    bool ask;               /* see policy_ask_by_default() */
    bool private_home;      /* run with a private home and temporary directory */
    bool private_tmp;       /* only the latter */
    bool exec_needs_read;   /* a program that the file rules hide cannot be run */
    bool keep_package_caps; /* root keeps the capabilities that package managers need */

    struct strv env_allow; /* globs on names (GLOB_TEXT); when empty, all are allowed */
    struct strv env_deny;
    struct strv env_pass; /* globs on names that pass in spite of the above and env_remove_secrets */
    bool env_remove_secrets;
    uint64_t env_max_bytes;
    uint64_t env_max_keys;
    struct strv env_inject; /* NAME=VALUE */

    uint64_t max_memory_mb;
    uint64_t pids_max;
    int64_t command_timeout_ms;
    int64_t session_timeout_ms;
    int64_t idle_timeout_ms;

    bool log_allowed;
    uint64_t retention_days;
};

const struct policy_settings *policy_settings(const struct policy *policy);

/* The first entry that matches the host name, or "host:port"; NULL when none does. */
const struct dns_redirect *policy_dns_redirect(const struct policy *policy, const char *host);
const struct connect_redirect *policy_connect_redirect(const struct policy *policy, const char *host_port);

/* NULL after the last. */
const struct connect_redirect *policy_connect_redirect_at(const struct policy *policy, size_t index);

/* Whether a network request that is denied by name alone might pass once its address is known. */
bool policy_needs_address(const struct policy *policy, const struct request *request);

/* Whether a command's verdict depends on its arguments. */
bool policy_reads_arguments(const struct policy *policy, const struct request *request);

/* What happens when no rule matches. `operation` tells reading files from changing them. */
enum decision policy_default(const struct policy *policy, enum request_kind kind, enum operation operation);

/* Whether the `programs` of a rule or a secret give `caller` something that `other` lacks. Of the two
 * requests, only `program` and `ancestors` count. */
bool policy_favours(const struct policy *policy, const struct request *caller, const struct request *other);

bool policy_allows_outside_signals(const struct policy *policy);

/* Whether some rule or grant lets a connection out. */
bool policy_has_network_grants(const struct policy *policy);

/* Appends the domain globs of the rules that let connections out. */
void policy_list_allowed_domains(const struct policy *policy, struct strv *out);

/* Whether the resolved path is in the built-in list of credential stores, under the policy's home or
 * any usual one, whatever the policy's own rules say. Any thread may ask a finished policy. */
bool policy_is_credential(const struct policy *policy, const char *path);

/* The name of the built-in rule that lists it, such as "credentials-keys"; or NULL. */
const char *policy_credential_rule(const struct policy *policy, const char *path);

/* Whether git, an agent, an editor, a shell or CI would act on a file at this resolved path by itself: the
 * built-in startup-* rules refuse or flag making it, whatever the policy's own rules say. */
bool policy_runs_later(const struct policy *policy, const char *path);

/* The name of a --with bundle that grants the file or socket request; or NULL. */
const char *policy_bundle_for(const struct policy *policy, const struct request *request);

/* Whether the call goes ahead as it was made, without a question. */
static inline bool decision_grants(enum decision decision)
{
    return decision == DECISION_ALLOW || decision == DECISION_AUDIT || decision == DECISION_SOFT_DELETE;
}

struct rule_info {
    const char *name;
    enum request_kind kind;
    enum decision decision;
    const char *description; /* or NULL */
    const char *source;      /* a file, "built-in NAME", or a grant's source */
    unsigned line;           /* 0 for a grant */
    bool has_programs;
    const char *after; /* or NULL */
    bool is_grant;
};

/* Rules of all kinds, each kind in the order in which it is tried. */
size_t policy_rule_count(const struct policy *policy);
const struct rule *policy_rule_at(const struct policy *policy, size_t index);
const struct rule *policy_find_rule(const struct policy *policy, enum request_kind kind, const char *name);
struct rule_info rule_describe(const struct rule *rule);

enum path_shape {
    SHAPE_EXACT,   /* `prefix` alone */
    SHAPE_TREE,    /* `prefix` and all below it */
    SHAPE_PATTERN, /* some names below the directory `prefix` */
};

/* One path of one file rule, with variables and braces expanded. A path through a symlink comes twice:
 * as written, and resolved. */
struct file_pattern {
    const struct rule *rule;
    const char *prefix; /* absolute, literal, with no trailing slash (but "/") */
    enum path_shape shape;
    uint32_t operations; /* 1 << enum operation */
    enum decision decision;
    bool conditional; /* holds only for some `programs`, or has exceptions */
    bool yields;      /* a grant: narrower denials further down still hold */
};

/* A finished policy's file patterns in rule order, and its self-protected paths. For the verdict on a
 * given path, ask policy_decide(). */
size_t policy_file_pattern_count(const struct policy *policy);
struct file_pattern policy_file_pattern_at(const struct policy *policy, size_t index);
size_t policy_protection_count(const struct policy *policy);
struct protection policy_protection_at(const struct policy *policy, size_t index);
