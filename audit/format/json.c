#include "audit/format/json.h"

#include "policy/util/escape.h"

json_t *json_text(const char *text)
{
    json_t *value = json_string(text);
    if (value)
        return value;
    AUTO_BUF struct buf escaped = {0};
    escape_json(&escaped, text);
    return json_loads(buf_str(&escaped), JSON_DECODE_ANY, NULL);
}

json_t *json_texts(const struct strv *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->count; i++)
        json_array_append_new(array, json_text(list->items[i]));
    return array;
}

json_t *json_fields(const struct json_field *fields, size_t count)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(object, fields[i].name, fields[i].value);
    return object;
}

static int add_chunk(const char *chunk, size_t length, void *out)
{
    for (size_t i = 0; i < length; i++) {
        if (chunk[i] == '<' || chunk[i] == '\x7f')
            buf_printf(out, "\\u%04x", chunk[i]);
        else
            buf_add_char(out, chunk[i]);
    }
    return 0;
}

void json_print(const json_t *value, struct buf *out)
{
    json_dump_callback(value, add_chunk, out, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    buf_add_char(out, '\n');
}
