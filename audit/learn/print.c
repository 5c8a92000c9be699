/* Lessons as a policy file that a person will read and edit. */
#include "audit/learn/learn.h"

#include "policy/policy.h"
#include "policy/util/alloc.h"
#include "policy/util/escape.h"
#include "policy/util/yaml.h"

#include <string.h>

#define LINE_WIDTH 108
#define MAX_WRITE_LINES 14
#define MAX_READ_LINES 16
#define MAX_SESSIONS_NAMED 3
#define MAX_CREDENTIALS_NAMED 20
#define MAX_WITHHELD_NAMED 6

/* "KEY: [a, b]", wrapped. */
static void add_words(struct buf *out, const char *key, const struct strv *words)
{
    size_t line_start = out->length;
    buf_printf(out, "    %s: [", key);
    for (size_t i = 0; i < words->count; i++) {
        if (i && out->length - line_start + strlen(words->items[i]) > LINE_WIDTH) {
            line_start = out->length + 2;
            buf_add_str(out, ",\n      ");
        } else if (i) {
            buf_add_str(out, ", ");
        }
        yaml_quote(words->items[i], out);
    }
    buf_add_str(out, "]\n");
}

/* Starts a rule, and before the first one its section. */
static void open_rule(struct buf *section, const char *key, const char *name, const char *comment)
{
    if (!section->length)
        buf_printf(section, "\n%s:\n", key);
    buf_printf(section, "  - name: %s%s%s\n    decision: allow\n", name, comment ? "  # " : "",
               comment ? comment : "");
}

static void add_paths(struct buf *out, const struct strv *globs)
{
    if (globs->count == 1) {
        add_words(out, "paths", globs);
        return;
    }
    buf_add_str(out, "    paths:\n");
    for (size_t i = 0; i < globs->count; i++) {
        buf_add_str(out, "      - ");
        yaml_quote(globs->items[i], out);
        buf_add_char(out, '\n');
    }
}

static void fit_globs(struct path_set *set, const struct path_set *except, size_t limit, struct strv *out)
{
    do {
        strv_free(out);
        path_set_globs(set, except, out);
    } while (out->count > limit && path_set_widen(set));
}

static void add_file_rules(struct buf *out, struct lessons *lessons)
{
    AUTO_STRV struct strv writes = {0}, devices = {0}, reads = {0};
    AUTO_BUF struct buf section = {0};
    fit_globs(lessons->writes, NULL, MAX_WRITE_LINES, &writes);
    path_set_globs(lessons->devices, NULL, &devices);
    if (lessons->reads_unknown)
        strv_add(&reads, "/**");
    else
        fit_globs(lessons->reads, lessons->writes, MAX_READ_LINES, &reads);
    if (writes.count) {
        open_rule(&section, "file_rules", "learned-writes", "every operation, reading included");
        add_paths(&section, &writes);
    }
    if (devices.count) {
        open_rule(&section, "file_rules", "learned-devices", NULL);
        buf_add_str(&section, "    operations: [read, write]\n");
        add_words(&section, "paths", &devices);
    }
    if (reads.count) {
        open_rule(&section, "file_rules", "learned-reads",
                  lessons->reads_unknown ? "all, because they were not recorded" : NULL);
        buf_add_str(&section, "    operations: [read, list]\n");
        add_paths(&section, &reads);
    }
    buf_add_str(out, buf_str(&section));
}

static void add_command_rules(struct buf *out, const struct lessons *lessons)
{
    AUTO_STRV struct strv commands = {0};
    AUTO_BUF struct buf section = {0};
    for (size_t i = 0; i < lessons->commands.count; i++)
        strv_add(&commands, *(const char **)lessons->commands.rows[i]);
    strv_sort(&commands);
    path_set_globs(lessons->built, NULL, &commands);
    if (commands.count) {
        open_rule(&section, "command_rules", "learned-commands", NULL);
        add_words(&section, "commands", &commands);
    }
    buf_add_str(out, buf_str(&section));
}

/* A rule's fields must all match, so names and addresses need a rule each. */
static void add_destinations(struct buf *section, const char *key, struct strv *list, uint16_t port)
{
    if (!list->count)
        return;
    AUTO_FREE char *name = xasprintf("learned-%s-%u", key, port);
    open_rule(section, "network_rules", name, NULL);
    strv_sort(list);
    add_words(section, key, list);
    buf_printf(section, "    ports: [%u]\n", port);
}

