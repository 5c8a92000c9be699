/* The form in which `git diff --binary` writes a file that is no text. */
#pragma once

#include "audit/undo/diff/patch.h"

/* Appends the "index" line, by which git knows the contents, and both sides in full. */
void binary_patch_add(struct buf *out, const struct patch_side *before, const struct patch_side *after);
