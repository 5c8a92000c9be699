#include "tracer/pin/tree_lock.h"

#include "policy/match/fold.h"
#include "policy/util/clock.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define HANGS_AFTER_NS (20 * NS_PER_MS)

void tree_scope_clear(struct tree_scope *scope)
{
    scope->passes.all = scope->changes.all = false;
    scope->passes.count = scope->changes.count = 0;
    scope->passes.summary = scope->changes.summary = 0;
}

static bool has_hash(const struct name_set *set, uint32_t hash)
{
    for (unsigned i = 0; i < set->count; i++)
        if (set->hashes[i] == hash)
            return true;
    return false;
}

/* Spellings that some file system takes for one entry must conflict. So case, dots, spaces and what is still
 * outside ASCII after folding are left out of the hash. A short DOS name such as PROGRA~1 could be any
 * other's twin. */
static void add_name(struct name_set *set, const char *name, size_t length)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)name[i];
        set->all |= c == '~' && isdigit((unsigned char)name[i + 1]);
        if (c < 0x80 && c != '.' && c != ' ')
            hash = hash * 16777619U + (uint32_t)tolower(c);
    }
    if (has_hash(set, hash))
        return;
    set->summary |= UINT64_C(1) << (hash * 2654435761U >> 26);
    if (set->count < SCOPE_NAMES_MAX)
        set->hashes[set->count++] = hash;
    else
        set->all = true;
}

static bool is_ascii(const char *text)
{
    while ((signed char)*text > 0)
        text++;
    return !*text;
}

static void add_path(struct tree_scope *scope, const char *path, bool changes_last)
{
    AUTO_BUF struct buf folded = {0};
    if (!is_ascii(path)) {
        fold_path(path, &folded);
        path = folded.data;
    }
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        add_name(&scope->passes, path, length);
        if (changes_last && !path[length + strspn(path + length, "/")])
            add_name(&scope->changes, path, length);
        path += length;
    }
}

void tree_scope_pass(struct tree_scope *scope, const char *path)
{
    add_path(scope, path, false);
}

void tree_scope_change(struct tree_scope *scope, const char *path)
{
    add_path(scope, path, true);
}

static bool is_empty(const struct name_set *set)
{
    return !set->all && !set->count;
}

static bool disturbs(const struct tree_scope *changer, const struct tree_scope *other)
{
    if (is_empty(&changer->changes))
        return false;
    if (changer->changes.all || other->passes.all)
        return true;
    if (!(changer->changes.summary & other->passes.summary))
        return false;
    for (unsigned i = 0; i < changer->changes.count; i++)
        if (has_hash(&other->passes, changer->changes.hashes[i]))
            return true;
    return false;
}

static bool conflict(const struct claim *a, const struct claim *b)
{
    return a != b && (disturbs(&a->scope, &b->scope) || disturbs(&b->scope, &a->scope));
}

static bool is_free_for(const struct tree_lock *lock, const struct claim *claim)
{
    /* A claim that is held already gives way to no waiting one, which may be waiting for it. */
    bool earlier = claim->state != CLAIM_HELD;
    for (const struct claim *other = lock->first; other && lock->changing; other = other->next) {
        earlier &= other != claim;
        if ((other->state == CLAIM_HELD || (earlier && !other->overtakable)) && conflict(claim, other))
            return false;
    }
    return true;
}

static void count(struct tree_lock *lock, const struct claim *claim, int step)
{
    lock->waiting += claim->state == CLAIM_WAITING ? step : 0;
    lock->changing += is_empty(&claim->scope.changes) ? 0 : step;
    lock->changes += !is_empty(&claim->scope.changes);
}

bool tree_lock_take(struct tree_lock *lock, struct claim *claim, const struct tree_scope *scope)
{
    if (claim->state) {
        count(lock, claim, -1);
        lock->loosened = true;
    } else {
        claim->previous = lock->last;
        claim->next = NULL;
        *(lock->last ? &lock->last->next : &lock->first) = claim;
        lock->last = claim;
        claim->state = CLAIM_WAITING;
        claim->overtakable = false;
    }
    claim->scope = *scope;
    count(lock, claim, 1);
    enum claim_state next = is_free_for(lock, claim) ? CLAIM_HELD : CLAIM_WAITING;
    if (next != claim->state) {
        lock->waiting += next == CLAIM_WAITING ? 1 : -1;
        claim->state = next;
        claim->seen_ns = 0;
    }
    return next == CLAIM_HELD;
}

void tree_lock_release(struct tree_lock *lock, struct claim *claim)
{
    if (!claim->state)
        return;
    count(lock, claim, -1);
    *(claim->previous ? &claim->previous->next : &lock->first) = claim->next;
    *(claim->next ? &claim->next->previous : &lock->last) = claim->previous;
    claim->state = CLAIM_NONE;
    lock->loosened = true;
}

struct claim *tree_lock_next(struct tree_lock *lock)
{
    for (struct claim *claim = lock->first; claim && lock->waiting && lock->loosened; claim = claim->next)
        if (claim->state == CLAIM_WAITING && is_free_for(lock, claim))
            return claim;
    lock->loosened = false;
    return NULL;
}

bool tree_lock_is_wanted(const struct tree_lock *lock, const struct claim *holder)
{
    if (holder->state != CLAIM_HELD || !lock->waiting)
        return false;
    for (const struct claim *other = lock->last; other; other = other->previous)
        if (other->state == CLAIM_WAITING && conflict(holder, other))
            return true;
    return false;
}

void tree_lock_tick(struct tree_lock *lock, int64_t now_ns)
{
    for (struct claim *claim = lock->first; claim; claim = claim->next)
        claim->overtakable = false;
    for (struct claim *holder = lock->first; holder; holder = holder->next) {
        if (holder->state != CLAIM_HELD)
            continue;
        if (!holder->seen_ns)
            holder->seen_ns = now_ns;
        if (now_ns - holder->seen_ns < HANGS_AFTER_NS)
            continue;
        for (struct claim *other = lock->first; other; other = other->next)
            other->overtakable |= other->state == CLAIM_WAITING && conflict(holder, other);
        lock->loosened = true;
    }
}

void tree_history_note(struct tree_history *history, const char *path, uint64_t when)
{
    struct tree_scope scope;
    tree_scope_clear(&scope);
    tree_scope_change(&scope, path ?: "");
    history->of_any = when;
    if (scope.changes.all)
        history->of_all = when;
    for (unsigned i = 0; i < scope.changes.count; i++) {
        struct name_change *oldest = &history->ring[history->next++ % COUNT_OF(history->ring)];
        history->of_all = MAX(history->of_all, oldest->when);
        *oldest = (struct name_change){scope.changes.hashes[i], when};
    }
}

uint64_t tree_history_latest(const struct tree_history *history, const char *path)
{
    struct tree_scope scope;
    tree_scope_clear(&scope);
    tree_scope_pass(&scope, path ?: "");
    uint64_t latest = scope.passes.all ? history->of_any : history->of_all;
    for (size_t i = 0; i < COUNT_OF(history->ring); i++)
        if (history->ring[i].when > latest && has_hash(&scope.passes, history->ring[i].hash))
            latest = history->ring[i].when;
    return latest;
}
