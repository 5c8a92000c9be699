/* File requests. Most are one question about one name. Renames, links and symlinks change what names
 * mean, and must not become a way around the rules for other operations. */
#include "policy/decide/judge.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

struct move {
    const struct policy *policy;
    const struct request *request;
    const char *from; /* NULL for a new symlink */
    const char *to;
    struct verdict verdict; /* the strictest so far */
    struct verdict below;   /* the strictest on the names that rules spell out below the new one */
    bool differs;           /* some pattern treats the names below the two ends differently */
    bool uneven;            /* some pattern matches only part of the names below one end */
};

static struct verdict ask(const struct move *move, const char *path, enum operation operation,
                          bool worst_program)
{
    const struct request *request = move->request;
    bool arriving = path != move->from;
    bool is_symlink = request->operation == OP_SYMLINK || (request->facts & FACT_SYMLINK);
    struct path_question question = {
        .path = path,
        .operation = operation,
        .program = request->program,
        .facts = arriving ? request->facts : 0,
        .makes_symlink = path == move->to && is_symlink && operation == request->operation,
        .worst_program = worst_program,
    };
    return judge_name(move->policy, &question);
}

/* Makes the move's verdict at least as strict as this one. A redirect counts as a denial, because one of a
 * rename's two names cannot be sent elsewhere. */
static void hold(struct move *move, struct verdict verdict)
{
    if (verdict.decision == DECISION_REDIRECT)
        verdict.decision = DECISION_DENY;
    move->verdict = verdict_stricter(move->verdict, verdict);
}

static bool is_restriction(struct verdict verdict)
{
    return verdict.rule && !decision_grants(verdict.decision);
}

/* A rule that flags a name flags what is moved there too. */
static void hold_if_restricted(struct move *move, const char *path, enum operation operation)
{
    struct verdict verdict = ask(move, path, operation, false);
    if (is_restriction(verdict) || (verdict.rule && verdict.decision == DECISION_AUDIT))
        hold(move, verdict);
}

/* A move must not open what the old name kept closed. For each operation that the new name allows and the old
 * one does not, the move gets the old name's verdict. A denial by default counts only for reading and
 * writing, because many policies simply never mention chown. */
static void check_gain(struct move *move, const char *from, const char *to, uint32_t operations)
{
    const uint32_t contents = READ_OPERATIONS | BIT(OP_WRITE);
    if (!paths_may_restrict(&move->policy->files, from))
        operations &= decision_grants(move->policy->defaults[DEFAULT_READ]) ? BIT(OP_WRITE) : contents;
    struct move ends = *move;
    ends.from = from;
    ends.to = to;
    for (enum operation operation = 0; operation <= OP_MKNOD; operation++) {
        for (int worst = 0; (operations & BIT(operation)) && worst <= move->policy->files_depend_on_program;
             worst++) {
            struct verdict before = ask(&ends, from, operation, worst);
            /* Under its new name the file could be read without waking the rules that wait for that. */
            if (before.arms && operation == OP_READ && ask(&ends, to, operation, worst).arms != before.arms)
                hold(move, before);
            if (decision_grants(before.decision) || (!before.rule && !(contents & BIT(operation))))
                continue;
            enum decision after = ask(&ends, to, operation, worst).decision;
            if (decision_grants(after) || (after == DECISION_APPROVE && before.decision != after))
                hold(move, before);
        }
    }
}

#define FILE_ACCESSES (BIT(OP_READ) | BIT(OP_WRITE) | BIT(OP_DELETE) | BIT(OP_CHMOD))

static uint32_t accesses_of(const struct request *request)
{
    if (request->facts & FACT_DIRECTORY)
        return BIT(OP_LIST) | BIT(OP_RMDIR) | BIT(OP_CHMOD);
    return request->facts & FACT_SYMLINK ? BIT(OP_DELETE) : FILE_ACCESSES;
}

/* Judges the new name as if the entry were created there. That is skipped for an entry of a moved directory
 * whose old name was just as protected or flagged, since the move then plants nothing new. */
static void check_making(struct move *move, enum operation making)
{
    if (move->request->facts & FACT_CARRIED) {
        struct verdict before = ask(move, move->from, making, false);
        if (is_restriction(before) ||
            (before.decision == DECISION_AUDIT && !is_restriction(ask(move, move->to, making, false))))
            return;
    }
    hold_if_restricted(move, move->to, making);
}

