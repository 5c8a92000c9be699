#include "audit/report/aside.h"

#include "policy/util/text.h"

/* The private home of `strict` or --ephemeral-home is removed when its session ends. */
#define THROWAWAY_HOMES "/agenttrace/homes/" SCRATCH_PREFIX

static const char *const cache_directories[] = {"/node_modules/",
                                                "/.cache/",
                                                "/__pycache__/",
                                                "/.pytest_cache/",
                                                "/.mypy_cache/",
                                                "/.ruff_cache/",
                                                "/.venv/",
                                                "/.tox/",
                                                "/.gradle/",
                                                "/.turbo/",
                                                "/.parcel-cache/",
                                                "/.yarn/cache/",
                                                NULL};

static const char *const build_directories[] = {"/build/", "/dist/",  "/target/",   "/out/",        "/.next/",
                                                "/venv/",  "/.nuxt/", "/coverage/", "/CMakeFiles/", NULL};

const char *aside_name(enum aside aside)
{
    static const char *const names[ASIDE_COUNT] = {"", "git", "caches", "scratch"};
    return names[aside];
}

static bool passes_through(const char *path, const char *const *directories)
{
    while (*directories && !strstr(path, *directories))
        directories++;
    return *directories != NULL;
}

static bool is_below_one_of(const struct policy *yardstick, const char *variable, const char *path)
{
    const char *list = policy_variable(yardstick, variable) ?: "";
    for (size_t length = 0; (length = strcspn(list, ":")); list += length + (list[length] == ':'))
        if (strncmp(path, list, length) == 0 && path[length] == '/')
            return true;
    return false;
}

/* A linked worktree's git directory, or one that is called .bare, has no ".git" in its path. */
static bool is_in_git_directory(const struct policy *yardstick, const char *path, const char *rest)
{
    return strstr(rest, "/.git/") || is_below_one_of(yardstick, "GIT_DIRS", path) ||
           is_below_one_of(yardstick, "OTHER_GIT_DIRS", path);
}

static enum aside sort_change(const struct change_sorter *sorter, const char *path)
{
    /* Only what follows the place counts, since a workspace may itself lie below one of these names. */
    const char *rest = NULL;
    enum place_kind place = place_of(sorter->places, path, &rest);
    if (place == PLACE_TEMPORARY || (place != PLACE_WORKSPACE && strstr(path, THROWAWAY_HOMES)))
        return ASIDE_SCRATCH;
    if (is_in_git_directory(sorter->context, path, rest)) {
        const char *hook = text_after(strstr(path, "/hooks/") ?: "", "/hooks/");
        return hook && hook[0] && !text_ends_with(hook, ".sample") ? ASIDE_NONE : ASIDE_GIT;
    }
    if (place == PLACE_WORKSPACE)
        return passes_through(rest, cache_directories) ? ASIDE_CACHE : ASIDE_NONE;
    const struct request making = {.kind = KIND_FILE, .operation = OP_MKDIR, .target = path};
    return text_after(policy_decide(sorter->context, &making).rule_name, "tool-") ? ASIDE_CACHE : ASIDE_NONE;
}

static enum aside sort_loss(const struct change_sorter *sorter, const char *path)
{
    const char *rest = NULL;
    enum aside aside = sort_change(sorter, path);
    bool built =
        place_of(sorter->places, path, &rest) == PLACE_WORKSPACE && passes_through(rest, build_directories);
    if (aside == ASIDE_GIT && text_ends_with(path, "/.git/HEAD") && !built &&
        !passes_through(rest, cache_directories))
        return ASIDE_NONE;
    return !aside && built ? ASIDE_CACHE : aside;
}

struct change_sorter aside_sorter(const struct places *places, const struct policy *yardstick)
{
    return (struct change_sorter){places, sort_change, yardstick};
}

struct change_sorter aside_sorter_for_losses(const struct places *places, const struct policy *yardstick)
{
    return (struct change_sorter){places, sort_loss, yardstick};
}
