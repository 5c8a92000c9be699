#include "policy/util/map.h"

#include "policy/util/alloc.h"

#include <string.h>

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

uint64_t hash_bytes(const void *bytes, size_t length)
{
    const unsigned char *at = bytes;
    uint64_t hash = length, word = 0;
    for (; length >= sizeof word; at += sizeof word, length -= sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = mix(hash, word);
    }
    if (length == 0)
        return hash;
    /* In a register: reading a word back after a short memcpy() stalls, and most path components are short.
     */
    for (word = 0; length > 0; length--)
        word = word << 8 | at[length - 1];
    return mix(hash, word);
}

static struct map_entry **find(const struct map *map, const void *key, size_t length, uint64_t hash)
{
    struct map_entry **link = &map->buckets[hash & (map->bucket_count - 1)];
    for (; *link; link = &(*link)->next)
        if ((*link)->hash == hash && (*link)->key_length == length && memcmp((*link)->key, key, length) == 0)
            break;
    return link;
}

static void grow(struct map *map)
{
    size_t count = map->bucket_count ? map->bucket_count * 2 : 16;
    struct map_entry **buckets = xcalloc(count, sizeof *buckets);
    for (size_t i = 0; i < map->bucket_count; i++) {
        while (map->buckets[i]) {
            struct map_entry *entry = map->buckets[i];
            map->buckets[i] = entry->next;
            entry->next = buckets[entry->hash & (count - 1)];
            buckets[entry->hash & (count - 1)] = entry;
        }
    }
    free(map->buckets);
    map->buckets = buckets;
    map->bucket_count = count;
}

void *map_get(const struct map *map, const void *key, size_t length)
{
    struct map_entry *entry = map->count ? *find(map, key, length, hash_bytes(key, length)) : NULL;
    return entry ? entry->value : NULL;
}

void *map_get_str(const struct map *map, const char *key)
{
    return map_get(map, key, strlen(key));
}

struct map_entry *map_entry(struct map *map, const void *key, size_t length)
{
    if (map->count >= map->bucket_count)
        grow(map);
    uint64_t hash = hash_bytes(key, length);
    struct map_entry **link = find(map, key, length, hash);
    if (!*link) {
        struct map_entry *entry = xcalloc(1, sizeof *entry + length + 1);
        entry->hash = hash;
        entry->key_length = length;
        memcpy(entry->key, key, length);
        *link = entry;
        map->count++;
    }
    return *link;
}

struct map_entry *map_entry_str(struct map *map, const char *key)
{
    return map_entry(map, key, strlen(key));
}

void *map_remove(struct map *map, const void *key, size_t length)
{
    if (!map->count)
        return NULL;
    struct map_entry **link = find(map, key, length, hash_bytes(key, length));
    AUTO_FREE struct map_entry *entry = *link;
    if (!entry)
        return NULL;
    *link = entry->next;
    map->count--;
    return entry->value;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *entry)
{
    if (entry && entry->next)
        return entry->next;
    for (size_t i = entry ? (entry->hash & (map->bucket_count - 1)) + 1 : 0; i < map->bucket_count; i++)
        if (map->buckets[i])
            return map->buckets[i];
    return NULL;
}

void map_free(struct map *map, void (*free_value)(void *))
{
    for (size_t i = 0; i < map->bucket_count; i++) {
        while (map->buckets[i]) {
            AUTO_FREE struct map_entry *entry = map->buckets[i];
            map->buckets[i] = entry->next;
            if (free_value)
                free_value(entry->value);
        }
    }
    free(map->buckets);
    *map = (struct map){0};
}

void map_copy_texts(const struct map *from, struct map *to)
{
    for (const struct map_entry *entry = NULL; (entry = map_next(from, entry));) {
        struct map_entry *copy = map_entry_str(to, entry->key);
        free(copy->value);
        copy->value = xstrdup(entry->value);
    }
}
