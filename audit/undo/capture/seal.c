#include "audit/undo/capture/seal.h"

#include "audit/undo/store/journal.h"
#include "policy/util/clock.h"
#include "policy/util/text.h"

#include <stddef.h>

#define CLOCK_TICK_MAX_NS (10 * NS_PER_MS)

/* `gone` is the last directory found missing. After `rm -r`, it answers for nearly every name. */
static int seal_name(int fd, const struct journal_view *view, const struct record *record, const char **gone)
{
    struct name_record name = *(const struct name_record *)record->body;
    AUTO_PLACE struct place place = NO_PLACE;
    struct node now;
    const char *path = record->body + sizeof name;
    if (!name.node.mode || (*gone && path_below(path, *gone)) || place_open_resolved(path, &place) < 0 ||
        node_read(place, &now) < 0)
        return 0;
    if (!now.mode) {
        *gone = S_ISDIR(name.node.mode) ? path : *gone;
        return 0;
    }
    /* The quick look above follows a symlink that has taken a directory's place. */
    if (node_read_path(path, &now) < 0 || !now.mode)
        return 0;
    name.end_mode = now.mode;
    /* Within one tick of the clock, a change can leave the ctime as it was. */
    const struct journal_header *header = (const void *)view->bytes;
    name.untouched = identity_equal(now.identity, name.node.identity) && now.ctime_ns == name.node.ctime_ns &&
                     now.ctime_ns < header->session.from_ns - CLOCK_TICK_MAX_NS;
    return journal_patch(fd, (size_t)(record->body - view->bytes), &name, offsetof(struct name_record, node));
}

void journal_seal(int fd)
{
    struct journal_view view;
    struct error ignored;
    if (journal_map(fd, &view, &ignored) < 0)
        return;
    uint32_t sealed = true;
    const char *gone = NULL;
    for (struct record record = {0}; sealed && journal_next(&view, &record);)
        sealed = record.type != RECORD_NAME || seal_name(fd, &view, &record, &gone) == 0;
    journal_patch(fd, offsetof(struct journal_header, sealed), &sealed, sizeof sealed);
    journal_unmap(&view);
}
