/* Finds a layer's text, follows its `extends`, and merges its rules into the policy. */
#include "policy/load/load.h"
#include "policy/profile.h"
#include "policy/util/alloc.h"
#include "policy/util/resource.h"
#include "policy/util/suggest.h"
#include "policy/util/text.h"

#include <strings.h>

#define BUILTIN_FOLDER "policy/data/builtin/"
#define BUNDLE_FOLDER "policy/data/bundles/"

/* A layer that is being added, and the one that extends it. */
struct layer {
    const char *identity; /* "built-in NAME" or a resolved path; NULL for a text */
    bool is_file;
    const struct layer *child;
};

static void list_resources(const char *folder, struct strv *out)
{
    for (const struct resource *resource = resources; resource->name; resource++) {
        const char *name = text_after(resource->name, folder);
        if (name)
            strv_add_owned(out, xstrndup(name, strcspn(name, ".")));
    }
}

void policy_list_builtins(struct strv *out)
{
    list_resources(BUILTIN_FOLDER, out);
}

void policy_list_bundles(struct strv *out)
{
    list_resources(BUNDLE_FOLDER, out);
}

static const char *find_resource(const char *folder, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s%s.yaml", folder, name);
    for (const struct resource *resource = resources; resource->name; resource++) {
        if (strcasecmp(resource->name, path) == 0)
            return resource->text;
    }
    return NULL;
}

static int fail_unknown(const char *what, const char *folder, const char *name, struct error *err)
{
    AUTO_STRV struct strv names = {0};
    list_resources(folder, &names);
    const char *closest = suggest_closest(name, (const char *const *)names.items, names.count);
    AUTO_FREE char *all = strv_join(&names, ", ");
    if (closest)
        return error_set(err, 0, "no %s is called \"%s\"; did you mean \"%s\"? The built-in ones are %s",
                         what, name, closest, all);
    return error_set(err, 0, "no %s is called \"%s\"; the built-in ones are %s", what, name, all);
}

static size_t first_granting(const struct rule_list *list)
{
    size_t position = 0;
    while (position < list->count &&
           (list->items[position]->is_grant || !decision_grants(list->items[position]->decision)))
        position++;
    return position;
}

/* Replaces each rule of `base` by the added rule of the same name, and leaves NULL in `added`. Untrusted and
 * mandatory rules are never replaced. They stand first, so an allowing rule that took their place would come
 * before every denial. */
static void replace_known(struct rule_list *base, struct rule_list *added)
{
    struct map known = {0};
    for (size_t i = base->count; added->count > 0 && i-- > 0;) {
        if (!base->items[i]->is_untrusted && !rule_is_mandatory(base->items[i]))
            map_entry_str(&known, base->items[i]->name)->value = &base->items[i];
    }
    for (size_t i = 0; i < added->count; i++) {
        struct rule **place = map_remove(&known, added->items[i]->name, strlen(added->items[i]->name));
        if (place) {
            rule_free(*place);
            *place = TAKE(added->items[i]);
        }
    }
    map_free(&known, NULL);
}

static void merge_rules(struct rule_list *base, struct rule_list *added, bool append)
{
    append |= base->count == 0;
    size_t position = append ? base->count : first_granting(base), top = 0;
    replace_known(base, added);
    for (size_t i = 0; i < added->count; i++) {
        struct rule *rule = TAKE(added->items[i]);
        if (!rule)
            continue;
        /* A grant can lift only the denials below it. */
        rule_list_insert(base, rule->is_grant && !append ? top++ : position, rule);
        position++;
    }
}

static void discard_rules(struct rule_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        rule_free(list->items[i]);
    free(list->items);
}

/* A rule that comes back from a record keeps the origin that it had in the session. */
static void restore_origin(const struct policy *policy, struct rule *rule)
{
    AUTO_FREE char *key = xasprintf("%s %s", rule_section_keys[rule->kind], rule->name);
    const char *origin = map_get_str(&policy->origins, key);
    if (!origin)
        return;
    char *source = NULL;
    rule->line = (unsigned)strtoul(origin, &source, 10);
    free(rule->source);
    rule->source = xstrdup(source + (*source == ' '));
}

