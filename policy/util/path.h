/* Making paths. Nothing here touches the file system. */
#pragma once

#include "policy/util/cleanup.h"

/* DIRECTORY/NAME. The caller frees it. */
MUST_USE char *path_child(const char *directory, const char *name);
