#include "audit/sessions/prune.h"

#include "audit/read/reader.h"
#include "policy/util/alloc.h"
#include "policy/util/clock.h"
#include "policy/util/tree.h"

#define MS_PER_DAY INT64_C(86400000)

static enum prune_reason judge_age(const struct session_entry *entry, const struct prune_limits *limits)
{
    /* A session whose record cannot be read still ages, from its start. */
    int64_t end_ns = entry->start_ns, retention_days = 0;
    AUTO_READER struct reader *reader = NULL;
    struct error ignored;
    if (session_open(entry, &reader, &ignored) == 0) {
        const struct session *session = reader_session(reader);
        retention_days = session->start.retention_days;
        end_ns = session->end.end_ns > 0 ? session->end.end_ns : end_ns;
    }
    int64_t age_ms = (limits->now_ns - end_ns) / NS_PER_MS;
    if (retention_days > 0 && age_ms / MS_PER_DAY >= retention_days)
        return PRUNE_RETENTION;
    return limits->older_than_ms >= 0 && age_ms >= limits->older_than_ms ? PRUNE_AGE : PRUNE_KEEP;
}

struct prune_verdict *prune_choose(const struct session_list *list, const struct prune_limits *limits)
{
    struct prune_verdict *verdicts = xcalloc(list->count + 1, sizeof *verdicts);
    uint64_t kept_bytes = 0;
    for (size_t i = 0; i < list->count; i++) {
        verdicts[i].reason = list->items[i].live ? PRUNE_KEEP : judge_age(&list->items[i], limits);
        verdicts[i].bytes = tree_size(list->items[i].directory);
        kept_bytes += verdicts[i].reason == PRUNE_KEEP ? verdicts[i].bytes : 0;
    }
    for (size_t i = list->count; i-- > 0 && kept_bytes > limits->max_bytes;) {
        if (verdicts[i].reason == PRUNE_KEEP && !list->items[i].live) {
            verdicts[i].reason = PRUNE_SIZE;
            kept_bytes -= verdicts[i].bytes;
        }
    }
    return verdicts;
}
