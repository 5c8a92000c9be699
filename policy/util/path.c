#include "policy/util/path.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

char *path_child(const char *directory, const char *name)
{
    return xasprintf("%s/%s", text_equal(directory, "/") ? "" : directory, name);
}
