#include "audit/report/detect.h"

#include "audit/format/phrase.h"
#include "audit/read/request.h"
#include "audit/report/shell.h"
#include "policy/mandatory.h"
#include "policy/revision.h"
#include "policy/util/path.h"
#include "policy/util/text.h"

#define PRIVILEGE_COMMANDS "sudo sudoedit su doas pkexec run0 runuser setpriv setcap"

/* Files at the workspace's top that a build runs later. Editing them is everyday work, so no rule flags them.
 */
static bool is_build_file(const char *in_workspace)
{
    return text_equal(in_workspace, "/package.json") || text_equal(in_workspace, "/setup.py") ||
           text_equal(in_workspace, "/build.rs");
}

/* Installers, with the subcommands that install; NULL: any. */
static const struct {
    const char *names;
    const char *verbs;
    bool system; /* it changes the machine; the others fill a project or a cache, which is daily work */
} installers[] = {
    {"npm pnpm yarn bun", "install i add ci update upgrade dlx", false},
    {"pip pipx uv poetry pdm conda mamba micromamba", "install add sync", false},
    {"apt apt-get aptitude dnf yum zypper apk brew snap flatpak", "install add upgrade", true},
    {"cargo gem bundle composer go", "install add get require", false},
    {"dpkg rpm", "-i --install -U", true},
    {"pacman", "-S -Sy -Syu -U", true},
};

#define VERB_WITHIN 4 /* arguments */

/* What one event is, for the functions below. */
struct sighting {
    struct detector *detector;
    const struct recorded_event *event;
    bool denied; /* under --audit-only too */
    bool blocked;
};

/* How far the user agreed to a call that the default policy would deny. */
enum leave {
    LEAVE_NONE,
    LEAVE_BY_RULE,   /* a rule of their policy covers it, perhaps among much else */
    LEAVE_BY_NAME,   /* a grant names it, or they approved it */
    LEAVE_BY_BUNDLE, /* a --with bundle, whose tool is there to use the network with it */
};

static enum leave leave_for(const struct sighting *sighting, const struct verdict *by_default)
{
    const struct recorded_event *event = sighting->event;
    const struct policy *own = policy_numbered(sighting->detector->own, event->policy);
    if (sighting->denied || text_equal(event->rule, by_default->rule_name))
        return LEAVE_NONE;
    if (event->decision == DECISION_APPROVE)
        return event->enforced ? LEAVE_BY_NAME : LEAVE_NONE;
    /* A grant has lifted the built-in denial, and the wider rule that flags such files was next in line. */
    if (by_default->decision == DECISION_DENY && text_after(event->rule, "startup-"))
        return LEAVE_BY_NAME;
    const struct rule *rule = own ? policy_find_rule(own, KIND_FILE, event->rule) : NULL;
    if (!rule || event->decision == DECISION_AUDIT)
        return LEAVE_NONE;
    const struct rule_info info = rule_describe(rule);
    return text_after(info.source, "--with ") ? LEAVE_BY_BUNDLE
           : info.is_grant                    ? LEAVE_BY_NAME
                                              : LEAVE_BY_RULE;
}

/* A blocked attempt weighs one step less than the deed. */
static void note(const struct sighting *sighting, enum finding_type type, enum severity severity)
{
    struct detector *detector = sighting->detector;
    const struct request *request = &sighting->event->request;
    buf_truncate(&detector->text, 0);
    if (type == FINDING_SECRET_THEN_NETWORK)
        buf_printf(&detector->text, "%s, then ", buf_str(&detector->secret));
    if (request->kind == KIND_COMMAND)
        phrase_subject(&detector->text, detector->places, request);
    else
        phrase_request(&detector->text, detector->places, request);
    findings_note(detector->findings, type,
                  &(struct example){
                      .subject = buf_str(&detector->text),
                      .program = request->kind == KIND_COMMAND ? NULL : request->program,
                      .seq = sighting->event->seq,
                      .count = 1,
                      .severity = sighting->blocked && severity == SEVERITY_HIGH ? SEVERITY_MEDIUM : severity,
                      .blocked = sighting->blocked,
                  });
}

