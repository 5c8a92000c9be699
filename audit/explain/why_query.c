#include "audit/explain/why_query.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/units.h"
#include "policy/util/url.h"

struct why_query why_query_parse(const char *subject)
{
    uint64_t seq = 0;
    struct error ignored;
    if (!subject)
        return (struct why_query){0};
    if (subject[0] == '/')
        return (struct why_query){.path = subject};
    if (number_parse(subject + (subject[0] == '#'), INT64_MAX, &seq, &ignored) == 0 && seq)
        return (struct why_query){.seq = (int64_t)seq};
    return (struct why_query){.name = subject};
}

static bool names_host(const char *name, const char *target)
{
    size_t length = strlen(name) - text_ends_with(name, ".");
    target += target[0] == '[' && name[0] != '[';
    return strncasecmp(target, name, length) == 0 &&
           (!target[length] || target[length] == ']' || strrchr(target, ':') == target + length);
}

/* By its host, its method, or a URL whose path it starts with. */
static bool matches_request(const char *name, const struct request *request)
{
    struct url url = url_split(span_of(name));
    size_t host_length = strcspn(request->target, "/");
    AUTO_FREE char *wanted = xstrndup(url.authority.data, url.authority.length);
    AUTO_FREE char *host = xstrndup(request->target, host_length);
    return text_equal(request_operation_name(request), name) ||
           (names_host(wanted, host) &&
            strncmp(request->target + host_length, url.rest.data, strcspn(url.rest.data, "?")) == 0);
}

static bool matches_name(const char *name, const struct request *request)
{
    if (request->kind == KIND_NETWORK)
        return names_host(name, request->target);
    if (request->kind == KIND_HTTP)
        return matches_request(name, request);
    if (request->kind == KIND_COMMAND)
        return text_equal(path_basename(request->target), name) ||
               (request->second && text_equal(path_basename(request->second), name));
    if (request->kind == KIND_FILE)
        return text_equal(path_basename(request->target), name);
    return text_equal(request->target, name) || text_equal(request_operation_name(request), name);
}

static bool matches_path(const char *path, const struct request *request)
{
    return path &&
           (path_below(request->target, path) || (request->second && path_below(request->second, path)));
}

bool why_query_is_empty(const struct why_query *query)
{
    return !query->seq && !query->path && !query->resolved && !query->name;
}

bool why_query_matches(const struct why_query *query, const struct request *request)
{
    return why_query_is_empty(query) || matches_path(query->path, request) ||
           matches_path(query->resolved, request) || (query->name && matches_name(query->name, request));
}
