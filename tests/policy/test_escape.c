#include "policy/util/escape.h"
#include "tests/support/unit.h"

#include <jansson.h>
#include <string.h>

static void code_span(struct buf *out, const char *text)
{
    escape_markdown_code(out, text, true);
}

static const struct {
    void (*escape)(struct buf *out, const char *text);
    const char *text;
    const char *expected;
} rows[] = {
    {escape_terminal, "plain é 日本", "plain é 日本"},
    {escape_terminal, "a\nb\t\033[2J\x7f", "a\\nb\\t\\x1b[2J\\x7f"},
    {escape_terminal, "\xc2\x9b \xe2\x80\x8f", "\\u009b \\u200f"},
    {escape_terminal, "\xff\xc0\xaf\xed\xa0\x80\xe2\x82", "\\xff\\xc0\\xaf\\xed\\xa0\\x80\\xe2\\x82"},
    {escape_terminal, NULL, ""},
    {escape_terminal_lines, "a\n\tb\r", "a\n\tb\\r"},
    {escape_json, "\"\\\n\033</script>\xff", "\"\\\"\\\\\\n\\u001b\\u003c/script>\\\\xff\""},
    {escape_json, NULL, "null"},
    {escape_csv, "a b", "a b"},
    {escape_csv, "a,\"b\"\n", "\"a,\"\"b\"\"\\n\""},
    {escape_csv, "=1+1", "'=1+1"},
    {escape_csv, " @a,b", "\"' @a,b\""},
    {escape_csv, "", ""},
    {escape_markdown, "[a](b)|*c*<i>", "\\[a\\](b)\\|\\*c\\*&lt;i&gt;"},
    {escape_markdown, "https://a.test @b", "https<!-- -->://a.test \\@<!-- -->b"},
    {code_span, "a|b", "`a\\|b`"},
    {code_span, "a``b", "``` a``b ```"},
    {escape_shell, "a/b-c=d", "a/b-c=d"},
    {escape_shell, "", "''"},
    {escape_shell, "it's $x", "'it'\\''s $x'"},
    {escape_shell, "'\n\\\xff\xe2\x80\x8f", "$'\\'\\n\\\\\\xff\\xe2\\x80\\x8f'"},
};

TEST(each_format_escapes_its_own_syntax)
{
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_BUF struct buf out = {0};
        rows[i].escape(&out, rows[i].text);
        assert_string_equal(buf_str(&out), rows[i].expected);
    }
}

TEST(any_two_bytes_give_valid_json)
{
    for (int pair = 0x0100; pair <= 0xffff; pair++) {
        AUTO_BUF struct buf out = {0};
        escape_json(&out, (char[]){(char)(pair >> 8), (char)pair, '\0'});
        json_auto_t *value = json_loads(out.data, JSON_DECODE_ANY, NULL);
        assert_true(json_is_string(value));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_format_escapes_its_own_syntax),
        cmocka_unit_test(any_two_bytes_give_valid_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
