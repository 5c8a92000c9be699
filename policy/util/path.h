/* Making and telling paths. Nothing here touches the file system. */
#pragma once

#include "policy/util/cleanup.h"

#include <stdbool.h>

/* DIRECTORY/NAME. The caller frees it. */
MUST_USE char *path_child(const char *directory, const char *name);

/* ".env" or ".env.local", in any directory, but not a model such as ".env.example". */
bool path_is_dotenv(const char *path);
