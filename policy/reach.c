#include "policy/reach.h"

#include "policy/model.h"
#include "policy/util/text.h"

enum reach policy_file_pattern_reach(const struct policy *policy, size_t index, const char *directory)
{
    const struct index_entry *entry = &policy->files.entries[index];
    if (!path_below(directory, entry->base) && !path_below(entry->base, directory))
        return REACH_NONE;
    struct outlook outlook;
    AUTO_FREE char *start = outlook_directory(directory);
    pattern_outlook(entry->pattern, start, &outlook);
    return outlook.reach;
}
