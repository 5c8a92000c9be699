/* Turns libyaml's events into the tree of yaml.h, within its limits. */
#include "policy/util/yaml.h"

#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "policy/util/map.h"
#include "policy/util/text.h"

#include <fcntl.h>
#include <jansson.h>
#include <strings.h>
#include <yaml.h>

struct node {
    struct yaml_value value;
    const struct yaml_value **items; /* value.items, writable */
    bool is_alias;                   /* shares its text and items with the anchored node */
    size_t values, bytes;            /* what it amounts to with aliases expanded */
};

struct yaml_file {
    char *source;
    struct node **nodes;
    size_t node_count;
    struct node *documents;
    struct node *empty_map;
};

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *text;
    size_t length;
    struct yaml_file *file;
    struct map anchors;
    size_t values, bytes;
    struct error *err;
};

static struct node *node_new(struct yaml_file *file, enum yaml_type type, size_t line)
{
    struct node *node = xcalloc(1, sizeof *node);
    node->value = (struct yaml_value){.type = type, .source = file->source, .line = line, .text = ""};
    *ARRAY_PUSH(file->nodes, file->node_count) = node;
    return node;
}

static void node_append(struct node *parent, const struct yaml_value *item)
{
    *ARRAY_PUSH(parent->items, parent->value.count) = item;
    parent->value.items = parent->items;
}

/* The likely cause of a syntax error, as the end of its message. */
static const char *guess_cause(const struct reader *reader, const char *problem)
{
    const char *context = reader->parser.context ?: "";
    if (strstr(context, "alias"))
        return " (put quotes around text that starts with *)";
    if (strstr(problem, "escape"))
        return " (use single quotes around backslashes)";
    if (strstr(problem, "start any token"))
        return " (a tab, or an unquoted @, % or `?)";
    if (memmem(reader->text, reader->length, "\xC2\xA0", 2))
        return " (the file holds a no-break space)";
    return memmem(reader->text, reader->length, "// ", 3) ? " (a comment starts with #, not //)" : "";
}

static int syntax_error(const struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    size_t line = parser->problem_mark.line + 1;
    const char *problem = parser->problem ? parser->problem : "unreadable text";
    if (parser->error == YAML_READER_ERROR) {
        line = 1;
        for (size_t i = 0; i < parser->problem_offset && i < reader->length; i++)
            line += reader->text[i] == '\n';
        return error_set(reader->err, 0, "%s:%zu: not UTF-8 or UTF-16 text: %s", reader->file->source, line,
                         problem);
    }
    const char *hint = guess_cause(reader, problem);
    if (!parser->context)
        return error_set(reader->err, 0, "%s:%zu: bad YAML: %s%s", reader->file->source, line, problem, hint);
    return error_set(reader->err, 0, "%s:%zu: bad YAML: %s %s from line %zu%s", reader->file->source, line,
                     problem, parser->context, parser->context_mark.line + 1, hint);
}

static int advance(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    return yaml_parser_parse(&reader->parser, &reader->event) ? 0 : syntax_error(reader);
}

static int charge(struct reader *reader, const struct node *node, size_t values, size_t bytes)
{
    reader->values += values;
    reader->bytes += bytes;
    if (reader->values > YAML_MAX_VALUES || reader->bytes > YAML_MAX_EXPANDED_BYTES)
        return yaml_fail(&node->value, reader->err,
                         "too large: with aliases expanded, the limit is %d values and %d MiB",
                         YAML_MAX_VALUES, YAML_MAX_EXPANDED_BYTES >> 20);
    return 0;
}

static int read_node(struct reader *reader, const char *key, unsigned depth, struct node **out);

static int read_scalar(struct reader *reader, struct node *node)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    size_t length = reader->event.data.scalar.length;
    if (strlen(text) != length)
        return yaml_fail(&node->value, reader->err, "text with a NUL character");
    bool plain = reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE && !reader->event.data.scalar.tag;
    if (plain && (!*text || text_equal(text, "~") || strcasecmp(text, "null") == 0))
        return 0;
    node->value.type = YAML_TEXT;
    node->value.text = xstrdup(text);
    return charge(reader, node, 0, length);
}

