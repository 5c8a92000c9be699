#include "cli/tasks/progress.h"

#include "cli/directories.h"
#include "policy/util/alloc.h"
#include "policy/util/digest.h"
#include "policy/util/file.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

enum {
    PROGRESS_FORMAT = 1,
    LOCK_PATIENCE_MS =
        5000, /* the sessions of a leader that was killed hold its lock until they have ended */
    LOCK_POLL_MS = 20,
};

static int take_lock(struct progress_file *file, struct error *err)
{
    AUTO_FREE char *path = xasprintf("%s.lock", file->path);
    if ((file->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
        return error_set(err, errno, "cannot write %s", path);
    for (int waited = 0; flock(file->lock, LOCK_EX | LOCK_NB) < 0; waited += LOCK_POLL_MS) {
        if (errno != EWOULDBLOCK)
            return error_set(err, errno, "cannot lock %s", path);
        if (waited >= LOCK_PATIENCE_MS)
            return error_set(err, 0, "another run is working through tasks in this workspace");
        usleep(LOCK_POLL_MS * 1000);
    }
    return 0;
}

int progress_file_open(const char *workspace, bool exclusive, struct progress_file *file, struct error *err)
{
    AUTO_FREE char *directory = xasprintf("%s/tasks", directories_state());
    file->path = xasprintf("%s/%.16s.json", directory, digest_of(workspace, strlen(workspace)).hex);
    file->lock = -1;
    if (exclusive && (directory_make(directory, 0700, err) < 0 || take_lock(file, err) < 0))
        return -1;
    if (access(file->path, F_OK) < 0) {
        file->root = json_pack("{si}", "version", PROGRESS_FORMAT);
        return 0;
    }
    file->root = json_load_file(file->path, 0, NULL);
    if (json_integer_value(json_object_get(file->root, "version")) != PROGRESS_FORMAT)
        return error_set(err, 0, "%s is damaged, or of a newer agenttrace; remove it to start afresh",
                         file->path);
    return 0;
}

int progress_file_save(const struct progress_file *file, struct error *err)
{
    AUTO_FREE char *text = json_dumps(file->root, JSON_INDENT(1));
    return file_replace(file->path, text, strlen(text), 0600, err);
}

void progress_file_close(struct progress_file *file)
{
    if (file->path)
        close_fd(&file->lock);
    free(file->path);
    json_decref(file->root);
}

json_t *progress_file_part(const struct progress_file *file, const char *name)
{
    if (!json_is_object(json_object_get(file->root, name)))
        json_object_set_new(file->root, name, json_object());
    return json_object_get(file->root, name);
}

const char *json_text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}
