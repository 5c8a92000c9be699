/* Two sessions in one checkout: finds the files that another has changed since this one first did. Its edit
 * would be lost along with ours, and no ctime tells, since ours was still running. */
#include "audit/undo/restore/plan.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

static struct time_span span_of(const struct journal_header *header, bool live)
{
    return (struct time_span){header->session.from_ns, live ? INT64_MAX : header->session.until_ns};
}

/* A look at the header spares loading the stores of all other sessions. A live one keeps its end current. */
static bool ran_meanwhile(const struct undo_store *store, const char *directory)
{
    AUTO_FREE char *path = path_child(directory, UNDO_FOLDER "/journal");
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct journal_header header;
    if (fd < 0 || read(fd, &header, sizeof header) != sizeof header || header.token == store->header->token)
        return false;
    struct time_span ours = span_of(store->header, store->live), theirs = span_of(&header, false);
    return theirs.from_ns < ours.until_ns && ours.from_ns < theirs.until_ns;
}

static void compare_with(struct undo_plan *plan, const char *id, const struct undo_store *other)
{
    AUTO_TOUCH_INDEX struct touch_index index = {0};
    touch_index_read(other, (struct selection){.scope = SCOPE_SESSION}, &index);
    for (size_t i = 0; i < plan->count; i++) {
        struct entry *entry = plan->entries[i];
        if (!entry->selected || entry->action == ACTION_NONE || S_ISDIR(entry->now.mode))
            continue;
        struct touches theirs = touches_of(&index, entry->path, NULL, NULL);
        if (!theirs.last || theirs.last & ACTOR_RUN)
            continue;
        strv_add_unique(&plan->overlapping, id);
        int64_t until_ns = theirs.until_ns < INT64_MAX ? theirs.until_ns : other->header->session.until_ns;
        if (until_ns > entry->touches.first_ns) {
            free(entry->conflict);
            entry->conflict = xasprintf("session %s changed it too", id);
        }
    }
}

void plan_find_overlaps(struct undo_plan *plan)
{
    AUTO_FREE char *sessions = path_child(plan->store->path, "../..");
    AUTO_STRV struct strv ids = {0};
    if (node_list((struct place){AT_FDCWD, sessions}, &ids) < 0)
        return;
    strv_sort(&ids);
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_FREE char *directory = path_child(sessions, ids.items[i]);
        AUTO_UNDO_STORE struct undo_store *other = NULL;
        struct error ignored;
        if (ran_meanwhile(plan->store, directory) &&
            undo_store_open(directory, STORE_SALVAGE, &other, &ignored) == 0)
            compare_with(plan, ids.items[i], other);
    }
}
