#include "policy/match/index.h"

#include "policy/util/alloc.h"
#include "policy/util/map.h"

#include <string.h>

/* Ascending positions in the index's entries. */
struct bucket {
    uint32_t *positions;
    size_t count;
};

enum key_kind {
    KEY_COMPONENT, /* a whole component further down */
    KEY_START,     /* how the next component starts */
    KEY_EXTENSION, /* the path from its last dot on */
    KEY_KIND_COUNT
};

struct index_node {
    struct map children;
    struct bucket unkeyed;
    struct map keyed[KEY_KIND_COUNT];
    uint64_t start_lengths; /* a bit for the length of each KEY_START */
};

size_t pattern_base_length(const struct pattern *pattern)
{
    if (pattern->prefix[0] != '/' || strcmp(pattern->prefix, "/") == 0)
        return 0;
    if (pattern->token_count == 0 || pattern->is_tree)
        return pattern->prefix_length;
    return (size_t)(strrchr(pattern->prefix, '/') - pattern->prefix);
}

static struct bucket *keyed_bucket(struct index_node *node, enum key_kind kind, const char *key,
                                   size_t length)
{
    struct map_entry *entry = map_entry(&node->keyed[kind], key, length);
    if (!entry->value)
        entry->value = xcalloc(1, sizeof(struct bucket));
    return entry->value;
}

static struct bucket *choose_bucket(struct index_node *node, const struct pattern *pattern,
                                    size_t base_length)
{
    const char *start = pattern->prefix + base_length;
    size_t length = *start == '/' ? strnlen(++start, 63) : 0;
    const char *extension = pattern->ending ? strrchr(pattern->ending, '.') : NULL;
    if (length > 0) {
        node->start_lengths |= UINT64_C(1) << length;
        return keyed_bucket(node, KEY_START, start, length);
    }
    if (pattern->component)
        return keyed_bucket(node, KEY_COMPONENT, pattern->component, strlen(pattern->component));
    if (extension)
        return keyed_bucket(node, KEY_EXTENSION, extension, strlen(extension));
    return &node->unkeyed;
}

struct index_entry *index_add(struct path_index *index, const struct rule *rule,
                              const struct pattern *pattern)
{
    size_t base_length = pattern_base_length(pattern);
    if (!index->root)
        index->root = xcalloc(1, sizeof *index->root);
    struct index_node *node = index->root;
    for (size_t at = 0; at < base_length;) {
        size_t length = strcspn(pattern->prefix + ++at, "/");
        struct map_entry *child = map_entry(&node->children, pattern->prefix + at, length);
        if (!child->value)
            child->value = xcalloc(1, sizeof *node);
        node = child->value;
        at += length;
    }
    struct bucket *bucket = choose_bucket(node, pattern, base_length);
    *ARRAY_PUSH(bucket->positions, bucket->count) = (uint32_t)index->count;
    struct index_entry *entry = ARRAY_PUSH(index->entries, index->count);
    entry->rule = rule;
    entry->pattern = pattern;
    entry->base = base_length ? xstrndup(pattern->prefix, base_length) : xstrdup("/");
    return entry;
}

static void bucket_free(void *address)
{
    struct bucket *bucket = address;
    free(bucket->positions);
    free(bucket);
}

static void node_free(void *address)
{
    struct index_node *node = address;
    map_free(&node->children, node_free);
    for (size_t kind = 0; kind < KEY_KIND_COUNT; kind++)
        map_free(&node->keyed[kind], bucket_free);
    free(node->unkeyed.positions);
    free(node);
}

void index_free(struct path_index *index)
{
    for (size_t i = 0; i < index->count; i++) {
        free(index->entries[i].base);
        free(index->entries[i].sample);
    }
    free(index->entries);
    if (index->root)
        node_free(index->root);
    *index = (struct path_index){0};
}

/* The node for the next component of *rest, which moves past it; or NULL. */
static const struct index_node *descend(const struct index_node *node, const char **rest)
{
    if (**rest != '/' || node->children.count == 0)
        return NULL;
    const char *name = *rest + 1;
    *rest = strchrnul(name, '/');
    return map_get(&node->children, name, (size_t)(*rest - name));
}

struct search {
    const struct path_index *index;
    const char *path;
    size_t first, best; /* positions from `first` to just before `best` are still of interest */
    index_filter *filter;
    const void *context;
};

static void search_bucket(struct search *search, const struct bucket *bucket)
{
    for (size_t i = 0; bucket && i < bucket->count && bucket->positions[i] < search->best; i++) {
        const struct index_entry *entry = &search->index->entries[bucket->positions[i]];
        if (bucket->positions[i] >= search->first && search->filter(entry, search->context) &&
            pattern_match(entry->pattern, search->path))
            search->best = bucket->positions[i];
    }
}

static void search_node(struct search *search, const struct index_node *node, const char *rest)
{
    search_bucket(search, &node->unkeyed);
    size_t room = node->start_lengths && *rest == '/' ? strcspn(rest + 1, "/") : 0;
    for (uint64_t bits = node->start_lengths; bits && (size_t)__builtin_ctzll(bits) <= room; bits &= bits - 1)
        search_bucket(search, map_get(&node->keyed[KEY_START], rest + 1, (size_t)__builtin_ctzll(bits)));
    const char *extension = node->keyed[KEY_EXTENSION].count ? strrchr(rest, '.') : NULL;
    if (extension)
        search_bucket(search, map_get_str(&node->keyed[KEY_EXTENSION], extension));
    while (node->keyed[KEY_COMPONENT].count > 0 && *rest) {
        const char *name = rest + (*rest == '/');
        rest = strchrnul(name, '/');
        search_bucket(search, map_get(&node->keyed[KEY_COMPONENT], name, (size_t)(rest - name)));
    }
}

const struct index_entry *index_find(const struct path_index *index, const char *path,
                                     const struct index_entry *after, index_filter *filter,
                                     const void *context)
{
    struct search search = {
        .index = index,
        .path = path,
        .first = after ? (size_t)(after - index->entries) + 1 : 0,
        .best = index->count,
        .filter = filter,
        .context = context,
    };
    const char *rest = path;
    for (const struct index_node *node = index->root; node; node = descend(node, &rest))
        search_node(&search, node, rest);
    return search.best < index->count ? &index->entries[search.best] : NULL;
}

struct tour {
    const struct path_index *index;
    index_visitor *visit;
    void *context;
};

static void visit_bucket(const struct tour *tour, const struct bucket *bucket)
{
    for (size_t i = 0; i < bucket->count; i++)
        tour->visit(&tour->index->entries[bucket->positions[i]], tour->context);
}

static void visit_node(const struct tour *tour, const struct index_node *node, bool below)
{
    visit_bucket(tour, &node->unkeyed);
    for (size_t kind = 0; kind < KEY_KIND_COUNT; kind++) {
        for (const struct map_entry *entry = NULL; (entry = map_next(&node->keyed[kind], entry));)
            visit_bucket(tour, entry->value);
    }
    for (const struct map_entry *child = NULL; below && (child = map_next(&node->children, child));)
        visit_node(tour, child->value, true);
}

void index_visit(const struct path_index *index, const char *directory, bool below, index_visitor *visit,
                 void *context)
{
    struct tour tour = {index, visit, context};
    const char *rest = strcmp(directory, "/") == 0 ? "" : directory;
    for (const struct index_node *node = index->root; node; node = descend(node, &rest))
        visit_node(&tour, node, below && !*rest);
}
