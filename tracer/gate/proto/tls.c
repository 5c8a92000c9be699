#include "tracer/gate/proto/tls.h"

enum record_type {
    RECORD_CHANGE_CIPHER = 20,
    RECORD_HANDSHAKE = 22,
    RECORD_APPLICATION = 23
};

#define MAJOR_VERSION 3
#define RECORD_HEADER_SIZE 5
#define CLIENT_HELLO 1
#define VERSION_AND_RANDOM_SIZE 34
#define EXTENSION_SERVER_NAME 0
#define NAME_TYPE_HOST 0

static bool take_number(struct span *from, size_t size, size_t *out)
{
    if (from->length < size)
        return false;
    struct span bytes = span_take(from, size);
    *out = 0;
    for (size_t i = 0; i < size; i++)
        *out = *out << 8 | (uint8_t)bytes.data[i];
    return true;
}

/* Takes a length of `size` bytes, and that many bytes after it. */
static bool take_vector(struct span *from, size_t size, struct span *out)
{
    size_t length;
    if (!take_number(from, size, &length) || from->length < length)
        return false;
    *out = span_take(from, length);
    return true;
}

/* A second name, in the list or in another extension, might be the one that the server believes. */
static bool read_name_list(struct span extension, char name[HOST_SIZE])
{
    struct span list, host;
    size_t type;
    return !name[0] && take_vector(&extension, 2, &list) && !extension.length &&
           take_number(&list, 1, &type) && type == NAME_TYPE_HOST && take_vector(&list, 2, &host) &&
           !list.length && host_normalise(host.data, host.length, name);
}

static bool read_hello(struct span hello, char name[HOST_SIZE])
{
    struct span session, ciphers, compressions, extensions;
    if (hello.length < VERSION_AND_RANDOM_SIZE)
        return false;
    span_take(&hello, VERSION_AND_RANDOM_SIZE);
    if (!take_vector(&hello, 1, &session) || !take_vector(&hello, 2, &ciphers) ||
        !take_vector(&hello, 1, &compressions))
        return false;
    if (!hello.length)
        return true;
    if (!take_vector(&hello, 2, &extensions) || hello.length)
        return false;
    while (extensions.length) {
        size_t type;
        struct span extension;
        if (!take_number(&extensions, 2, &type) || !take_vector(&extensions, 2, &extension) ||
            (type == EXTENSION_SERVER_NAME && !read_name_list(extension, name)))
            return false;
    }
    return true;
}

/* Joins records in `joined` until they contain the first handshake message. */
static enum parse_result join_records(struct span stream, char joined[TLS_HELLO_MAX], struct span *hello)
{
    size_t length = 0;
    while (stream.length >= RECORD_HEADER_SIZE) {
        struct span fragment;
        if (span_take(&stream, RECORD_HEADER_SIZE - 2).data[0] != RECORD_HANDSHAKE)
            return PARSE_INVALID;
        if (!take_vector(&stream, 2, &fragment))
            break;
        if (!fragment.length)
            return PARSE_INVALID;
        memcpy(joined + length, fragment.data, fragment.length);
        length += fragment.length;
        if (joined[0] != CLIENT_HELLO)
            return PARSE_INVALID;
        if (take_vector(&(struct span){joined + 1, length - 1}, 3, hello))
            return PARSE_DONE;
    }
    return PARSE_PARTIAL;
}

bool tls_starts(struct span stream)
{
    return stream.length >= 2 && stream.data[0] >= RECORD_CHANGE_CIPHER &&
           stream.data[0] <= RECORD_APPLICATION && stream.data[1] == MAJOR_VERSION;
}

enum parse_result tls_server_name(struct span stream, char name[HOST_SIZE])
{
    name[0] = '\0';
    /* Any record counts as TLS, because some servers skip an alert that comes before the hello. */
    if (stream.length && (stream.data[0] < RECORD_CHANGE_CIPHER || stream.data[0] > RECORD_APPLICATION))
        return PARSE_DONE;
    if (stream.length < 2)
        return PARSE_PARTIAL;
    if (!tls_starts(stream))
        return PARSE_DONE;

    bool full = stream.length >= TLS_HELLO_MAX;
    char joined[TLS_HELLO_MAX];
    struct span hello;
    enum parse_result result =
        join_records(full ? span_take(&stream, TLS_HELLO_MAX) : stream, joined, &hello);
    if (result == PARSE_PARTIAL && full)
        return PARSE_TOO_LONG;
    return result != PARSE_DONE || read_hello(hello, name) ? result : PARSE_INVALID;
}
