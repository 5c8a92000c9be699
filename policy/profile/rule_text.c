#include "policy/profile/rule_text.h"

#include "policy/glob.h"
#include "policy/policy.h"
#include "policy/util/alloc.h"
#include "policy/util/yaml.h"

#include <string.h>

void rule_text_pattern(struct strv *out, const char *prefix, const char *rest)
{
    struct buf pattern = {0};
    glob_escape(prefix, &pattern);
    buf_add_str(&pattern, rest);
    strv_add_owned(out, buf_take(&pattern));
}

void rule_text_parents(struct strv *out, const char *path)
{
    for (const char *slash = path; slash && (slash = strchr(slash + 1, '/'));) {
        AUTO_FREE char *parent = xstrndup(path, (size_t)(slash - path));
        rule_text_pattern(out, parent, "");
    }
}

void rule_text_list(struct buf *out, const char *key, const struct strv *items)
{
    buf_printf(out, "  %s:\n", key);
    for (size_t i = 0; i < items->count; i++) {
        buf_add_str(out, "  - ");
        yaml_quote(items->items[i], out);
        buf_add_char(out, '\n');
    }
}

/* Exact paths where the executables were found: any program can be given the agent's name. */
void rule_text_own_programs(const struct profile *profile, struct strv *out)
{
    for (size_t i = 0; i < profile->executables.count; i++)
        rule_text_pattern(out, profile->executables.items[i], "");
    for (size_t i = 0; !profile->executables.count && i < profile->executable_names.count; i++)
        strv_add_owned(out, xasprintf("**/%s", profile->executable_names.items[i]));
}

int rule_text_apply(const struct profile *profile, const struct buf *text, struct policy *policy,
                    struct error *err)
{
    AUTO_FREE char *source = xasprintf("profile %s", profile->name);
    return text->length ? policy_add_text(policy, source, text->data, text->length, err) : 0;
}
