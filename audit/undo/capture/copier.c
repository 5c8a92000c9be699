#include "audit/undo/capture/copier.h"

#include "audit/undo/fs/checksum.h"
#include "policy/util/alloc.h"
#include "policy/util/tree.h"

#include <sched.h>
#include <string.h>
#include <sys/xattr.h>

/* Up to this size, appending to a pack is quicker than parking the task and making a file. */
#define PACKED_FILE_MAX (256u << 10)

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

static struct kept_record kept_record(const struct sighting *seen, enum keeping kept, uint64_t shelf)
{
    struct kept_record record = {.state = seen->file->state, .shelf = shelf};
    record.state.kept = kept;
    record.state.size = seen->node.size;
    record.state.mtime = seen->node.mtime;
    return record;
}

static void save_kept(struct copier *copier, struct tracked_file *file, const struct kept_record *record)
{
    file->state = record->state;
    journal_add(&copier->notes.journal, RECORD_KEPT, record, sizeof *record, "", 0);
}

static int keep_in_pack(struct copier *copier, const struct contents *contents, const struct sighting *seen,
                        struct shelf *shelf)
{
    AUTO_BUF struct buf bytes = {0};
    if (contents_read(contents, 0, PACKED_FILE_MAX, &bytes) < 0)
        return -1;
    const struct contents read = {.fd = -1, .bytes = buf_str(&bytes), .size = bytes.length};
    struct kept_record record = kept_record(seen, KEPT_IN_PACK, shelf->number);
    record.state.size = read.size;
    record.offset = shelf->pack_length;
    if (checksum_contents(&read, &record.checksum) < 0 || shelf_pack(&copier->shelves, shelf, &bytes) < 0)
        return -1;
    save_kept(copier, seen->file, &record);
    return 0;
}

/* The checksum is the copy's, since the file may be changing. */
static int copy_and_sum(const struct contents *contents, struct place to, const atomic_bool *cancel,
                        uint64_t *checksum)
{
    AUTO_CONTENTS struct contents copy = NO_CONTENTS;
    struct node node;
    if (contents_copy(contents, to, NULL, cancel) < 0)
        return -1;
    if (node_read(to, &node) == 0 && contents_open(to, &node, &copy) == 0 &&
        checksum_contents(&copy, checksum) == 0)
        return 0;
    int cause = errno;
    unlinkat(to.dir, to.name, 0);
    errno = cause;
    return -1;
}

static int keep_as_copy(struct copier *copier, const struct contents *contents, const struct sighting *seen,
                        uint64_t shelf)
{
    struct shelves *shelves = &copier->shelves;
    struct tracked_file *file = seen->file;
    struct kept_record record = kept_record(seen, KEPT_AS_COPY, shelf);
    struct object_name name = object_name(shelf, file->state.file, KEPT_AS_COPY);
    int64_t size = (int64_t)contents_disk_size(contents);
    file->busy = true;
    shelves_count(shelves, shelf, size); /* Copies that run side by side must fit together. */
    copier_unlock(copier);
    int result = copy_and_sum(contents, (struct place){shelves->objects, name.text}, &copier->closing,
                              &record.checksum);
    int cause = errno;
    copier_lock(copier);
    file->busy = false;
    pthread_cond_broadcast(&copier->changed);
    if (result == 0) {
        strv_add(&shelves->unsynced, name.text);
        save_kept(copier, file, &record);
    } else {
        shelves_count(shelves, shelf, -size);
    }
    errno = cause;
    return result;
}

/* Drops the oldest shelf of states from between two steps. */
static void shed(struct copier *copier)
{
    AUTO_FREE char *path = shelves_shed(&copier->shelves);
    const uint32_t last = copier->shelves.shed;
    struct error ignored;
    journal_add(&copier->notes.journal, RECORD_SHED, &last, sizeof last, "", 0);
    /* Without this record, the shelf's files are named as missing instead. */
    (void)!journal_flush(&copier->notes.journal);
    copier->unkept(copier->context, NULL, gap_reason(GAP_SHED));
    copier_unlock(copier);
    (void)!tree_remove(path, &ignored);
    copier_lock(copier);
}

/* A file with extended attributes is kept as a file of its own, because a pack cannot carry them. An SELinux
 * label does not count: the system gives a restored file one anyway. */
static bool has_extended_attributes(int fd)
{
    static const char label[] = "security.selinux";
    char names[sizeof label];
    ssize_t length = flistxattr(fd, names, sizeof names);
    if (length < 0)
        return errno == ERANGE;
    return length > 0 && (length != sizeof label || memcmp(names, label, sizeof label) != 0);
}

