#include "audit/learn/learn.h"

#include "audit/format/phrase.h"
#include "audit/mask/mask.h"
#include "audit/read/denial.h"
#include "audit/read/memo.h"
#include "audit/read/request.h"
#include "audit/read/setting.h"
#include "policy/glob.h"
#include "policy/http.h"
#include "policy/util/address.h"
#include "policy/util/alloc.h"
#include "policy/util/progress.h"
#include "policy/util/text.h"

#define MAX_ROWS 2000
#define MAX_PATHS 8 /* for one host and method */
#define MAX_SHOWN_COMMAND 70

struct pass {
    struct lessons *lessons;
    struct places places;
    const struct policy *floor; /* the preamble and the agent's profile: what holds with nothing learned */
    const struct policy *own;   /* NULL when it does not load */
};

struct lessons *lessons_new(void)
{
    struct lessons *lessons = xcalloc(1, sizeof *lessons);
    lessons->reads = path_set_new(PATH_READ);
    lessons->writes = path_set_new(PATH_WRITE);
    lessons->devices = path_set_new(PATH_WRITE);
    lessons->sockets = path_set_new(PATH_WRITE);
    lessons->built = path_set_new(PATH_WRITE);
    return lessons;
}

void lessons_free(struct lessons *lessons)
{
    if (!lessons)
        return;
    strv_free(&lessons->sessions);
    strv_free(&lessons->gaps);
    free(lessons->surroundings);
    path_set_free(lessons->reads);
    path_set_free(lessons->writes);
    path_set_free(lessons->devices);
    path_set_free(lessons->sockets);
    path_set_free(lessons->built);
    for (size_t i = 0; i < lessons->ports.count; i++) {
        struct port_use *use = lessons->ports.rows[i];
        strv_free(&use->domains);
        strv_free(&use->cidrs);
    }
    for (size_t i = 0; i < lessons->requests.count; i++)
        strv_free(&((struct request_use *)lessons->requests.rows[i])->paths);
    tally_free(&lessons->requests);
    tally_free(&lessons->commands);
    tally_free(&lessons->ports);
    tally_free(&lessons->destinations);
    tally_free(&lessons->credentials);
    tally_free(&lessons->withheld);
    free(lessons);
}

static void withhold(const struct pass *pass, struct tally *list, const struct request *request,
                     const char *reason)
{
    struct withheld *row =
        TALLY_ROW(list, struct withheld, MAX_ROWS, request_operation_name(request), request->target);
    if (!row || row->phrase)
        return;
    AUTO_BUF struct buf phrase = {0};
    phrase_request(&phrase, &pass->places, request);
    *row = (struct withheld){*request, tally_keep(list, buf_str(&phrase)), tally_keep(list, reason)};
    /* No learned rule looks at arguments. */
    row->request.argv = NULL;
    row->request.argc = 0;
    row->request.program = tally_keep(list, request->program);
    row->request.target = tally_keep(list, request->target);
    row->request.second = tally_keep(list, request->second);
    row->request.interpreter = tally_keep(list, request->interpreter);
}

static void learn_file(const struct pass *pass, const struct request *request)
{
    const struct lessons *lessons = pass->lessons;
    const struct places *places = &pass->places;
    enum operation operation = request->operation;
    if (request_only_reads(request)) {
        path_set_add(lessons->reads, places, request->target, false);
        return;
    }
    if (operation == OP_WRITE && place_of(places, request->target, NULL) == PLACE_KERNEL) {
        path_set_add(lessons->devices, places, request->target, false);
        return;
    }
    bool tree = operation == OP_MKDIR || operation == OP_RMDIR ||
                (operation == OP_RENAME && (request->facts & FACT_DIRECTORY));
    path_set_add(lessons->writes, places, request->target, tree);
    if (request_new_name(request))
        path_set_add(lessons->writes, places, request->second, tree);
}

/* The kernel reads a program to run it, and that leaves no event. */
static void learn_program_file(const struct pass *pass, const char *path)
{
    struct verdict floor =
        policy_decide(pass->floor, &(struct request){.operation = OP_READ, .target = path});
    if (floor.decision == DECISION_DENY && !floor.rule && !floor.fixed)
        path_set_add(pass->lessons->reads, &pass->places, path, false);
}

