#include "audit/record/schema.h"

#include "audit/record/sql.h"
#include "policy/util/alloc.h"
#include "policy/util/resource.h"
#include "policy/util/text.h"

const struct table_spec record_tables[TABLE_COUNT] = {
    [TABLE_FACTS] = {"facts", FACTS_COLUMNS},      [TABLE_STRINGS] = {"strings", STRING_COLUMNS},
    [TABLE_SHAPES] = {"shapes", SHAPE_COLUMNS},    [TABLE_CALLS] = {"calls", CALL_COLUMNS},
    [TABLE_REMARKS] = {"remarks", REMARK_COLUMNS}, [TABLE_IMAGES] = {"images", IMAGE_COLUMNS},
    [TABLE_EXITS] = {"exits", EXITS_COLUMNS},      [TABLE_REVISIONS] = {"revisions", REVISION_COLUMNS},
    [TABLE_STAGES] = {"stages", STAGE_COLUMNS},    [TABLE_PROMPTS] = {"prompts", PROMPT_COLUMNS},
    [TABLE_LABELS] = {"labels", LABEL_COLUMNS},
};

static const struct {
    const char *resource;
    int tables;
    int shape_columns;
    int call_columns;
} formats[RECORD_FORMAT + 1] = {
    [1] = {"audit/data/schema-1.sql", TABLE_REVISIONS, SHAPE_POLICY, CALL_STEP},
    [2] = {"audit/data/schema.sql", TABLE_COUNT, SHAPE_COLUMNS, CALL_COLUMNS},
};

int schema_table_count(int format)
{
    return formats[format].tables;
}

int schema_column_count(int format, enum table table)
{
    if (table == TABLE_CALLS)
        return formats[format].call_columns;
    return table == TABLE_SHAPES ? formats[format].shape_columns : record_tables[table].columns;
}

int schema_create(sqlite3 *db, int format, struct error *err)
{
    char marks[96];
    snprintf(marks, sizeof marks, "PRAGMA application_id = %d; PRAGMA user_version = %d",
             RECORD_APPLICATION_ID, format);
    return sql_run(db, marks, err) < 0 ? -1 : sql_run(db, resource_find(formats[format].resource), err);
}

int schema_is_blank(sqlite3 *db, struct error *err)
{
    int64_t objects;
    return sql_number(db, "SELECT count(*) FROM sqlite_master", &objects, err) < 0 ? -1 : objects == 0;
}

static int check_definitions(sqlite3 *db, bool views, struct error *err)
{
    AUTO_STATEMENT sqlite3_stmt *find = NULL;
    int format = schema_format(db, err);
    if (format < 0 || sql_prepare(db, "SELECT 1 FROM sqlite_master WHERE sql = ?", &find, err) < 0)
        return -1;
    for (const char *at = resource_find(formats[format].resource); (at = strstr(at, "\nCREATE "));) {
        at++;
        if ((text_after(at, "CREATE VIEW") != NULL) != views)
            continue;
        sqlite3_reset(find);
        sqlite3_bind_text(find, 1, at, (int)strcspn(at, ";"), SQLITE_STATIC);
        int found = sql_step(find, err);
        if (found < 0)
            return -1;
        if (!found) {
            const char *name = strchr(at + strlen("CREATE "), ' ') + 1;
            return error_set(err, 0, "the definition of `%.*s` is missing or was changed",
                             (int)strcspn(name, " ("), name);
        }
    }
    return 0;
}

int schema_format(sqlite3 *db, struct error *err)
{
    int64_t application, format;
    if (sql_number(db, "PRAGMA application_id", &application, err) < 0 ||
        sql_number(db, "PRAGMA user_version", &format, err) < 0)
        return -1;
    if (application != RECORD_APPLICATION_ID)
        return error_set(err, 0, "not an agenttrace record: it is a foreign SQLite database");
    if (format > RECORD_FORMAT)
        return error_set(err, 0, "it has the newer format %lld, and this agenttrace reads format %d: upgrade",
                         (long long)format, RECORD_FORMAT);
    if (format < 1)
        return error_set(err, 0, "it has the unknown format %lld", (long long)format);
    return (int)format;
}

int schema_add_stand_ins(sqlite3 *db, struct error *err)
{
    int format = schema_format(db, err);
    if (format < 0)
        return -1;
    for (int table = formats[format].tables; table < TABLE_COUNT; table++) {
        AUTO_FREE char *head = xasprintf("CREATE TABLE %s(", record_tables[table].name);
        const char *definition =
            strstr(resource_find(formats[RECORD_FORMAT].resource), head) + strlen("CREATE ");
        AUTO_FREE char *sql = xasprintf("CREATE TEMP %.*s", (int)strcspn(definition, ";"), definition);
        if (sql_run(db, sql, err) < 0)
            return -1;
    }
    return 0;
}

int schema_check(sqlite3 *db, struct error *err)
{
    return check_definitions(db, false, err);
}

int schema_check_views(sqlite3 *db, struct error *err)
{
    return check_definitions(db, true, err);
}
