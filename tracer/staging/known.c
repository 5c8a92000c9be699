#include "tracer/staging/known.h"

#include "policy/git/layout.h"
#include "policy/policy.h"
#include "policy/util/alloc.h"
#include "policy/util/path.h"
#include "policy/util/text.h"
#include "tracer/staging/files.h"

enum {
    REMEMBERED_MAX = 256 << 20, /* bytes in all */
    /* Commits that are searched. Every task waits meanwhile, and for a flagged name a miss is only a finding.
     */
    DEPTH_IF_DENIED = 20000,
    DEPTH_IF_FLAGGED = 2000,
    NESTED_MAX = 256,
};

void known_init(struct known *known, const struct policy *policy)
{
    const char *directory = policy_variable(policy, "REPOSITORY");
    clock_gettime(CLOCK_REALTIME, &known->session_start);
    if (!directory || !*directory)
        return;
    known->checkout = xstrdup(policy_variable(policy, "GIT_ROOT"));
    known->git_directory = xstrdup(directory);
    known->common_directory = git_common_directory(directory);
}

static void past_free(void *value)
{
    struct past *past = value;
    for (size_t i = 0; i < past->count; i++)
        version_free(&past->versions[i]);
    free(past->versions);
    free(past);
}

static void nested_free(void *history)
{
    history_free(history);
}

void known_free(struct known *known)
{
    map_free(&known->pasts, past_free);
    map_free(&known->nested, nested_free);
    history_free(known->history);
    free(known->checkout);
    free(known->git_directory);
    free(known->common_directory);
}

enum decision known_guard_of(const struct policy *policy, const char *path)
{
    struct request request = {
        .kind = KIND_FILE, .operation = OP_CREATE, .target = path, .facts = FACT_MISSING};
    enum decision unknown = policy_decide(policy, &request).decision;
    if (unknown != DECISION_DENY && unknown != DECISION_AUDIT)
        return DECISION_ALLOW;
    request.facts |= FACT_KNOWN;
    enum decision otherwise = policy_decide(policy, &request).decision;
    return decision_grants(otherwise) && otherwise != unknown ? unknown : DECISION_ALLOW;
}

static struct history *own_history(struct known *known)
{
    if (!known->history)
        known->history = history_read(known->git_directory, known->session_start);
    return known->history;
}

void known_before_change(struct known *known, const char *path)
{
    if (known->git_directory && !known->history &&
        (path_below(path, known->common_directory) || path_below(path, known->git_directory) ||
         path_below(known->common_directory, path)))
        own_history(known);
}

struct past *known_past(struct known *known, const char *path)
{
    struct map_entry *entry = map_entry_str(&known->pasts, path);
    return entry->value = entry->value ?: xcalloc(1, sizeof(struct past));
}

static size_t position_of(const struct past *past, const struct version *version)
{
    size_t position = 0;
    while (position < past->count && !version_equal(&past->versions[position], version))
        position++;
    return position;
}

int known_remember(struct known *known, const char *path)
{
    AUTO_VERSION struct version version = {0};
    int code = version_read(path, REMEMBERED_MAX - known->bytes, &version);
    if (code)
        return code;
    struct past *past = known_past(known, path);
    past->latest = position_of(past, &version);
    if (past->latest == past->count) {
        known->bytes += version.contents.length;
        *ARRAY_PUSH(past->versions, past->count) = version;
        version.contents = (struct buf){0};
    }
    return 0;
}

static bool is_guarded_git_directory(const struct policy *policy, const char *directory)
{
    static const char *const names[] = {"config", "config.worktree", "commondir", "hooks/pre-commit"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *path = path_child(directory, names[i]);
        if (known_guard_of(policy, path) == DECISION_ALLOW)
            return false;
    }
    return true;
}

/* Worktrees and submodules come with pointers. One is harmless if the hooks and config at its end are guarded
 * themselves, and the way there holds no symlink that could later be turned elsewhere. */
static bool is_harmless_pointer(const struct policy *policy, const char *path, const struct version *version)
{
    const char *name = path_basename(path), *line = buf_str(&version->contents);
    size_t length = version->contents.length;
    if (!S_ISREG(version->mode) || !length || strcspn(line, "\r\n") != length - 1)
        return false;
    AUTO_FREE char *text = xstrndup(line, length - 1);
    const char *rest = text_equal(name, ".git") ? text_after(text, "gitdir: ") : text;
    AUTO_FREE char *directory = xstrndup(path, (size_t)(name - path - 1));
    AUTO_FREE char *resolved = rest ? git_path_resolve(directory, rest) : NULL;
    if (!resolved)
        return false;
    AUTO_BUF struct buf spelled = {0};
    buf_set(&spelled, *rest == '/' ? "" : directory);
    for (; spelled.length && (text_after(rest, "../") || text_equal(rest, "..")); rest += rest[2] ? 3 : 2)
        buf_truncate(&spelled, (size_t)(path_basename(spelled.data) - spelled.data - 1));
    buf_printf(&spelled, "%s%s", *rest && *rest != '/' ? "/" : "", rest);
    return text_equal(spelled.data, resolved) && is_guarded_git_directory(policy, resolved);
}

/* git tries this in each new git directory, and switches symlinks off for the repository if it fails. */
static bool is_symlink_probe(const char *path, const struct version *version)
{
    const char *name = path_basename(path);
    return S_ISLNK(version->mode) && text_equal(buf_str(&version->contents), "testing") &&
           strstr(path, "/modules/") && name[0] == 't' && strlen(name) == strlen("tXXXXXX") &&
           !strchr(name, '.');
}

/* A submodule, a worktree or a clone below the workspace. The session can make up which repository that is,
 * so the answer never lifts a denial. */
static bool nested_checkout_holds(struct known *known, const char *path, const struct version *version)
{
    AUTO_FREE char *checkout = xstrdup(path);
    AUTO_FREE char *directory = NULL;
    for (char *slash; !directory && (slash = strrchr(checkout, '/')) && slash != checkout;) {
        *slash = '\0';
        if (known->checkout && text_equal(checkout, known->checkout))
            return false;
        directory = git_directory_of(checkout);
    }
    if (!directory)
        return false;
    const char *relative = path + strlen(checkout) + 1;
    if (known->git_directory && history_holds(own_history(known), relative, version, DEPTH_IF_FLAGGED))
        return true;
    if (known->nested.count >= NESTED_MAX)
        map_free(&known->nested, nested_free);
    struct map_entry *entry = map_entry_str(&known->nested, directory);
    if (!entry->value)
        entry->value = history_read(directory, known->session_start);
    return history_holds(entry->value, relative, version, DEPTH_IF_FLAGGED);
}

bool known_allows(struct known *known, const struct policy *policy, const char *path,
                  const struct version *version)
{
    if (version && (version->mode & (S_ISUID | S_ISGID)))
        return false;
    const struct past *past = map_get_str(&known->pasts, path);
    if (past && (version ? position_of(past, version) : 0) < past->count)
        return true;
    if (text_ends_with(path, "/.git") || text_ends_with(path, "/commondir"))
        return !version || is_harmless_pointer(policy, path, version);
    if (version && is_symlink_probe(path, version))
        return true;
    bool denied = known_guard_of(policy, path) == DECISION_DENY;
    const char *relative = known->checkout ? path_below(path, known->checkout) : NULL;
    if (strstr(path, "/.git/"))
        return false;
    if (relative && *relative &&
        history_holds(own_history(known), relative + 1, version, denied ? DEPTH_IF_DENIED : DEPTH_IF_FLAGGED))
        return true;
    return !denied && nested_checkout_holds(known, path, version);
}
