#include "policy/glob.h"
#include "policy/match/index.h"
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "tests/support/unit.h"

TEST(each_form_matches_what_it_should)
{
    static const struct {
        enum glob_syntax syntax;
        const char *pattern, *yes, *no;
    } rows[] = {
        {GLOB_PATH, "/a/*", "/a/.b", "/a/b/c"},
        {GLOB_PATH, "/a/*/f", "/a/b/f", "/a/f"},
        {GLOB_PATH, "/a/**", "/a", "/ab"},
        {GLOB_PATH, "/a/**", "/a/b/c", "/"},
        {GLOB_PATH, "/**", "/", "a"},
        {GLOB_PATH, "/a/**/f", "/a/f", "/af"},
        {GLOB_PATH, "/a/**/**/f", "/a/b/c/f", "/a/bf"},
        {GLOB_PATH, "**/.env", "/.env", "/a/x.env"},
        {GLOB_PATH, "**.pem", "/a/b.pem", "/a/b.pem/c"},
        {GLOB_PATH, "/a?c",
         "/a\xc3\xa9"
         "c",
         "/a/c"},
        {GLOB_PATH, "/a?c",
         "/a\xff"
         "c",
         "/ac"},
        {GLOB_PATH, "/[a-c]", "/b", "/d"},
        {GLOB_PATH, "/x[!a]", "/xb", "/x/"},
        {GLOB_PATH, "/[]{]", "/{", "/["},
        {GLOB_PATH, "/{a,b{c,}}.x", "/b.x", "/c.x"},
        {GLOB_PATH, "/a\\*\\{", "/a*{", "/ab{"},
        {GLOB_PATH, "/*\\xff", "/a\xff", "/a\xc3\xbf"},
        {GLOB_DOMAIN, "*.example.com", "a.example.com", "a.b.example.com"},
        {GLOB_DOMAIN, "**.example.com", "a.b.example.com", "example.com"},
        {GLOB_DOMAIN, "{*,}a", "ba", "b.a"},
        {GLOB_TEXT, "A*Z", "A/.Z", "AZ "},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (!glob_match_once(rows[i].pattern, rows[i].syntax, rows[i].yes) ||
            glob_match_once(rows[i].pattern, rows[i].syntax, rows[i].no))
            fail_msg("%s", rows[i].pattern);
    }
    assert_true(glob_match_once("*", GLOB_DOMAIN, "a.b.c"));
}

