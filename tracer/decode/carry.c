#include "tracer/decode/carry.h"

#include "policy/mandatory.h"
#include "policy/policy.h"
#include "policy/util/text.h"
#include "tracer/call/request_copy.h"
#include "tracer/path/folding.h"
#include "tracer/supervisor.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

/* The loop itself looks at this many entries, which takes about a millisecond. */
enum {
    QUICK_ENTRIES = 256
};

struct obstacle {
    struct request *request;
    const char *rule_name;
};

struct carry {
    struct errand errand;
    const struct policy *policy;
    struct request *move;
    struct object directory;
    struct obstacle *obstacles;
    size_t count;

    bool quick; /* the walk runs in the loop, and gives up rather than take long or enter another mount */
    bool gave_up;
    size_t entries;
    struct buf from, to;
    struct request request; /* for the entry that the walk stands at */
};

static void forget_obstacles(struct carry *carry)
{
    for (size_t i = 0; i < carry->count; i++)
        free(carry->obstacles[i].request);
    free(TAKE(carry->obstacles));
    carry->count = 0;
}

static void destroy_carry(struct errand *errand)
{
    struct carry *carry = (struct carry *)errand;
    forget_obstacles(carry);
    object_close(&carry->directory);
    buf_free(&carry->from);
    buf_free(&carry->to);
    free(carry->move);
    free(carry);
}

static void add_obstacle(struct carry *carry, const char *rule_name)
{
    *ARRAY_PUSH(carry->obstacles, carry->count) = (struct obstacle){request_copy(&carry->request), rule_name};
}

static bool is_asked_about(const struct carry *carry, const char *rule_name)
{
    for (size_t i = 0; i < carry->count; i++)
        if (carry->obstacles[i].rule_name == rule_name)
            return true;
    return false;
}

static bool give_up(struct carry *carry)
{
    carry->gave_up = true;
    return false;
}

/* False when the walk ends here. An approval does not end it: a later entry may still be denied. */
static bool check_entry(struct carry *carry, mode_t mode)
{
    if ((carry->quick && ++carry->entries > QUICK_ENTRIES) || !errand_enter(&carry->errand))
        return give_up(carry);
    carry->request.target = carry->from.data;
    carry->request.second = carry->to.data;
    carry->request.facts = FACT_CARRIED | (S_ISDIR(mode) ? FACT_DIRECTORY : S_ISLNK(mode) ? FACT_SYMLINK : 0);
    folding_add_fact(carry->policy, &carry->request, NULL);
    const struct verdict verdict = policy_decide(carry->policy, &carry->request);
    errand_leave(&carry->errand);
    /* Under --audit-only a denied move runs, unless a later entry meets one of the administrator's rules. */
    bool final = verdict.decision == DECISION_DENY &&
                 (verdict.fixed || !policy_has_mandatory_rules(carry->policy, KIND_FILE));
    bool notable = verdict.decision == DECISION_DENY || verdict.decision == DECISION_APPROVE ||
                   verdict.decision == DECISION_AUDIT;
    if (final || (notable && !is_asked_about(carry, verdict.rule_name)))
        add_obstacle(carry, verdict.rule_name);
    return !final;
}

static bool refuse_unreadable(struct carry *carry)
{
    carry->request.refusal = REFUSAL_UNREADABLE;
    add_obstacle(carry, NULL);
    return false;
}

/* False when the walk has ended. */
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
        int code = object_open(&below, fd, entry->d_name, O_NOFOLLOW, carry->quick ? RESOLVE_NO_XDEV : 0);
        if (code)
            return code == EXDEV && carry->quick ? give_up(carry) : refuse_unreadable(carry);
        if (!check_below(carry, &below))
            return false;
    }
    return true;
}

static void walk(struct errand *errand)
{
    struct carry *carry = (struct carry *)errand;
    forget_obstacles(carry);
    carry->request = *carry->move;
    buf_set(&carry->from, carry->move->target);
    buf_set(&carry->to, carry->move->second);
    check_below(carry, &carry->directory);
}

static struct carry *carry_new(const struct policy *policy, const struct request *move,
                               const struct object *directory)
{
    struct carry *carry = xmalloc(sizeof *carry);
    *carry = (struct carry){
        .errand = {.run = walk, .destroy = destroy_carry},
        .policy = policy,
        .move = request_copy(move),
        .directory = {fcntl(directory->fd, F_DUPFD_CLOEXEC, 0), directory->id},
        .quick = true,
    };
    walk(&carry->errand);
    carry->quick = false;
    return carry;
}

void carry_add_obstacles(struct task *task, const struct request *move, const struct object *directory)
{
    const struct policy *policy = task->tracer->options.policy;
    struct errand **slot = &task->call.errands[move->facts & FACT_REPEAT ? ERRAND_CARRY_BACK : ERRAND_CARRY];
    struct request whole = *move;
    whole.program = task->process->program->path;

    /* An earlier attempt's walk still counts, because the call has kept the tree lock since. */
    struct carry *carry = (struct carry *)*slot;
    if (!carry || !carry->errand.done || carry->policy != policy || !request_equal(carry->move, &whole) ||
        !identity_same(&carry->directory.id, &directory->id)) {
        errand_release(*slot);
        carry = carry_new(policy, &whole, directory);
        *slot = &carry->errand;
    }
    if (carry->gave_up && !carry->errand.done)
        return;
    for (size_t i = 0; i < carry->count; i++)
        plan_add(task, carry->obstacles[i].request);
    if (!carry->errand.done)
        errand_release(TAKE(*slot));
}
