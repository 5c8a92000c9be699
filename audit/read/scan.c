/* The ordered scan: a merge of `calls` with `remarks`, and a cache for all that they refer to. */
#include "audit/read/lookup.h"

#include "audit/undo/store/status.h"
#include "policy/util/alloc.h"

#include <assert.h>
#include <string.h>
#include <sys/param.h>

#define IN_RANGE "BETWEEN ?1 AND ?2"
#define MAYBE_REFUSED                                                                    \
    "IN (SELECT id FROM calls INDEXED BY calls_refusing WHERE refusing AND id " IN_RANGE \
    " UNION ALL SELECT seq FROM remarks WHERE kind = 3 AND seq " IN_RANGE ")"
#define HAS_EFFECT                                                                                   \
    "AND (refusing OR shape IN (SELECT id FROM shapes WHERE kind = 2 OR (kind = 0 AND operation > 1" \
    " AND NOT facts & 2048)))"
static_assert(KIND_FILE == 0 && KIND_NETWORK == 2 && OP_LIST == 1 && FACT_SCRATCH == 2048,
              "HAS_EFFECT names them by number");
static_assert(NOTE_REASON == 3, "MAYBE_REFUSED names it by number");

struct scan {
    struct reader *reader;
    struct scan_filter filter;
    struct lookup *lookup;
    sqlite3_stmt *calls;
    bool done;

    sqlite3_stmt *remarks;
    int64_t remarks_from; /* the cursor is on the first remark whose seq is at least this */
    int64_t remarks_seq;  /* of that remark: INT64_MAX when there is none, 0 while the cursor rests */
};

static void aim(struct scan *scan, int64_t first, int64_t last)
{
    sqlite3_bind_int64(scan->calls, 1, MAX(first, 1));
    sqlite3_bind_int64(scan->calls, 2, MIN(last, scan->reader->session.totals.events));
    scan->done = false;
}

static void rest(struct scan *scan)
{
    sqlite3_reset(scan->calls);
    sqlite3_reset(scan->remarks);
    lookup_rest(scan->lookup);
    scan->remarks_seq = 0;
    scan->done = true;
}

int scan_open(struct reader *reader, const struct scan_filter *filter, struct scan **out, struct error *err)
{
    AUTO_SCAN struct scan *scan = xcalloc(1, sizeof *scan);
    scan->reader = reader;
    if (filter)
        scan->filter = *filter;
    filter = &scan->filter;
    bool indexed = filter->decisions && !(filter->decisions & ~DECISIONS_REFUSING);
    bool has_steps = sqlite3_table_column_metadata(reader->db, "main", "calls", "step", NULL, NULL, NULL,
                                                   NULL, NULL) == SQLITE_OK;
    AUTO_FREE char *calls = xasprintf(
        "SELECT time_ns, process, pid, errno, target, shape, id, %s FROM calls WHERE id %s %s ORDER BY id %s",
        has_steps ? "step" : "0", indexed ? MAYBE_REFUSED : IN_RANGE, filter->effects ? HAS_EFFECT : "",
        filter->backwards ? "DESC" : "");
    static const char remarks[] = "SELECT seq, kind, first, second FROM remarks INDEXED BY remarks_seq"
                                  " WHERE seq >= ? ORDER BY seq, id";
    if (sql_prepare(reader->db, calls, &scan->calls, err) < 0 ||
        sql_prepare(reader->db, remarks, &scan->remarks, err) < 0 ||
        lookup_new(reader, &scan->lookup, err) < 0)
        return reader_fail(reader, err);
    aim(scan, filter->first_seq, filter->last_seq ? filter->last_seq : INT64_MAX);
    *out = TAKE(scan);
    return 0;
}

void scan_close(struct scan *scan)
{
    if (!scan)
        return;
    sqlite3_finalize(scan->calls);
    sqlite3_finalize(scan->remarks);
    lookup_free(scan->lookup);
    free(scan);
}

