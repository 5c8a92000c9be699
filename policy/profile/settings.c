/* Where an agent's files are, and what its settings say. */
#include "policy/profile/settings.h"

#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/text.h"

#include <ctype.h>
#include <fcntl.h>

#define SETTINGS_SIZE_LIMIT (1 << 20)

char *profile_moved(const struct profile *profile, const char *relative, const char **rest)
{
    for (size_t i = 0; i < profile->relocation_count; i++) {
        const struct relocation *relocation = &profile->relocations[i];
        const char *value = getenv(relocation->variable);
        if (!value || !*value || !(*rest = path_below(relative, relocation->directory)))
            continue;
        if (*value == '/')
            return xasprintf("%s%s", value, relocation->suffix);
        if (text_after(value, "~/"))
            return xasprintf("%s%s%s", getenv("HOME") ?: "", value + 1, relocation->suffix);
        /* The XDG specification says to ignore a relative path. Agents take their own variables as given. */
        AUTO_FREE char *cwd = text_after(relocation->variable, "XDG_") ? NULL : getcwd(NULL, 0);
        if (cwd)
            return xasprintf("%s/%s%s", cwd, value, relocation->suffix);
    }
    return NULL;
}

char *profile_home_file(const struct profile *profile, const char *relative)
{
    const char *rest;
    AUTO_FREE char *moved = profile_moved(profile, relative, &rest);
    return moved ? xasprintf("%s%s", moved, rest) : xasprintf("%s/%s", getenv("HOME") ?: "", relative);
}

void agent_settings_read(const struct profile *profile, const struct strv *files, struct buf *out)
{
    for (size_t i = 0; i < files->count; i++) {
        AUTO_FREE char *path = profile_home_file(profile, files->items[i]);
        AUTO_BUF struct buf text = {0};
        if (file_read_at(AT_FDCWD, path, SETTINGS_SIZE_LIMIT, &text) < 0)
            continue;
        for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));) {
            line += strspn(line, " \t");
            if (*line != '#' && !text_after(line, "//"))
                buf_printf(out, "%s\n", line);
        }
    }
}

void agent_settings_values(const char *text, const char *key, struct strv *out)
{
    for (const char *at = text; *key && (at = strstr(at, key)); at++) {
        if (at > text && (isalnum((unsigned char)at[-1]) || at[-1] == '_'))
            continue;
        const char *after = at + strlen(key);
        after += strspn(after, "\"' \t");
        if (*after != '=' && *after != ':')
            continue;
        after += 1 + strspn(after + 1, "\"' \t");
        strv_add_owned(out, xstrndup(after, strcspn(after, "\"' \t\r\n,")));
    }
}
