#include "audit/undo/restore/staging.h"

#include <inttypes.h>

struct object_name original_staged_name(const struct original *original)
{
    struct object_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64, original->file->id);
    return name;
}

/* Using the file itself takes no space, and keeps its inode, owner and extended attributes. */
static int stage_itself(const struct original *original, struct place staged)
{
    AUTO_PLACE struct place anchor = NO_PLACE;
    errno = ENOENT;
    if (!original->anchor || (original->shared && !original->settled) ||
        place_open(original->anchor->path, &anchor) < 0)
        return -1;
    if (original->file->opaque)
        return move_to_free_name(anchor, staged);
    return linkat(anchor.dir, anchor.name, staged.dir, staged.name, 0);
}

static int stage_copy(const struct undo_plan *plan, const struct original *original, struct place staged)
{
    AUTO_CONTENTS struct contents contents = NO_CONTENTS;
    if (original_open(plan, original, &contents) < 0)
        return -1;
    return contents_copy(&contents, staged, &original->node, NULL);
}

int original_stage(struct undo_plan *plan, struct original *original)
{
    if (original->staged)
        return 0;
    if (plan->staging < 0 && (plan->staging = store_open_staging(plan->store, true)) < 0)
        return -1;
    struct object_name name = original_staged_name(original);
    struct place staged = {plan->staging, name.text};
    if (original->source == SOURCE_STAGING || stage_itself(original, staged) == 0) {
        original->staged = STAGED_ITSELF;
        /* Someone else's file can be moved back, although its attributes cannot be set. */
        return original->file->opaque || node_set_attributes(staged, &original->node) == 0 || errno == EPERM
                   ? 0
                   : -1;
    }
    if (original->file->opaque || stage_copy(plan, original, staged) < 0)
        return -1;
    original->staged = STAGED_COPY;
    return 0;
}

int original_place(struct undo_plan *plan, struct original *original, struct place to)
{
    struct object_name name = original_staged_name(original);
    struct place staged = {plan->staging, name.text};
    int result = original->unplaced == 1 ? move_to_free_name(staged, to)
                                         : linkat(staged.dir, staged.name, to.dir, to.name, 0);
    if (result < 0 && (errno == EXDEV || errno == EPERM) && !original->file->opaque) {
        AUTO_CONTENTS struct contents contents = NO_CONTENTS;
        struct node node;
        if (node_read(staged, &node) == 0 && contents_open_as_owner(staged, &node, &contents) == 0)
            result = contents_copy(&contents, to, &original->node, NULL);
    }
    original->unplaced -= result == 0;
    return result;
}

void original_unstage(struct undo_plan *plan, const struct original *original)
{
    bool placed = original->staged && original->unplaced == 0;
    if (original->staged == STAGED_COPY || placed ||
        (original->settled && original->source == SOURCE_STAGING))
        unlinkat(plan->staging, original_staged_name(original).text, 0);
    /* Format 1: the supervisor was killed between keeping the file and the call that would have deleted it.
     */
    if (original->source == SOURCE_LINK && original->anchor && (original->settled || placed) &&
        identity_equal(original->anchor->now.identity, original->source_node.identity))
        unlink(original->source_path);
}
