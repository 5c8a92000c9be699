/* What batches have done in a workspace, kept so that starting again loses nothing and repeats nothing.
 * It is a JSON file in the state directory, which no session can read or change:
 *
 *     done     for each finished task's key: its session, and its commit if it made one
 *     passed   the commits that passed inspection, and so may be pushed
 *     open     the task that was begun and has not passed: its key, its sessions, and what commit.c noted
 *     found    git's set-up as a run with --push found it, for as long as that run has not seen it unchanged
 */
#pragma once

#include "policy/util/error.h"

#include <jansson.h>
#include <stdbool.h>

struct progress_file {
    char *path;
    int lock;
    json_t *root;
};

/* With `exclusive`, it fails while another batch runs in the workspace. *file needs progress_file_close()
 * either way. */
MUST_USE int progress_file_open(const char *workspace, bool exclusive, struct progress_file *file,
                                struct error *err);
MUST_USE int progress_file_save(const struct progress_file *file, struct error *err);
void progress_file_close(struct progress_file *file);

/* One of the parts above, made if it is missing. Borrowed. */
json_t *progress_file_part(const struct progress_file *file, const char *name);

/* The text under the key, or NULL. */
const char *json_text_at(const json_t *object, const char *key);
