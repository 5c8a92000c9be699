#include "cli/directories.h"
#include "cli/options/arguments.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "tests/support/unit.h"

#include <string.h>

static const struct cli_option options[] = {
    {.name = "quiet", .letter = 'q', .configurable = true},
    {.name = "output", .letter = 'o', .value = "FILE"},
    {.name = "format", .value = "FORMAT", .choices = "text|json"},
    {.name = "label", .value = "K=V", .repeatable = true, .configurable = true},
    {.name = "timeout", .value = "DURATION", .configurable = true},
    {0},
};

static const struct command with_paths = {
    .name = "diff", .operands = "[SESSION]", .max_operands = 1, .takes_paths = true, .options = {options}};
static const struct command with_command = {.name = "run",
                                            .operands = "COMMAND",
                                            .min_operands = 1,
                                            .max_operands = -1,
                                            .options_end_after = 1,
                                            .options = {options}};

/* Parses space-separated words. Gives "OPTION=VALUES ... | OPERANDS | PATHS", or the error. */
static char *parse(const struct command *command, const char *line, const char *config)
{
    AUTO_FREE char *copy = xstrdup(line);
    AUTO_STRV struct strv words = {0};
    for (char *rest = copy, *word; (word = strsep(&rest, " "));)
        strv_add(&words, word);

    struct error err;
    CLEANUP(arguments_free) struct arguments arguments = {0};
    if (arguments_parse(command, words.items, &arguments, &err) < 0 ||
        (config && arguments_configure(&arguments, config, &err) < 0))
        return xstrdup(err.message);
    struct buf out = {0};
    for (const struct cli_option *option = options; option->name; option++) {
        AUTO_FREE char *values = strv_join(arguments_values(&arguments, option->name), ";");
        if (arguments_flag(&arguments, option->name))
            buf_printf(&out, "%s=%s ", option->name, values);
    }
    AUTO_FREE char *operands = strv_join(arguments_operands(&arguments), ";");
    AUTO_FREE char *paths = strv_join(arguments_paths(&arguments), ";");
    buf_printf(&out, "|%s|%s", operands, paths);
    return buf_take(&out);
}

static void expect(const struct command *command, const char *line, const char *config, const char *expected)
{
    AUTO_FREE char *got = parse(command, line, config);
    assert_string_equal(got, expected);
}

TEST(words_become_options_operands_and_paths)
{
    static const char *const rows[][2] = {
        {"last -q", "quiet=true |last|"},
        {"-qo file", "quiet=true output=file ||"},
        {"-ofile -", "output=file |-|"},
        {"-o -", "output=- ||"},
        {"--output=a=b --output a=b", "output=a=b ||"},
        {"--format JSON", "format=json ||"},
        {"--label a=1 x --label=b=2", "label=a=1;b=2 |x|"},
        {"-q --quiet=off", "||"},
        {"x -- -q --", "|x|-q;--"},
        {"x y", "unexpected operand 'y'; paths go after '--'"},
        {"--format js", "--format: expected one of text|json, not 'js'"},
        {"--fromat=text", "unknown option '--fromat'; did you mean '--format'?"},
        {"-qx", "unknown option '-qx'"},
        {"-o", "--output needs a value: FILE"},
        {"-o a -o b", "--output: it takes one value, but got 'a' and 'b'"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect(&with_paths, rows[i][0], NULL, rows[i][1]);
}

TEST(a_command_keeps_its_own_words)
{
    expect(&with_command, "-q ls -q -- --help", NULL, "quiet=true |ls;-q;--;--help|");
    expect(&with_command, "-- -q --", NULL, "|-q;--|");
}

TEST(sources_give_way_in_order)
{
    char path[] = "/tmp/agenttrace-config-XXXXXX";
    AUTO_CLOSE int fd = mkstemp(path);
    static const char text[] = "quiet: yes\nlabel: [a=1, b=2]\n";
    assert_int_equal(fd_write_all(fd, text, strlen(text)), 0);
    unsetenv("AGENTTRACE_QUIET");
    unsetenv("AGENTTRACE_TIMEOUT");
    unsetenv("AGENTTRACE_LABEL");
    setenv("AGENTTRACE_OUTPUT", "not configurable", 1);
    expect(&with_paths, "x", path, "quiet=true label=a=1;b=2 |x|");
    setenv("AGENTTRACE_LABEL", " c={3,4} ,,d=5,", 1);
    expect(&with_paths, "--quiet=no", path, "label=c={3,4};d=5 ||");
    expect(&with_paths, "--label e=6", path, "quiet=true label=e=6 ||");
    unlink(path);
    expect(&with_paths, "x", path, "label=c={3,4};d=5 |x|");
}

TEST(paths_resolve_as_far_as_they_exist)
{
    static const char *const rows[][2] = {
        {"/", "/"},
        {"/dev/../no-such-directory//a/./b/", "/no-such-directory/a/b"},
        {"/proc/self/root/no-such-file", "/no-such-file"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_FREE char *resolved = directories_resolve(rows[i][0]);
        assert_string_equal(resolved, rows[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_become_options_operands_and_paths),
        cmocka_unit_test(a_command_keeps_its_own_words),
        cmocka_unit_test(sources_give_way_in_order),
        cmocka_unit_test(paths_resolve_as_far_as_they_exist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
