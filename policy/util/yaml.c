/* Typed access to a YAML tree, and quoting for what is written back. */
#include "policy/util/yaml.h"

#include "policy/util/suggest.h"
#include "policy/util/text.h"
#include "policy/util/units.h"
#include "policy/util/utf8.h"

#include <ctype.h>
#include <strings.h>

static const char *const booleans[] = {"false", "true", "no", "yes", "off", "on", NULL};

static const char *label(const struct yaml_value *value)
{
    return value->key ? value->key : "the document";
}

/* The word's index in a NULL-terminated list, or the list's length. */
static size_t position(const char *word, const char *const *words)
{
    size_t i = 0;
    while (words[i] && strcasecmp(word, words[i]) != 0)
        i++;
    return i;
}

const struct yaml_value *yaml_get(const struct yaml_value *map, const char *key)
{
    for (size_t i = 0; map && map->type == YAML_MAP && i < map->count; i++) {
        if (strcasecmp(map->items[i]->key, key) == 0)
            return map->items[i];
    }
    return NULL;
}

static int fail_unknown(const struct yaml_value *value, const char *what, const char *word,
                        const char *const *known, size_t count, struct error *err)
{
    suggest_unknown(err, what, word, known, count);
    return yaml_locate(value, err);
}

int yaml_check_keys(const struct yaml_value *map, const char *const *known, struct error *err)
{
    if (!map)
        return 0;
    if (map->type == YAML_EMPTY)
        return yaml_fail(map, err, "%s has an empty value", label(map));
    if (map->type != YAML_MAP)
        return yaml_fail(map, err, "%s needs entries of the form \"key: value\"", label(map));
    for (size_t i = 0; i < map->count; i++) {
        const struct yaml_value *item = map->items[i];
        size_t index = position(item->key, known);
        if (!known[index])
            return fail_unknown(item, "key", item->key, known, index, err);
        const struct yaml_value *first = yaml_get(map, item->key);
        if (first != item)
            return yaml_fail(item, err, "duplicate key \"%s\" (first on line %u)", item->key, first->line);
    }
    return 0;
}

int yaml_text(const struct yaml_value *value, const char **out, struct error *err)
{
    if (!value)
        return 0;
    if (value->type == YAML_LIST || value->type == YAML_MAP)
        return yaml_fail(value, err, "%s needs text here, not a %s", label(value),
                         value->type == YAML_LIST ? "list" : "map");
    if (!value->text[0])
        return yaml_fail(value, err, "%s has an empty value", label(value));
    *out = value->text;
    return 0;
}

int yaml_choice(const struct yaml_value *value, const char *const *choices, int *out, struct error *err)
{
    const char *word = NULL;
    if (yaml_text(value, &word, err) < 0)
        return -1;
    if (!word)
        return 0;
    size_t index = position(word, choices);
    if (!choices[index])
        return fail_unknown(value, label(value), word, choices, index, err);
    *out = (int)index;
    return 0;
}

int yaml_bool(const struct yaml_value *value, bool *out, struct error *err)
{
    const char *word = NULL;
    if (yaml_text(value, &word, err) < 0)
        return -1;
    if (!word)
        return 0;
    size_t index = position(word, booleans);
    if (!booleans[index])
        return yaml_fail(value, err, "%s must be true or false, not \"%s\"", label(value), word);
    *out = index % 2;
    return 0;
}

int yaml_number(const struct yaml_value *value, uint64_t max, uint64_t *out, struct error *err)
{
    const char *text = NULL;
    if (yaml_text(value, &text, err) < 0)
        return -1;
    if (text && number_parse(text, max, out, err) < 0)
        return error_prefix(err, "%s:%u: %s", value->source, value->line, label(value));
    return 0;
}

int yaml_duration(const struct yaml_value *value, int64_t *milliseconds, struct error *err)
{
    const char *text = NULL;
    if (yaml_text(value, &text, err) < 0)
        return -1;
    if (text && duration_parse(text, milliseconds, err) < 0)
        return error_prefix(err, "%s:%u: %s", value->source, value->line, label(value));
    return 0;
}

int yaml_texts(const struct yaml_value *value, struct strv *out, struct error *err)
{
    for (size_t i = 0; i < yaml_length(value); i++) {
        const char *text = "";
        if (yaml_text(yaml_item(value, i), &text, err) < 0)
            return -1;
        strv_add(out, text);
    }
    return 0;
}

size_t yaml_length(const struct yaml_value *value)
{
    return !value ? 0 : value->type == YAML_LIST ? value->count : 1;
}

const struct yaml_value *yaml_item(const struct yaml_value *value, size_t index)
{
    return value->type == YAML_LIST ? value->items[index] : value;
}

static bool needs_no_quotes(const char *text)
{
    if (!isalpha((unsigned char)text[0]) && text[0] != '/')
        return false;
    for (const char *at = text; *at; at++) {
        if (!isalnum((unsigned char)*at) && !strchr("/._-+", *at))
            return false;
    }
    return !booleans[position(text, booleans)] && strcasecmp(text, "null") != 0;
}

void yaml_quote(const char *text, struct buf *out)
{
    if (needs_no_quotes(text)) {
        buf_add_str(out, text);
        return;
    }
    buf_add_char(out, '"');
    while (*text) {
        const char *start = text;
        while (*text >= ' ' && *text <= '~' && *text != '"' && *text != '\\')
            text++;
        if (text > start) {
            buf_add(out, start, (size_t)(text - start));
            continue;
        }
        uint32_t c = utf8_take(&text);
        if (c == '"' || c == '\\')
            buf_printf(out, "\\%c", (char)c);
        else if (c == '\n')
            buf_add_str(out, "\\n");
        else if (utf8_is_visible(c))
            buf_add(out, start, (size_t)(text - start));
        else
            buf_printf(out, "\\u%04X", utf8_is_stray(c) ? 0xFFFDU : c);
    }
    buf_add_char(out, '"');
}
