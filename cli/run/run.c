#include "cli/run/run.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

#include <stdarg.h>

static const char *value_of(const char *entry, const char *name)
{
    const char *rest = text_after(entry, name);
    return rest && *rest == '=' ? rest + 1 : NULL;
}

const char *run_getenv(const struct run *run, const char *name)
{
    for (size_t i = 0; i < run->environment.count; i++) {
        const char *value = value_of(run->environment.items[i], name);
        if (value)
            return value;
    }
    return NULL;
}

void run_unsetenv(struct run *run, const char *name)
{
    /* `name` may point into an entry, and an environment may hold a name twice. */
    AUTO_FREE char *wanted = xstrdup(name);
    struct strv *list = &run->environment;
    size_t kept = 0;
    for (size_t i = 0; i < list->count; i++) {
        char *entry = TAKE(list->items[i]);
        if (value_of(entry, wanted))
            free(entry);
        else
            list->items[kept++] = entry;
    }
    list->count = kept;
}

void run_setenv(struct run *run, const char *name, const char *value)
{
    char *entry = xasprintf("%s=%s", name, value);
    run_unsetenv(run, name);
    strv_add_owned(&run->environment, entry);
}

void run_say(const struct run *run, const char *format, ...)
{
    if (run->quiet)
        return;
    va_list args;
    va_start(args, format);
    cli_vsay(format, args);
    va_end(args);
}
