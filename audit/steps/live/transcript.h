/* Follows an agent's transcripts, and picks out its prompts and tool calls with the profile's SQL.
 *
 * A transcript is a file of JSON lines, or an SQLite database that is known by its "-wal" file. The session
 * can write anything there, so what cannot be read or understood is passed over. */
#pragma once

#include "policy/util/error.h"

#include <stdint.h>

enum transcript_query {
    TRANSCRIPT_PROMPTS,
    TRANSCRIPT_CALLS,
    TRANSCRIPT_QUERIES
};

/* A row of a query. No text is NULL. */
struct transcript_entry {
    const char *id;
    int64_t time_ns;
    const char *text;  /* a prompt's words, or a call's command or path */
    const char *tool;  /* for a call */
    const char *input; /* for a call: all that it was given, in which its step's command or file is sought */
};

struct transcript_options {
    const char *queries[TRANSCRIPT_QUERIES]; /* one that is NULL gives nothing */
    const char *workspace;
    int64_t start_ns; /* earlier entries are a resumed conversation's */

    /* Called once for each id. */
    void (*found)(void *context, enum transcript_query query, const struct transcript_entry *entry);
    void *context;
};

struct transcripts;

/* What the options point to must outlive the result, which belongs to one thread. */
MUST_USE struct transcripts *transcripts_new(const struct transcript_options *options);
void transcripts_add(struct transcripts *transcripts, const char *path);

/* Reads what is new in each. */
void transcripts_read(struct transcripts *transcripts);

/* Why a query could not be run at all the last time, or NULL. */
const char *transcripts_problem(const struct transcripts *transcripts);
void transcripts_free(struct transcripts *transcripts);
