/* Tells harmless changes to a git config from those that could make git run something.
 *
 * Both texts are reduced to their settings that are not known to be harmless; those must be the same, in
 * order. A text that cannot be understood is not inert. */
#include "policy/git/config.h"
#include "policy/policy.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/url.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-"

/* "*" stands for any subsection. */
static const char inert_keys[] =
    " core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.symlinks"
    " core.ignorecase core.precomposeunicode core.autocrlf core.safecrlf core.eol core.quotepath"
    " core.sparsecheckout core.sparsecheckoutcone core.untrackedcache core.abbrev core.longpaths"
    " index.sparse index.version init.defaultbranch"
    " extensions.objectformat extensions.refstorage extensions.worktreeconfig extensions.relativeworktrees"
    " user.name user.email author.name author.email committer.name committer.email user.useconfigonly"
    " branch.*.merge branch.*.rebase branch.*.description branch.*.vscode-merge-base branch.*.gh-merge-base"
    " branch.autosetupmerge branch.autosetuprebase"
    " remote.*.fetch remote.*.push remote.*.tagopt remote.*.mirror remote.*.prune remote.*.promisor"
    " remote.*.partialclonefilter remote.*.gh-resolved remote.*.followremotehead"
    " submodule.active submodule.*.active submodule.*.branch"
    " pull.rebase pull.ff push.default push.autosetupremote push.followtags fetch.prune merge.ff"
    " merge.conflictstyle rebase.autostash rebase.autosquash rerere.enabled gc.auto maintenance.auto"
    " color.ui advice.detachedhead lfs.repositoryformatversion lfs.*.access lfs.*.locksverify ";

static const char location_keys[] = " remote.*.url remote.*.pushurl remote.pushdefault branch.*.remote"
                                    " branch.*.pushremote submodule.*.url ";

/* Git runs a helper for "NAME::..." and for schemes that it does not know, and hands ssh a host that may
 * pose as an option. */
static bool is_ordinary_location(const char *value)
{
    static const char *const schemes[] = {"https", "http", "ssh", "git", "file"};
    if (text_after(value + strspn(value, NAME_CHARACTERS "+."), "::"))
        return false;
    const char *rest = strstr(value, "://") ? NULL : value;
    struct span scheme = url_split(span_of(value)).scheme;
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (span_equal(scheme, schemes[i]))
            rest = value + scheme.length + strlen("://");
    return rest && rest[0] != '-' && !strstr(rest, "@-") && !strstr(rest, "[-") && !strpbrk(rest, "\"\\`$");
}

/* Whether the key is in a list whose words each have a space on both sides. */
static bool is_listed(const char *list, const char *key)
{
    AUTO_FREE char *word = xasprintf(" %s ", key);
    return strstr(list, word);
}

/* What `git lfs install` writes. It runs the user's own git-lfs and nothing else. */
static bool is_lfs_filter(const struct git_setting *setting)
{
    static const char *const settings[][2] = {{"filter.*.clean", "git-lfs clean -- %f"},
                                              {"filter.*.smudge", "git-lfs smudge -- %f"},
                                              {"filter.*.smudge", "git-lfs smudge --skip -- %f"},
                                              {"filter.*.process", "git-lfs filter-process"},
                                              {"filter.*.process", "git-lfs filter-process --skip"},
                                              {"filter.*.required", "true"}};
    for (size_t i = 0; i < COUNT_OF(settings) && text_equal(setting->subsection, "lfs"); i++)
        if (text_equal(setting->key, settings[i][0]) && text_equal(setting->value, settings[i][1]))
            return true;
    return false;
}

struct summary {
    const char *path, *workspace; /* NULL unless routine settings are left out too */
    struct buf active;
};

/* A submodule's config names its checkout as "../../../lib". */
static bool names_submodule_checkout(const struct summary *summary, const char *value)
{
    AUTO_FREE char *base = xstrdup(summary->path);
    char *end = strrchr(base, '/');
    for (; end && text_after(value, "../"); value += strlen("../")) {
        *end = '\0';
        end = strrchr(base, '/');
    }
    if (!end || !strstr(summary->path, "/modules/") || *value == '/' || strstr(value, "..") ||
        strpbrk(value, "\"\\"))
        return false;
    *end = '\0';
    AUTO_FREE char *checkout = xasprintf("%s/%s", base, value);
    return path_below(checkout, summary->workspace);
}

static bool is_routine(const struct summary *summary, const struct git_setting *setting)
{
    if (text_equal(setting->key, "core.hookspath"))
        return text_equal(setting->value, ".husky/_") || text_equal(setting->value, ".husky");
    return text_equal(setting->key, "core.worktree") && names_submodule_checkout(summary, setting->value);
}

static void keep_if_active(const struct git_setting *setting, void *context)
{
    struct summary *summary = context;
    if (is_listed(inert_keys, setting->key) || is_lfs_filter(setting) ||
        (is_listed(location_keys, setting->key) && is_ordinary_location(setting->value)) ||
        (summary->path && is_routine(summary, setting)))
        return;
    const char *parts[] = {setting->key, setting->subsection, setting->value};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        buf_add(&summary->active, parts[i], strlen(parts[i]) + 1);
}

static bool have_same_active_settings(struct summary old, const char *before, size_t before_length,
                                      const char *after, size_t after_length)
{
    struct summary new = old;
    bool same =
        git_config_visit(before, before_length, keep_if_active, &old) &&
        git_config_visit(after, after_length, keep_if_active, &new) &&
        old.active.length ==
            new.active.length &&memcmp(buf_str(&old.active), buf_str(&new.active), old.active.length) == 0;
    buf_free(&old.active);
    buf_free(&new.active);
    return same;
}

bool git_config_change_is_inert(const char *before, size_t before_length, const char *after,
                                size_t after_length)
{
    return have_same_active_settings((struct summary){0}, before, before_length, after, after_length);
}

uint32_t git_config_change_facts(const struct policy *policy, const char *path, const struct buf *before,
                                 const struct buf *after)
{
    if (git_config_change_is_inert(buf_str(before), before->length, buf_str(after), after->length))
        return FACT_INERT_CONFIG;
    const struct summary routine = {.path = path,
                                    .workspace = policy_variable(policy, "PROJECT_ROOT") ?: "/"};
    return have_same_active_settings(routine, buf_str(before), before->length, buf_str(after), after->length)
               ? FACT_ROUTINE_CONFIG
               : 0;
}