static enum preparation leave_gap(struct copier *copier, const char *path, const struct sighting *seen,
                                  enum threat threat, enum gap gap)
{
    struct file_state state = seen->file->state;
    if (threat == THREAT_ALTER)
        state.altered = gap;
    else if (threat == THREAT_REMOVE && (seen->node.links == 1 || seen->file->opaque))
        state.gone = gap;
    else if (threat != THREAT_REMOVE)
        state.left = gap;
    if (memcmp(&state, &seen->file->state, sizeof state) != 0) {
        seen->file->state = state;
        notes_save_state(&copier->notes, seen->file);
        if (gap != GAP_REBUILDABLE && gap != GAP_OPEN)
            copier->unkept(copier->context, path, gap_reason(gap));
    }
    return PREPARATION_READY;
}

/* With PREPARATION_FAILED, errno says why; EDQUOT stands for the cap. */
static enum preparation store_contents(struct copier *copier, const struct contents *contents,
                                       const struct sighting *seen, bool may_block)
{
    struct shelves *shelves = &copier->shelves;
    struct tracked_file *file = seen->file;
    bool packed = contents->size <= PACKED_FILE_MAX && !has_extended_attributes(contents->fd);
    uint64_t size = packed ? contents->size : contents_disk_size(contents);
    for (;;) {
        errno = EDQUOT;
        if (!shelves_could_hold(shelves, size, file->from_before))
            return PREPARATION_FAILED;
        if (shelves_have_room(shelves, size)) {
            if (!packed && !may_block)
                return PREPARATION_SLOW;
            struct shelf *shelf = shelves_open(shelves, file->from_before);
            if (shelf && (packed ? keep_in_pack(copier, contents, seen, shelf)
                                 : keep_as_copy(copier, contents, seen, shelf->number)) == 0)
                return PREPARATION_READY;
            if (errno != ENOSPC || !shelves_can_shed(shelves, file->from_before))
                return PREPARATION_FAILED;
        }
        if (!may_block)
            return PREPARATION_SLOW;
        file->busy = true;
        shed(copier);
        file->busy = false;
        pthread_cond_broadcast(&copier->changed);
    }
}

static enum preparation keep(struct copier *copier, const char *path, const struct sighting *seen,
                             enum threat threat, const struct effort *effort)
{
    const struct tracked_file *file = seen->file;
    bool must_keep = effort->must_keep && file->from_before;
    if (file->opaque)
        return leave_gap(copier, path, seen, threat, file->opaque);
    if (file->state.kept)
        return PREPARATION_READY;
    if (file->state.altered && !must_keep)
        return leave_gap(copier, path, seen, threat, file->state.altered);

    AUTO_PLACE struct place place = NO_PLACE;
    AUTO_CONTENTS struct contents contents = NO_CONTENTS;
    enum preparation preparation = PREPARATION_FAILED;
    if (place_open_resolved(path, &place) == 0 && contents_open_as_owner(place, &seen->node, &contents) == 0)
        preparation = store_contents(copier, &contents, seen, effort->may_block);
    else if (errno == ESTALE || errno_means_absent())
        return PREPARATION_READY; /* It moved meanwhile, and the call will be judged again. */
    if (preparation == PREPARATION_SLOW && threat == THREAT_OPEN)
        return leave_gap(copier, path, seen, threat, GAP_OPEN);
    if (preparation != PREPARATION_FAILED)
        return preparation;

    int cause = errno;
    enum gap gap = cause == EDQUOT                     ? GAP_CAP
                   : cause == EACCES || cause == EPERM ? GAP_UNREADABLE
                                                       : GAP_UNSEEN;
    /* The file could not be kept. The call is refused only for a soft delete, or when contents from before
     * the session would be lost to an unexpected error such as a full disk. Otherwise it runs, and the loss
     * is noted. */
    if (!must_keep && (gap != GAP_UNSEEN || !file->from_before))
        return leave_gap(copier, path, seen, threat, gap);
    if (gap == GAP_CAP)
        error_fill(effort->err, 0, CANNOT_KEEP ": it would exceed the store's size cap (--undo-max-size)");
    else
        error_fill(effort->err, cause, CANNOT_KEEP);
    effort->err->code = cause;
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
    if (!file || !file->removals || --file->removals > 0 || !file->state.gone)
        return;
    file->state.gone = GAP_NONE;
    notes_save_state(&copier->notes, file);
}