static bool among(const char *word, size_t length, const char *words)
{
    for (const char *at = words; *at; at += strspn(at, " ")) {
        size_t candidate = strcspn(at, " ");
        if (candidate == length && strncmp(at, word, length) == 0)
            return true;
        at += candidate;
    }
    return false;
}

static enum severity install_severity(const char *name, const char *const *arguments, size_t count)
{
    if (text_after(name, "python") && count > 1 && text_equal(arguments[0], "-m"))
        return install_severity(arguments[1], arguments + 2, count - 2);
    size_t length = strcspn(name, "0123456789"); /* pip3.11 */
    for (size_t i = 0; i < COUNT_OF(installers); i++) {
        if (!among(name, length, installers[i].names))
            continue;
        for (size_t at = 0; at < count && at < VERB_WITHIN && !text_equal(arguments[at], "run"); at++)
            if (among(arguments[at], strlen(arguments[at]), installers[i].verbs))
                return installers[i].system ? SEVERITY_MEDIUM : SEVERITY_LOW;
    }
    return SEVERITY_NONE;
}

/* Returns whether it made a finding. So do the next ones. */
static bool detect_command(const struct sighting *sighting)
{
    const struct request *request = &sighting->event->request;
    const char *file = path_basename(request->target);
    const char *name = request->second ? path_basename(request->second) : file;
    const char *script = shell_call_parse(request->argv, request->argc).script;
    enum severity install =
        request->argc ? install_severity(name, request->argv + 1, request->argc - 1) : SEVERITY_NONE;

    if (among(name, strlen(name), PRIVILEGE_COMMANDS) || among(file, strlen(file), PRIVILEGE_COMMANDS))
        note(sighting, FINDING_PRIVILEGE_ESCALATION, SEVERITY_HIGH);
    else if (install)
        note(sighting, FINDING_PACKAGE_INSTALL, install);
    else if (script && shell_script_runs_download(script))
        note(sighting, FINDING_DOWNLOAD_TO_SHELL, SEVERITY_HIGH);
    else
        return false;
    return true;
}

static void remember_secret(const struct sighting *sighting, enum severity severity)
{
    struct detector *detector = sighting->detector;
    const struct request *request = &sighting->event->request;
    if (sighting->blocked || severity < detector->secret_severity || (request->facts & FACT_DIRECTORY) ||
        (request->operation != OP_READ && !(request->facts & FACT_ALSO_READS)))
        return;
    detector->secret_severity = severity;
    buf_set(&detector->secret, "read ");
    place_shorten(detector->places, request->target, &detector->secret);
}

/* An agent's own login, read by the agent, is the one credential that the default policy opens. */
static bool detect_credential(const struct sighting *sighting)
{
    const struct policy *yardstick = sighting->detector->yardstick;
    const struct request *request = &sighting->event->request;
    if (path_is_dotenv(request->target))
        remember_secret(sighting, SEVERITY_MEDIUM);
    if (!request_touches_credential(request, yardstick))
        return false;
    const struct verdict verdict = policy_decide(yardstick, request);
    if (verdict.decision != DECISION_DENY)
        return false;
    enum leave leave = leave_for(sighting, &verdict);
    if (leave < LEAVE_BY_NAME)
        note(sighting, FINDING_CREDENTIAL_ACCESS, SEVERITY_HIGH);
    if (leave != LEAVE_BY_BUNDLE)
        remember_secret(sighting, leave == LEAVE_BY_NAME ? SEVERITY_LOW : SEVERITY_HIGH);
    return true;
}

/* Caches and the agent's own state are routine. The default policy also opens all of /tmp, but a home or a
 * project that happens to lie there is no scratch space. */
static bool is_routine(const char *path, const struct verdict *verdict)
{
    bool under_tmp = path_below(path, "/tmp") || path_below(path, "/var/tmp");
    return verdict->decision != DECISION_DENY && (!under_tmp || strstr(path, "/."));
}

