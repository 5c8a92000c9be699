#include "audit/record/value.h"

#include <string.h>

#define VARINT_MAX 10

struct value value_text(const char *text)
{
    return text ? (struct value){.type = VALUE_TEXT, .text = text, .length = strlen(text)}
                : (struct value){0};
}

static char *put_varint(char *at, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    return at;
}

static bool get_varint(const char **at, const char *end, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
        unsigned char byte = *(*at)++;
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

void values_encode(struct buf *out, const struct value *values, size_t count)
{
    size_t most = count * (VARINT_MAX + 2);
    for (size_t i = 0; i < count; i++)
        most += values[i].length;
    char *at = buf_reserve(out, most);
    for (const struct value *value = values; value < values + count; value++) {
        *at++ = (char)value->type;
        if (value->type == VALUE_NUMBER) {
            at = put_varint(at, (uint64_t)value->number);
        } else if (value->type == VALUE_TEXT) {
            at = mempcpy(put_varint(at, value->length), value->text, value->length);
            *at++ = '\0';
        }
    }
    buf_truncate(out, at - out->data);
}

bool values_decode(const char **at, const char *end, struct value *values, size_t count)
{
    for (struct value *value = values; value < values + count; value++) {
        if (*at >= end)
            return false;
        char type = *(*at)++;
        uint64_t number = 0;
        if (type != VALUE_NULL && !get_varint(at, end, &number))
            return false;
        if (type == VALUE_NULL) {
            *value = (struct value){0};
        } else if (type == VALUE_NUMBER) {
            *value = value_number((int64_t)number);
        } else if (type == VALUE_TEXT && number < (size_t)(end - *at) && !(*at)[number]) {
            *value = (struct value){.type = VALUE_TEXT, .text = *at, .length = number};
            *at += number + 1;
        } else {
            return false;
        }
    }
    return true;
}

void words_to_json(const struct buf *words, struct buf *out)
{
    buf_add_char(out, '[');
    for (size_t i = 0; i < words->length; i++) {
        buf_add_str(out, i ? ",\"" : "\"");
        for (;; i++) {
            size_t plain = i;
            unsigned char c;
            while ((c = words->data[i]) >= ' ' && c != '"' && c != '\\')
                i++;
            buf_add(out, words->data + plain, i - plain);
            if (!c)
                break;
            if (c == '\n')
                buf_add_str(out, "\\n");
            else
                buf_printf(out, c < ' ' ? "\\u%04x" : "\\%c", c);
        }
        buf_add_char(out, '"');
    }
    buf_add_char(out, ']');
}

/* `at` follows a backslash. Returns where the escape ends. */
static const char *unescape(const char *at, struct buf *words)
{
    if (strncmp(at, "u00", 3) == 0 && at[3] && at[4]) {
        char byte = (char)strtoul((char[]){at[3], at[4], '\0'}, NULL, 16);
        buf_add_char(words, byte ? byte : '?');
        return at + 5;
    }
    if (!*at)
        return at;
    buf_add_char(words, *at == 'n' ? '\n' : *at);
    return at + 1;
}

size_t words_from_json(const char *json, struct buf *words)
{
    size_t count = 0;
    for (const char *at = json; (at = strchr(at, '"')); count++) {
        for (at++;; at = unescape(at + 1, words)) {
            size_t plain = strcspn(at, "\"\\");
            buf_add(words, at, plain);
            at += plain;
            if (*at != '\\')
                break;
        }
        buf_add_char(words, '\0');
        at += *at == '"';
    }
    return count;
}

void strv_to_json(const struct strv *list, struct buf *out)
{
    AUTO_BUF struct buf words = {0};
    for (size_t i = 0; i < list->count; i++)
        buf_add(&words, list->items[i], strlen(list->items[i]) + 1);
    words_to_json(&words, out);
}

void strv_from_json(const char *json, struct strv *list)
{
    AUTO_BUF struct buf words = {0};
    words_from_json(json, &words);
    strv_add_packed(list, &words);
}
