/* Chooses what to grant for a denied path, so that the job passes when it runs again.
 *
 * A tool that is denied ~/.local/state/tool/1234.lock needs ~/.local/state/tool. The file's own name would
 * be another one next time, and the tool's next file would be denied in turn. */
#pragma once

#include "audit/format/places.h"
#include "policy/request.h"

/* Appends a glob that covers `path`: usually a directory, but never one that many unrelated things share,
 * such as the home or /usr/share. */
void lasting_path(const struct places *places, const char *path, enum operation operation, struct buf *out);

/* Appends a glob for the file alone. A name such as settings.json.tmp.123 becomes settings.json*. */
void lasting_file(const char *path, bool is_new, struct buf *out);

/* Whether many unrelated things share the directory, so that no hint should grant it. */
bool directory_is_shared(const struct places *places, const char *directory);
