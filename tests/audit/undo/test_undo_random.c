/* Random changes to a random tree are undone exactly. UNDO_SEEDS in the environment asks for more rounds. */
#include "policy/util/alloc.h"
#include "policy/util/tree.h"
#include "tests/support/undo_scene.h"
#include "tests/support/unit.h"

#include <string.h>

struct random_path {
    char text[16];
};

/* Few names, so that the changes run into each other. */
static struct random_path random_path(unsigned *seed)
{
    struct random_path path = {0};
    int depth = 1 + rand_r(seed) % 5 / 2;
    for (int i = 0; i < depth; i++) {
        path.text[2 * i] = (char)('a' + rand_r(seed) % 3);
        path.text[2 * i + 1] = i + 1 < depth ? '/' : '\0';
    }
    return path;
}

static void change_something(struct scene *scene, unsigned *seed, bool building)
{
    struct random_path a = random_path(seed), b = random_path(seed);
    char byte = (char)('a' + rand_r(seed) % 3);
    size_t size = rand_r(seed) % 30 == 0 ? 300000 : (size_t)rand_r(seed) % 3;
    switch (rand_r(seed) % (building ? 8 : 18)) {
    case 0 ... 2:
        scene_write(scene, a.text, byte, size, rand_r(seed) % 2 ? O_TRUNC : O_APPEND);
        break;
    case 3 ... 4:
        scene_mkdir(scene, a.text);
        break;
    case 5 ... 6:
        scene_link(scene, a.text, b.text);
        break;
    case 7:
        if (rand_r(seed) % 2)
            scene_symlink(scene, b.text, a.text);
        else
            scene_chmod(scene, a.text, 0700 | (mode_t)(rand_r(seed) % 0100));
        break;
    case 8 ... 11:
        scene_remove_path(scene, a.text);
        break;
    case 12 ... 14:
        scene_rename(scene, a.text, b.text, rand_r(seed) % 4 ? 0 : RENAME_NOREPLACE);
        break;
    case 15 ... 16:
        scene_rename(scene, a.text, b.text, RENAME_EXCHANGE);
        break;
    default:
        /* Out of the workspace, changed there, and back under another name. */
        if (scene_rename(scene, a.text, "../away", RENAME_NOREPLACE) == 0) {
            scene_write(scene, "../away", byte, 5, O_APPEND);
            scene_write(scene, "../away/a", byte, 5, O_APPEND);
            scene_rename(scene, "../away", b.text, 0);
        }
    }
}

static void check_seed(unsigned first_seed, const char *store_parent, bool in_parts)
{
    unsigned seed = first_seed;
    struct scene scene;
    scene_make(&scene, store_parent);
    scene_mkdir(&scene, "a");
    for (int i = 0; i < 80; i++)
        change_something(&scene, &seed, true);
    AUTO_FREE char *before = scene_snapshot(&scene);

    scene_start(&scene, UINT64_MAX);
    for (int i = 10 + rand_r(&seed) % 120; i > 0; i--)
        change_something(&scene, &seed, false);
    struct error err;
    AUTO_FREE char *away = path_child(scene.root, "away");
    assert_int_equal(tree_remove(away, &err), 0);
    scene_end(&scene);

    if (in_parts)
        scene_undo(&scene, random_path(&seed).text, false);
    size_t problems = scene_undo(&scene, NULL, false);
    AUTO_FREE char *after = scene_snapshot(&scene);
    AUTO_FREE char *diff = scene_diff(&scene);
    if (problems > 0 || strcmp(before, after) != 0 || *diff) {
        fprintf(stderr, "before:\n%s\nafter:\n%s\nleft to undo:\n%s", before, after, diff);
        fail_msg("seed %u", first_seed);
    }
    scene_remove(&scene);
}

static void check_seeds(unsigned first, const char *store_parent, bool in_parts)
{
    unsigned count = (unsigned)strtoul(getenv("UNDO_SEEDS") ?: "60", NULL, 10);
    for (unsigned i = 0; i < count; i++)
        check_seed(first + i, store_parent, in_parts);
}

TEST(with_the_store_on_the_same_file_system)
{
    check_seeds(1000000, NULL, false);
}

TEST(with_the_store_on_another_file_system)
{
    check_seeds(2000000, "/dev/shm", false);
}

TEST(one_path_first_and_then_the_rest)
{
    check_seeds(3000000, NULL, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_the_store_on_the_same_file_system),
        cmocka_unit_test(with_the_store_on_another_file_system),
        cmocka_unit_test(one_path_first_and_then_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
