#include "policy/util/path.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

char *path_child(const char *directory, const char *name)
{
    return xasprintf("%s/%s", text_equal(directory, "/") ? "" : directory, name);
}

bool path_is_dotenv(const char *path)
{
    static const char *const models[] = {".example", ".sample", ".template", ".dist"};
    const char *suffix = text_after(path_basename(path), ".env");
    for (size_t i = 0; suffix && i < COUNT_OF(models); i++)
        if (text_equal(suffix, models[i]))
            return false;
    return suffix && (!suffix[0] || suffix[0] == '.');
}