static int read_alias(struct reader *reader, struct node *node)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    const struct node *target = map_get_str(&reader->anchors, name);
    if (!target)
        return yaml_fail(&node->value, reader->err, "the alias *%s has no anchor before it", name);
    node->is_alias = true;
    node->value.type = target->value.type;
    node->value.text = target->value.text;
    node->value.items = target->value.items;
    node->value.count = target->value.count;
    return charge(reader, node, target->values, target->bytes);
}

static int read_list(struct reader *reader, struct node *list, unsigned depth)
{
    list->value.type = YAML_LIST;
    for (;;) {
        struct node *item = NULL;
        if (advance(reader) < 0)
            return -1;
        if (reader->event.type == YAML_SEQUENCE_END_EVENT)
            return 0;
        if (read_node(reader, list->value.key, depth + 1, &item) < 0)
            return -1;
        node_append(list, &item->value);
    }
}

/* "<<": takes the keys that the map does not set itself. */
static int merge_maps(struct reader *reader, struct node *map, const struct yaml_value *sources,
                      struct map *seen)
{
    for (size_t i = 0; i < yaml_length(sources); i++) {
        const struct yaml_value *source = yaml_item(sources, i);
        if (source->type != YAML_MAP)
            return yaml_fail(source, reader->err, "<< needs a map or a list of maps");
        for (size_t j = 0; j < source->count; j++) {
            struct map_entry *entry = map_entry_str(seen, source->items[j]->key);
            if (!entry->value)
                node_append(map, source->items[j]);
            entry->value = map;
        }
    }
    return 0;
}

static int read_entries(struct reader *reader, struct node *map, unsigned depth, struct map *seen)
{
    const struct yaml_value *merged = NULL;
    for (;;) {
        struct node *key = NULL, *item = NULL;
        if (advance(reader) < 0)
            return -1;
        if (reader->event.type == YAML_MAPPING_END_EVENT)
            return merge_maps(reader, map, merged, seen);
        if (read_node(reader, NULL, depth + 1, &key) < 0)
            return -1;
        if (key->value.type != YAML_TEXT)
            return yaml_fail(&key->value, reader->err,
                             "a key must be text (put quotes around a value that starts with {)");
        struct map_entry *entry = map_entry_str(seen, key->value.text);
        const struct node *earlier = entry->value;
        if (earlier)
            return yaml_fail(&key->value, reader->err, "duplicate key \"%s\" (first on line %u)",
                             key->value.text, earlier->value.line);
        entry->value = key;
        if (advance(reader) < 0 || read_node(reader, key->value.text, depth + 1, &item) < 0)
            return -1;
        item->value.line = key->value.line;
        if (text_equal(key->value.text, "<<"))
            merged = &item->value;
        else
            node_append(map, &item->value);
    }
}

static int read_map(struct reader *reader, struct node *map, unsigned depth)
{
    struct map seen = {0};
    map->value.type = YAML_MAP;
    int result = read_entries(reader, map, depth, &seen);
    map_free(&seen, NULL);
    return result;
}

static int read_contents(struct reader *reader, struct node *node, unsigned depth)
{
    switch (reader->event.type) {
    case YAML_SEQUENCE_START_EVENT:
        return read_list(reader, node, depth);
    case YAML_MAPPING_START_EVENT:
        return read_map(reader, node, depth);
    default:
        return read_scalar(reader, node);
    }
}

/* Reads the value that starts with the current event. */
static int read_node(struct reader *reader, const char *key, unsigned depth, struct node **out)
{
    struct node *node = *out = node_new(reader->file, YAML_EMPTY, reader->event.start_mark.line + 1);
    node->value.key = key;
    if (depth > YAML_MAX_DEPTH)
        return yaml_fail(&node->value, reader->err, "nested deeper than %d levels", YAML_MAX_DEPTH);
    if (reader->event.type == YAML_ALIAS_EVENT)
        return read_alias(reader, node);

    /* Scalars, lists and maps all begin with the same two fields. */
    const char *tag = (const char *)reader->event.data.scalar.tag;
    const char *name = (const char *)reader->event.data.scalar.anchor;
    if (tag && !text_after(tag, "tag:yaml.org,2002:"))
        return yaml_fail(&node->value, reader->err,
                         "unknown tag %s (put quotes around text that starts with !)", tag);
    AUTO_FREE char *anchor = name ? xstrdup(name) : NULL;
    size_t values = reader->values, bytes = reader->bytes;
    if (charge(reader, node, 1, 0) < 0 || read_contents(reader, node, depth) < 0)
        return -1;
    node->values = reader->values - values;
    node->bytes = reader->bytes - bytes;
    /* Known only once complete, so that nothing can contain itself. */
    if (anchor)
        map_entry_str(&reader->anchors, anchor)->value = node;
    return 0;
}

