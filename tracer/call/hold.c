#include "tracer/call/hold.h"

#include "tracer/decode/operand.h"
#include "tracer/loop/wake.h"
#include "tracer/pin/shortcut.h"
#include "tracer/supervisor.h"

#include <stddef.h>
#include <string.h>

struct route_needs hold_needs(const struct task *task)
{
    const struct call *call = &task->call;
    const struct call_plan *plan = &call->plan;
    /* A call that will not run needs no more than a lookup that no rename has disturbed. */
    if (!plan_may_run(plan))
        return (struct route_needs){.premises = plan->premises & RESTS_ON_NAME,
                                    .available = BY_SHARED_LOCK | (plan->offers & BY_SECOND_LOOK)};

    unsigned available = HOLDERS_ALWAYS | plan->offers;
    if (task->sharers->count == 1)
        available |= BY_NO_SHARER;
    if (task->space->area != AREA_UNAVAILABLE)
        available |= BY_PINNED_AREA;
    /* The task's own seccomp filter would see the other call, and might kill the task for it. */
    if (task->process->filtered)
        available &= ~(unsigned)(BY_NO_SYMLINKS | BY_CALL_BY_NAME);
    /* A rewritten call that is refused is made again, and Landlock can refuse an open once the file is made.
     */
    bool only_once =
        task->process->landlocked && call->spec->class == CALL_OPEN && !call->operands[0].lookup.exists;
    if (!PINNING || call->retry == RETRY_AS_GIVEN || only_once)
        available &= ~(unsigned)HOLDERS_REWRITING;
    return (struct route_needs){
        .premises = plan->premises,
        .available = available,
        .may_shortcut = plan->repeatable && call->retry == RETRY_NONE && shortcut_is_possible(task),
        .may_keep_lock = shortcut_may_keep_lock(task),
    };
}

struct task *hold_claimant(struct claim *claim)
{
    return (struct task *)(void *)((char *)claim - offsetof(struct task, call.claim));
}

static void add_operand(const struct task *task, const struct operand *operand, struct tree_scope *scope)
{
    const struct lookup *lookup = &operand->lookup;
    const char *path = buf_str(&operand->path), *links = buf_str(&lookup->link_texts);
    if (task->call.route.holders & BY_SOLE_LOCK)
        tree_scope_change(scope, buf_str(&lookup->name));
    else
        tree_scope_pass(scope, buf_str(&lookup->name));
    tree_scope_pass(scope, buf_str(&lookup->direct));
    if (!plan_may_run(&task->call.plan) || operand_goes_direct(task, operand))
        return;
    /* The kernel walks the task's own path. From a working directory or a descriptor, ".." can lead through
     * directories that none of these texts names. */
    tree_scope_pass(scope, path);
    tree_scope_pass(scope, links);
    scope->passes.all |=
        lookup->links_unknown || (lookup->dependence && (strstr(path, "..") || strstr(links, "..")));
}

/* False if the call needs no lock. One that has looked a name up takes it even if its route can do without,
 * to learn that no rename was under way during the lookup. */
static bool find_scope(const struct task *task, struct tree_scope *scope)
{
    const struct call *call = &task->call;
    bool named = false;
    tree_scope_clear(scope);
    for (size_t i = 0; i < COUNT_OF(call->operands); i++) {
        if (call->operands[i].lookup.open)
            add_operand(task, &call->operands[i], scope);
        named |= call->operands[i].lookup.open;
    }
    /* A mount can change where any path leads. */
    if (!named || call->spec->class == CALL_SANDBOX) {
        scope->passes.all = true;
        scope->changes.all = call->route.holders & BY_SOLE_LOCK;
    }
    return named || (call->route.holders & HOLDERS_LOCKING);
}

static bool take_lock(struct task *task)
{
    struct tree_lock *lock = &task->tracer->tree_lock;
    struct tree_scope scope;
    if (!PINNING || !find_scope(task, &scope)) {
        tree_lock_release(lock, &task->call.claim);
        return true;
    }
    if (tree_lock_take(lock, &task->call.claim, &scope))
        return true;
    /* A call on a shortcut keeps the lock until it is asked for it. */
    for (struct claim *claim = lock->first, *next = NULL; claim; claim = next) {
        next = claim->next;
        if (hold_claimant(claim)->call.phase == CALL_ON_SHORTCUT && tree_lock_is_wanted(lock, claim))
            shortcut_recall(hold_claimant(claim));
    }
    return false;
}

bool hold_awaits_errand(const struct task *task)
{
    /* A call that holds the lock has not turned back from a mount, so a scout would be an earlier call's. */
    size_t first = task->call.claim.state == CLAIM_HELD ? ERRAND_CARRY : ERRAND_SCOUT;
    for (size_t i = first; i < ERRAND_COUNT; i++)
        if (task->call.errands[i] && !task->call.errands[i]->done)
            return true;
    return false;
}

static bool start_walks(struct task *task)
{
    bool any = false;
    for (size_t i = ERRAND_CARRY; i < ERRAND_COUNT; i++) {
        struct errand *errand = task->call.errands[i];
        if (errand && !errand->started) {
            errand_start(errand);
            any = true;
        }
    }
    return any;
}

enum park_reason hold_take(struct task *task)
{
    unsigned holders = task->call.route.holders;
    if (!take_lock(task))
        return PARK_TREE_LOCK;
    if (start_walks(task))
        return PARK_ERRAND;
    if (!PINNING || !(holders & HOLDERS_FREEZING))
        freeze_release(task);
    else if (!freeze_take(task, holders & BY_FREEZE_OF_ALL ? FREEZE_ALL : FREEZE_SHARERS))
        return PARK_FREEZE;
    return PARK_NONE;
}

static void release_all_but_claim(struct task *task)
{
    freeze_release(task);
    for (size_t i = ERRAND_CARRY; i < ERRAND_COUNT; i++)
        errand_release(TAKE(task->call.errands[i]));
}

void hold_park(struct task *task, enum park_reason reason)
{
    if (reason == PARK_TREE_LOCK)
        release_all_but_claim(task);
    else if (reason == PARK_ERRAND)
        freeze_release(task);
    else if (reason != PARK_FREEZE)
        hold_release(task);
    /* What the call waits for may be held by a task that sleeps; see loop/parked.h. */
    if (reason == PARK_TREE_LOCK || reason == PARK_FREEZE || reason == PARK_ERRAND)
        wake_soon();
}

void hold_release(struct task *task)
{
    release_all_but_claim(task);
    tree_lock_release(&task->tracer->tree_lock, &task->call.claim);
}