static int step_remarks(struct scan *scan, struct error *err)
{
    int found = sql_step(scan->remarks, err);
    scan->remarks_seq = found > 0 ? sqlite3_column_int64(scan->remarks, REMARK_SEQ) : INT64_MAX;
    return found;
}

static int apply_remarks(struct scan *scan, struct recorded_event *event, struct error *err)
{
    sqlite3_stmt *row = scan->remarks;
    if (scan->remarks_seq < event->seq || event->seq < scan->remarks_from) {
        sqlite3_reset(row);
        sqlite3_bind_int64(row, 1, event->seq);
        if (step_remarks(scan, err) < 0)
            return -1;
    }
    scan->remarks_from = event->seq + 1;
    while (scan->remarks_seq == event->seq) {
        int64_t kind = sqlite3_column_int64(row, REMARK_KIND);
        if (kind == REMARK_IS_RESULT) {
            event->result = sqlite3_column_int(row, REMARK_FIRST);
        } else if (kind == REMARK_IS_TRAFFIC) {
            event->sent = sqlite3_column_int64(row, REMARK_FIRST);
            event->received = sqlite3_column_int64(row, REMARK_SECOND);
        } else if (kind >= 0 && kind < 32) {
            event->notes |= 1U << kind;
            event->unkept |= kind == NOTE_REASON && strstr(sql_text(row, REMARK_FIRST), UNKEPT_WORDS);
        }
        if (step_remarks(scan, err) < 0)
            return -1;
    }
    return 0;
}

static const char *policy_text(const struct session *session, uint32_t number)
{
    if (number == 0)
        return session->start.policy;
    return number <= session->revision_count ? session->revisions[number - 1].policy : NULL;
}

static int fill(struct scan *scan, struct recorded_event *event, struct error *err)
{
    sqlite3_stmt *row = scan->calls;
    int64_t target = sqlite3_column_int64(row, CALL_TARGET);
    if (lookup_string(scan->lookup, target, &event->request.target, err) < 0)
        return -1;
    event->seq = sqlite3_column_int64(row, CALL_SHAPE + 1);
    if (!event->request.target || event->seq < 1 || event->seq > scan->reader->session.totals.events)
        return error_set(err, 0, "it is damaged at event %lld", (long long)event->seq);
    event->target_id = target;
    event->policy_text = policy_text(&scan->reader->session, event->policy);
    event->step = (uint32_t)sqlite3_column_int64(row, CALL_STEP);
    event->time_ns = sqlite3_column_int64(row, CALL_TIME);
    event->process_id = sqlite3_column_int64(row, CALL_PROCESS);
    event->pid = sqlite3_column_int(row, CALL_PID);
    event->result = sqlite3_column_int(row, CALL_ERRNO);
    event->sent = event->received = event->notes = 0;
    event->unkept = false;
    return apply_remarks(scan, event, err);
}

static bool admits(unsigned set, unsigned member)
{
    return !set || set >> member & 1;
}

static int advance(struct scan *scan, const struct recorded_event **out, struct error *err)
{
    int found;
    while ((found = sql_step(scan->calls, err)) > 0) {
        lookup_trim(scan->lookup);
        struct recorded_event *event;
        if (lookup_shape(scan->lookup, sqlite3_column_int64(scan->calls, CALL_SHAPE), &event, err) < 0)
            return -1;
        if (!admits(scan->filter.kinds, event->request.kind))
            continue;
        if (fill(scan, event, err) < 0)
            return -1;
        if (admits(scan->filter.decisions, event->unkept ? DECISION_DENY : event->decision)) {
            *out = event;
            return 1;
        }
    }
    return found;
}

int scan_next(struct scan *scan, const struct recorded_event **event, struct error *err)
{
    int found = scan->done ? 0 : advance(scan, event, err);
    if (found <= 0)
        rest(scan);
    return found < 0 ? reader_fail(scan->reader, err) : found;
}

int scan_fetch(struct scan *scan, int64_t seq, const struct recorded_event **event, struct error *err)
{
    aim(scan, seq, seq);
    int found = scan_next(scan, event, err);
    rest(scan);
    return found;
}
