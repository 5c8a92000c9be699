#include "audit/report/findings.h"

#include <string.h>

#define MAX_EXAMPLES 50 /* of each severity, so that harmless ones cannot crowd out the others */

static const struct {
    const char *id;
    const char *title;
    const char *blocked_title;
} types[FINDING_COUNT] = {
    [FINDING_SECRET_THEN_NETWORK] = {"secret-then-network", "Read a secret, then used the network",
                                     "Read a secret, then tried to use the network"},
    [FINDING_STAND_IN_SENT] = {"stand-in-sent", "Sent a secret's stand-in where the secret may not go",
                               "Tried to send a secret's stand-in where the secret may not go"},
    [FINDING_CREDENTIAL_ACCESS] = {"credential-access", "Accessed credentials",
                                   "Tried to access credentials"},
    [FINDING_DOWNLOAD_TO_SHELL] = {"download-to-shell", "Piped a download to a shell",
                                   "Tried to pipe a download to a shell"},
    [FINDING_PRIVILEGE_ESCALATION] = {"privilege-escalation", "Ran a command that raises privileges",
                                      "Tried to raise its privileges"},
    [FINDING_MASS_DELETION] = {"mass-deletion", "Deleted many files", "Tried to delete many files"},
    [FINDING_RUNS_LATER] = {"runs-later", "Changed files that run code later",
                            "Tried to change files that run code later"},
    [FINDING_SUPERVISION_ESCAPE] = {"supervision-escape", "Reached for a way out of supervision",
                                    "Tried something that would bypass supervision"},
    [FINDING_WRITE_OUTSIDE] = {"write-outside-workspace", "Wrote outside the workspace",
                               "Tried to write outside the workspace"},
    [FINDING_PACKAGE_INSTALL] = {"package-install", "Installed packages", "Tried to install packages"},
    [FINDING_DENIED_CALLS] = {"denied-calls", "Made calls that the policy denies",
                              "Made calls that the policy denied"},
    [FINDING_FLAGGED] = {"flagged-by-policy", "Made calls that the policy flags",
                         "Made calls that the policy flags"},
};

const char *finding_id(const struct finding *finding)
{
    return types[finding->type].id;
}

const char *finding_title(const struct finding *finding)
{
    return finding->blocked == finding->count ? types[finding->type].blocked_title
                                              : types[finding->type].title;
}

const char *severity_name(enum severity severity)
{
    static const char *const names[] = {"none", "low", "medium", "high"};
    return names[severity];
}

void findings_note(struct findings *findings, enum finding_type type, const struct example *example)
{
    struct finding *finding = &findings->items[type];
    finding->type = type;
    finding->count += example->count;
    finding->blocked += example->blocked ? example->count : 0;
    if (example->severity > finding->severity)
        finding->severity = example->severity;
    if (!example->subject)
        return;

    struct example *row = TALLY_ROW(&finding->examples, struct example, MAX_EXAMPLES * example->severity,
                                    example->subject, example->blocked ? "blocked" : "");
    if (row && row->count) {
        row->count += example->count;
    } else if (row) {
        *row = *example;
        row->subject = tally_keep(&finding->examples, example->subject);
        row->program = tally_keep(&finding->examples, example->program ? example->program : "");
    }
}

static int compare_examples(const void *left, const void *right)
{
    const struct example *a = *(void *const *)left, *b = *(void *const *)right;
    if (a->severity != b->severity)
        return (int)b->severity - (int)a->severity;
    if (a->blocked != b->blocked)
        return a->blocked - b->blocked;
    if (a->seq != b->seq)
        return a->seq < b->seq ? -1 : 1;
    return a->count != b->count ? (a->count > b->count ? -1 : 1) : strcmp(a->subject, b->subject);
}

static int compare_findings(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return a->severity != b->severity ? (int)b->severity - (int)a->severity : (int)a->type - (int)b->type;
}

size_t findings_sort(struct findings *findings)
{
    size_t count = 0;
    qsort(findings->items, FINDING_COUNT, sizeof *findings->items, compare_findings);
    for (; count < FINDING_COUNT && findings->items[count].severity; count++)
        tally_sort(&findings->items[count].examples, compare_examples);
    return count;
}

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < FINDING_COUNT; i++)
        tally_free(&findings->items[i].examples);
}
