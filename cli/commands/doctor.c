/* `agenttrace doctor`: tries each layer, and says what it gives and how to get what is missing. */
#include "cli/command.h"

#include "cli/directories.h"
#include "cli/host/probes.h"
#include "cli/policy/administrator.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/file.h"
#include "policy/util/text.h"
#include "tracer/confine/landlock.h"

#include <fcntl.h>
#include <jansson.h>
#include <sys/utsname.h>

enum {
    YAMA_ADMIN_ONLY = 2,
    YAMA_NO_ATTACH = 3
};

struct layer {
    const char *name;
    probe_function *probe;
    bool required;
    bool advisory; /* it is no layer of enforcement: sessions work without it, with some care */
    const char *gives;
    const char *fix;
    /* Adds what else is known about the layer, and may give a more exact fix. May be NULL. */
    void (*explain)(struct buf *detail, const char **fix);
};

struct diagnosis {
    const struct layer *layer;
    bool works;
    struct buf detail;
    const char *fix;
};

/* The number after `label` in a /proc file, or -1. */
static long read_number(const char *path, const char *label)
{
    AUTO_BUF struct buf text = {0};
    const char *found =
        file_read_at(AT_FDCWD, path, 1 << 16, &text) < 0 ? NULL : strstr(buf_str(&text), label);
    return found ? strtol(found + strlen(label), NULL, 10) : -1;
}

static long yama_scope(void)
{
    return read_number("/proc/sys/kernel/yama/ptrace_scope", "");
}

static void explain_ptrace(struct buf *detail, const char **fix)
{
    long scope = yama_scope();
    if (scope < 0)
        buf_add_str(detail, "no Yama");
    else
        buf_printf(detail, "Yama ptrace_scope %ld", scope);

    if (read_number("/proc/self/status", "TracerPid:") > 0)
        *fix = "this process is traced already, and can have only one tracer: run agenttrace outside the "
               "debugger or session";
    else if (scope == YAMA_ADMIN_ONLY)
        *fix = "sudo sysctl kernel.yama.ptrace_scope=1";
    else if (scope == YAMA_NO_ATTACH)
        *fix = "set kernel.yama.ptrace_scope=1 in /etc/sysctl.d and reboot: scope 3 cannot be lowered";
}

static void explain_landlock(struct buf *detail, const char **fix)
{
    buf_printf(detail, "Landlock ABI %d", landlock_abi());
    if (getenv(LANDLOCK_ABI_VARIABLE)) {
        buf_add_str(detail, ", with " LANDLOCK_ABI_VARIABLE " set");
        *fix = "unset " LANDLOCK_ABI_VARIABLE;
    }
}