/* Putting something at a name is creating or overwriting it, as far as any rule forbids that. */
static void check_arrival(struct move *move)
{
    uint32_t facts = move->request->facts;
    if (!paths_may_restrict(&move->policy->files, move->to))
        return;
    if (facts & FACT_SYMLINK)
        check_making(move, OP_SYMLINK);
    if (facts & FACT_REPLACES) {
        hold_if_restricted(move, move->to, OP_WRITE);
        hold_if_restricted(move, move->to, facts & FACT_SECOND_DIRECTORY ? OP_RMDIR : OP_DELETE);
    } else {
        check_making(move, facts & FACT_DIRECTORY ? OP_MKDIR : OP_CREATE);
    }
}

struct comparison {
    struct move *move;
    char *from, *to;  /* the move's, each with a slash after it */
    bool *rules_seen; /* by position: those whose exceptions were compared */
};

/* Returns whether the pattern reaches below either end. */
static bool compare_outlooks(const struct comparison *comparison, const struct pattern *pattern,
                             struct outlook *after, bool *differs)
{
    struct outlook before = {.reach = REACH_NONE};
    if (comparison->from)
        pattern_outlook(pattern, comparison->from, &before);
    pattern_outlook(pattern, comparison->to, after);
    *differs = !outlook_equal(&before, after);
    comparison->move->differs |= *differs;
    comparison->move->uneven |= before.reach == REACH_SOME || after->reach == REACH_SOME;
    return before.reach != REACH_NONE || after->reach != REACH_NONE;
}

static void compare_below(const struct index_entry *entry, void *context)
{
    const struct comparison *comparison = context;
    struct move *move = comparison->move;
    struct outlook after;
    bool differs = false, reaches = compare_outlooks(comparison, entry->pattern, &after, &differs);
    if (differs && after.named && decision_is_notable(entry->rule->decision)) {
        AUTO_BUF struct buf name = {0};
        pattern_sample_below(entry->pattern, comparison->to, &after, &name);
        struct verdict verdict = ask(move, name.data, OP_CREATE, false);
        /* Patterns come in no particular order. Of equal verdicts, the earliest rule is the one to show. */
        if (verdict.rule && (!move->below.rule || verdict.rule->position < move->below.rule->position))
            move->below = verdict_stricter(verdict, move->below);
        else if (verdict.rule)
            move->below = verdict_stricter(move->below, verdict);
    }
    if (!reaches || !move->from || comparison->rules_seen[entry->rule->position])
        return;
    comparison->rules_seen[entry->rule->position] = true;
    for (size_t i = 0; i < entry->rule->exceptions.count; i++)
        compare_outlooks(comparison, &entry->rule->exceptions.items[i].pattern, &after, &differs);
}

static void compare_patterns_at(struct comparison *comparison, const char *end)
{
    struct move *move = comparison->move;
    index_visit(&move->policy->files, end, true, compare_below, comparison);
    if (decision_is_notable(move->below.decision))
        hold(move, move->below);
}

/* A directory or a symlink brings names below it along. */
static void check_below(struct move *move)
{
    const struct request *request = move->request;
    AUTO_FREE char *old_directory = move->from ? outlook_directory(move->from) : NULL;
    AUTO_FREE char *new_directory = outlook_directory(move->to);
    AUTO_FREE bool *rules_seen = xcalloc(move->policy->rules[KIND_FILE].count + 1, sizeof *rules_seen);
    struct comparison comparison = {move, old_directory, new_directory, rules_seen};
    compare_patterns_at(&comparison, move->to);
    if (!move->from || !(request->facts & FACT_DIRECTORY) || (request->facts & FACT_CARRIED))
        return;
    compare_patterns_at(&comparison, move->from);
    if (!move->differs || move->verdict.decision == DECISION_DENY)
        return;
    /* This name stands for all that no pattern singles out. */
    AUTO_BUF struct buf from = {0};
    AUTO_BUF struct buf to = {0};
    buf_printf(&from, "%s/\x01", move->from);
    buf_printf(&to, "%s/\x01", move->to);
    check_gain(move, from.data, to.data, FILE_ACCESSES | BIT(OP_LIST));
    hold_if_restricted(move, to.data, OP_CREATE);
    if (move->uneven && move->verdict.decision != DECISION_DENY)
        move->verdict.inquiry = INQUIRY_WALK;
}

