#include "audit/read/lookup.h"

#include "policy/util/alloc.h"

#include <arpa/inet.h>
#include <stdalign.h>
#include <string.h>
#include <sys/param.h>

#define BUDGET_BYTES (32 << 20)
#define BLOCK_BYTES (64 << 10)
#define MOST_SLOTS (1 << 19)

/* Stepping over this many rows is still cheaper than a seek. */
#define NEAR_ROWS 8

struct block {
    struct block *next;
    size_t used;
    size_t size;
    char bytes[];
};

struct slot {
    int64_t id;
    void *value;
};

/* One table: a direct-mapped cache, and a cursor. Rows are mostly first needed in the order of their ids. */
struct source {
    const char *table;
    struct slot *slots;
    size_t mask;
    sqlite3_stmt *rows;
    int64_t at; /* the id under the cursor; 0 when it rests */
};

struct lookup {
    struct source strings;
    struct source shapes;
    struct block *blocks;
    size_t bytes;
    struct buf scratch;
};

static void *allocate(struct lookup *lookup, size_t size)
{
    size = roundup(size, alignof(int64_t));
    if (!lookup->blocks || lookup->blocks->size - lookup->blocks->used < size) {
        struct block *block = xmalloc(sizeof *block + MAX(size, BLOCK_BYTES));
        *block = (struct block){.next = lookup->blocks, .size = MAX(size, BLOCK_BYTES)};
        lookup->blocks = block;
        lookup->bytes += block->size;
    }
    lookup->blocks->used += size;
    return lookup->blocks->bytes + lookup->blocks->used - size;
}

static void free_blocks(struct lookup *lookup)
{
    while (lookup->blocks) {
        AUTO_FREE struct block *block = lookup->blocks;
        lookup->blocks = block->next;
    }
    lookup->bytes = 0;
}

static int source_open(struct source *source, const struct reader *reader, enum table table,
                       struct error *err)
{
    size_t count = 16;
    while (count < MOST_SLOTS && (int64_t)count <= reader->link.rows[table])
        count *= 2;
    source->table = record_tables[table].name;
    source->slots = xcalloc(count, sizeof *source->slots);
    source->mask = count - 1;
    AUTO_FREE char *sql = xasprintf("SELECT * FROM %s WHERE id >= ? ORDER BY id", source->table);
    return sql_prepare(reader->db, sql, &source->rows, err);
}

static int source_seek(struct source *source, int64_t id, struct error *err)
{
    if (source->at <= 0 || id < source->at || id - source->at > NEAR_ROWS) {
        sqlite3_reset(source->rows);
        sqlite3_bind_int64(source->rows, 1, id);
        source->at = 0;
    }
    int found = 1;
    while (found > 0 && source->at < id) {
        found = sql_step(source->rows, err);
        source->at = found > 0 ? sqlite3_column_int64(source->rows, 0) : 0;
    }
    if (found >= 0 && (id <= 0 || source->at != id))
        return error_set(err, 0, "it is damaged: row %lld of `%s` is missing", (long long)id, source->table);
    return found < 0 ? -1 : 0;
}

int lookup_new(const struct reader *reader, struct lookup **out, struct error *err)
{
    struct lookup *lookup = xcalloc(1, sizeof *lookup);
    if (source_open(&lookup->strings, reader, TABLE_STRINGS, err) < 0 ||
        source_open(&lookup->shapes, reader, TABLE_SHAPES, err) < 0) {
        lookup_free(lookup);
        return -1;
    }
    *out = lookup;
    return 0;
}

void lookup_free(struct lookup *lookup)
{
    if (!lookup)
        return;
    sqlite3_finalize(lookup->strings.rows);
    sqlite3_finalize(lookup->shapes.rows);
    free(lookup->strings.slots);
    free(lookup->shapes.slots);
    free_blocks(lookup);
    buf_free(&lookup->scratch);
    free(lookup);
}

void lookup_trim(struct lookup *lookup)
{
    if (lookup->bytes < BUDGET_BYTES)
        return;
    free_blocks(lookup);
    memset(lookup->strings.slots, 0, (lookup->strings.mask + 1) * sizeof(struct slot));
    memset(lookup->shapes.slots, 0, (lookup->shapes.mask + 1) * sizeof(struct slot));
}

void lookup_rest(struct lookup *lookup)
{
    sqlite3_reset(lookup->strings.rows);
    sqlite3_reset(lookup->shapes.rows);
    lookup->strings.at = lookup->shapes.at = 0;
}

