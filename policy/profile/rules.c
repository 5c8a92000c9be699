/* A profile as a policy layer. */
#include "policy/glob.h"
#include "policy/policy.h"
#include "policy/profile/rule_text.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <libgen.h>
#include <sys/stat.h>

#define CHANGES "[write, create, delete, rmdir, mkdir, rename, link, symlink, chmod, chown, mknod]"

/* Nothing acts on an empty directory, or on a file's mode and times. */
#define CONTENT_CHANGES "[write, create, delete, rename, link, symlink, mknod]"

#define GLOB_CHARACTERS "*?[{$\\"

static void add_placed(const struct profile *profile, const char *pattern, struct strv *out)
{
    const char *relative = text_after(pattern, "~/"), *rest;
    AUTO_FREE char *moved = relative ? profile_moved(profile, relative, &rest) : NULL;
    if (moved)
        rule_text_pattern(out, moved, rest);
    else
        strv_add_unique(out, pattern);
}

/* A private home is writable as a whole, so it needs none of the paths below "~". */
static void place(const struct profile *profile, const struct profile_home *home, const struct strv *patterns,
                  struct strv *out)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (!home->private_home || !text_after(patterns->items[i], "~/"))
            add_placed(profile, patterns->items[i], out);
}

/* In a fresh home the agent must first make ~/.local and ~/.local/share. */
static void add_ancestors(const struct profile *profile, const char *pattern, struct strv *out)
{
    AUTO_STRV struct strv placed = {0};
    add_placed(profile, pattern, &placed);
    const char *path = placed.items[0], *plain_end = path + strcspn(path, GLOB_CHARACTERS);
    for (const char *slash = path + 1; (slash = strchr(slash + 1, '/')) && slash < plain_end;) {
        AUTO_FREE char *ancestor = xstrndup(path, (size_t)(slash - path));
        if (!text_equal(slash, "/**"))
            strv_add_unique(out, ancestor);
    }
}

struct file_rule {
    const char *name;
    const char *description;
    const char *decision;
    const char *operations; /* YAML; NULL: all */
    const struct strv *paths;
    const struct strv *except;   /* or NULL */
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
    if (rule->except && rule->except->count)
        rule_text_list(out, "except", rule->except);
    if (rule->programs && rule->programs->count)
        rule_text_list(out, "programs", rule->programs);
    if (rule->grant)
        buf_add_str(out, "  grant: true\n");
}

static void list_logins(const struct profile *profile, const struct profile_home *home, struct strv *out)
{
    AUTO_STRV struct strv patterns = {0};
    for (size_t i = 0; i < profile->login_files.count; i++) {
        struct buf pattern = {0};
        buf_add_str(&pattern, "~/");
        glob_escape(profile->login_files.items[i], &pattern);
        strv_add_owned(&patterns, buf_take(&pattern));
    }
    for (size_t i = 0; i < profile->login_stores.count; i++)
        strv_add(&patterns, profile->login_stores.items[i]);
    for (size_t i = 0; i < patterns.count; i++) {
        const char *rest = text_after(patterns.items[i], "~");
        if (home->private_home && rest)
            rule_text_pattern(out, home->private_home, rest);
        if (home->conversations && rest)
            rule_text_pattern(out, home->conversations, rest);
        if (!home->private_home || home->borrows_login)
            add_placed(profile, patterns.items[i], out);
    }
}

static void add_login_rules(const struct profile *profile, const struct profile_home *home, struct buf *out)
{
    AUTO_STRV struct strv files = {0}, programs = {0};
    list_logins(profile, home, &files);
    rule_text_own_programs(profile, &programs);
    struct file_rule grant = {.name = "agent-login",
                              .description = "The agent itself may use its login.",
                              .decision = "allow",
                              .paths = &files,
                              .programs = &programs,
                              .grant = true};
    add_rule(out, &grant);
    if (!programs.count)
        return;
    add_rule(out, &(struct file_rule){.name = "agent-login-guard",
                                      .description = "The commands that an agent runs may not use its login.",
                                      .decision = "deny",
                                      .paths = &files});
    if (home->private_home && !home->borrows_login)
        return;
    grant.description = "The agent itself may sign in to the provider that it is set up for.";
    grant.name = "agent-login-provider";
    grant.operations = "[read, list]";
    grant.paths = &profile->provider_files;
    add_rule(out, &grant);
    grant.name = "agent-login-provider-cache";
    grant.operations = NULL;
    grant.paths = &profile->provider_caches;
    add_rule(out, &grant);
}

