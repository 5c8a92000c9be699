/* A hash map from byte strings (copied) to pointers (not owned). `struct map m = {0}` is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    struct map_entry *next;
    void *value;
    uint64_t hash;
    size_t key_length;
    char key[]; /* followed by a NUL */
};

struct map {
    struct map_entry **buckets;
    size_t bucket_count;
    size_t count;
};

/* The value under the key, or NULL. */
void *map_get(const struct map *map, const void *key, size_t length);
void *map_get_str(const struct map *map, const char *key);

/* The key's entry, made with a NULL value if it is new. It stays at its address until removed. */
struct map_entry *map_entry(struct map *map, const void *key, size_t length);
struct map_entry *map_entry_str(struct map *map, const char *key);

/* Removes the key and returns its value, or NULL. */
void *map_remove(struct map *map, const void *key, size_t length);

/* The entry after `entry` (NULL: the first), in no particular order; NULL at the end. */
struct map_entry *map_next(const struct map *map, const struct map_entry *entry);

/* Empties the map, passing each value to `free_value` unless that is NULL. */
void map_free(struct map *map, void (*free_value)(void *));

/* For maps that own their values, which are strings: puts a copy of each entry of `from` into `to`. */
void map_copy_texts(const struct map *from, struct map *to);

/* The map's hash: quick, and no defence against chosen collisions. */
uint64_t hash_bytes(const void *bytes, size_t length);
