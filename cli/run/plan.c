#include "cli/run/plan.h"

#include "audit/sessions/sessions.h"
#include "cli/directories.h"
#include "cli/policy/setup.h"
#include "cli/run/settings.h"
#include "cli/run/shown.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/text.h"

#include <sys/stat.h>

static int check_labels(const struct strv *labels, struct error *err)
{
    for (size_t i = 0; i < labels->count; i++) {
        const char *label = labels->items[i];
        if (label[0] == '=' || !strchr(label, '='))
            return run_fail(EXIT_USAGE, err, 0, "--label: expected KEY=VALUE, not '%s'", label);
        size_t key_length = strcspn(label, "=");
        for (size_t j = 0; j < i; j++)
            if (strncmp(label, labels->items[j], key_length + 1) == 0)
                return run_fail(EXIT_USAGE, err, 0, "--label: the key '%.*s' is given twice", (int)key_length,
                                label);
    }
    return 0;
}

static int choose_database(struct plan *plan, const char *given, struct error *err)
{
    if (!given)
        return 0;
    struct stat info;
    if (lstat(given, &info) == 0)
        return run_fail(EXIT_CANNOT_RECORD, err, 0, "--db: %s already exists, and a record never overwrites",
                        given);
    plan->database = directories_resolve(given);
    return 0;
}

static void take_arguments(struct run *run)
{
    run->dry_run = arguments_flag(run->arguments, "dry-run");
    run->quiet = arguments_flag(run->arguments, "quiet");
    run->audit_only = arguments_flag(run->arguments, "audit-only");
    run->headless = arguments_flag(run->arguments, "headless") || arguments_value(run->arguments, "task");
    run->options.audit_only = run->audit_only;
    run->options.make_copy = run->audit_only ? settings_make_whole_copy : settings_make_copy;
    run->options.stacks = arguments_flag(run->arguments, "stacks");
    run->session_id = run->assignment.session_id ? xstrdup(run->assignment.session_id) : session_new_id();
    run->session_directory = xasprintf("%s/%s", directories_sessions(), run->session_id);

    const struct strv *operands = arguments_operands(run->arguments);
    for (size_t i = 0; i < operands->count; i++)
        strv_add(&run->argv, operands->items[i]);
    for (char **entry = environ; *entry; entry++)
        strv_add(&run->environment, *entry);
}

/* A workspace that covers the whole home is an easy mistake: a new terminal starts there, and a repository of
 * dotfiles makes it every directory's git root. */
static void point_out_wide_workspace(const struct run *run)
{
    if (!run->audit_only && !arguments_value(run->arguments, "workspace") &&
        path_below(directories_home(), run->workspace))
        run_say(run,
                "the workspace is %s, which covers your whole home directory; start in a project, or pass "
                "--workspace DIR",
                run->workspace);
}

static int build_policy(struct plan *plan, struct run *run, struct features *features, struct error *err)
{
    if (policy_setup_begin(run->arguments, &plan->policy, err) < 0)
        return EXIT_BAD_POLICY;
    run->workspace = xstrdup(policy_variable(plan->policy, "PROJECT_ROOT"));
    if (plan->database)
        policy_protect(plan->policy,
                       &(struct protection){.path = plan->database, .hidden = true, .side_files = true});

    run->draft = plan->policy;
    int status = features_advance(features, PHASE_LAYERS, run, err);
    run->draft = NULL;
    if (status != 0)
        return status;
    if (policy_setup_finish(run->arguments, plan->policy, run->quiet, err) < 0)
        return EXIT_BAD_POLICY;
    run->policy = run->options.policy = plan->policy;
    point_out_wide_workspace(run);
    return 0;
}

static void learn_secrets(struct run *run)
{
    run->masker = masker_new();
    masker_add_environment(run->masker, environ);
    if (run->environment.items)
        masker_add_environment(run->masker, run->environment.items);
    for (size_t i = 0; i < run->secrets.count; i++)
        masker_add(run->masker, run->secrets.items[i]);
}

int plan_make(struct plan *plan, struct run *run, struct features *features, struct error *err)
{
    take_arguments(run);
    run->features = features;
    int status = check_labels(arguments_values(run->arguments, "label"), err);
    if (status == 0)
        status = choose_database(plan, arguments_value(run->arguments, "db"), err);
    if (status == 0)
        status = build_policy(plan, run, features, err);
    if (status == 0)
        status = features_advance(features, PHASE_PREPARE, run, err);
    learn_secrets(run);
    return status;
}

static void add_line(struct buf *out, const char *label, const char *text)
{
    buf_printf(out, "%s: ", label);
    escape_terminal(out, text);
    buf_add_char(out, '\n');
}

static void add_list(struct buf *out, const char *label, const struct strv *list)
{
    AUTO_FREE char *joined = strv_join(list, ", ");
    if (list->count > 0)
        add_line(out, label, joined);
}

static void describe(const struct plan *plan, const struct run *run, struct features *features,
                     struct buf *out)
{
    buf_add_str(out, "command: ");
    shown_add_words(out, run->masker, (const char *const *)run->argv.items, run->argv.count);
    buf_add_char(out, '\n');
    add_line(out, "workspace", run->workspace);
    add_line(out, "mode", run->audit_only ? "audit only" : "enforcing");
    add_line(out, "record", plan->database ? plan->database : directories_sessions());
    add_list(out, "layers", &run->layers);
    add_list(out, "not recorded", &run->not_recorded);
    features_describe(features, run, out);
}

void plan_print(const struct plan *plan, const struct run *run, struct features *features)
{
    AUTO_BUF struct buf facts = {0}, text = {0}, masked = {0};
    describe(plan, run, features, &facts);
    char *rest = facts.data;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (*line == '\0')
            continue;
        buf_add_str(&text, "# ");
        escape_terminal(&text, line);
        buf_add_char(&text, '\n');
    }
    buf_add_char(&text, '\n');
    policy_print(plan->policy, &text);
    mask_text(run->masker, MASK_VALUES, text.data, &masked);
    fputs(buf_str(&masked), stdout);
}

void plan_free(struct plan *plan, struct run *run)
{
    /* The process is about to end, and freeing each pattern would add a twentieth to a short session. */
    static struct policy *volatile left_for_exit __attribute__((unused));
    left_for_exit = plan->policy;
    free(plan->database);
    masker_free(run->masker);
    free(run->workspace);
    free(run->session_id);
    free(run->session_directory);
    free(run->task);
    strv_free(&run->argv);
    strv_free(&run->environment);
    strv_free(&run->layers);
    strv_free(&run->not_recorded);
    strv_free(&run->removed_variables);
    strv_free(&run->inherited_keys);
    strv_free(&run->secrets);
}