static void learn_command(const struct pass *pass, const struct request *request)
{
    struct lessons *lessons = pass->lessons;
    enum place_kind place = place_of(&pass->places, request->target, NULL);
    learn_program_file(pass, request->target);
    if (request->interpreter)
        learn_program_file(pass, request->interpreter);
    if (place == PLACE_WORKSPACE || place == PLACE_TEMPORARY) {
        path_set_add(lessons->built, &pass->places, request->target, false);
        return;
    }
    /* "cc" outlasts "x86_64-linux-gnu-gcc-12", but "/proc/self/exe" and "/dev/fd/3" name nothing. */
    bool named =
        request->second && !path_below(request->second, "/proc") && !path_below(request->second, "/dev");
    AUTO_BUF struct buf glob = {0};
    glob_escape(path_basename(named ? request->second : request->target), &glob);
    const char **row = glob.length ? TALLY_ROW(&lessons->commands, const char *, MAX_ROWS, glob.data) : NULL;
    if (row && !*row)
        *row = tally_keep(&lessons->commands, glob.data);
}

static void learn_destination(const struct pass *pass, const struct request *request)
{
    struct lessons *lessons = pass->lessons;
    char port[8], address[INET6_ADDRSTRLEN];
    snprintf(port, sizeof port, "%u", request->port);
    bool *seen = TALLY_ROW(&lessons->destinations, bool, MAX_ROWS, request->target);
    if (!seen || (!request->second && !request->address.family)) {
        withhold(pass, &lessons->withheld, request, seen ? "no rule can name it" : "too many hosts");
        return;
    }
    struct port_use *use = *seen ? NULL : TALLY_ROW(&lessons->ports, struct port_use, MAX_ROWS, port);
    if (!use)
        return;
    *seen = true;
    use->port = request->port;
    if (request->second) {
        AUTO_BUF struct buf glob = {0};
        glob_escape(request->second, &glob);
        strv_add(&use->domains, buf_str(&glob));
    } else {
        strv_add_owned(&use->cidrs, xasprintf("%s/%d", ip_format(&request->address, address),
                                              request->address.family == AF_INET ? 32 : 128));
    }
}

/* Replaces the globs with one for the directory that they share. */
static void widen_paths(struct strv *paths)
{
    const char *first = paths->items[0];
    size_t shared = strlen(first);
    for (size_t i = 1; i < paths->count; i++)
        while (strncmp(first, paths->items[i], shared) != 0)
            shared--;
    while (shared && first[--shared] != '/')
        ;
    char *wide = xasprintf("%.*s/**", (int)shared, first);
    strv_free(paths);
    strv_add_owned(paths, wide);
}

static void learn_request(const struct pass *pass, const struct recorded_event *event, bool blocked)
{
    const struct request *request = &event->request;
    struct tally *requests = &pass->lessons->requests;
    struct endpoint endpoint;
    char host[ENDPOINT_SIZE];
    const char *path = http_target_split(request->target, &endpoint);
    struct request_use *use = path && request->second && !blocked
                                  ? TALLY_ROW(requests, struct request_use, MAX_ROWS,
                                              endpoint_format(&endpoint, host), request->second)
                                  : NULL;
    if (!use) {
        AUTO_FREE char *reason = xasprintf("denied in the session by rule %s", event->rule);
        withhold(pass, &pass->lessons->withheld, request, blocked ? reason : "no rule can name it");
        return;
    }
    if (!use->host) {
        use->host =
            tally_keep(requests, endpoint.host[0] ? endpoint.host : ip_format(&endpoint.address, host));
        use->port = endpoint.port;
        use->method = tally_keep(requests, request->second);
    }
    AUTO_BUF struct buf glob = {0};
    request_path_glob(path, &glob);
    if (use->paths.count && glob_match_once(use->paths.items[0], GLOB_PATH, path))
        return;
    strv_add_unique(&use->paths, buf_str(&glob));
    if (use->paths.count > MAX_PATHS)
        widen_paths(&use->paths);
}

