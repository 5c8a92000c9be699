#include "audit/read/denial.h"

#include "audit/read/request.h"
#include "policy/glob.h"
#include "policy/profile.h"
#include "policy/util/text.h"

/* A program in the workspace can take any name, so a name counts only where the system installs it. */
static bool is_installed(const char *program, const char *name)
{
    return program && text_equal(path_basename(program), name) &&
           (path_below(program, "/usr") || path_below(program, "/bin") || path_below(program, "/sbin") ||
            path_below(program, "/nix/store"));
}

static bool lists_processes(const char *program)
{
    static const char *const names[] = {"ps",     "pgrep", "pkill", "pidof", "killall", "top",    "htop",
                                        "pstree", "lsof",  "fuser", "ss",    "lsns",    "netstat"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (is_installed(program, names[i]))
            return true;
    return false;
}

bool request_lists_processes(const struct request *request)
{
    return (request->refusal == REFUSAL_FOREIGN_PROCESS || request->refusal == REFUSAL_SUPERVISOR) &&
           request_only_reads(request) && lists_processes(request->program);
}

/* Python caches byte code beside every module that it imports, wherever that is installed. */
static bool is_byte_code_cache(const struct recorded_event *event)
{
    const char *path = event->request.target;
    return event->request.kind == KIND_FILE && text_equal(event->rule, "default-write") &&
           (text_ends_with(path, "/__pycache__") || (strstr(path, "/__pycache__/") && strstr(path, ".pyc")));
}

/* HTTP clients look for a password in ~/.netrc before every request, and go on without one. */
static bool is_netrc_look_up(const struct request *request)
{
    return request->operation == OP_READ && text_ends_with(request->target, "/.netrc") && request->program &&
           glob_match_once("**/{git-remote-http,git-remote-https,git-lfs,curl,wget,python*,uv,go,cargo}",
                           GLOB_PATH, request->program);
}

/* A clone of a local repository tries a hard link to its first object, and then copies them all. */
static bool is_clone_by_link(const struct recorded_event *event)
{
    const struct request *request = &event->request;
    return request->operation == OP_LINK && text_equal(event->rule, "default-write") && request->program &&
           text_equal(path_basename(request->program), "git") && strstr(request->target, "/objects/");
}

/* To learn its public keys, ssh opens each private key's file before it tries the .pub beside it. Under
 * --with ssh-agent it gets the second, and the agent signs. Without that bundle the refusal does stop it. */
static bool is_ssh_key_look_up(const struct recorded_event *event)
{
    const struct request *request = &event->request;
    return request->operation == OP_READ && is_installed(request->program, "ssh") &&
           text_equal(event->rule, "credentials-keys") &&
           glob_match_once("**/.ssh/id_*", GLOB_PATH, request->target) && event->policy_text &&
           strstr(event->policy_text, "- name: with-ssh-agent");
}

bool denial_is_expected(const struct recorded_event *event)
{
    return event->decision == DECISION_DENY &&
           ((event->request.facts & FACT_UNPERMITTED) || text_after(event->rule, PROFILE_OPTIONAL_RULE) ||
            request_lists_processes(&event->request) || is_byte_code_cache(event) ||
            is_netrc_look_up(&event->request) || is_clone_by_link(event) || is_ssh_key_look_up(event));
}

int denial_test(struct reader *reader, const struct recorded_event *event, struct error *err)
{
    if (event->unkept)
        return 1;
    if (event->decision != DECISION_APPROVE || !event->enforced)
        return event->decision == DECISION_DENY && !denial_is_expected(event);
    AUTO_BUF struct buf answer = {0};
    int found = reader_note(reader, event->seq, NOTE_APPROVAL, &answer, err);
    if (found <= 0)
        return found < 0 ? -1 : event->result == EACCES || event->result == EPERM;
    return !approval_was_given(buf_str(&answer));
}

int64_t denial_count(struct reader *reader, struct error *err)
{
    AUTO_SCAN struct scan *scan = NULL;
    if (scan_open(reader, &(struct scan_filter){.decisions = DECISIONS_REFUSING}, &scan, err) < 0)
        return -1;
    const struct recorded_event *event = NULL;
    int64_t count = 0;
    int status = 0;
    while ((status = scan_next(scan, &event, err)) > 0 && (status = denial_test(reader, event, err)) >= 0)
        count += status;
    return status < 0 ? -1 : count;
}
