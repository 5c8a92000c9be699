/* The planned wall, entered by a child with no tracer: whatever is refused here, Landlock refused. */
#include "tests/support/unit.h"

#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "tracer/confine/privileges.h"
#include "tracer/confine/wall.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

struct row {
    const char *path;
    int flags;
    int expected; /* an errno value, or 0 */
};

static char *scene;

static int remove_entry(const char *path, const struct stat *found, int type, struct FTW *walk)
{
    (void)found, (void)type, (void)walk;
    return remove(path);
}

static int make_scene(void **state)
{
    (void)state;
    char template[] = "/tmp/test_wall.XXXXXX";
    if (!mkdtemp(template) || chdir(template) < 0)
        return -1;
    scene = getcwd(NULL, 0);
    static const char *const folders[] = {"home/keys", "home/docs", "projects/work", "other"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        struct error err;
        AUTO_FREE char *file = xasprintf("%s/file", folders[i]);
        if (directory_make(folders[i], 0700, &err) < 0 || mknod(file, 0600, 0) < 0)
            return -1;
    }
    return symlink("keys", "home/link");
}

static int remove_scene(void **state)
{
    (void)state;
    AUTO_FREE char *path = TAKE(scene);
    return nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static struct policy *load(const char *default_read, const char *rules)
{
    struct error err;
    AUTO_FREE char *text = xasprintf("version: 1\nname: test\ndefaults: {read: %s}\nfile_rules:\n%s"
                                     "  - {name: work, paths: [projects/work/**], decision: allow}\n",
                                     default_read, rules);
    struct policy *policy = policy_new(&(struct policy_context){.workspace = scene, .home = scene});
    if (policy_add_text(policy, "test", text, strlen(text), &err) < 0 || policy_finish(policy, &err) < 0)
        fail_msg("%s", err.message);
    return policy;
}

/* With no path, the row stands for a signal to the parent. */
static int attempt_behind(const struct wall *wall, const struct row *row)
{
    pid_t child = fork();
    if (child == 0) {
        struct error err;
        if (privileges_apply(&(struct privileges){0}, &err) < 0 || landlock_apply(wall, &err) < 0)
            _exit(255);
        _exit((row->path ? open(row->path, row->flags, 0600) : kill(getppid(), 0)) < 0 ? errno : 0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    return WEXITSTATUS(status);
}

static void check(const char *default_read, const char *rules, bool fast, const struct row *rows,
                  size_t count)
{
    AUTO_POLICY struct policy *policy = load(default_read, rules);
    AUTO_WALL struct wall wall = {0};
    struct error why;
    if (fast && wall_plan_reads(&wall, policy, &why) < 0)
        fail_msg("%s", why.message);
    wall_plan_files(&wall, policy);
    for (size_t i = 0; i < count; i++) {
        int result = attempt_behind(&wall, &rows[i]);
        if (result != rows[i].expected)
            fail_msg("%s with flags %#o gave %d", rows[i].path, rows[i].flags, result);
    }
}

static void require_abi(int abi)
{
    if (landlock_abi() >= abi)
        return;
    print_message("skipped: the kernel lacks Landlock ABI %d\n", abi);
    skip();
}

TEST(changes_and_listings_stop_at_the_wall)
{
    require_abi(LANDLOCK_ABI_FILES);
    static const struct row rows[] = {
        {"projects/work/new", O_WRONLY | O_CREAT, 0},
        {"projects/work", O_RDONLY, 0},
        {"home/docs", O_RDONLY, 0},
        {"other/new", O_WRONLY | O_CREAT, EACCES},
        {"home/docs/file", O_WRONLY, EACCES},
        {"other", O_RDONLY, EACCES},
    };
    check("deny", "  - {name: docs, paths: [home/docs/**], operations: [open], decision: allow}\n", false,
          rows, COUNT_OF(rows));
}

TEST(denied_paths_are_cut_out_of_reading)
{
    require_abi(LANDLOCK_ABI_FILES);
    static const struct row rows[] = {
        {"home/docs/file", O_RDONLY, 0},         {"home", O_RDONLY, 0},
        {"home/cache/new", O_RDWR | O_CREAT, 0}, {"home/keys/file", O_RDONLY, EACCES},
        {"home/link/file", O_RDONLY, EACCES},    {"other/file", O_RDONLY, EACCES},
    };
    check("allow",
          "  - {name: keys, paths: [home/keys/**, other/file], decision: deny}\n"
          "  - {name: cache, paths: [home/cache/**], decision: allow}\n",
          true, rows, COUNT_OF(rows));
}

TEST(only_granted_paths_are_read_when_the_default_denies)
{
    require_abi(LANDLOCK_ABI_FILES);
    static const struct row rows[] = {
        {"projects/work/file", O_RDONLY, 0},
        {"other/file", O_RDONLY, 0},
        {"home/docs/file", O_RDONLY, EACCES},
        {"/etc/passwd", O_RDONLY, EACCES},
    };
    check("deny", "  - {name: one, paths: [other/file], operations: [read], decision: allow}\n", true, rows,
          COUNT_OF(rows));
}

TEST(a_readable_path_that_became_a_symlink_grants_nothing)
{
    require_abi(LANDLOCK_ABI_FILES);
    AUTO_WALL struct wall wall = {.restricts_files = true, .restricts_reading = true};
    strv_add_owned(&wall.readable, xasprintf("%s/home/link", scene));
    assert_int_equal(attempt_behind(&wall, &(struct row){.path = "home/keys/file"}), EACCES);
    strv_add_owned(&wall.readable, xasprintf("%s/home/keys", scene));
    assert_int_equal(attempt_behind(&wall, &(struct row){.path = "home/keys/file"}), 0);
}

TEST(signals_stop_at_the_scope)
{
    require_abi(LANDLOCK_ABI_SIGNALS);
    assert_int_equal(attempt_behind(&(struct wall){0}, &(struct row){0}), 0);
    assert_int_equal(attempt_behind(&(struct wall){.restricts_signals = true}, &(struct row){0}), EPERM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changes_and_listings_stop_at_the_wall),
        cmocka_unit_test(denied_paths_are_cut_out_of_reading),
        cmocka_unit_test(only_granted_paths_are_read_when_the_default_denies),
        cmocka_unit_test(a_readable_path_that_became_a_symlink_grants_nothing),
        cmocka_unit_test(signals_stop_at_the_scope),
    };
    return cmocka_run_group_tests(tests, make_scene, remove_scene);
}
