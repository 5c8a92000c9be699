/* Files of variables, and settings files that may hold secrets. */
#include "cli/run/environment_file.h"
#include "cli/run/home/seed.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "tests/support/unit.h"

#include <string.h>
#include <sys/mman.h>

/* The entries joined by "|", or what the error says after the file's name. */
static char *read_variables(const char *text)
{
    AUTO_CLOSE int fd = memfd_create("variables", MFD_CLOEXEC);
    assert_int_equal(fd_write_all(fd, text, strlen(text)), 0);
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
    AUTO_STRV struct strv entries = {0};
    struct error err;
    if (environment_file_read(path, &entries, &err) < 0)
        return xstrdup(err.message + strlen(path));
    return strv_join(&entries, "|");
}

TEST(files_of_variables)
{
    const char *const rows[][2] = {
        {"", ""},
        {"A=1\r\n\r\n  # note\nexport B = two words # note\nC", "A=1|B=two words|C"},
        {"A=\"x # \\\"y\\\"\" # note\nB='$HOME\\'\nC=\nD=a#b", "A=x # \"y\"|B=$HOME\\|C=|D=a#b"},
        {"A=1\nnot a name=secret", ":2: expected NAME or NAME=VALUE"},
        {"A=\"secret", ":1: the quotes around the value of A do not match"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_FREE char *result = read_variables(rows[i][0]);
        assert_string_equal(result, rows[i][1]);
    }
}

TEST(settings_lose_their_secrets_and_nothing_else)
{
    const char *const rows[][2] = {
        {"{\"apiKey\": \"a\\\"b\", \"model\": \"big\"}", "{\"apiKey\": \"\", \"model\": \"big\"}"},
        {"# don't\nbearer_token = 'abc'\n", "# don't\nbearer_token = ''\n"},
        {"env_key = \"OPENAI_API_KEY\"", NULL},
        {"{\"apiKey\": \"{env:MY_KEY}\", \"max_tokens\": 5}", NULL},
        {"unclosed \"", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_BUF struct buf result = {0};
        settings_without_secrets(rows[i][0], &result);
        assert_string_equal(buf_str(&result), rows[i][1] ? rows[i][1] : rows[i][0]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_of_variables),
        cmocka_unit_test(settings_lose_their_secrets_and_nothing_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
