/* What the readers of each format share. For the files of this folder only. */
#pragma once

#include "policy/util/strv.h"

struct sieve {
    struct strv harmless; /* globs on key paths, in the form of sieve_enter() */
    struct buf path;      /* of the key that is being read: "/section/key" */
    bool left_out;        /* the copy lacks something that the file has */
};

/* Adds a key to the path, and returns the length to cut the path back to. */
size_t sieve_enter(struct sieve *sieve, const char *key, size_t length);

/* Appends the value of the key at `path`, without the logins of its URLs. Returns false, and appends
 * nothing, when the key is not known to be harmless or the value may hold a secret. */
bool sieve_value(struct sieve *sieve, const char *value, struct buf *out);

/* The formats. Each appends what it keeps, and returns false for a text that it cannot follow. */
bool sieve_ini(struct sieve *sieve, const struct buf *text, struct buf *out);
bool sieve_python_ini(struct sieve *sieve, const struct buf *text, struct buf *out);
bool sieve_properties(struct sieve *sieve, const struct buf *text, struct buf *out);
bool sieve_toml(struct sieve *sieve, const struct buf *text, struct buf *out);
bool sieve_yaml(struct sieve *sieve, const struct buf *text, struct buf *out);
bool sieve_xml(struct sieve *sieve, const struct buf *text, struct buf *out);
