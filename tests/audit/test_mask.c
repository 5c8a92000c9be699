#include "audit/mask/mask.h"
#include "tests/support/unit.h"

#include <string.h>

#define M MASK_TEXT
#define RANDOM "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"

static struct masker *masker;

struct row {
    const char *text;
    const char *expected; /* NULL: unchanged */
};

static void check_rows(enum mask_scope scope, const struct row *rows, size_t count)
{
    for (const struct row *row = rows; row < rows + count; row++) {
        AUTO_BUF struct buf out = {0};
        bool masked = mask_text(masker, scope, row->text, &out);
        assert_string_equal(buf_str(&out), row->expected ? row->expected : row->text);
        assert_int_equal(masked, row->expected != NULL);
        assert_int_equal(mask_finds_secret(masker, scope, row->text), masked);
    }
}

TEST(values_and_shapes_are_masked_anywhere)
{
    static const struct row rows[] = {
        {"/tmp/xhunter2-valuey", "/tmp/x" M "y"},
        {"hunter2-value-overlaps", M},
        {"psql url-password", "psql " M},
        {"/usr/bin/true 100000 /dev/null", NULL},
        {"/w/ghp_" RANDOM ".txt", "/w/" M ".txt"},
        {"key_sk-ant-api03-" RANDOM, "key_" M},
        {"sk-learn-ghp_" RANDOM, M},
        {"AKIA"
         "ABCDEFGHIJ012345",
         M},
        {"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0." RANDOM " x", M " x"},
        {"-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY----- x",
         "-----BEGIN RSA PRIVATE KEY-----" M "-----END RSA PRIVATE KEY----- x"},
        {"grep 'PRIVATE KEY-----' a " RANDOM, NULL},
        {"/w/sk-learn-model-selection-notes/task-" RANDOM, NULL},
        {"https://me:p@ss@example.com/a@b", "https://" M "@example.com/a@b"},
        {"https://token@example.com", "https://" M "@example.com"},
        {"ssh://git@example.com/a https://example.com/@scope", NULL},
        {"/w/token=a", NULL},
        {"", NULL},
    };
    check_rows(MASK_VALUES, rows, COUNT_OF(rows));
}

TEST(named_values_are_masked_in_commands)
{
    static const struct row rows[] = {
        {"--token=a b;c", "--token=" M},
        {"PGPASSWORD=a&b", "PGPASSWORD=" M},
        {"TOKEN=a rm -rf b; API_KEY='c d' e", "TOKEN=" M " rm -rf b; API_KEY='" M "' e"},
        {"tool --api-key abc --password \"d e\" f", "tool --api-key " M " --password \"" M "\" f"},
        {"Authorization: Bearer abc", "Authorization: Bearer " M},
        {"Cookie: a=b; c=d", "Cookie: " M},
        {"curl -H 'X-Api-Key: abc' -u me:pw x", "curl -H 'X-Api-Key: " M "' -u me:" M " x"},
        {"{\"accessToken\": \"abc\", \"n\": 1}", "{\"accessToken\": \"" M "\", \"n\": 1}"},
        {"https://example.com/?access_token=abc&n=1", "https://example.com/?access_token=" M "&n=1"},
        {"Authorization: ApiKey abc", "Authorization: " M},
        {"curl -H 'Authorization: Bot abc' x", "curl -H 'Authorization: " M "' x"},
        {"curl -H \"Cookie: a=b; c=d\" x", "curl -H \"Cookie: " M "\" x"},
        {"tool '--token=a b;c' x", "tool '--token=" M "' x"},
        {"env 'PGPASSWORD=a&b' psql", "env 'PGPASSWORD=" M "' psql"},
        {"tool '--token='abc x", "tool '--token='" M},
        {"tool --password \"a\\\"b\" x", "tool --password \"" M "\" x"},
        {"echo 'a'--token=b; rm c", "echo 'a'--token=" M "; rm c"},
        {"-H \\\"Cookie: a; b\\\" x", "-H \\\"Cookie: " M "\" x"},
        {"eval 'TOKEN=a rm -rf b'", "eval 'TOKEN=" M " rm -rf b'"},
        {"curl -H \"Authorization: Bearer $TOKEN\" \"--token=$TOKEN\"", NULL},
        {"x --token $TOKEN --token-file=a --no-password b --max-tokens=5", NULL},
        {"sort --key=2 && git commit --author=me -m 'fix token parsing'", NULL},
        {"cargo test auth::login; docker run -u 1000:1000", NULL},
        {"src/token.c:12", NULL},
        {"cd x && mysql -u me -ppw db; mkdir -pv y", "cd x && mysql -u me -p" M " db; mkdir -pv y"},
        {"/usr/bin/mysql -e 'a; b' -p'c d' db", "/usr/bin/mysql -e 'a; b' -p'" M "' db"},
        {"ssh db \"mysqldump \\\n '-pa b'\"", "ssh db \"mysqldump \\\n '-p" M "'\""},
        {"x=$(sudo mariadb -ppw)", "x=$(sudo mariadb -p" M},
        {"sshpass -p pw ssh -p 22 db", "sshpass -p " M " ssh -p 22 db"},
        {"docker login -u me -p 'a b' x", "docker login -u me -p '" M "' x"},
        {"mysql -p db; mysql -P3306 -p$PW -p\"$PW\"\nls -pl", NULL},
        {"find /var/lib/mysql -print; docker run --name mysql -p3306:3306 x", NULL},
    };
    check_rows(MASK_COMMAND, rows, COUNT_OF(rows));
}