TEST(arguments_keep_the_spellings_of_a_shell)
{
    static const char *const rows[][3] = {
        {"/w/*.c", "/w/src/a.c", "/w/a.h"},
        {"/w/a?b", "/w/a/b", "/w/ab"},
        {"/w/src/**/*.c", "/w/src/a.c", "/w/srca.c"},
        {"/w/s*/**", "/w/src", "/w/a"},
        {"/w/*.{c,h}", "/w/a.h", "/w/a.o"},
        {"/w/{{name}}/*", "/w/{{name}}/f", "/w/other/f"},
        {"/w/a{*", "/w/a{b", "/w/ab"},
        {"/w/a[*", "/w/a[b", "/w/ab"},
        {"/w/[![:digit:]x]", "/w/a", "/w/7"},
        {"/w/[[:punct:]]", "/w/]", "/w/a"},
        {"/w/[]]\\*", "/w/]*", "/w/]a"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (!glob_match_leniently(rows[i][0], GLOB_PATHSPEC, rows[i][1]) ||
            glob_match_leniently(rows[i][0], GLOB_PATHSPEC, rows[i][2]))
            fail_msg("%s", rows[i][0]);
}

TEST(a_pattern_for_directories_has_any_depth_only_before_a_name)
{
    static const char *const rows[][3] = {
        {"**/a/b", "a/b", "xa/b"},      {"p*/**/dist", "pkg/x/y/dist", "q/p/dist"},
        {"out/**", "out/a", "out"},     {"x/a**b", "x/ab", "x/a/b"},
        {"{dist,out}", "out", "build"}, {"out/*", "out/a", "out/a/b"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        if (!glob_match_directory(rows[i][0], rows[i][1]) || glob_match_directory(rows[i][0], rows[i][2]))
            fail_msg("%s", rows[i][0]);
}

TEST(malformed_and_explosive_globs_are_refused)
{
    static const char *const rows[][2] = {
        {"/a[b", "not closed"},
        {"/a{b,c", "not closed"},
        {"/a\\", "lone"},
        {"/[z-a]", "backwards"},
        {"/[[:alpha:]]", "not supported"},
        {"{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}{a,b}", "1024 alternatives"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        struct glob *glob = NULL;
        struct error err;
        assert_int_equal(glob_compile(rows[i][0], GLOB_PATH, &glob, &err), -1);
        assert_non_null(strstr(err.message, rows[i][1]));
    }
}

/* A backtracking matcher would not finish this. */
TEST(many_stars_take_no_exponential_time)
{
    AUTO_BUF struct buf pattern = {0};
    AUTO_BUF struct buf text = {0};
    for (int i = 0; i < 100; i++)
        buf_add_str(&pattern, "**a*a");
    for (int i = 0; i < 2000; i++)
        buf_add_char(&text, 'a');
    buf_add_char(&pattern, '?');
    assert_true(glob_match_once(pattern.data, GLOB_PATH, text.data));
    buf_add_char(&text, '/');
    assert_false(glob_match_once(pattern.data, GLOB_PATH, text.data));
}

static unsigned seed;

static void add_random(struct buf *out, const char *const *pieces, size_t count, unsigned most)
{
    for (unsigned left = rand_r(&seed) % (most + 1); left > 0; left--)
        buf_add_str(out, pieces[rand_r(&seed) % count]);
}

static void random_glob(struct buf *out)
{
    static const char *const pieces[] = {"a", "b", ".", "ab", "a.b", "*a", "*b", "?", "[ab]", "[!a]", "**a"};
    static const char *const whole[] = {"/**", "/*", "/a", "/b", "/a.b"};
    buf_set(out, rand_r(&seed) % 5 ? "" : "**");
    for (unsigned components = 1 + rand_r(&seed) % 3; components > 0; components--) {
        if (rand_r(&seed) % 3) {
            buf_add_str(out, whole[rand_r(&seed) % COUNT_OF(whole)]);
            continue;
        }
        buf_printf(out, "/%s", pieces[rand_r(&seed) % COUNT_OF(pieces)]);
        add_random(out, pieces, COUNT_OF(pieces), 2);
    }
}

static void random_path(struct buf *out)
{
    static const char *const names[] = {"/a", "/b", "/ab", "/a.b", "/ba", "/aab"};
    buf_set(out, names[rand_r(&seed) % COUNT_OF(names)]);
    add_random(out, names, COUNT_OF(names), 3);
}

/* The documented meaning, by plain backtracking. `start` is where the whole pattern starts. */
static bool reference(const char *start, const char *at, const char *text)
{
    if (text_after(at, "/**") && strchr("/", at[3]) && reference(start, at + 3, text))
        return true;
    if (at == start && text_after(at, "**/") && reference(at + 3, at + 3, text))
        return true;
    if (*at == '*') {
        size_t stars = strspn(at, "*");
        for (; !reference(start, at + stars, text); text++) {
            if (!*text || (stars == 1 && *text == '/'))
                return false;
        }
        return true;
    }
    if (!*at || !*text)
        return *at == *text;
    if (*at == '[') {
        const char *end = strchr(at, ']');
        bool listed = memchr(at + 1, *text, (size_t)(end - at) - 1);
        return *text != '/' && listed != (at[1] == '!') && reference(start, end + 1, text + 1);
    }
    return (*at == '?' ? *text != '/' : *at == *text) && reference(start, at + 1, text + 1);
}

static void compile_random(struct buf *glob, struct pattern *pattern)
{
    struct error err;
    random_glob(glob);
    assert_int_equal(pattern_compile(glob->data, GLOB_PATH, pattern, &err), 0);
}

TEST(the_matcher_agrees_with_a_simple_reference)
{
    AUTO_BUF struct buf glob = {0};
    AUTO_BUF struct buf path = {0};
    unsigned matches = 0;
    seed = 1;
    for (int round = 0; round < 3000; round++) {
        CLEANUP(pattern_free) struct pattern pattern = {0};
        compile_random(&glob, &pattern);
        for (int i = 0; i < 30; i++) {
            random_path(&path);
            bool expected = reference(glob.data, glob.data, path.data);
            if (pattern_match(&pattern, path.data) != expected)
                fail_msg("%s on %s should give %d", glob.data, path.data, expected);
            matches += expected;
        }
    }
    assert_in_range(matches, 5000, 80000);
}

static bool any_entry(const struct index_entry *entry, const void *context)
{
    return entry != context;
}

TEST(the_index_finds_what_a_scan_finds_in_the_same_order)
{
    AUTO_BUF struct buf text = {0};
    struct pattern patterns[300];
    struct path_index index = {0};
    seed = 2;
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        compile_random(&text, &patterns[i]);
        index_add(&index, NULL, &patterns[i]);
    }
    for (int round = 0; round < 200; round++) {
        const struct index_entry *found = NULL;
        random_path(&text);
        for (size_t i = 0; i < COUNT_OF(patterns); i++) {
            if (pattern_match(&patterns[i], text.data)) {
                found = index_find(&index, text.data, found, any_entry, NULL);
                assert_ptr_equal(found, &index.entries[i]);
            }
        }
        assert_null(index_find(&index, text.data, found, any_entry, NULL));
    }
    index_free(&index);
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        pattern_free(&patterns[i]);
}

TEST(claims_about_covering_and_about_directories_are_sound)
{
    AUTO_BUF struct buf text = {0};
    AUTO_BUF struct buf first = {0};
    AUTO_BUF struct buf second = {0};
    unsigned covered = 0, equal = 0;
    seed = 3;
    for (int round = 0; round < 4000; round++) {
        CLEANUP(pattern_free) struct pattern outer = {0};
        CLEANUP(pattern_free) struct pattern inner = {0};
        struct outlook one, other;
        compile_random(&text, &outer);
        compile_random(&text, &inner);
        random_path(&first);
        random_path(&second);
        AUTO_FREE char *first_directory = outlook_directory(first.data);
        AUTO_FREE char *second_directory = outlook_directory(second.data);
        pattern_outlook(&outer, first_directory, &one);
        pattern_outlook(&outer, second_directory, &other);
        bool covers = pattern_covers(&outer, &inner), alike = outlook_equal(&one, &other);
        covered += covers;
        equal += alike && one.reach == REACH_SOME;
        for (int i = 0; i < 10; i++) {
            random_path(&text);
            AUTO_FREE char *below_first = xasprintf("%s%s", first.data, text.data);
            AUTO_FREE char *below_second = xasprintf("%s%s", second.data, text.data);
            bool matches = pattern_match(&outer, below_first);
            assert_true(!covers || !pattern_match(&inner, text.data) || pattern_match(&outer, text.data));
            assert_true(one.reach == REACH_SOME || matches == (one.reach == REACH_ALL));
            assert_true(!alike || matches == pattern_match(&outer, below_second));
        }
    }
    assert_true(covered > 100 && equal > 100);
}

TEST(escaped_text_matches_only_itself)
{
    static const char *const names[] = {"/a b/[x]*?{y,z}\\$HOME", "/new\nline\x1b[0m", "/\xff\xc3", "~",
                                        "/\xc3\xa9"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_BUF struct buf glob = {0};
        glob_escape(names[i], &glob);
        assert_null(strpbrk(glob.data, "\n\x1b\xff"));
        for (size_t j = 0; j < COUNT_OF(names); j++)
            assert_int_equal(glob_match_once(glob.data, GLOB_PATH, names[j]), i == j);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_form_matches_what_it_should),
        cmocka_unit_test(arguments_keep_the_spellings_of_a_shell),
        cmocka_unit_test(a_pattern_for_directories_has_any_depth_only_before_a_name),
        cmocka_unit_test(malformed_and_explosive_globs_are_refused),
        cmocka_unit_test(many_stars_take_no_exponential_time),
        cmocka_unit_test(the_matcher_agrees_with_a_simple_reference),
        cmocka_unit_test(the_index_finds_what_a_scan_finds_in_the_same_order),
        cmocka_unit_test(claims_about_covering_and_about_directories_are_sound),
        cmocka_unit_test(escaped_text_matches_only_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
