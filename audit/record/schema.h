/* The tables of audit/data/schema.sql as C sees them. */
#pragma once

#include "policy/util/error.h"

#include <sqlite3.h>
#include <stdbool.h>

#define RECORD_APPLICATION_ID 0x61677472 /* "agtr" */
#define RECORD_FORMAT 2

/* In the order of the columns of `chain`. A new table goes last, here, in `chain` and in record_tables. */
enum table {
    TABLE_FACTS,
    TABLE_STRINGS,
    TABLE_SHAPES,
    TABLE_CALLS,
    TABLE_REMARKS,
    TABLE_IMAGES,
    TABLE_EXITS,
    TABLE_REVISIONS, /* format 2 from here on */
    TABLE_STAGES,
    TABLE_PROMPTS,
    TABLE_LABELS,
    TABLE_COUNT
};

/* Columns are numbered without the leading `id`. */
enum fact_column {
    FACTS_NAME,
    FACTS_VALUE,
    FACTS_COLUMNS
};

enum string_column {
    STRING_PREFIX,
    STRING_TEXT,
    STRING_COLUMNS
};

enum shape_column {
    SHAPE_KIND,
    SHAPE_OPERATION,
    SHAPE_FACTS,
    SHAPE_REFUSAL,
    SHAPE_DECISION,
    SHAPE_FIXED,
    SHAPE_ENFORCED,
    SHAPE_MASKED,
    SHAPE_DEPTH,
    SHAPE_PORT,
    SHAPE_SIGNAL,
    SHAPE_RECIPIENT,
    SHAPE_RELATIONS,
    SHAPE_OPERATION_NAME, /* strings from here to SHAPE_ADDRESS */
    SHAPE_RULE,
    SHAPE_PROGRAM,
    SHAPE_SECOND,
    SHAPE_INTERPRETER,
    SHAPE_ARGV,
    SHAPE_ADDRESS,
    SHAPE_POLICY, /* format 2 from here on */
    SHAPE_COLUMNS
};

enum call_column {
    CALL_TIME,
    CALL_PROCESS,
    CALL_PID,
    CALL_ERRNO,
    CALL_TARGET,
    CALL_SHAPE,
    CALL_REFUSING,
    CALL_STEP, /* from format 2 on */
    CALL_COLUMNS
};

enum remark_column {
    REMARK_SEQ,
    REMARK_KIND,
    REMARK_FIRST,
    REMARK_SECOND,
    REMARK_COLUMNS
};

/* The kinds of remark beyond enum note_kind. */
enum {
    REMARK_IS_RESULT = 64,
    REMARK_IS_TRAFFIC = 65,
};

enum image_column {
    IMAGE_PROCESS,
    IMAGE_PARENT,
    IMAGE_PID,
    IMAGE_FORKED,
    IMAGE_START,
    IMAGE_PROGRAM, /* strings from here on */
    IMAGE_ARGV,
    IMAGE_CWD,
    IMAGE_COLUMNS
};

enum exit_column {
    EXITS_PROCESS,
    EXITS_END,
    EXITS_STATUS,
    EXITS_COLUMNS
};

enum revision_column {
    REVISION_SEQ,
    REVISION_TIME,
    REVISION_OPTIONS,
    REVISION_POLICY,
    REVISION_STATE,
    REVISION_COLUMNS
};

enum stage_column {
    STAGE_STEP,
    STAGE_KIND,
    STAGE_BY_AGENT,
    STAGE_START,
    STAGE_END,
    STAGE_GONE,
    STAGE_STATUS,
    STAGE_BACKGROUND,
    STAGE_COMMAND,
    STAGE_COLUMNS
};

enum prompt_column {
    PROMPT_TIME,
    PROMPT_TEXT,
    PROMPT_COLUMNS
};

enum label_column {
    LABEL_STEP,
    LABEL_TOOL,
    LABEL_CALL,
    LABEL_DETAIL,
    LABEL_COLUMNS
};

#define MOST_COLUMNS SHAPE_COLUMNS

struct table_spec {
    const char *name;
    int columns;
};

extern const struct table_spec record_tables[TABLE_COUNT];

/* An older format has only the first of the tables, and of a table's columns. */
int schema_table_count(int format);
int schema_column_count(int format, enum table table);

/* Creates everything in an empty database. */
MUST_USE int schema_create(sqlite3 *db, int format, struct error *err);

/* The format of a record: from 1 to RECORD_FORMAT, or -1. */
MUST_USE int schema_format(sqlite3 *db, struct error *err);

/* Gives the connection an empty stand-in for each table that the record's format lacks, so that readers
 * can use the same queries on every format. The file is not changed. */
MUST_USE int schema_add_stand_ins(sqlite3 *db, struct error *err);

/* Whether the database holds nothing at all: 1, 0 or -1. */
MUST_USE int schema_is_blank(sqlite3 *db, struct error *err);

/* Fails unless this is a record of a known format, whose tables and indexes are defined exactly as ours. */
MUST_USE int schema_check(sqlite3 *db, struct error *err);

/* The same for the views, which agenttrace itself never reads. */
MUST_USE int schema_check_views(sqlite3 *db, struct error *err);
