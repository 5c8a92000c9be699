#include "audit/undo/capture/copier.h"

#include "audit/undo/fs/copy.h"

#include <sched.h>
#include <string.h>
#include <sys/xattr.h>

/* Up to this size, appending to the journal is quicker than parking the task and making a file. */
#define JOURNAL_FILE_MAX (256u << 10)

void copier_lock(struct copier *copier)
{
    copier->waiters++;
    pthread_mutex_lock(&copier->lock);
    copier->waiters--;
}

void copier_unlock(struct copier *copier)
{
    pthread_mutex_unlock(&copier->lock);
}

void copier_yield(struct copier *copier)
{
    if (!copier->waiters)
        return;
    copier_unlock(copier);
    for (int i = 0; i < 100 && copier->waiters; i++)
        sched_yield();
    pthread_mutex_lock(&copier->lock);
}

static int open_objects(struct copier *copier)
{
    if (copier->objects < 0 && (mkdirat(copier->folder, "objects", 0700) == 0 || errno == EEXIST))
        copier->objects = openat(copier->folder, "objects", O_PATH | O_DIRECTORY | O_CLOEXEC);
    return copier->objects;
}

static struct file_state kept_state(const struct sighting *seen, enum keeping kept)
{
    struct file_state state = seen->file->state;
    state.kept = kept;
    state.size = seen->node.size;
    state.mtime = seen->node.mtime;
    return state;
}

static void set_state(struct copier *copier, struct tracked_file *file, struct file_state state)
{
    copier->used += state.size - file->state.size;
    file->state = state;
}

static int keep_in_journal(struct copier *copier, const struct contents *contents,
                           const struct sighting *seen)
{
    AUTO_BUF struct buf bytes = {0};
    if (contents_read(contents, 0, JOURNAL_FILE_MAX, &bytes) < 0)
        return -1;
    struct journal *journal = &copier->notes.journal;
    struct file_state state = kept_state(seen, KEPT_IN_JOURNAL);
    size_t before = journal->pending.length;
    state.size = bytes.length;
    journal_add(journal, RECORD_BYTES, &state, sizeof state, buf_str(&bytes), bytes.length);
    if (journal_flush(journal) < 0) {
        buf_truncate(&journal->pending, before);
        return -1;
    }
    set_state(copier, seen->file, state);
    return 0;
}

static int keep_as_copy(struct copier *copier, const struct contents *contents, const struct sighting *seen)
{
    struct tracked_file *file = seen->file;
    struct object_name name = object_name(file->state.file, KEPT_AS_COPY);
    struct place object = {open_objects(copier), name.text};
    if (object.dir < 0)
        return -1;
    file->busy = true;
    copier->used += contents->size; /* Copies that run side by side must fit together. */
    copier_unlock(copier);
    int result = contents_copy(contents, object, NULL, &copier->closing);
    int cause = errno;
    copier_lock(copier);
    copier->used -= contents->size;
    file->busy = false;
    pthread_cond_broadcast(&copier->changed);
    if (result == 0) {
        set_state(copier, file, kept_state(seen, KEPT_AS_COPY));
        notes_save_state(&copier->notes, file);
    }
    errno = cause;
    return result;
}

/* A security label comes back by itself; anything else needs a file to hang on. */
static bool has_extended_attributes(int fd)
{
    static const char label[] = "security.selinux";
    char names[sizeof label];
    ssize_t length = flistxattr(fd, names, sizeof names);
    if (length < 0)
        return errno == ERANGE;
    return length > 0 && (length != sizeof label || memcmp(names, label, sizeof label) != 0);
}

static enum preparation leave_gap(struct copier *copier, const struct sighting *seen, enum threat threat,
                                  enum gap gap)
{
    struct file_state state = seen->file->state;
    if (threat == THREAT_ALTER)
        state.altered = gap;
    else if (threat == THREAT_REMOVE && (seen->node.links == 1 || seen->file->opaque))
        state.gone = gap;
    else if (threat == THREAT_LEAVE)
        state.left = gap;
    if (memcmp(&state, &seen->file->state, sizeof state) != 0) {
        seen->file->state = state;
        notes_save_state(&copier->notes, seen->file);
    }
    return PREPARATION_READY;
}

static enum preparation keep_contents(struct copier *copier, const char *path, const struct sighting *seen,
                                      enum threat threat, const struct effort *effort)
{
    AUTO_PLACE struct place place = NO_PLACE;
    AUTO_CONTENTS struct contents contents = NO_CONTENTS;
    int result = place_open_resolved(path, &place);
    if (result < 0 || contents_open_as_owner(place, &seen->node, &contents) < 0) {
        if (errno == ESTALE || errno_means_absent())
            return PREPARATION_READY; /* It moved meanwhile, and the call will be judged again. */
        if (!effort->must_keep && (errno == EACCES || errno == EPERM))
            return leave_gap(copier, seen, threat, GAP_UNREADABLE);
        result = -1;
    } else if (contents.size <= JOURNAL_FILE_MAX && !has_extended_attributes(contents.fd)) {
        result = keep_in_journal(copier, &contents, seen);
    } else if (effort->may_block) {
        result = keep_as_copy(copier, &contents, seen);
    } else {
        return PREPARATION_SLOW;
    }
    if (result == 0)
        return PREPARATION_READY;
    error_fill(effort->err, errno, CANNOT_KEEP);
    return PREPARATION_FAILED;
}

static enum preparation keep(struct copier *copier, const char *path, const struct sighting *seen,
                             enum threat threat, const struct effort *effort)
{
    const struct file_state *state = &seen->file->state;
    if (seen->file->opaque)
        return leave_gap(copier, seen, threat, seen->file->opaque);
    if (state->kept != KEPT_NOT)
        return PREPARATION_READY;
    if (state->altered && !effort->must_keep)
        return leave_gap(copier, seen, threat, state->altered);
    if (copier->used <= copier->cap && seen->node.size <= copier->cap - copier->used)
        return keep_contents(copier, path, seen, threat, effort);
    if (!effort->must_keep)
        return leave_gap(copier, seen, threat, GAP_CAP);
    error_fill(effort->err, 0, CANNOT_KEEP ": it would exceed the store's size cap (--undo-max-size)");
    effort->err->code = EDQUOT;
    return PREPARATION_FAILED;
}

enum preparation copier_keep(struct copier *copier, const char *path, const struct sighting *seen,
                             enum threat threat, const struct effort *effort)
{
    if (!seen->file)
        return PREPARATION_READY;
    while (seen->file->busy) {
        if (!effort->may_block)
            return PREPARATION_SLOW;
        pthread_cond_wait(&copier->changed, &copier->lock);
    }
    enum preparation preparation = keep(copier, path, seen, threat, effort);
    if (preparation == PREPARATION_READY && threat == THREAT_REMOVE && !effort->may_block)
        seen->file->removals++;
    return preparation;
}

void copier_cancel_removal(struct copier *copier, const char *path)
{
    struct node node;
    if (node_read_path(path, &node) < 0)
        return;
    struct tracked_file *file = map_get(&copier->notes.files, &node.identity, sizeof node.identity);
    if (!file || !file->removals || --file->removals > 0)
        return;
    struct file_state state = file->state;
    state.gone = GAP_NONE;
    set_state(copier, file, state);
    notes_save_state(&copier->notes, file);
}
