#include "cli/run/settings.h"

#include "audit/settings/copy.h"
#include "policy/copy.h"

bool settings_make_copy(const char *kind, const char *path, struct buf *out)
{
    return settings_copy_file(kind, path, out) != COPY_FAILED;
}

bool settings_make_whole_copy(const char *kind, const char *path, struct buf *out)
{
    return settings_copy_file(kind, path, out) == COPY_WHOLE;
}

int settings_without_copies(const struct policy *policy, struct strv *readable, struct error *why)
{
    for (size_t i = 0, count = policy_file_pattern_count(policy); i < count; i++) {
        struct file_pattern pattern = policy_file_pattern_at(policy, i);
        if (pattern.shape != SHAPE_EXACT || pattern.decision != DECISION_DENY)
            continue;
        const struct request request = {.kind = KIND_FILE, .operation = OP_READ, .target = pattern.prefix};
        struct verdict verdict = policy_decide(policy, &request);
        const char *kind = policy_copy_kind(policy, &request, &verdict);
        AUTO_BUF struct buf copy = {0};
        enum copy_result result = kind ? settings_copy_file(kind, pattern.prefix, &copy) : COPY_FAILED;
        if (result == COPY_PARTIAL)
            return error_set(why, 0, "%s is read through a copy, unless its tool's --with bundle opens it",
                             pattern.prefix);
        if (result == COPY_WHOLE)
            strv_add_unique(readable, pattern.prefix);
    }
    return 0;
}
