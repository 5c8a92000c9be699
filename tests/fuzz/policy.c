/* Takes each input as a policy, as another tool's policy, as a git config, and as a glob and a text on
 * two lines. Besides not crashing, a policy that loads must print as one that loads and prints alike. */
#include "policy/glob.h"
#include "policy/import.h"
#include "policy/lint.h"
#include "policy/util/alloc.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct policy *load(const char *text, size_t length)
{
    static const char bindings[] =
        "{\"variables\": {\"HOME\": \"/h\", \"PROJECT_ROOT\": \"/h/w\", \"GIT_ROOT\": \"/h/w\","
        " \"PATH_DIRS\": \"/bin:/h/b\"}, \"links\": {\"/bin\": \"usr/bin\", \"/a\": \"/\"}}";
    AUTO_POLICY struct policy *policy = NULL;
    struct error err;
    if (policy_new_recorded(bindings, &policy, &err) < 0)
        abort();
    return policy_add_text(policy, "f", text, length, &err) < 0 || policy_finish(policy, &err) < 0
               ? NULL
               : TAKE(policy);
}

static void ask_everything(const struct policy *policy)
{
    static const char *const argv[] = {"git", "push", "--force"};
    for (enum operation operation = 0; operation < OP_SYSCALL; operation++) {
        struct request request = {
            .kind = operation <= OP_MKNOD    ? KIND_FILE
                    : operation == OP_EXEC   ? KIND_COMMAND
                    : operation == OP_SIGNAL ? KIND_SIGNAL
                    : operation % 2          ? KIND_UNIX
                                             : KIND_NETWORK,
            .operation = operation,
            .facts = FACT_DIRECTORY,
            .program = "/usr/bin/sh",
            .target = "/h/w/a",
            .second = "/h/w/.git",
            .argv = argv,
            .argc = COUNT_OF(argv),
            .port = 443,
            .signal = 9,
            .relations = RELATION_CHILD,
        };
        struct verdict verdict = policy_decide(policy, &request);
        AUTO_BUF struct buf message = {0};
        verdict_message(&verdict, &request, &message);
    }
}

/* Appends the printed policy without the comments that name each rule's origin. */
static void print_plainly(const struct policy *policy, struct buf *out)
{
    AUTO_BUF struct buf text = {0};
    policy_print(policy, &text);
    for (char *rest = text.data, *line = NULL; (line = strsep(&rest, "\n"));) {
        const char *comment = strstr(line, "  # from ");
        buf_add(out, line, comment ? (size_t)(comment - line) : strlen(line));
        buf_add_char(out, '\n');
    }
}

static void try_policy(const char *text, size_t length)
{
    AUTO_POLICY struct policy *policy = load(text, length);
    if (!policy)
        return;
    AUTO_STRV struct strv findings = {0};
    AUTO_BUF struct buf printed = {0};
    AUTO_BUF struct buf first = {0};
    AUTO_BUF struct buf second = {0};
    ask_everything(policy);
    policy_find_shadowed_denials(policy, &findings);
    if (length % 8 == 0)
        policy_lint(policy, &findings);
    policy_print(policy, &printed);
    AUTO_POLICY struct policy *again = load(printed.data, printed.length);
    if (!again)
        abort();
    print_plainly(policy, &first);
    print_plainly(again, &second);
    if (strcmp(buf_str(&first), buf_str(&second)) != 0)
        abort();
}

static void try_import(const char *text, size_t length)
{
    AUTO_YAML struct yaml_file *file = NULL;
    AUTO_IMPORT struct import import = {0};
    struct error err;
    if (yaml_parse("f", text, length, &file, &err) == 0 && policy_import(file, &import, &err) == 0)
        try_policy(import.yaml.data, import.yaml.length);
}

static void try_glob(char *lines)
{
    const char *pattern = strsep(&lines, "\n"), *text = lines ? strsep(&lines, "\n") : "";
    for (enum glob_syntax syntax = GLOB_PATH; syntax <= GLOB_TEXT; syntax++)
        glob_match_once(pattern, syntax, text);
    AUTO_BUF struct buf escaped = {0};
    glob_escape(pattern, &escaped);
    if (strlen(pattern) < 1000 && !glob_match_once(buf_str(&escaped), GLOB_PATH, pattern))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    AUTO_FREE char *copy = xstrndup(text, size);
    try_policy(text, size);
    try_import(text, size);
    try_glob(copy);
    git_config_change_is_inert(text, size / 2, text, size);
    return 0;
}