static void explain_user_namespaces(struct buf *detail, const char **fix)
{
    if (read_number("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "") != 1)
        return;
    buf_add_str(detail, "AppArmor limits them to programs whose profile allows them, as on Ubuntu");
    *fix = "give bwrap an AppArmor profile with `userns,`, or: sudo sysctl "
           "kernel.apparmor_restrict_unprivileged_userns=0";
}

static void explain_state(struct buf *detail, const char **fix)
{
    (void)fix;
    buf_add_str(detail, directories_state());
}

static int probe_administrator(struct error *err)
{
    AUTO_BUF struct buf unused = {0};
    return administrator_describe(&unused, err);
}

static void explain_administrator(struct buf *detail, const char **fix)
{
    (void)fix;
    struct error ignored; /* the probe reports it */
    (void)!administrator_describe(detail, &ignored);
}

static const struct layer layers[] = {
    {.name = "ptrace",
     .probe = probe_ptrace,
     .required = true,
     .gives = "follows every process of a session, and ends them if the supervisor dies",
     .fix = "allow ptrace in the container's seccomp or AppArmor profile (Docker: --cap-add SYS_PTRACE)",
     .explain = explain_ptrace},
    {.name = "seccomp",
     .probe = probe_seccomp,
     .required = true,
     .gives = "stops the calls that rules and the record need, and no others",
     .fix = "use a kernel with CONFIG_SECCOMP_FILTER, and allow the seccomp call in the container's profile"},
    {.name = "pinning",
     .probe = probe_pinning,
     .required = true,
     .gives = "makes the kernel act on the very argument that was judged",
     .fix =
         "fix ptrace and seccomp first; then use Linux 5.10 or later with /proc mounted and openat2 allowed"},
    {.name = "capabilities",
     .probe = probe_capabilities,
     .required = true,
     .gives = "takes root's capabilities away, and keeps set-uid programs from gaining any",
     .fix = "allow capset and prctl in the container's seccomp profile"},
    {.name = "socket-lookup",
     .probe = probe_socket_lookup,
     .required = true,
     .gives = "tells the session's own servers from others, so that it can reach them",
     .fix = "bring the loopback interface up; load tcp_diag and udp_diag (CONFIG_INET_DIAG); allow netlink "
            "sockets"},
    {.name = "landlock",
     .probe = probe_file_wall,
     .gives = "a second wall behind the file rules, and --fast",
     .fix = "use Linux 5.19 or later, with landlock in the lsm= boot option and allowed in the container",
     .explain = explain_landlock},
    {.name = "signal-scope",
     .probe = probe_signal_scope,
     .gives = "a second wall that keeps signals inside the session",
     .fix = "use Linux 6.12 or later, with landlock in the lsm= boot option and allowed in the container",
     .explain = explain_landlock},
    {.name = "user-namespaces",
     .probe = probe_user_namespaces,
     .gives = "lets an agent start its own sandbox under --nested; agenttrace itself needs none",
     .fix = "set user.max_user_namespaces above 0, and where it exists kernel.unprivileged_userns_clone=1",
     .explain = explain_user_namespaces},
    {.name = "state-directory",
     .probe = probe_state,
     .required = true,
     .gives = "holds the records; no command starts without one",
     .fix = "make it writable, free some space, or set XDG_STATE_HOME to a local file system",
     .explain = explain_state},
    {.name = "administrator",
     .probe = probe_administrator,
     .required = true,
     .gives = "the rules in " ADMINISTRATOR_FILE ", if there is such a file, bind every run",
     .fix = "ask the administrator to correct the file",
     .explain = explain_administrator},
    {.name = "session",
     .probe = probe_session,
     .required = true,
     .gives = "a small real session runs, with your configuration",
     .fix = "fix the failures above first; then see what `agenttrace run -- true` says"},
    {.name = "local-state",
     .probe = probe_local_state,
     .advisory = true,
     .gives = "keeps records fast and safe: SQLite must not be used from two machines at once",
     .fix = "set XDG_STATE_HOME to a local file system"},
    {.name = "exact-case",
     .probe = probe_exact_case,
     .advisory = true,
     .gives = "names in the workspace that differ in case are different files",
     .fix = "none is needed for denials, which cover every spelling; write allowing rules as the files are "
            "spelled"},
};

static struct diagnosis diagnose(const struct layer *layer)
{
    struct error err;
    struct diagnosis diagnosis = {
        .layer = layer, .works = probe_run(layer->probe, &err) == 0, .fix = layer->fix};
    AUTO_BUF struct buf detail = {0};
    if (layer->explain)
        layer->explain(&detail, &diagnosis.fix);
    if (!diagnosis.works)
        buf_printf(&detail, "%s%s", detail.length ? ": " : "", err.message);
    escape_terminal(&diagnosis.detail, buf_str(&detail));
    return diagnosis;
}

static void print_text(const struct diagnosis *diagnoses, const struct utsname *system, bool can_enforce)
{
    printf("agenttrace %s on %s %s, %s\n\n", AGENTTRACE_VERSION, system->sysname, system->release,
           system->machine);
    bool complete = true;
    for (const struct diagnosis *it = diagnoses; it < diagnoses + COUNT_OF(layers); it++) {
        const char *status = it->works             ? "ok"
                             : it->layer->required ? "FAILED"
                             : it->layer->advisory ? "note"
                                                   : "missing";
        printf("%-8s %-16s %s\n", status, it->layer->name, it->layer->gives);
        if (it->detail.length)
            printf("%26s%s\n", "", buf_str(&it->detail));
        if (!it->works)
            printf("%26sfix: %s\n", "", it->fix);
        complete &= it->works || it->layer->advisory;
    }
    printf("\n%s\n", !can_enforce ? "A run cannot be enforced here."
                     : complete   ? "A run can be enforced, with every layer."
                                  : "A run can be enforced, without the layers that are missing.");
}

static void print_json(const struct diagnosis *diagnoses, const struct utsname *system, bool can_enforce)
{
    json_t *rows = json_array();
    for (const struct diagnosis *it = diagnoses; it < diagnoses + COUNT_OF(layers); it++)
        json_array_append_new(rows,
                              json_pack("{ss sb sb ss ss ss?}", "name", it->layer->name, "ok", it->works,
                                        "required", it->layer->required, "gives", it->layer->gives, "detail",
                                        buf_str(&it->detail), "fix", it->works ? NULL : it->fix));
    long scope = yama_scope();
    json_auto_t *report =
        json_pack("{ss ss sb si so so}", "version", AGENTTRACE_VERSION, "kernel", system->release,
                  "can_enforce", can_enforce, "landlock_abi", landlock_abi(), "yama_scope",
                  scope < 0 ? json_null() : json_integer(scope), "layers", rows);
    json_dumpf(report, stdout, JSON_INDENT(2));
    putchar('\n');
}

static int doctor(const struct arguments *arguments)
{
    struct diagnosis diagnoses[COUNT_OF(layers)];
    bool can_enforce = true;
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        diagnoses[i] = diagnose(&layers[i]);
        can_enforce &= diagnoses[i].works || !layers[i].required;
    }

    struct utsname system;
    uname(&system);
    const char *format = arguments_value(arguments, "format");
    (format && text_equal(format, "json") ? print_json : print_text)(diagnoses, &system, can_enforce);
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        buf_free(&diagnoses[i].detail);
    return can_enforce ? 0 : EXIT_CANNOT_ENFORCE;
}

static const struct cli_option options[] = {
    {.name = "format", .value = "FORMAT", .choices = "text|json", .help = "How to print the findings"},
    {0},
};

const struct command command_doctor = {
    .name = "doctor",
    .operands = "",
    .summary = "Check which layers of enforcement work on this machine",
    .description = "Tries each layer by using it, and prints what it gives and how to get what is missing. "
                   "Exits 77 when a run could not be enforced.",
    .options = {options},
    .run = doctor,
};