static struct verdict judge_move(const struct policy *policy, const struct request *request)
{
    struct move move = {.policy = policy, .request = request, .from = request->target, .to = request->second};
    move.verdict = verdict_of_reason(DEFAULT_WRITE, DECISION_ALLOW);
    if (!(request->facts & FACT_CARRIED)) {
        move.verdict = ask(&move, move.from, request->operation, false);
        if (move.verdict.decision == DECISION_REDIRECT)
            move.verdict.decision = DECISION_DENY;
        hold(&move, ask(&move, move.to, request->operation, false));
    }
    check_arrival(&move);
    check_gain(&move, move.from, move.to, accesses_of(request));
    if (request->facts & (FACT_DIRECTORY | FACT_SYMLINK))
        check_below(&move);
    return move.verdict;
}

static struct verdict judge_symlink(const struct policy *policy, const struct request *request)
{
    struct move move = {.policy = policy, .request = request, .to = request->target};
    move.verdict = ask(&move, move.to, OP_SYMLINK, false);
    if (move.verdict.decision == DECISION_REDIRECT)
        return move.verdict;
    hold_if_restricted(&move, move.to, OP_CREATE);
    check_below(&move);
    return move.verdict;
}

/* On a create, FACT_INERT_CONFIG means that the file stays empty: a program that merely takes
 * bubblewrap's name gains nothing. */
static bool makes_mount_point(const struct request *request)
{
    return request->operation == OP_CREATE && (request->facts & FACT_INERT_CONFIG) && request->program &&
           text_equal(path_basename(request->program), "bwrap");
}

static struct verdict judge_operation(const struct policy *policy, const struct request *request)
{
    if (request_new_name(request))
        return judge_move(policy, request);
    if (request->operation == OP_SYMLINK)
        return judge_symlink(policy, request);
    struct path_question question = {.path = request->target,
                                     .operation = request->operation,
                                     .program = request->program,
                                     .facts = request->facts |
                                              (makes_mount_point(request) ? FACT_MOUNT_POINT : 0)};
    struct verdict verdict = judge_name(policy, &question);
    /* After a redirect, it is the other file that is read. */
    if ((request->facts & FACT_ALSO_READS) && verdict.decision != DECISION_REDIRECT) {
        question.operation = OP_READ;
        verdict = verdict_stricter(verdict, judge_name(policy, &question));
    }
    return verdict;
}

/* git replaces its config by a rename, and libgit2 first creates it empty. */
static bool may_be_inert(const struct request *request)
{
    const uint32_t ruled_out = FACT_INERT_CONFIG | FACT_ROUTINE_CONFIG | FACT_DIRECTORY | FACT_SYMLINK |
                               FACT_SPECIAL | FACT_CARRIED | FACT_EXCHANGE;
    return (request->operation == OP_RENAME || request->operation == OP_CREATE) &&
           !(request->facts & ruled_out);
}

struct verdict judge_file(const struct policy *policy, const struct request *request)
{
    struct verdict verdict = judge_operation(policy, request);
    /* When a create is let through because the file stays empty, the caller gets a descriptor that cannot
     * write. That is worth it to avoid a denial. To avoid a mere flag, it is done only for a sandbox's mount
     * point. */
    uint32_t lifting = verdict.decision == DECISION_AUDIT && request->operation == OP_CREATE
                           ? FACT_MOUNT_POINT
                           : FACT_INERT_CONFIG | FACT_MOUNT_POINT;
    if ((verdict.decision != DECISION_DENY && verdict.decision != DECISION_AUDIT) || !verdict.rule ||
        !(verdict.rule->unless & lifting) || !may_be_inert(request))
        return verdict;
    struct request inert = *request;
    inert.facts |= FACT_INERT_CONFIG;
    enum decision otherwise = judge_operation(policy, &inert).decision;
    if (otherwise != DECISION_DENY && otherwise != verdict.decision)
        verdict.inquiry = INQUIRY_GIT_CONFIG;
    return verdict;
}
