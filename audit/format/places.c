#include "audit/format/places.h"

#include "policy/policy.h"
#include "policy/util/text.h"

struct places places_of_policy(const struct policy *policy)
{
    if (!policy)
        return (struct places){"", "", ""};
    return (struct places){policy_variable(policy, "PROJECT_ROOT") ?: "",
                           policy_variable(policy, "HOME") ?: "", policy_variable(policy, "TMPDIR") ?: ""};
}

static const char *below(const char *path, const char *directory)
{
    return directory[0] ? path_below(path, directory) : NULL;
}

/* With the workspace at /tmp/a/work, /tmp/a/other is a neighbouring project rather than scratch space. */
static bool beside_workspace(const struct places *places, const char *path, const char *rest)
{
    size_t length = (size_t)(rest - path) + (rest[0] ? 1 + strcspn(rest + 1, "/") : 0);
    return rest[0] && strncmp(path, places->workspace, length) == 0 && places->workspace[length] == '/';
}

enum place_kind place_of(const struct places *places, const char *path, const char **rest)
{
    const struct {
        const char *directory;
        enum place_kind place;
    } roots[] = {
        {places->workspace, PLACE_WORKSPACE},
        {places->temporary, PLACE_TEMPORARY},
        {"/tmp", PLACE_TEMPORARY},
        {"/var/tmp", PLACE_TEMPORARY},
        {"/dev/shm", PLACE_TEMPORARY},
        {places->home, PLACE_HOME},
    };
    enum place_kind place = PLACE_ELSEWHERE;
    const char *innermost = NULL;
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        const char *tail = below(path, roots[i].directory);
        /* The workspace may be / or hold the home directory; all of it is the workspace still. */
        if (tail && (!innermost || tail > innermost) && place != PLACE_WORKSPACE) {
            innermost = tail;
            place = roots[i].place;
        }
    }
    if (place == PLACE_TEMPORARY && beside_workspace(places, path, innermost)) {
        place = PLACE_ELSEWHERE;
        innermost = path;
    }
    if (!innermost && (path[0] != '/' || below(path, "/dev") || below(path, "/proc") || below(path, "/sys")))
        place = PLACE_KERNEL;
    if (rest)
        *rest = innermost ? innermost : path;
    return place;
}

void place_shorten(const struct places *places, const char *path, struct buf *out)
{
    const char *rest = NULL;
    enum place_kind place = place_of(places, path, &rest);
    if (place == PLACE_WORKSPACE)
        buf_printf(out, "%s%s", rest[0] && rest[1] == '~' ? "./" : "", rest[0] ? rest + 1 : ".");
    else if (place == PLACE_HOME && !text_equal(places->home, "/"))
        buf_printf(out, "~%s", rest);
    else
        buf_add_str(out, path);
}

void place_without_pids(const char *path, struct buf *out)
{
    for (const char *const *step = (const char *const[]){"/proc/", "/task/", NULL}; *step; step++) {
        const char *number = text_after(path, *step);
        const char *rest = number ? number + strspn(number, "0123456789") : NULL;
        if (rest == number || (*rest && *rest != '/'))
            break;
        buf_printf(out, "%s*", *step);
        path = rest;
    }
    buf_add_str(out, path);
}
