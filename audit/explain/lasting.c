#include "audit/explain/lasting.h"

#include "audit/learn/names.h"
#include "policy/glob.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

#define SHARED_ON_THE_SYSTEM \
    "/{*,home/*,{usr,var}/*,usr/local/*,run/user{,/*},dev/shm,{mnt,media,run/media}/*,{,run/}media/*/*}"
#define SHARED_IN_THE_HOME "/.{config,cache,local,local/{share,state,lib,opt},var,var/app}"

bool directory_is_shared(const struct places *places, const char *directory)
{
    const char *in_home = places->home[0] ? path_below(directory, places->home) : NULL;
    if (path_below(places->home, directory) || path_below(places->workspace, directory) ||
        text_equal(directory, places->temporary))
        return true;
    return in_home ? glob_match_once(SHARED_IN_THE_HOME, GLOB_PATH, in_home)
                   : glob_match_once(SHARED_ON_THE_SYSTEM, GLOB_PATH, directory);
}

static bool is_generated(const char *name)
{
    AUTO_BUF struct buf ignored = {0};
    return name_generalise(name, false, &ignored);
}

/* Where "tmp" or "lock" starts in a name that is made from another file's, or NULL. */
static const char *find_passing_suffix(const char *name)
{
    static const char *const marks[] = {".tmp", ".temp", ".lock", ".new", ".swp"};
    for (const char *dot = name[0] ? strchr(name + 1, '.') : NULL; dot; dot = strchr(dot + 1, '.')) {
        for (size_t i = 0; i < COUNT_OF(marks); i++)
            if (text_after(dot, marks[i]))
                return dot;
        AUTO_FREE char *word = xstrndup(dot + 1, strcspn(dot + 1, "."));
        if (is_generated(word))
            return dot;
    }
    return NULL;
}

void lasting_file(const char *path, bool is_new, struct buf *out)
{
    const char *name = path_basename(path), *suffix = is_new ? find_passing_suffix(name) : NULL;
    AUTO_FREE char *start = xstrndup(path, (size_t)((suffix ?: name) - path));
    AUTO_BUF struct buf glob = {0};
    glob_escape(start, &glob);
    if (suffix)
        buf_add_char(&glob, '*');
    else if (is_new)
        name_generalise(name, false, &glob);
    else
        glob_escape(name, &glob);
    place_without_pids(buf_str(&glob), out);
}

/* A tool's directory, such as ~/.tool or ~/.config/tool, or a project beside the workspace. What else
 * lies in a shared directory, such as ~/Documents, is too much to grant for one file in it. */
static bool is_one_thing(const struct places *places, const char *parent, const char *name)
{
    if (text_equal(parent, places->home))
        return name[0] == '.';
    return path_below(parent, places->home) || !path_below(places->home, parent) ||
           (path_below(places->workspace, parent) && !text_equal(parent, "/"));
}

void lasting_path(const struct places *places, const char *path, enum operation operation, struct buf *out)
{
    bool is_directory = operation == OP_MKDIR || operation == OP_LIST;
    AUTO_FREE char *parent = xstrdup("/");
    AUTO_FREE char *chosen = NULL;
    bool settled = place_of(places, path, NULL) == PLACE_KERNEL;
    for (const char *name = path + 1; !settled && *name;) {
        const char *end = strchrnul(name, '/');
        if (!*end && !is_directory)
            break;
        char *directory = xstrndup(path, (size_t)(end - path));
        if (directory_is_shared(places, directory)) {
            free(TAKE(chosen));
        } else if (chosen && is_generated(path_basename(directory))) {
            settled = true;
        } else {
            /* A push to a bare repository writes its objects first, and then its refs. */
            settled = (!chosen && is_one_thing(places, parent, name)) || text_ends_with(directory, ".git");
            free(chosen);
            chosen = xstrdup(directory);
        }
        free(parent);
        parent = directory;
        name = end + (*end != '\0');
    }
    const char *result = chosen ?: path;
    bool is_new = operation == OP_CREATE || operation == OP_MKDIR || operation == OP_RENAME;
    lasting_file(result, is_new && text_equal(result, path), out);
}
