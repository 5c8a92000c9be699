#include "audit/undo/store/format.h"

#include <assert.h>
#include <inttypes.h>

static_assert(sizeof(struct name_record) == 112 && sizeof(struct file_state) == 32 &&
                  sizeof(struct segment_record) == 24 && sizeof(struct kept_record) == 56 &&
                  sizeof(struct touch_record) == 32 && sizeof(struct end_record) == 40,
              "a new layout needs a new JOURNAL_MAGIC");

const char *gap_reason(enum gap gap)
{
    static const char *const reasons[GAP_COUNT] = {
        [GAP_NONE] = "",
        [GAP_REBUILDABLE] = "a rebuildable tree, which is not kept",
        [GAP_CAP] = "the undo store's size cap was reached",
        [GAP_UNREADABLE] = "it could not be read",
        [GAP_UNSEEN] = "its earlier state could not be read or stored",
        [GAP_SHED] = "its state between two steps was dropped to keep within the undo store's size cap",
        [GAP_OPEN] = "it stayed open for writing from one step to the next, and is too large to copy there",
        [GAP_DAMAGED] = "the kept copy is damaged or missing",
        [GAP_OUTSIDE] = "its contents were changed from outside the session",
    };
    return reasons[gap < GAP_COUNT ? gap : GAP_UNREADABLE];
}

struct object_name shelf_name(uint64_t shelf)
{
    struct object_name name = {"."};
    if (shelf)
        snprintf(name.text, sizeof name.text, "s%" PRIu64, shelf);
    return name;
}

struct object_name pack_name(uint64_t shelf)
{
    struct object_name name;
    snprintf(name.text, sizeof name.text, "%.21s/pack", shelf_name(shelf).text);
    return name;
}

struct object_name object_name(uint64_t shelf, uint64_t file, enum keeping kept)
{
    struct object_name name;
    snprintf(name.text, sizeof name.text, "%.21s/%" PRIu64 "%s", shelf_name(shelf).text, file,
             kept == KEPT_AS_LINK ? ".link" : "");
    return name;
}