static int read_documents(struct reader *reader)
{
    do {
        struct node *root = NULL;
        if (advance(reader) < 0)
            return -1;
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (advance(reader) < 0 || read_node(reader, NULL, 1, &root) < 0)
            return -1;
        if (root->value.type != YAML_EMPTY)
            node_append(reader->file->documents, &root->value);
    } while (reader->event.type != YAML_STREAM_END_EVENT);
    return 0;
}

static int parse_text(const char *source, const char *text, size_t length, struct yaml_file **out,
                      struct error *err)
{
    AUTO_YAML struct yaml_file *file = xcalloc(1, sizeof *file);
    file->source = xstrdup(source);
    file->documents = node_new(file, YAML_LIST, 1);
    file->empty_map = node_new(file, YAML_MAP, 1);

    struct reader reader = {.text = text, .length = length, .file = file, .err = err};
    if (!yaml_parser_initialize(&reader.parser))
        return error_set(err, ENOMEM, "cannot read %s", source);
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, length);
    /* libyaml knows UTF-16 only by its byte order mark. */
    if (length >= 2 && !text[0] != !text[1])
        yaml_parser_set_encoding(&reader.parser, text[0] ? YAML_UTF16LE_ENCODING : YAML_UTF16BE_ENCODING);
    int result = read_documents(&reader);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    map_free(&reader.anchors, NULL);
    if (result == 0)
        *out = TAKE(file);
    return result;
}

int yaml_parse(const char *source, const char *text, size_t length, struct yaml_file **out, struct error *err)
{
    if (length > YAML_MAX_BYTES)
        return error_set(err, 0, "%s: too large: the limit is %d MiB", source, YAML_MAX_BYTES >> 20);
    if (parse_text(source, text, length, out, err) == 0)
        return 0;
    /* libyaml refuses a little valid JSON, such as surrogate pairs. Jansson can spell it differently. */
    json_t *json = json_loadb(text, length, JSON_REJECT_DUPLICATES, NULL);
    AUTO_FREE char *respelled = json ? json_dumps(json, JSON_COMPACT) : NULL;
    json_decref(json);
    struct error ignored;
    return respelled ? parse_text(source, respelled, strlen(respelled), out, &ignored) : -1;
}

int yaml_read(const char *path, struct yaml_file **out, struct error *err)
{
    AUTO_BUF struct buf text = {0};
    if (file_read_at(AT_FDCWD, path, YAML_MAX_BYTES, &text) < 0 && errno != EFBIG)
        return error_set(err, errno, "cannot read %s", path);
    return yaml_parse(path, buf_str(&text), text.length, out, err);
}

void yaml_file_free(struct yaml_file *file)
{
    if (!file)
        return;
    for (size_t i = 0; i < file->node_count; i++) {
        struct node *node = file->nodes[i];
        if (node->value.type == YAML_TEXT && !node->is_alias)
            free((char *)node->value.text);
        free(node->items);
        free(node);
    }
    free(file->nodes);
    free(file->source);
    free(file);
}

const struct yaml_value *yaml_documents(const struct yaml_file *file)
{
    return &file->documents->value;
}

int yaml_root(const struct yaml_file *file, const struct yaml_value **out, struct error *err)
{
    const struct yaml_value *documents = yaml_documents(file);
    if (documents->count > 1)
        return yaml_fail(documents->items[1], err, "a second YAML document; only one is allowed here");
    const struct yaml_value *root = documents->count ? documents->items[0] : &file->empty_map->value;
    if (root->type != YAML_MAP)
        return yaml_fail(root, err, "expected lines of the form \"key: value\"");
    *out = root;
    return 0;
}