static int read_section(struct policy *policy, enum request_kind kind, const struct yaml_value *document,
                        struct rule_list *out, struct error *err)
{
    const struct yaml_value *section = yaml_get(document, rule_section_keys[kind]);
    if (policy_rule_count(policy) + yaml_length(section) > POLICY_MAX_RULES)
        return yaml_fail(section ?: document, err, "more than %d rules", POLICY_MAX_RULES);
    if (http_services_read_rules(policy, kind, yaml_get(document, "http_services"), out, err) < 0)
        return -1;
    for (size_t i = 0; i < yaml_length(section); i++) {
        if (rule_read(policy, kind, yaml_item(section, i), ARRAY_PUSH(out->items, out->count), err) < 0)
            return -1;
    }
    return 0;
}

static int add_named(struct policy *policy, const char *name, const struct yaml_value *mention,
                     const struct layer *child, struct error *err);

static int add_document(struct policy *policy, const struct yaml_value *document, const struct layer *layer,
                        struct error *err)
{
    static const char *const merge_modes[] = {"insert", "append", NULL};
    const struct yaml_value *bases = yaml_get(document, "extends");
    for (size_t i = 0; i < yaml_length(bases); i++) {
        const char *name = "";
        if (yaml_text(yaml_item(bases, i), &name, err) < 0 ||
            add_named(policy, name, yaml_item(bases, i), layer, err) < 0)
            return -1;
    }
    int append = 0;
    if (settings_read(policy, document, err) < 0 ||
        yaml_choice(yaml_get(document, "merge"), merge_modes, &append, err) < 0)
        return -1;
    for (enum request_kind kind = 0; kind < RULE_KIND_COUNT; kind++) {
        CLEANUP(discard_rules) struct rule_list added = {0};
        if (read_section(policy, kind, document, &added, err) < 0)
            return -1;
        for (size_t i = 0; policy->recorded && !layer->identity && i < added.count; i++)
            restore_origin(policy, added.items[i]);
        merge_rules(&policy->rules[kind], &added, append);
    }
    if (layer->identity)
        strv_add_unique(&policy->layers, layer->identity);
    return 0;
}

static int add_text(struct policy *policy, const char *source, const char *text, size_t length,
                    const struct layer *layer, struct error *err)
{
    AUTO_YAML struct yaml_file *file = NULL;
    const struct yaml_value *document = NULL;
    if (yaml_parse(source, text, length, &file, err) < 0 || yaml_root(file, &document, err) < 0)
        return -1;
    return add_document(policy, document, layer, err);
}

static int check_ancestry(const struct layer *layer, const struct yaml_value *mention, struct error *err)
{
    unsigned depth = 0;
    for (const struct layer *child = layer->child; child; child = child->child) {
        if (child->identity && text_equal(child->identity, layer->identity))
            return yaml_fail(mention, err, "extends forms a cycle: %s extends itself", layer->identity);
        if (++depth > POLICY_MAX_EXTENDS_DEPTH)
            return yaml_fail(mention, err, "extends goes deeper than %d levels", POLICY_MAX_EXTENDS_DEPTH);
    }
    return 0;
}

/* `mention` is the `extends` entry that asks for the file, or NULL. */
static int add_file(struct policy *policy, const char *path, const struct yaml_value *mention,
                    const struct layer *child, struct error *err)
{
    AUTO_FREE char *resolved = realpath(path, NULL);
    struct layer layer = {.identity = resolved ?: path, .is_file = true, .child = child};
    if (mention && check_ancestry(&layer, mention, err) < 0)
        return -1;
    if (mention && strv_contains(&policy->layers, layer.identity))
        return 0;
    AUTO_YAML struct yaml_file *file = NULL;
    const struct yaml_value *document = NULL;
    if (yaml_read(path, &file, err) < 0)
        return mention && err->code ? yaml_locate(mention, err) : -1;
    if (yaml_root(file, &document, err) < 0)
        return -1;
    if (document->count == 0 && policy->layers.count == 0)
        return yaml_fail(document, err, "the policy is empty");
    return add_document(policy, document, &layer, err);
}

/* The file that an `extends` entry names: it is relative to the file that holds it. */
static int locate_base(struct policy *policy, const char *name, const struct layer *child, char **out,
                       struct error *err)
{
    AUTO_FREE char *text = NULL;
    if (variables_expand_one(policy, name, &text, err) < 0)
        return -1;
    if (text[0] == '~')
        return path_complete(policy, text, false, out, err);
    int directory = text[0] == '/' ? 0 : (int)(path_basename(child->identity) - child->identity);
    *out = xasprintf("%.*s%s", directory, child->identity, text);
    return 0;
}

