/* An OpenShell endpoint's `access`, `rules` and `deny_rules`. */
#include "policy/import/openshell.h"

#include "policy/util/alloc.h"
#include "policy/util/text.h"

static const char *text_of(const struct yaml_value *map, const char *key)
{
    const struct yaml_value *value = import_get(map, key);
    return value ? value->text : "";
}

bool openshell_limits_requests(const struct yaml_value *endpoint)
{
    const char *access = text_of(endpoint, "access");
    return import_get(endpoint, "rules") || import_get(endpoint, "deny_rules") ||
           import_get(endpoint, "path") || (*access && !text_equal(access, "full")) ||
           text_equal(text_of(endpoint, "protocol"), "mcp");
}

static void add_rule(const struct openshell_endpoint *endpoint, const char *suffix,
                     const struct strv *methods, const char *path, const char *decision, struct buf *out)
{
    AUTO_FREE char *name = xasprintf("%s-%s", endpoint->name, suffix);
    AUTO_STRV struct strv paths = {0};
    AUTO_BUF struct buf glob = {0};
    /* OpenShell's manual lets one star cross a slash, and its code does not. A limit gets the wider reading.
     */
    for (const char *at = path; *at; at++) {
        bool widen =
            *at == '*' && at[1] != '*' && (at == path || at[-1] != '*') && !text_equal(decision, "allow");
        buf_printf(&glob, "%s%c", widen ? "*" : *at == '$' ? "\\" : "", *at);
    }
    if (*path && !text_equal(path, "**") && !text_equal(path, "/**"))
        strv_add_owned(&paths, xasprintf("%s%s", *path == '/' ? "" : "/", glob.data));
    import_add_rule(out, &(struct import_rule){name, .domains = &endpoint->hosts, .ports = &endpoint->ports,
                                               .methods = methods, .paths = &paths, .flag = "descendants",
                                               .programs = endpoint->binaries, .decision = decision});
}

/* The narrower of an endpoint's path and its rule's, or NULL if neither is plainly within the other. */
static const char *narrower(const char *outer, const char *inner)
{
    if (text_equal(inner, "**") || text_equal(inner, "/**"))
        return outer;
    bool within = text_ends_with(outer, "**") && strncmp(outer, inner, strlen(outer) - 2) == 0;
    return !*outer || within || text_equal(outer, inner) ? inner : NULL;
}

static int convert_rules(const struct openshell_endpoint *endpoint, const struct yaml_value *list,
                         const char *decision, struct buf *out, struct import *import, struct error *err)
{
    bool allows = text_equal(decision, "allow");
    for (size_t i = 0; i < yaml_length(list); i++) {
        const struct yaml_value *item = yaml_item(list, i), *rule = allows ? yaml_get(item, "allow") : item;
        const char *method = text_of(rule, "method"), *path = text_of(rule, "path");
        if (!*method || !*path)
            return yaml_fail(item, err, "a rule needs a method and a path%s", allows ? " under allow" : "");
        if (allows)
            path = narrower(text_of(endpoint->map, "path"), path);
        if (rule->count > 2 || !path)
            import_lose(import, item, "a rule of %s depends on more than a method and one path, so it %s",
                        endpoint->name, allows ? "allows nothing" : "holds for every query");
        if (allows && (rule->count > 2 || !path))
            continue;
        AUTO_STRV struct strv methods = {0};
        AUTO_FREE char *suffix = xasprintf("%s-%zu", allows ? "allow" : "deny", i + 1);
        strv_add(&methods, method);
        if (strcasecmp(method, "GET") == 0)
            strv_add(&methods, "HEAD");
        add_rule(endpoint, suffix, &methods, path, decision, out);
    }
    return 0;
}

static int convert_access(const struct openshell_endpoint *endpoint, struct buf *out, struct error *err)
{
    static const char *const names[] = {"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH"};
    static const size_t counts[] = {3, 6, 0};
    const struct yaml_value *access = import_get(endpoint->map, "access");
    AUTO_STRV struct strv methods = {0};
    int preset = 0;
    if (yaml_choice(access, YAML_WORDS("read-only", "read-write", "full"), &preset, err) < 0)
        return -1;
    for (size_t i = 0; i < counts[preset]; i++)
        strv_add(&methods, names[i]);
    if (access)
        add_rule(endpoint, access->text, &methods, text_of(endpoint->map, "path"), "allow", out);
    return 0;
}

int openshell_convert_requests(const struct openshell_endpoint *endpoint, struct buf stages[STAGE_COUNT],
                               bool *open, struct import *import, struct error *err)
{
    const struct yaml_value *map = endpoint->map;
    const char *protocol = text_of(map, "protocol");
    int enforced = 0;
    if (!openshell_limits_requests(map)) {
        add_rule(endpoint, "any", NULL, "", "allow", &stages[STAGE_REST_AUDITED]);
        return 0;
    }
    if (yaml_choice(import_get(map, "enforcement"), YAML_WORDS("audit", "enforce"), &enforced, err) < 0)
        return -1;
    if ((*protocol && strcasecmp(protocol, "rest") != 0) || !endpoint->hosts.count) {
        *open = !enforced;
        import_lose(import, map, "the limits of %s need a host and protocol: rest, so it %s", endpoint->name,
                    enforced ? "stays closed" : "is open and not audited");
        return 0;
    }
    if (!import_get(map, "enforcement"))
        import_lose(import, map,
                    "%s has no `enforcement: enforce`, so its limits only flag requests, as in OpenShell",
                    endpoint->name);
    const char *refusal = enforced ? "deny" : "audit";
    struct buf *allowed = &stages[enforced ? STAGE_ALLOWED : STAGE_AUDITED];
    if (convert_rules(endpoint, import_get(map, "deny_rules"), refusal,
                      &stages[enforced ? STAGE_DENIED : STAGE_AUDITED], import, err) < 0 ||
        convert_rules(endpoint, import_get(map, "rules"), "allow", allowed, import, err) < 0 ||
        convert_access(endpoint, allowed, err) < 0)
        return -1;
    add_rule(endpoint, "rest", NULL, "", refusal, &stages[enforced ? STAGE_REST_DENIED : STAGE_REST_AUDITED]);
    return 0;
}