static int find_string(struct lookup *lookup, int64_t id, bool is_prefix, const char **out, struct error *err)
{
    struct source *strings = &lookup->strings;
    struct slot *slot = &strings->slots[(size_t)id & strings->mask];
    if (slot->id == id || id == 0) {
        *out = id ? slot->value : NULL;
        return 0;
    }
    if (source_seek(strings, id, err) < 0)
        return -1;
    int64_t prefix_id = sqlite3_column_int64(strings->rows, 1 + STRING_PREFIX);
    if (prefix_id && is_prefix)
        return error_set(err, 0, "it is damaged: the prefix %lld has a prefix", (long long)id);
    const char *prefix = NULL;
    /* Finding the prefix may move the cursor. */
    if (prefix_id &&
        (find_string(lookup, prefix_id, true, &prefix, err) < 0 || source_seek(strings, id, err) < 0))
        return -1;
    const char *tail = sql_text(strings->rows, 1 + STRING_TEXT);
    size_t head_length = prefix ? strlen(prefix) : 0, tail_size = strlen(tail) + 1;
    char *text = allocate(lookup, head_length + tail_size);
    memcpy(mempcpy(text, prefix ? prefix : "", head_length), tail, tail_size);
    *slot = (struct slot){id, text};
    *out = text;
    return 0;
}

int lookup_string(struct lookup *lookup, int64_t id, const char **out, struct error *err)
{
    return find_string(lookup, id, false, out, err);
}

static void load_argv(struct lookup *lookup, const char *json, struct request *request)
{
    buf_truncate(&lookup->scratch, 0);
    request->argc = words_from_json(json, &lookup->scratch);
    const char **argv = allocate(lookup, (request->argc + 1) * sizeof *argv);
    char *word = allocate(lookup, lookup->scratch.length);
    memcpy(word, buf_str(&lookup->scratch), lookup->scratch.length);
    for (size_t i = 0; i < request->argc; i++, word += strlen(word) + 1)
        argv[i] = word;
    argv[request->argc] = NULL;
    request->argv = argv;
}

static void load_address(const char *text, struct ip_address *address)
{
    int family = strchr(text, ':') ? AF_INET6 : AF_INET;
    if (inet_pton(family, text, address->bytes) == 1)
        address->family = family;
}

static int load_shape(struct lookup *lookup, const int64_t *row, struct recorded_event *shape,
                      struct error *err)
{
    if ((uint64_t)row[SHAPE_KIND] >= KIND_COUNT || (uint64_t)row[SHAPE_OPERATION] >= OP_COUNT ||
        (uint64_t)row[SHAPE_REFUSAL] >= REFUSAL_COUNT || (uint64_t)row[SHAPE_DECISION] >= DECISION_COUNT)
        return error_set(err, 0, "it is damaged or of a newer format: an event is of an unknown sort");
    const char *texts[SHAPE_COLUMNS];
    for (int column = SHAPE_RULE; column <= SHAPE_ADDRESS; column++)
        if (lookup_string(lookup, row[column], &texts[column], err) < 0)
            return -1;
    *shape = (struct recorded_event){
        .request.kind = row[SHAPE_KIND],
        .request.operation = row[SHAPE_OPERATION],
        .request.facts = row[SHAPE_FACTS],
        .request.refusal = row[SHAPE_REFUSAL],
        .request.program = texts[SHAPE_PROGRAM],
        .request.second = texts[SHAPE_SECOND],
        .request.interpreter = texts[SHAPE_INTERPRETER],
        .request.depth = row[SHAPE_DEPTH],
        .request.port = row[SHAPE_PORT],
        .request.signal = (int)row[SHAPE_SIGNAL],
        .request.recipient = (int)row[SHAPE_RECIPIENT],
        .request.relations = row[SHAPE_RELATIONS],
        .decision = row[SHAPE_DECISION],
        .rule = texts[SHAPE_RULE] ? texts[SHAPE_RULE] : "",
        .policy = row[SHAPE_POLICY],
        .fixed = row[SHAPE_FIXED],
        .enforced = row[SHAPE_ENFORCED],
        .masked = row[SHAPE_MASKED],
    };
    if (texts[SHAPE_ARGV])
        load_argv(lookup, texts[SHAPE_ARGV], &shape->request);
    if (texts[SHAPE_ADDRESS])
        load_address(texts[SHAPE_ADDRESS], &shape->request.address);
    return 0;
}

int lookup_shape(struct lookup *lookup, int64_t id, struct recorded_event **out, struct error *err)
{
    struct source *shapes = &lookup->shapes;
    struct slot *slot = &shapes->slots[(size_t)id & shapes->mask];
    if (slot->id != id || id == 0) {
        if (source_seek(shapes, id, err) < 0)
            return -1;
        int64_t row[SHAPE_COLUMNS] = {0}; /* an older format has fewer columns */
        for (int column = 0; column + 1 < sqlite3_column_count(shapes->rows); column++)
            row[column] = sqlite3_column_int64(shapes->rows, column + 1);
        struct recorded_event *shape = allocate(lookup, sizeof *shape);
        if (load_shape(lookup, row, shape, err) < 0)
            return -1;
        shape->shape_id = id;
        *slot = (struct slot){id, shape};
    }
    *out = slot->value;
    return 0;
}
