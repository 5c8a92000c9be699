/* What each file operation needs noted or kept before it may run. */
#pragma once

#include "audit/undo/capture/copier.h"
#include "policy/request.h"

struct change {
    enum operation operation;
    uint32_t facts;
    uint32_t step;
    const char *target;
    const char *second; /* rename, link: the new name. Otherwise "". */
    bool keep_outside;  /* what it removes is kept even where nothing else is followed */
    bool contested;     /* an open for writing is in flight on or below a name that it reassigns */
    bool walked;        /* a job has just been through the directories that it moves */
};

/* Called with the copier's lock held. The records are left pending. */
enum preparation change_prepare(struct copier *copier, const struct change *change,
                                const struct effort *effort);

/* The path whose present object the change removes, or NULL. */
const char *change_removes(const struct change *change);
