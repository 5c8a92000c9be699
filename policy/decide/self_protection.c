#include "policy/decide/judge.h"
#include "policy/util/text.h"

static bool is_within(const struct protection *protection, const char *path)
{
    static const char *const side_files[] = {"-wal",   "-shm",  "-journal", "-spool",
                                             ".spool", "-lock", ".lock"};
    const char *rest = text_after(path, protection->path);
    if (!rest)
        return false;
    for (size_t i = 0; protection->side_files && i < COUNT_OF(side_files); i++) {
        if (text_equal(rest, side_files[i]))
            return true;
    }
    return *rest == '\0' || *rest == '/';
}

static bool violates(const struct protection *protection, const struct request *request, const char *path)
{
    const uint32_t reshaping =
        BIT(OP_RENAME) | BIT(OP_DELETE) | BIT(OP_RMDIR) | BIT(OP_SYMLINK) | BIT(OP_LINK);
    const uint32_t harmless = READ_OPERATIONS | BIT(OP_EXEC) | OUTGOING_OPERATIONS;
    if (!protection->hidden && (harmless & BIT(request->operation)))
        return false;
    return is_within(protection, path) ||
           ((reshaping & BIT(request->operation)) && path[0] == '/' && path_below(protection->path, path));
}

/* The supervisor checks a staged file's contents and then renames it, so nothing may change it in between. */
static bool changes_staged_file(const struct request *request, const char *path)
{
    return request->kind == KIND_FILE && !((READ_OPERATIONS | BIT(OP_DELETE)) & BIT(request->operation)) &&
           strncasecmp(path_basename(path), POLICY_STAGED_PREFIX, strlen(POLICY_STAGED_PREFIX)) == 0;
}

bool violates_self_protection(const struct policy *policy, const struct request *request)
{
    if (request->kind != KIND_FILE && request->kind != KIND_UNIX && request->kind != KIND_COMMAND)
        return false;
    const char *new_name = request_new_name(request);
    if (changes_staged_file(request, request->target) || (new_name && changes_staged_file(request, new_name)))
        return true;
    for (size_t i = 0; i < policy->protection_count; i++) {
        const struct protection *protection = &policy->protections[i];
        if (violates(protection, request, request->target) ||
            (new_name && violates(protection, request, new_name)))
            return true;
    }
    return false;
}