static void add_connection_rules(struct buf *out, const struct lessons *lessons)
{
    AUTO_BUF struct buf network = {0}, local = {0};
    for (size_t i = 0; i < lessons->ports.count; i++) {
        struct port_use *use = lessons->ports.rows[i];
        add_destinations(&network, "domains", &use->domains, use->port);
        add_destinations(&network, "cidrs", &use->cidrs, use->port);
    }
    AUTO_STRV struct strv sockets = {0};
    path_set_globs(lessons->sockets, NULL, &sockets);
    if (sockets.count) {
        open_rule(&local, "unix_socket_rules", "learned-sockets", NULL);
        add_words(&local, "paths", &sockets);
    }
    buf_printf(out, "%s%s", buf_str(&network), buf_str(&local));
}

/* The policy that `text` holds, or NULL. */
static struct policy *load_learned(const struct lessons *lessons, const struct buf *text)
{
    AUTO_POLICY struct policy *policy = NULL;
    struct error ignored;
    if (policy_new_recorded(lessons->surroundings, &policy, &ignored) < 0 ||
        policy_add_text(policy, "learned", text->data, text->length, &ignored) < 0 ||
        policy_finish(policy, &ignored) < 0)
        return NULL;
    return TAKE(policy);
}

static void add_http_rules(struct buf *out, const struct lessons *lessons)
{
    AUTO_BUF struct buf section = {0};
    for (size_t i = 0; i < lessons->requests.count; i++) {
        struct request_use *use = lessons->requests.rows[i];
        AUTO_FREE char *name = xasprintf("learned-requests-%zu", i + 1);
        open_rule(&section, "http_rules", name, NULL);
        buf_add_str(&section, "    domains: [");
        yaml_quote(use->host, &section);
        buf_printf(&section, "]\n    ports: [%u]\n    methods: [", use->port);
        yaml_quote(use->method, &section);
        buf_add_str(&section, "]\n");
        strv_sort(&use->paths);
        add_paths(&section, &use->paths);
    }
    buf_add_str(out, buf_str(&section));
}

/* Lists the rows that the learned policy allows, or those that it does not. A rule that was learned for
 * `git status` allows `git push` too. */
static void add_withheld(struct buf *out, const char *heading, const struct tally *list, size_t limit,
                         const struct policy *learned, bool allowed)
{
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct withheld *row = list->rows[i];
        if (allowed != (learned && decision_grants(policy_decide(learned, &row->request).decision)))
            continue;
        if (!count++)
            buf_printf(out, "\n# %s\n", heading);
        AUTO_FREE char *text = xasprintf(row->reason ? "%s  (%s)" : "%s", row->phrase, row->reason);
        if (count <= limit)
            escape_line(out, "#   %s", text);
    }
    if (count > limit)
        buf_printf(out, "#   and %zu more: `agenttrace replay --policy` with this file shows them\n",
                   count - limit);
}

static void add_header(struct buf *out, const struct lessons *lessons)
{
    for (size_t i = 0; i < lessons->sessions.count && i < MAX_SESSIONS_NAMED; i++)
        escape_line(out, "# " LEARNED_FROM "%s", lessons->sessions.items[i]);
    if (lessons->sessions.count > MAX_SESSIONS_NAMED)
        buf_printf(out, "# and from %zu more.\n", lessons->sessions.count - MAX_SESSIONS_NAMED);
    for (size_t i = 0; i < lessons->gaps.count; i++)
        escape_line(out, "# Not recorded, so not learned: %s", lessons->gaps.items[i]);
    buf_add_str(
        out,
        "# It allows what was done there, good or bad, so read it before you use it. The denials of\n"
        "# `protections` (credentials, start-up files, sudo) come first; an agent's profile is added.\n");
    buf_add_str(out, LEARNED_PREAMBLE);
    if (lessons->nested_sandboxes)
        buf_add_str(out, "nested_sandboxes: allow\n");
}

void lessons_print(struct lessons *lessons, struct buf *out)
{
    add_header(out, lessons);
    add_file_rules(out, lessons);
    add_command_rules(out, lessons);
    add_connection_rules(out, lessons);
    add_http_rules(out, lessons);
    AUTO_POLICY struct policy *learned = load_learned(lessons, out);
    add_withheld(out, "Credentials that were touched, and are not granted:", &lessons->credentials,
                 MAX_CREDENTIALS_NAMED, learned, false);
    add_withheld(out, "Also not granted:", &lessons->withheld, MAX_WITHHELD_NAMED, learned, false);
    add_withheld(
        out, "The rules above ALLOW these too, along with what was needed. Add a denial to keep them out:",
        &lessons->withheld, MAX_WITHHELD_NAMED, learned, true);
}
