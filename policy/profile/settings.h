/* A glance at an agent's own settings. `KEY = "VALUE"` and `"KEY": "VALUE"` are all that is needed of
 * TOML, JSON, JSON with comments and .env files. */
#pragma once

#include "policy/profile.h"

/* Appends the lines that are no comments, of those among the files below the home that can be read. */
void agent_settings_read(const struct profile *profile, const struct strv *files, struct buf *out);

/* Adds each value that the text gives to the key, up to its first quote or space. */
void agent_settings_values(const char *text, const char *key, struct strv *out);