TEST(an_option_masks_the_next_word)
{
    static const struct {
        const char *words[4];
        const char *last;
    } rows[] = {
        {{"tool", "x", "--password", "a b"}, M},
        {{"tool", "x", "--token", "--verbose"}, "--verbose"},
        {{"curl", "-s", "-u", "me:pw"}, "me:" M},
        {{"docker", "login", "-p", "pw"}, M},
        {{"/usr/bin/mysql", "-u", "me", "-ppw"}, "-p" M},
        {{"sudo", "mysql", "-v", "-ppw"}, "-p" M},
        {{"mkdir", "-v", "-p", "a"}, "a"},
        {{"tool", "x", "--token=a", "next"}, "next"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_BUF struct buf out = {0};
        mask_words(NULL, rows[i].words, 4, &out);
        assert_string_equal((char *)memrchr(out.data, '\0', out.length - 1) + 1, rows[i].last);
    }
}

TEST(names_are_judged_by_their_words)
{
    static const char *const secret[] = {"GITHUB_TOKEN",    "OPENAI_API_KEY", "AWS_SECRET_ACCESS_KEY",
                                         "MYSQL_PWD",       "DB_PASS",        "npm_config__authToken",
                                         "SECRET_KEY_BASE", "TOKEN_NAME_1",   "APIKEY"};
    static const char *const plain[] = {"StrictHostKeyChecking",
                                        "PWD",
                                        "PATH",
                                        "KEYBOARD",
                                        "SSH_AUTH_SOCK",
                                        "GIT_AUTHOR_NAME",
                                        "TOKEN_FILE",
                                        "TOKENIZERS_PARALLELISM",
                                        "GIT_ASKPASS",
                                        "GIT_CONFIG_KEY_0",
                                        ""};
    for (size_t i = 0; i < COUNT_OF(secret); i++)
        if (!mask_name_is_secret(secret[i], strlen(secret[i])))
            fail_msg("%s should be secret", secret[i]);
    for (size_t i = 0; i < COUNT_OF(plain); i++)
        if (mask_name_is_secret(plain[i], strlen(plain[i])))
            fail_msg("%s should not be secret", plain[i]);
}

int main(void)
{
    static const char *const environment[] = {
        "MY_TOKEN=hunter2-value\n", "OTHER_SECRET=value-overlaps",
        "USE_TOKEN=true",           "DB_URL=postgres://me:url-password@db.test/x",
        "PIN_TOKEN=100000",         "GOOGLE_APPLICATION_CREDENTIALS=/dev/null",
        "no equals sign",           NULL};
    masker = masker_new();
    masker_add_environment(masker, (char *const *)environment);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_and_shapes_are_masked_anywhere),
        cmocka_unit_test(named_values_are_masked_in_commands),
        cmocka_unit_test(an_option_masks_the_next_word),
        cmocka_unit_test(names_are_judged_by_their_words),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    masker_free(masker);
    return failures;
}
