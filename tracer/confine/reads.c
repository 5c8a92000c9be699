/* --fast: the policy's read rules as a Landlock ruleset. Landlock only grants, so a denied path is cut
 * out by granting its siblings and those of its ancestors. A directory that is split in this way must
 * gain no entries from the session, because they could not be read. */
#include "tracer/confine/wall.h"

#include "policy/memory.h"
#include "policy/reach.h"
#include "policy/util/alloc.h"
#include "policy/util/path.h"
#include "policy/util/text.h"

#include <sys/stat.h>

#define OPERATION(operation) (UINT32_C(1) << (operation))
#define NAMING_FILES (OPERATION(OP_CREATE) | OPERATION(OP_RENAME) | OPERATION(OP_LINK))

/* Names that no rule spells out, to ask what holds for any name. */
#define ANY_NAME "\1"
#define ANY_DEEP_NAME "\1/\1/\1/\1/\1/\1/\1/\1"

enum {
    MAX_ENTRIES = 20000
};

/* What reading can come to. */
enum fate {
    ALLOWED = 1,
    DENIED = 2,
    SUPERVISED = 4
};

struct survey {
    unsigned fates;      /* of enum fate */
    const char *first;   /* the first rule that applies */
    const char *culprit; /* the first rule that does not simply allow */
};

struct planner {
    const struct policy *policy;
    struct file_pattern *patterns;
    size_t count;
    size_t entries;
    struct strv readable;
    struct strv missing;
    struct strv expected; /* the missing directories that were planned for */
    struct error *why;
};

static enum fate fate_of(enum decision decision)
{
    if (decision == DECISION_ALLOW || decision == DECISION_SOFT_DELETE)
        return ALLOWED;
    return decision == DECISION_DENY ? DENIED : SUPERVISED;
}

static struct verdict decide(const struct planner *planner, enum operation operation, const char *path)
{
    struct request request = {.kind = KIND_FILE, .operation = operation, .target = path};
    return policy_decide(planner->policy, &request);
}

static struct verdict decide_any(const struct planner *planner, enum operation operation,
                                 const char *directory)
{
    AUTO_FREE char *path = path_child(directory, ANY_NAME);
    return decide(planner, operation, path);
}

static void survey_add(struct survey *survey, enum fate fate, const char *rule)
{
    survey->fates |= fate;
    if (!survey->first)
        survey->first = rule;
    if (fate != ALLOWED && !survey->culprit)
        survey->culprit = rule;
}

static bool is_lifted(const struct file_pattern *pattern, const char *granted)
{
    return granted && pattern->shape != SHAPE_PATTERN && path_below(granted, pattern->prefix);
}

/* Which verdicts reading can get below the directory. It errs towards too many, which only makes the planner
 * look closer. */
static struct survey survey_below(const struct planner *planner, const char *directory)
{
    struct survey survey = {0};
    for (size_t i = 0; i < policy_protection_count(planner->policy); i++) {
        struct protection protection = policy_protection_at(planner->policy, i);
        if (protection.hidden && path_below(directory, protection.path))
            return (struct survey){.fates = DENIED};
        if (protection.hidden && path_below(protection.path, directory))
            survey_add(&survey, DENIED, "self-protection");
    }

    enum fate rest = fate_of(policy_default(planner->policy, KIND_FILE, OP_READ));
    const char *granted = NULL; /* the narrowest grant around the directory */
    for (size_t i = 0; i < planner->count; i++) {
        const struct file_pattern *pattern = &planner->patterns[i];
        if (!(pattern->operations & OPERATION(OP_READ)) || is_lifted(pattern, granted))
            continue;
        enum reach reach = policy_file_pattern_reach(planner->policy, i, directory);
        bool whole = reach == REACH_ALL && !pattern->conditional;
        if (whole && pattern->yields) {
            granted = pattern->prefix;
            rest = fate_of(pattern->decision);
        } else if (reach != REACH_NONE) {
            survey_add(&survey, fate_of(pattern->decision), rule_describe(pattern->rule).name);
            if (whole) {
                rest = fate_of(pattern->decision);
                break;
            }
        }
    }
    survey_add(&survey, rest, "default");

    /* The decide function has the last word. */
    struct verdict sample = decide_any(planner, OP_READ, directory);
    survey_add(&survey, fate_of(sample.decision), sample.rule_name);
    return survey;
}

static bool is_uniform(struct survey survey)
{
    return survey.fates == ALLOWED || survey.fates == DENIED;
}

static int plan_directory(struct planner *planner, const char *directory);

