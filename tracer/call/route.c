#include "tracer/call/route.h"

#include "policy/util/cleanup.h"

/* The table of facts. It is read from the top, and a holder that one row picks serves the later rows too. */
static const struct {
    enum premise premise;
    unsigned holders; /* any one of them will do */
} premises[] = {
    {RESTS_ON_CONSENT, BY_ROW},
    {RESTS_ON_OTHERS, BY_NO_SYMLINKS | BY_RESOLVED_NAME | BY_FREEZE_OF_ALL},
    {RESTS_ON_DESCRIPTOR,
     BY_NO_SHARER | BY_NO_SYMLINKS | BY_RESOLVED_NAME | BY_CALL_BY_NAME | BY_FREEZE | BY_FREEZE_OF_ALL},
    {RESTS_ON_SOCKET, BY_NO_SHARER | BY_FREEZE | BY_FREEZE_OF_ALL},
    {RESTS_ON_LAYOUT, BY_SOLE_LOCK},
    {RESTS_ON_ENTRY, BY_OPEN_FLAGS | BY_SOLE_LOCK},
    {RESTS_ON_OBJECT, BY_SHARED_LOCK | BY_SOLE_LOCK},
    {RESTS_ON_NAME, BY_NO_SYMLINKS | BY_SECOND_LOOK | BY_SHARED_LOCK | BY_SOLE_LOCK},
    {RESTS_ON_BYTES, BY_SECOND_LOOK | BY_PINNED_AREA},
};

enum {
    /* Used wherever they are available, because they cost nothing. */
    HOLDERS_FREE = BY_NO_SHARER | BY_NO_SYMLINKS | BY_SECOND_LOOK,
    /* Only the stop at the call's end can release these. */
    HOLDERS_UNTIL_EXIT = BY_SECOND_LOOK | BY_ROW | HOLDERS_FREEZING,
};

/* A holder that gives the kernel a name brings premises of its own. They all lie further down the table. */
static unsigned premises_of(unsigned holders)
{
    unsigned brought = holders & HOLDERS_REWRITING ? RESTS_ON_NAME | RESTS_ON_BYTES : 0;
    /* If a file were deleted and made anew, fchmod turned into chmod would change the new one. */
    return holders & BY_CALL_BY_NAME ? brought | RESTS_ON_ENTRY : brought;
}

struct call_route route_choose(const struct route_needs *needs)
{
    struct call_route route = {.holders = needs->available & HOLDERS_FREE};
    for (size_t i = 0; i < COUNT_OF(premises); i++) {
        if (!((needs->premises | premises_of(route.holders)) & premises[i].premise) ||
            (route.holders & premises[i].holders))
            continue;
        unsigned candidates = premises[i].holders & needs->available;
        route.holders |= candidates & -candidates; /* the lowest bit, which is the cheapest */
        if (!candidates)
            route.unheld |= premises[i].premise;
    }
    route.shortcut = needs->may_shortcut && !(route.holders & HOLDERS_UNTIL_EXIT) &&
                     (needs->may_keep_lock || !(route.holders & HOLDERS_LOCKING));
    return route;
}
