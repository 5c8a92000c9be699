/* Where kept contents go, and how much room they take.
 *
 * Shelf 0 holds contents from before the session, and stays. The states between steps go on a new shelf for
 * each segment, and the oldest of those are shed when room is needed. Nothing here is thread-safe. */
#pragma once

#include "audit/undo/store/format.h"

struct shelf {
    uint32_t number;
    bool open;
    int pack; /* -1 until it is needed */
    uint64_t pack_length, pack_synced;
};

struct shelves {
    char *path;  /* of the store */
    int folder;  /* the same, open */
    int objects; /* -1 until it is needed */
    uint64_t cap, used;
    struct shelf lasting, current;
    uint64_t *sizes; /* of each shelf */
    size_t count;
    uint32_t shed;        /* the shelves from 1 to this one are gone */
    struct strv unsynced; /* names below objects/ */
};

/* Takes over `path`, and touches no file. */
struct shelves shelves_new(char *path, uint64_t cap);
void shelves_free(struct shelves *shelves);

/* Shelf 0 or the current one, made if need be. NULL with errno set. */
struct shelf *shelves_open(struct shelves *shelves, bool lasting);

/* Appends to the shelf's pack. Returns -1 with errno set. */
MUST_USE int shelf_pack(struct shelves *shelves, struct shelf *shelf, const struct buf *bytes);

void shelves_count(struct shelves *shelves, uint64_t shelf, int64_t bytes);
bool shelves_have_room(const struct shelves *shelves, uint64_t bytes);

/* The current shelf is shed only for contents from before the session, which `lasting` stands for. */
bool shelves_can_shed(const struct shelves *shelves, bool lasting);
bool shelves_could_hold(const struct shelves *shelves, uint64_t bytes, bool lasting);

/* Counts the oldest shelf as gone. Returns its path, for the caller to remove and free. */
MUST_USE char *shelves_shed(struct shelves *shelves);

/* What comes next goes on a new shelf. */
void shelves_retire(struct shelves *shelves);

/* The names below objects/ that must be synced, files before their directories. */
MUST_USE struct strv shelves_take_unsynced(struct shelves *shelves);