static void grant(const struct pass *pass, const struct request *request)
{
    if (request->kind == KIND_FILE)
        learn_file(pass, request);
    else if (request->kind == KIND_COMMAND)
        learn_command(pass, request);
    else if (request->kind == KIND_NETWORK)
        learn_destination(pass, request);
    else if (request->kind == KIND_UNIX && request->target[0] == '/')
        path_set_add(pass->lessons->sockets, &pass->places, request->target, false);
    else if (request->facts & FACT_SANDBOX)
        pass->lessons->nested_sandboxes = true;
    else if (request->facts & FACT_ATTACHES)
        withhold(pass, &pass->lessons->withheld, request, "the policy forbids debuggers");
    else
        withhold(pass, &pass->lessons->withheld, request, "it reaches outside the session");
}

static void learn_event(const struct pass *pass, const struct recorded_event *event, bool blocked)
{
    const struct request *request = &event->request;
    struct lessons *lessons = pass->lessons;
    if (request->operation == OP_REQUEST) {
        learn_request(pass, event, blocked);
        return;
    }
    struct verdict floor = policy_decide(pass->floor, request);
    if (floor.decision != DECISION_DENY || denial_is_expected(event))
        return;
    if (request_touches_credential(request, pass->floor)) {
        withhold(pass, &lessons->credentials, request, NULL);
    } else if (floor.fixed || (floor.rule && floor.inquiry != INQUIRY_GIT_CONFIG)) {
        AUTO_FREE char *reason = xasprintf("rule %s", floor.rule_name);
        withhold(pass, &lessons->withheld, request, reason);
    } else if (blocked) {
        AUTO_FREE char *reason = xasprintf("denied in the session by rule %s", event->rule);
        withhold(pass, &lessons->withheld, request, reason);
    } else if (event->masked && strstr(request->target, MASK_TEXT)) {
        withhold(pass, &lessons->withheld, request, "its name holds a secret");
    } else {
        grant(pass, request);
    }
}

static int learn_events(const struct pass *pass, struct reader *reader, struct error *err)
{
    AUTO_PROGRESS struct progress progress = {.label = "learning",
                                              .total = reader_session(reader)->totals.events};
    AUTO_FREE struct memo *seen = xcalloc(1, sizeof *seen);
    AUTO_SCAN struct scan *scan = NULL;
    if (scan_open(reader, NULL, &scan, err) < 0)
        return -1;
    const struct recorded_event *event = NULL;
    int status = 0;
    while ((status = scan_next(scan, &event, err)) > 0 && (status = denial_test(reader, event, err)) >= 0) {
        /* Only an approval's answer can differ between repeats. */
        if (event->decision == DECISION_APPROVE || !memo_has(seen, event))
            learn_event(pass, event,
                        status && event->enforced && !event->unkept &&
                            !setting_granted_since(pass->own, event));
        memo_add(seen, event);
        progress_update(&progress, event->seq);
    }
    return status;
}

static void note_session(struct lessons *lessons, const struct session_start *start)
{
    AUTO_BUF struct buf command = {0};
    phrase_command(&command, (const char *const *)start->command.items, start->command.count);
    phrase_cut(&command, MAX_SHOWN_COMMAND);
    strv_add_owned(&lessons->sessions, xasprintf("%s: %s", start->id, buf_str(&command)));
    for (size_t i = 0; i < start->not_recorded.count; i++) {
        strv_add_unique(&lessons->gaps, start->not_recorded.items[i]);
        lessons->reads_unknown |= strstr(start->not_recorded.items[i], "--fast") != NULL;
    }
}

int lessons_add_session(struct lessons *lessons, struct reader *reader, struct error *err)
{
    const struct session *session = reader_session(reader);
    AUTO_POLICY struct policy *floor = NULL, *own = setting_own_policy(session);
    if (setting_derive_policy(session, own, LEARNED_PREAMBLE, &floor, err) < 0)
        return -1;
    note_session(lessons, &session->start);
    free(lessons->surroundings);
    lessons->surroundings = xstrdup(session->start.policy_state);
    return learn_events(&(struct pass){lessons, setting_places(session), floor, own}, reader, err);
}
