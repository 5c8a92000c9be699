/* From the command line to the merged policy, for `run` and the policy subcommands. In order:
 *
 *   1. --policy, or else the default and the user's policy.yaml
 *   2. each --overlay
 *   3. the repository's .agenttrace/policy.yaml: whole if trusted, else its denials
 *   4. what the caller adds: an agent's profile, a private home, the network options
 *   5. the workspace's saved grants; then --with, --socket, --rw, --ro, --deny and --nested
 *   6. while the session runs, `agenttrace allow`; --deny stays in front
 *
 * The administrator's denials stand before all of these; see cli/policy/administrator.h. */
#pragma once

#include "cli/command.h"
#include "policy/policy.h"

/* --policy --overlay --ro --rw --deny --socket --with --workspace --nested */
extern const struct cli_option policy_options[];

/* The resolved workspace: `given` (may be NULL), else the git root, else the current directory.
 * The caller frees it. */
MUST_USE int workspace_find(const char *given, char **out, struct error *err);

/* An empty policy for that workspace, with this process's home and environment. */
MUST_USE int policy_new_here(const char *given_workspace, struct policy **out, struct error *err);

/* Steps 1 to 3, and self-protection for the binary and the configuration and state directories. The
 * workspace is policy_variable(policy, "PROJECT_ROOT"). A failure is EXIT_BAD_POLICY, here and below. */
MUST_USE int policy_setup_begin(const struct arguments *arguments, struct policy **out, struct error *err);

/* Step 5 and policy_finish(). Unless `quiet`, prints the warnings and any denial that is shadowed. */
MUST_USE int policy_setup_finish(const struct arguments *arguments, struct policy *policy, bool quiet,
                                 struct error *err);

/* The finished policy that `run` would build in this workspace with no option and no agent. */
MUST_USE int policy_setup_default(const char *workspace, struct policy **out, struct error *err);

/* Grants travel as words, an option and its value in turn: "--rw", "/a b", "--with", "gh". This adds the
 * option as it was typed here and now, in a form that means the same from any directory. */
void grant_words_add(struct strv *words, const char *option, const char *value);

/* Stands for a hint that no option can express. Its value is a policy text of rules with `grant: true`. */
#define GRANT_RULE "--rule"

/* Whether a running session can take the option. */
bool grant_option_is_live(const char *option);

/* Step 6: the finished revision of `current` with these grants, not yet in force. See policy/revision.h. */
MUST_USE int policy_setup_revise(const struct policy *current, const struct strv *words, struct policy **out,
                                 struct error *err);
