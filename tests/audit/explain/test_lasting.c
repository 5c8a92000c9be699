#include "audit/explain/lasting.h"

#include "tests/support/unit.h"

TEST(a_hint_names_a_lasting_directory_but_no_shared_one)
{
    static const struct places places = {"/home/me/src/app", "/home/me", ""};
    static const struct {
        enum operation operation;
        const char *path, *expected;
    } cases[] = {
        {OP_CREATE, "/home/me/.tool/locks/1234.lock", "/home/me/.tool"},
        {OP_MKDIR, "/home/me/.tool", "/home/me/.tool"},
        {OP_WRITE, "/home/me/.local/state/tool/a/b", "/home/me/.local/state/tool"},
        {OP_READ, "/home/me/.config/tool/config", "/home/me/.config/tool"},
        {OP_CREATE, "/home/me/src/lib/deep/file.c", "/home/me/src/lib"},
        {OP_CREATE, "/home/me/Documents/taxes/2024.txt", "/home/me/Documents/taxes"},
        {OP_CREATE, "/home/me/envs/web/tmpq8x_2k1z/file", "/home/me/envs/web"},
        {OP_MKDIR, "/home/me/envs/web/tmpq8x_2k1z", "/home/me/envs/web"},
        {OP_CREATE, "/opt/tool/lib/x", "/opt/tool"},
        {OP_CREATE, "/run/user/1000/tool/77/pid", "/run/user/1000/tool"},
        {OP_WRITE, "/home/me/notes.txt", "/home/me/notes.txt"},
        {OP_CREATE, "/home/me/.toolrc.tmp.4711", "/home/me/.toolrc*"},
        {OP_CREATE, "/home/me/.toolrc.lock", "/home/me/.toolrc*"},
        {OP_CREATE, "/home/me/src/_tmp_18200_4fe1c2", "/home/me/src/_tmp_*"},
        {OP_WRITE, "/etc/hosts", "/etc/hosts"},
        {OP_WRITE, "/dev/kvm", "/dev/kvm"},
        {OP_WRITE, "/proc/42/task/43/attr/current", "/proc/*/task/*/attr/current"},
        {OP_CREATE, "/home/me/src/a*b/c", "/home/me/src/a\\*b"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        AUTO_BUF struct buf glob = {0};
        lasting_path(&places, cases[i].path, cases[i].operation, &glob);
        assert_string_equal(buf_str(&glob), cases[i].expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hint_names_a_lasting_directory_but_no_shared_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
