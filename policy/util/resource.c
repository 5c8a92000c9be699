#include "policy/util/resource.h"

#include <string.h>

const char *resource_find(const char *name)
{
    for (const struct resource *resource = resources; resource->name; resource++)
        if (strcmp(resource->name, name) == 0)
            return resource->text;
    return NULL;
}