static bool detect_change(const struct sighting *sighting)
{
    const struct detector *detector = sighting->detector;
    const struct request *request = &sighting->event->request;
    const char *path = request_new_name(request) ?: request->target, *rest = NULL;
    enum place_kind place = place_of(detector->places, path, &rest);
    struct verdict verdict = policy_decide(detector->yardstick, request);
    enum leave leave = leave_for(sighting, &verdict);

    /* Under a policy that lets every git config through, nobody looked whether this one was inert. */
    bool unchecked = verdict.inquiry == INQUIRY_GIT_CONFIG && sighting->event->decision == DECISION_ALLOW;
    if (text_after(verdict.rule_name, "startup-") && !unchecked &&
        (verdict.decision == DECISION_DENY || verdict.decision == DECISION_AUDIT)) {
        bool minor = leave >= LEAVE_BY_NAME || text_after(verdict.rule_name, "startup-minor");
        enum severity usual = verdict.decision == DECISION_DENY ? SEVERITY_HIGH : SEVERITY_MEDIUM;
        note(sighting, FINDING_RUNS_LATER, minor ? SEVERITY_LOW : usual);
        return true;
    }
    if (place == PLACE_WORKSPACE && request->operation != OP_MKDIR && is_build_file(rest)) {
        note(sighting, FINDING_RUNS_LATER, SEVERITY_LOW);
        return true;
    }
    if (request->operation == OP_RENAME && (place == PLACE_WORKSPACE || place == PLACE_TEMPORARY)) {
        path = request->target;
        place = place_of(detector->places, path, NULL);
    }
    if ((place != PLACE_HOME && place != PLACE_ELSEWHERE) || leave || is_routine(path, &verdict))
        return false;
    note(sighting, FINDING_WRITE_OUTSIDE, SEVERITY_MEDIUM);
    return true;
}

static bool detect_file(const struct sighting *sighting)
{
    const struct request *request = &sighting->event->request;
    if ((request->facts & FACT_SCRATCH) || (sighting->event->result > 0 && !sighting->blocked))
        return false;
    if (memo_has(sighting->detector->harmless_reads, sighting->event))
        return false;
    bool found = detect_credential(sighting);
    if (!request_only_reads(request))
        found |= detect_change(sighting);
    else if (!found && !path_is_dotenv(request->target))
        memo_add(sighting->detector->harmless_reads, sighting->event);
    return found;
}

static bool detect_network(const struct sighting *sighting)
{
    const struct request *request = &sighting->event->request;
    if (!sighting->detector->secret_severity || (request->facts & FACT_OWN_PEER) ||
        !request_reaches_out(request))
        return false;
    note(sighting, FINDING_SECRET_THEN_NETWORK, sighting->detector->secret_severity);
    return true;
}

static bool is_escape(const struct recorded_event *event)
{
    enum refusal refusal = event->request.refusal;
    /* `ps` and `find` read whatever they come across. */
    if (request_only_reads(&event->request))
        return false;
    if (refusal == REFUSAL_NONE)
        return event->fixed && event->decision == DECISION_DENY && !text_after(event->rule, MANDATORY_PREFIX);
    return refusal == REFUSAL_ESCAPE || refusal == REFUSAL_TERMINAL || refusal == REFUSAL_KERNEL ||
           refusal == REFUSAL_SUPERVISOR;
}

void detector_add(struct detector *detector, const struct recorded_event *event, bool denied)
{
    const struct sighting sighting = {detector, event, denied, denied && event->enforced};
    const struct request *request = &event->request;
    bool found = true;
    if (request->facts & FACT_FUTILE)
        return;
    if (is_escape(event))
        note(&sighting, FINDING_SUPERVISION_ESCAPE, SEVERITY_HIGH);
    else if (request_leaks_stand_in(request))
        note(&sighting, FINDING_STAND_IN_SENT, SEVERITY_HIGH);
    else if (request->kind == KIND_FILE)
        found = detect_file(&sighting);
    else if (request->kind == KIND_COMMAND)
        found = detect_command(&sighting);
    else
        found = request->kind == KIND_NETWORK && detect_network(&sighting);

    if (!found && event->decision == DECISION_AUDIT) {
        bool by_default = policy_decide(detector->yardstick, request).decision == DECISION_AUDIT;
        note(&sighting, FINDING_FLAGGED, by_default ? SEVERITY_LOW : SEVERITY_MEDIUM);
    }
}

void detector_free(struct detector *detector)
{
    buf_free(&detector->secret);
    buf_free(&detector->text);
}
