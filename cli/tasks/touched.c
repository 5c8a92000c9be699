#include "cli/tasks/touched.h"

#include "audit/read/reader.h"
#include "audit/read/request.h"
#include "audit/sessions/sessions.h"
#include "cli/directories.h"
#include "policy/util/text.h"

static void add_event(struct touched *touched, const struct recorded_event *event)
{
    const struct request *request = &event->request;
    if (request_only_reads(request) || event->result > 0 || (request->facts & (FACT_FUTILE | FACT_SCRATCH)))
        return;
    bool moves_tree =
        request->operation == OP_RENAME && (request->facts & (FACT_DIRECTORY | FACT_SECOND_DIRECTORY));
    struct map *names = moves_tree ? &touched->trees : &touched->paths;
    if (request->operation != OP_LINK)
        map_entry_str(names, request->target)->value = touched;
    if (request_new_name(request))
        map_entry_str(names, request->second)->value = touched;
}

static int add_session(struct touched *touched, const char *id, struct error *err)
{
    AUTO_SESSION_ENTRY struct session_entry entry = {0};
    AUTO_READER struct reader *reader = NULL;
    AUTO_SCAN struct scan *scan = NULL;
    if (sessions_find(directories_sessions(), &(struct session_query){.name = id}, &entry, err) < 0 ||
        access(entry.database, F_OK) < 0)
        return 0;
    if (session_open(&entry, &reader, err) < 0 ||
        scan_open(reader, &(struct scan_filter){.kinds = 1U << KIND_FILE}, &scan, err) < 0)
        return -1;
    const struct recorded_event *event = NULL;
    int status = 0;
    while ((status = scan_next(scan, &event, err)) > 0)
        add_event(touched, event);
    return status;
}

int touched_collect(const struct strv *session_ids, struct touched *out, struct error *err)
{
    for (size_t i = 0; i < session_ids->count; i++)
        if (add_session(out, session_ids->items[i], err) < 0)
            return -1;
    return 0;
}

bool touched_has(const struct touched *touched, const char *path)
{
    for (const char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        if (map_get(&touched->trees, path, (size_t)(end - path)))
            return true;
    }
    return map_get(&touched->paths, path, strlen(path) - text_ends_with(path, "/")) != NULL;
}

void touched_free(struct touched *touched)
{
    map_free(&touched->paths, NULL);
    map_free(&touched->trees, NULL);
}
