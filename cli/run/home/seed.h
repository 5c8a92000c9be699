/* Filling a private home. An earlier session may have left anything in it, so nothing here follows a
 * symlink below `home`, an open directory, or replaces an entry. `name` is a path below that home. */
#pragma once

#include "policy/util/buf.h"
#include "policy/util/error.h"

/* Copies a settings file without its secrets. A missing `source` is not an error. */
MUST_USE int home_seed_copy(int home, const char *name, const char *source, struct error *err);

/* Makes a symlink to `target`, if that exists. */
MUST_USE int home_seed_link(int home, const char *name, const char *target, struct error *err);

/* Makes a symlink to the same name below the directory `kept`, where it is made first if need be: as an empty
 * file if the name ends with ".db", and else as a directory. */
MUST_USE int home_seed_kept(int home, const char *name, const char *kept, struct error *err);

/* If the link to `target` was replaced by a file, as saving by rename does, copies that file to `target`. */
MUST_USE int home_seed_write_back(int home, const char *name, const char *target, struct error *err);

/* Appends a JSON, TOML or INI text with the quoted values of secret-looking keys emptied, and with
 * well-known key shapes and URL credentials masked. */
void settings_without_secrets(const char *text, struct buf *out);
