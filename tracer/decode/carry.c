#include "tracer/decode/carry.h"

#include "policy/util/text.h"
#include "tracer/call/verdict.h"

#include <fcntl.h>
#include <sys/stat.h>

struct carry {
    struct task *task;
    struct buf from, to;
    struct request request; /* for the entry that the walk stands at */
};

static void carry_free(struct carry *carry)
{
    buf_free(&carry->from);
    buf_free(&carry->to);
}

static bool is_asked_about(const struct call_plan *plan, const struct verdict *verdict)
{
    for (size_t i = 0; i < plan->count; i++)
        if (plan->items[i].verdict.rule_name == verdict->rule_name)
            return true;
    return false;
}

/* False when the entry is denied. An approval does not end the walk: a later entry may still be denied. */
static bool check_entry(struct carry *carry, mode_t mode)
{
    carry->request.target = carry->from.data;
    carry->request.second = carry->to.data;
    carry->request.facts = FACT_CARRIED | (S_ISDIR(mode) ? FACT_DIRECTORY : S_ISLNK(mode) ? FACT_SYMLINK : 0);
    const struct verdict verdict = verdict_for(carry->task, &carry->request);
    if (verdict.decision == DECISION_DENY ||
        ((verdict.decision == DECISION_APPROVE || verdict.decision == DECISION_AUDIT) &&
         !is_asked_about(&carry->task->call.plan, &verdict)))
        plan_add(carry->task, &carry->request);
    return verdict.decision != DECISION_DENY;
}

static bool refuse_unreadable(struct carry *carry)
{
    carry->request.refusal = REFUSAL_UNREADABLE;
    plan_add(carry->task, &carry->request);
    return false;
}

/* False once something may not move. */
static bool check_below(struct carry *carry, const struct object *directory)
{
    int fd = object_reopen(directory);
    AUTO_DIR DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries)
        return refuse_unreadable(carry);
    size_t from_length = carry->from.length, to_length = carry->to.length;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        struct identity id = {.mode = DTTOIF(entry->d_type)};
        if (entry->d_type == DT_UNKNOWN && identity_read(fd, entry->d_name, &id))
            continue;
        buf_truncate(&carry->from, from_length);
        buf_truncate(&carry->to, to_length);
        path_append(&carry->from, entry->d_name, strlen(entry->d_name));
        path_append(&carry->to, entry->d_name, strlen(entry->d_name));
        if (!check_entry(carry, id.mode))
            return false;
        if (!S_ISDIR(id.mode))
            continue;
        AUTO_OBJECT struct object below = NO_OBJECT;
        if (object_open(&below, fd, entry->d_name, O_NOFOLLOW, 0))
            return refuse_unreadable(carry);
        if (!check_below(carry, &below))
            return false;
    }
    return true;
}

void carry_add_obstacles(struct task *task, const struct request *move, const struct object *directory)
{
    CLEANUP(carry_free) struct carry carry = {.task = task, .request = *move};
    buf_set(&carry.from, move->target);
    buf_set(&carry.to, move->second);
    check_below(&carry, directory);
}
