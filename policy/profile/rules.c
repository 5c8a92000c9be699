/* A profile as a policy layer. */
#include "policy/policy.h"
#include "policy/profile/rule_text.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <libgen.h>

#define CHANGES "[write, create, delete, rmdir, mkdir, rename, link, symlink, chmod, chown, mknod]"

/* A private home is writable as a whole, so it needs none of the paths below "~". */
static void place(const struct profile *profile, const struct profile_home *home, const struct strv *patterns,
                  struct strv *out)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const char *relative = text_after(patterns->items[i], "~/"), *rest;
        if (relative && home->private_home)
            continue;
        const struct relocation *moved = relative ? profile_relocation(profile, relative, &rest) : NULL;
        if (moved)
            rule_text_pattern(out, getenv(moved->variable), rest);
        else
            strv_add(out, patterns->items[i]);
    }
}

/* In a fresh home the agent must first make ~/.local and ~/.local/share. */
static void add_ancestors(const struct strv *patterns, struct strv *out)
{
    for (size_t i = 0; i < patterns->count; i++) {
        const char *pattern = patterns->items[i];
        if (!text_after(pattern, "~/"))
            continue;
        const char *plain_end = pattern + strcspn(pattern, "*?[{$\\");
        for (const char *slash = pattern + 1; (slash = strchr(slash + 1, '/')) && slash < plain_end;) {
            AUTO_FREE char *ancestor = xstrndup(pattern, (size_t)(slash - pattern));
            if (!text_equal(slash, "/**"))
                strv_add_unique(out, ancestor);
        }
    }
}

struct file_rule {
    const char *name;
    const char *description;
    const char *decision;
    const char *operations; /* YAML; NULL: all */
    const struct strv *paths;
    const struct strv *programs; /* NULL: any */
    bool grant;
};

static void add_rule(struct buf *out, const struct file_rule *rule)
{
    if (!rule->paths->count)
        return;
    buf_printf(out, "%s- name: %s\n  description: %s\n  decision: %s\n  operations: %s\n",
               out->length ? "" : "file_rules:\n", rule->name, rule->description, rule->decision,
               rule->operations ? rule->operations : "'*'");
    rule_text_list(out, "paths", rule->paths);
    if (rule->programs && rule->programs->count)
        rule_text_list(out, "programs", rule->programs);
    if (rule->grant)
        buf_add_str(out, "  grant: true\n");
}

static void add_login_rules(const struct profile *profile, const struct profile_home *home, struct buf *out)
{
    AUTO_STRV struct strv files = {0}, programs = {0};
    for (size_t i = 0; i < profile->login_files.count; i++) {
        const char *name = profile->login_files.items[i];
        AUTO_FREE char *own = profile_home_file(profile, name);
        AUTO_FREE char *private = home->private_home ? xasprintf("%s/%s", home->private_home, name) : NULL;
        if (private)
            rule_text_pattern(&files, private, "");
        if (!private || home->borrows_login)
            rule_text_pattern(&files, own, "");
    }
    rule_text_own_programs(profile, &programs);
    add_rule(out, &(struct file_rule){.name = "agent-login",
                                      .description = "The agent itself may use its login.",
                                      .decision = "allow",
                                      .paths = &files,
                                      .programs = &programs,
                                      .grant = true});
    if (programs.count)
        add_rule(out,
                 &(struct file_rule){.name = "agent-login-guard",
                                     .description = "The commands that an agent runs may not use its login.",
                                     .decision = "deny",
                                     .paths = &files});
}

static void add_state_rules(const struct profile *profile, const struct profile_home *home, struct buf *out)
{
    AUTO_STRV struct strv flagged = {0}, state = {0}, ancestors = {0};
    place(profile, home, &profile->flagged, &flagged);
    place(profile, home, &profile->state, &state);
    add_ancestors(&state, &ancestors);
    add_rule(out, &(struct file_rule){.name = "agent-config",
                                      .description = "The agent's state that also shapes its next start.",
                                      .decision = "audit",
                                      .operations = CHANGES,
                                      .paths = &flagged});
    for (size_t i = 0; i < flagged.count; i++)
        strv_add(&state, flagged.items[i]);
    add_rule(out, &(struct file_rule){.name = "agent-state",
                                      .description = "The agent's own state.",
                                      .decision = "allow",
                                      .paths = &state});
    add_rule(out, &(struct file_rule){.name = "agent-state-parents",
                                      .description = "The directories that lead to the agent's state.",
                                      .decision = "allow",
                                      .operations = "mkdir",
                                      .paths = &ancestors});
}

/* bubblewrap opens each directory on the way to what it mounts. */
static void add_sandbox_rule(const struct profile *profile, const struct policy *policy, struct buf *out)
{
    AUTO_STRV struct strv parents = {0}, programs = {0};
    rule_text_parents(&parents, policy_variable(policy, "PROJECT_ROOT"));
    const char *temporary = getenv("TMPDIR");
    if (temporary && *temporary == '/') {
        rule_text_parents(&parents, temporary);
        rule_text_pattern(&parents, temporary, "");
    }
    strv_add(&programs, "/{,usr/,usr/local/,nix/store/*/}bin/bwrap");
    for (size_t i = 0; i < profile->executables.count; i++) {
        /* PREFIX/bin/agent brings its own in PREFIX/RESOURCES/. */
        AUTO_FREE char *prefix = xstrdup(profile->executables.items[i]);
        rule_text_pattern(&programs, dirname(dirname(prefix)), "/*/bwrap");
    }
    if (!profile->executables.count)
        strv_add(&programs, "**/bwrap");
    add_rule(out, &(struct file_rule){.name = "agent-sandbox-parents",
                                      .description = "The directories that lead to its sandbox's mounts.",
                                      .decision = "allow",
                                      .operations = "list",
                                      .paths = &parents,
                                      .programs = &programs});
}

/* A policy that hides the home would hide an agent that is installed there. */
static int grant_installation(const struct profile *profile, struct policy *policy, struct error *err)
{
    AUTO_FREE char *source = xasprintf("profile %s", profile->name);
    struct grant grant = {.kind = GRANT_READ,
                          .pattern = profile->installation,
                          .literal = true,
                          .name = "agent-installation",
                          .source = source};
    return grant.pattern && policy_settings(policy)->private_home ? policy_grant(policy, &grant, err) : 0;
}

int profile_apply(const struct profile *profile, const struct profile_home *home, struct policy *policy,
                  struct error *err)
{
    if (profile->nested_sandboxes)
        policy_allow_nested_sandboxes(policy);
    AUTO_BUF struct buf text = {0};
    add_login_rules(profile, home, &text);
    add_state_rules(profile, home, &text);
    if (profile->nested_sandboxes && policy_default(policy, KIND_FILE, OP_LIST) == DECISION_DENY)
        add_sandbox_rule(profile, policy, &text);
    if (grant_installation(profile, policy, err) < 0 || rule_text_apply(profile, &text, policy, err) < 0)
        return -1;
    return profile->rules ? policy_add_yaml(policy, profile->rules, err) : 0;
}