static int add_named(struct policy *policy, const char *name, const struct yaml_value *mention,
                     const struct layer *child, struct error *err)
{
    const char *text = find_resource(BUILTIN_FOLDER, name);
    if (text) {
        AUTO_FREE char *source = xasprintf("built-in %s", name);
        struct layer layer = {.identity = source, .child = child};
        if (mention && strv_contains(&policy->layers, source))
            return 0;
        return add_text(policy, source, text, strlen(text), &layer, err);
    }
    AUTO_FREE char *base = NULL;
    bool may_be_file = !mention || child->is_file;
    if (mention && may_be_file && locate_base(policy, name, child, &base, err) < 0)
        return yaml_locate(mention, err);
    if (may_be_file && (strpbrk(name, "/.") || access(base ?: name, F_OK) == 0))
        return add_file(policy, base ?: name, mention, child, err);
    fail_unknown(may_be_file ? "policy or file" : "built-in policy (no file can be extended from here)",
                 BUILTIN_FOLDER, name, err);
    return mention ? yaml_locate(mention, err) : -1;
}

int policy_add(struct policy *policy, const char *name_or_file, struct error *err)
{
    return add_named(policy, name_or_file, NULL, NULL, err);
}

int policy_add_file(struct policy *policy, const char *path, struct error *err)
{
    return add_file(policy, path, NULL, NULL, err);
}

int policy_add_text(struct policy *policy, const char *source, const char *text, size_t length,
                    struct error *err)
{
    return add_text(policy, source, text, length, &(struct layer){0}, err);
}

int policy_add_yaml(struct policy *policy, const struct yaml_value *mapping, struct error *err)
{
    return add_document(policy, mapping, &(struct layer){0}, err);
}

int policy_add_bundle(struct policy *policy, const char *name, struct error *err)
{
    const char *text = find_resource(BUNDLE_FOLDER, name);
    if (!text)
        return fail_unknown("--with bundle", BUNDLE_FOLDER, name, err);
    AUTO_FREE char *source = xasprintf("--with %s", name);
    return add_text(policy, source, text, strlen(text), &(struct layer){.identity = source}, err);
}

/* Whether an untrusted document says anything besides its rules that would have had an effect. */
static bool has_settings(const struct yaml_value *document)
{
    for (size_t i = 0; i < document->count; i++) {
        const char *key = document->items[i]->key;
        if (!strcasestr(key, "_rules") && strcasecmp(key, "version") != 0 && strcasecmp(key, "name") != 0 &&
            strcasecmp(key, "description") != 0)
            return true;
    }
    return false;
}

static struct rule *mark_untrusted(struct rule *rule)
{
    rule->is_untrusted = true;
    /* Under this name, its denials would be left out of summaries and of --fail-on. */
    if (text_after(rule->name, PROFILE_OPTIONAL_RULE)) {
        AUTO_FREE char *written = rule->name;
        rule->name = xasprintf("untrusted-%s", written);
    }
    return rule;
}

int policy_add_untrusted(struct policy *policy, const char *source, const char *text, size_t length,
                         bool *left_out, struct error *err)
{
    AUTO_YAML struct yaml_file *file = NULL;
    AUTO_POLICY struct policy *ignored = policy_new_bare();
    const struct yaml_value *document = NULL;
    if (yaml_parse(source, text, length, &file, err) < 0 || yaml_root(file, &document, err) < 0 ||
        settings_read(ignored, document, err) < 0)
        return -1;
    *left_out = has_settings(document);
    for (enum request_kind kind = 0; kind < RULE_KIND_COUNT; kind++) {
        CLEANUP(discard_rules) struct rule_list added = {0};
        if (read_section(policy, kind, document, &added, err) < 0)
            return -1;
        for (size_t i = 0, top = 0; i < added.count; i++) {
            if (added.items[i]->decision == DECISION_DENY)
                rule_list_insert(&policy->rules[kind], top++, mark_untrusted(TAKE(added.items[i])));
            else
                *left_out = true;
        }
    }
    return 0;
}
