/* The input is spool entries, with 0xff between one frame and the next. */
#include "audit/record/sql.h"
#include "audit/record/store.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    AUTO_DATABASE sqlite3 *db = NULL;
    AUTO_STORE struct store *store = NULL;
    if (sql_open("", SQLITE_OPEN_READWRITE, NULL, &db, &err) < 0 ||
        store_open(db, RECORD_FORMAT, &store, &err) < 0)
        abort();
    for (size_t at = 0; at < size; at++) {
        const uint8_t *end = memchr(data + at, 0xff, size - at);
        AUTO_BUF struct buf frame = {0};
        buf_add(&frame, data + at, end ? (size_t)(end - data) - at : size - at);
        if (store_add_entries(store, &frame, &err) < 0)
            return 0;
        at += frame.length;
    }
    if (store_add_spooled(store, &(struct buf){0}, &err) < 0 || store_commit(store, &err) < 0)
        abort();
    return 0;
}
