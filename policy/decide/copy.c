#include "policy/copy.h"

#include "policy/decide/judge.h"
#include "policy/util/text.h"

const char *policy_copy_kind(const struct policy *policy, const struct request *request,
                             const struct verdict *verdict)
{
    const uint32_t no_plain_file = FACT_DIRECTORY | FACT_SYMLINK | FACT_SPECIAL | FACT_MISSING;
    if (!verdict->rule || !(verdict->rule->unless & FACT_SETTINGS_COPY) ||
        decision_grants(verdict->decision) || request->kind != KIND_FILE || request->operation != OP_READ ||
        (request->facts & no_plain_file))
        return NULL;
    /* In a repository of dotfiles, git would commit the copy in place of the file. */
    if (request->program && text_equal(path_basename(request->program), "git"))
        return NULL;
    struct request copy = *request;
    copy.facts |= FACT_SETTINGS_COPY;
    if (!decision_grants(policy_decide(policy, &copy).decision))
        return NULL;
    const struct strv *words = &verdict->rule->written[FIELD_UNLESS];
    for (size_t i = 0; i < words->count; i++)
        if (text_after(words->items[i], "harmless_"))
            return text_after(words->items[i], "harmless_");
    return NULL;
}
