/* Other spellings of a name, which matter where a file system folds case.
 *
 * A rule denies secrets/, and a program opens SECRETS/k. On most file systems that is another file, but on
 * vfat it is the same one. The policy cannot tell which, so it names the spellings that its rules would
 * restrict. The tracer finds out whether one of them reaches the same file, and then sets FACT_FOLDS_CASE.
 * With that fact, a request gets the strictest verdict of all its spellings. Rules that allow are only
 * matched exactly. */
#pragma once

#include "policy/request.h"
#include "policy/util/strv.h"

struct policy;

/* Adds those other spellings of `path`, one of the request's names, that some restriction matches. For nearly
 * every name there is none, which is found out quickly. Each has as many components as `path`. */
void policy_respell(const struct policy *policy, const struct request *request, const char *path,
                    struct strv *out);

/* Moving a directory to .GIT, or making a symlink of that name, also makes .git/hooks. For any other request,
 * the spellings depend only on its kind and the path. */
bool request_brings_names_below(const struct request *request);