/* A rule follows a symlink only at a name that it spells out. Settings are often links into a repository
 * of dotfiles, and the agent then writes its temporary file beside the link's target. */
static void add_settings(const struct profile *profile, struct strv *state, struct strv *routine)
{
    for (size_t i = 0; i < profile->settings.count; i++) {
        AUTO_FREE char *path = profile_home_file(profile, profile->settings.items[i]);
        struct stat status;
        AUTO_FREE char *target =
            lstat(path, &status) == 0 && S_ISLNK(status.st_mode) ? realpath(path, NULL) : NULL;
        if (!target)
            continue;
        rule_text_pattern(state, path, "");
        rule_text_pattern(routine, target, ".{lock,tmp*}");
        rule_text_pattern(routine, dirname(target), "/.tmp??????");
    }
}

/* The next session's rules would cover the target of a symlink that is put at one of these names. */
static void list_roots(const struct strv *state, struct strv *out)
{
    for (size_t i = 0; i < state->count; i++) {
        const char *pattern = state->items[i];
        AUTO_FREE char *root = xstrndup(pattern, strlen(pattern) - (text_ends_with(pattern, "/**") ? 3 : 0));
        if (!strchr(root, '*'))
            strv_add(out, root);
    }
}

/* What is not known to be harmless may be a plugin, a hook or a skill, which a later start would load. */
static void add_startup_rules(const struct profile *profile, const struct profile_home *home,
                              const struct strv *state, const struct strv *flagged, struct buf *out)
{
    AUTO_STRV struct strv harmless = {0}, roots = {0};
    place(profile, home, &profile->harmless, &harmless);
    for (size_t i = 0; i < profile->login_files.count; i++) {
        AUTO_FREE char *path = profile_home_file(profile, profile->login_files.items[i]);
        rule_text_pattern(&harmless, path, "{,.*}");
    }
    list_roots(state, &roots);
    struct file_rule rule = {.name = "startup-agent",
                             .description = "The agent may act on this at a later start.",
                             .decision = "audit",
                             .operations = CONTENT_CHANGES,
                             .paths = state,
                             .except = &harmless};
    add_rule(out, &rule);
    rule.except = NULL;
    rule.name = "startup-agent-config";
    rule.paths = flagged;
    add_rule(out, &rule);
    rule.name = "startup-agent-roots";
    rule.operations = "[rename, link, symlink]";
    rule.paths = &roots;
    add_rule(out, &rule);
}

static void add_state_rules(const struct profile *profile, const struct profile_home *home, struct buf *out)
{
    AUTO_STRV struct strv flagged = {0}, state = {0}, ancestors = {0}, programs = {0};
    bool lists_harmless = profile->harmless.count > 0;
    place(profile, home, &profile->flagged, &flagged);
    place(profile, home, &profile->state, &state);
    for (size_t i = 0; i < profile->state.count && !home->private_home; i++)
        if (text_after(profile->state.items[i], "~/"))
            add_ancestors(profile, profile->state.items[i], &ancestors);
    if (lists_harmless)
        rule_text_own_programs(profile, &programs);
    if (lists_harmless && !home->private_home)
        add_settings(profile, &state, &flagged);
    add_rule(out, &(struct file_rule){.name = "agent-config",
                                      .description = "The agent's state that also shapes its next start.",
                                      .decision = "audit",
                                      .operations = lists_harmless ? CONTENT_CHANGES : CHANGES,
                                      .paths = &flagged,
                                      .programs = &programs});
    if (lists_harmless)
        add_startup_rules(profile, home, &state, &flagged, out);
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
