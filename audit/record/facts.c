#include "audit/record/facts.h"

#include "audit/record/entry.h"
#include "audit/record/sql.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"

enum field_type {
    FIELD_NUMBER,
    FIELD_FLAG,
    FIELD_NAME,  /* ours, so never masked */
    FIELD_PATH,  /* masked with MASK_VALUES */
    FIELD_PROSE, /* masked with MASK_COMMAND */
    FIELD_PATHS, /* a list, masked with MASK_VALUES */
    FIELD_WORDS, /* a list, masked as a command */
};

struct field {
    const char *name; /* NULL ends a table */
    enum field_type type;
    size_t offset;
};

#define START(member, type)                                   \
    {                                                         \
#member, type, offsetof(struct session_start, member) \
    }
static const struct field start_fields[] = {
    START(id, FIELD_NAME),
    START(command, FIELD_WORDS),
    START(cwd, FIELD_PATH),
    START(workspace, FIELD_PATH),
    START(home, FIELD_PATH),
    START(labels, FIELD_WORDS),
    START(agent, FIELD_NAME),
    START(task, FIELD_PROSE),
    START(audit_only, FIELD_FLAG),
    START(policy_name, FIELD_PATH),
    START(policy, FIELD_PATH),
    START(variables, FIELD_PATHS),
    START(policy_state, FIELD_PATH),
    START(retention_days, FIELD_NUMBER),
    START(layers, FIELD_PATHS),
    START(not_recorded, FIELD_PATHS),
    START(removed_variables, FIELD_PATHS),
    START(inherited_keys, FIELD_PATHS),
    START(skip_allowed, FIELD_FLAG),
    START(start_ns, FIELD_NUMBER),
    START(supervisor_pid, FIELD_NUMBER),
    START(hostname, FIELD_PATH),
    START(user, FIELD_PATH),
    START(version, FIELD_NAME),
    {0},
};

static const struct field end_fields[] = {
    {"cause", FIELD_NAME, offsetof(struct session_end, cause)},
    {"exit_status", FIELD_NUMBER, offsetof(struct session_end, exit_status)},
    {"message", FIELD_PROSE, offsetof(struct session_end, message)},
    {"end_ns", FIELD_NUMBER, offsetof(struct session_end, end_ns)},
    {0},
};

static bool is_text(enum field_type type)
{
    return type == FIELD_NAME || type == FIELD_PATH || type == FIELD_PROSE;
}

static bool is_list(enum field_type type)
{
    return type == FIELD_PATHS || type == FIELD_WORDS;
}

static void list_to_json(const struct masker *masker, enum field_type type, const struct strv *list,
                         struct buf *json)
{
    AUTO_BUF struct buf words = {0};
    if (type == FIELD_WORDS)
        mask_words(masker, (const char *const *)list->items, list->count, &words);
    for (size_t i = 0; type == FIELD_PATHS && i < list->count; i++) {
        mask_text(masker, MASK_VALUES, list->items[i], &words);
        buf_add_char(&words, '\0');
    }
    words_to_json(&words, json);
}

static void encode(struct buf *out, const struct masker *masker, const struct field *field,
                   const void *member)
{
    AUTO_BUF struct buf masked = {0};
    struct value value;
    if (field->type == FIELD_NUMBER) {
        value = value_number(*(const int64_t *)member);
    } else if (field->type == FIELD_FLAG) {
        value = value_number(*(const bool *)member);
    } else if (is_list(field->type)) {
        list_to_json(masker, field->type, member, &masked);
        value = value_text(buf_str(&masked));
    } else {
        const char *text = *(const char *const *)member;
        enum mask_scope scope = field->type == FIELD_PROSE ? MASK_COMMAND : MASK_VALUES;
        bool changed = text && field->type != FIELD_NAME && mask_text(masker, scope, text, &masked);
        value = value_text(changed ? masked.data : text);
    }
    entry_add_fact(out, field->name, value);
}

void facts_encode_start(struct buf *out, const struct masker *masker, const struct session_start *start)
{
    for (const struct field *field = start_fields; field->name; field++)
        encode(out, masker, field, (const char *)start + field->offset);
}

void facts_encode_end(struct buf *out, const struct masker *masker, const struct session_end *end)
{
    for (const struct field *field = end_fields; field->name; field++)
        encode(out, masker, field, (const char *)end + field->offset);
}

static void clear(const struct field *field, void *base)
{
    void *member = (char *)base + field->offset;
    if (is_list(field->type)) {
        strv_free(member);
    } else if (is_text(field->type)) {
        free(*(char **)member);
        *(char **)member = NULL;
    }
}

static void load_row(const struct field *fields, void *base, sqlite3_stmt *row)
{
    for (const struct field *field = fields; field->name; field++) {
        if (!text_equal(field->name, sql_text(row, 0)))
            continue;
        void *member = (char *)base + field->offset;
        clear(field, base);
        if (field->type == FIELD_NUMBER)
            *(int64_t *)member = sqlite3_column_int64(row, 1);
        else if (field->type == FIELD_FLAG)
            *(bool *)member = sqlite3_column_int64(row, 1) != 0;
        else if (is_list(field->type))
            strv_from_json(sql_text(row, 1), member);
        else
            *(char **)member = xstrdup(sql_text(row, 1));
    }
}

static void empty_texts(const struct field *fields, void *base)
{
    for (const struct field *field = fields; field->name; field++)
        if (is_text(field->type))
            *(char **)((char *)base + field->offset) = xstrdup("");
}

int facts_load(sqlite3 *db, struct session_start *start, struct session_end *end, struct error *err)
{
    empty_texts(start_fields, start);
    empty_texts(end_fields, end);
    end->exit_status = -1;
    AUTO_STATEMENT sqlite3_stmt *row = NULL;
    if (sql_prepare(db, "SELECT name, value FROM facts ORDER BY id", &row, err) < 0)
        return -1;
    int found;
    while ((found = sql_step(row, err)) > 0) {
        load_row(start_fields, start, row);
        load_row(end_fields, end, row);
    }
    return found;
}

void facts_free(struct session_start *start, struct session_end *end)
{
    for (const struct field *field = start_fields; field->name; field++)
        clear(field, start);
    for (const struct field *field = end_fields; field->name; field++)
        clear(field, end);
}
