#include "policy/util/which.h"

#include "policy/util/alloc.h"

#include <string.h>
#include <sys/stat.h>

static void add_if_executable(const char *path, struct strv *out)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
        strv_add_unique(out, path);
}

void which_all(const char *name, const char *search, struct strv *out)
{
    if (strchr(name, '/')) {
        add_if_executable(name, out);
        return;
    }
    AUTO_FREE char *copy = xstrdup(search ? search : "/usr/local/bin:/usr/bin:/bin");
    for (char *rest = copy, *directory; (directory = strsep(&rest, ":"));) {
        AUTO_FREE char *path = xasprintf("%s/%s", *directory ? directory : ".", name);
        add_if_executable(path, out);
    }
}

char *which(const char *name, const char *search)
{
    AUTO_STRV struct strv all = {0};
    which_all(name, search, &all);
    return all.count ? xstrdup(all.items[0]) : NULL;
}