/* Looks at a grant of new entries in a split directory. A missing directory can be made in advance. */
static int plan_growth(struct planner *planner, const struct file_pattern *pattern, const char *directory)
{
    const char *rest = path_below(pattern->prefix, directory);
    if (!rest || pattern->decision == DECISION_DENY || (!*rest && pattern->shape != SHAPE_PATTERN))
        return 0;
    size_t length = strlen(pattern->prefix) - strlen(*rest ? strchrnul(rest + 1, '/') : rest);
    AUTO_FREE char *entry = xstrndup(pattern->prefix, length);
    struct stat found;
    bool exists = lstat(entry, &found) == 0;
    bool is_last = pattern->prefix[length] == '\0';
    bool names_file = is_last && pattern->shape == SHAPE_EXACT && (pattern->operations & NAMING_FILES);
    bool is_file = exists ? is_last && S_ISREG(found.st_mode) : names_file;
    /* The built-in policies name only lock and journal files there, which their tools can do without. */
    is_file &= !text_after(rule_describe(pattern->rule).source, "built-in ");

    if ((pattern->operations & NAMING_FILES) &&
        (!*rest || (is_file && decide(planner, OP_READ, entry).decision != DECISION_DENY)))
        return error_set(planner->why, 0,
                         "rule %s lets files be made in %s, which holds unreadable paths too",
                         rule_describe(pattern->rule).name, directory);
    if (exists || names_file || strv_contains(&planner->expected, entry))
        return 0;
    /* One that the session may not make can still be made for it before it starts: a private home. */
    strv_add(&planner->expected, entry);
    if (decide(planner, OP_MKDIR, entry).decision != DECISION_DENY)
        strv_add(&planner->missing, entry);
    return plan_directory(planner, entry);
}

static int plan_file(struct planner *planner, const char *path)
{
    for (size_t i = 0; i < planner->count; i++) {
        const struct file_pattern *pattern = &planner->patterns[i];
        if (pattern->conditional && (pattern->operations & OPERATION(OP_READ)) &&
            path_below(path, pattern->prefix))
            return error_set(planner->why, 0, "rule %s puts conditions on reading %s",
                             rule_describe(pattern->rule).name, path);
    }
    struct verdict verdict = decide(planner, OP_READ, path);
    if (fate_of(verdict.decision) == SUPERVISED)
        return error_set(planner->why, 0, "rule %s must see each read of %s", verdict.rule_name, path);
    if (fate_of(verdict.decision) == ALLOWED)
        strv_add(&planner->readable, path);
    return 0;
}

static unsigned entry_type(const struct dirent *entry, const char *path)
{
    struct stat found;
    return entry->d_type == DT_UNKNOWN && lstat(path, &found) == 0 ? IFTODT(found.st_mode) : entry->d_type;
}

static int plan_entries(struct planner *planner, const char *directory)
{
    AUTO_DIR DIR *listing = opendir(directory);
    if (!listing) {
        int cause = errno;
        /* Below a directory that cannot even be searched there is nothing to grant. */
        return access(directory, X_OK) < 0 ? 0 : error_set(planner->why, cause, "cannot list %s", directory);
    }
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        if (++planner->entries > MAX_ENTRIES)
            return error_set(planner->why, 0, "%s has too many entries to grant one by one", directory);
        AUTO_FREE char *path = path_child(directory, entry->d_name);
        unsigned type = entry_type(entry, path);
        if (type != DT_LNK && (type == DT_DIR ? plan_directory : plan_file)(planner, path) < 0)
            return -1;
    }
    return 0;
}

static int plan_directory(struct planner *planner, const char *directory)
{
    struct survey survey = survey_below(planner, directory);
    if (survey.fates == ALLOWED)
        strv_add(&planner->readable, directory);
    if (is_uniform(survey))
        return 0;

    AUTO_FREE char *deep = path_child(directory, ANY_DEEP_NAME);
    struct survey anywhere = survey_below(planner, deep);
    if (!is_uniform(anywhere))
        return error_set(planner->why, 0, "Landlock cannot express rule %s", anywhere.first);
    if (path_below(directory, "/proc") ||
        decide_any(planner, OP_CREATE, directory).decision != DECISION_DENY ||
        decide_any(planner, OP_MKDIR, directory).decision != DECISION_DENY)
        return error_set(planner->why, 0, "rule %s restricts reading below %s, where new files can appear",
                         survey.culprit, directory);

    for (size_t i = 0; i < planner->count; i++)
        if ((planner->patterns[i].operations & (NAMING_FILES | OPERATION(OP_MKDIR))) &&
            plan_growth(planner, &planner->patterns[i], directory) < 0)
            return -1;
    return plan_entries(planner, directory);
}

int wall_plan_reads(struct wall *wall, const struct policy *policy, struct error *why)
{
    const char *remembering = policy_memory_needs_reads(policy);
    if (remembering)
        return error_set(why, 0, "`after` depends on reads under rule %s", remembering);
    size_t count = policy_file_pattern_count(policy);
    AUTO_FREE struct file_pattern *patterns = xcalloc(count + 1, sizeof *patterns);
    for (size_t i = 0; i < count; i++)
        patterns[i] = policy_file_pattern_at(policy, i);

    struct planner planner = {.policy = policy, .patterns = patterns, .count = count, .why = why};
    int result = plan_directory(&planner, "/");
    strv_free(&planner.expected);
    if (result < 0) {
        strv_free(&planner.readable);
        strv_free(&planner.missing);
        return -1;
    }
    wall->restricts_reading = true;
    wall->readable = planner.readable;
    wall->missing = planner.missing;
    return 0;
}
