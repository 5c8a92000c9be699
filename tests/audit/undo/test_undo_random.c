/* Random steps on a random tree are undone exactly, to whichever step is asked for. UNDO_SEEDS in the
 * environment asks for more rounds, and UNDO_FIRST_SEED for others. */
#include "policy/util/alloc.h"
#include "policy/util/text.h"
#include "policy/util/tree.h"
#include "tests/support/undo_scene.h"
#include "tests/support/unit.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define STEPS_MAX 12
#define SNAPSHOT_MAX 16384

/* No power is cut here, and waiting for the disk would be most of each round. */
int fsync(int fd)
{
    return fd < 0 ? -1 : 0;
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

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

static void remove_away(const struct scene *scene)
{
    struct error err;
    AUTO_FREE char *away = path_child(scene->root, "away");
    assert_int_equal(tree_remove(away, &err), 0);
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
            remove_away(scene);
        }
    }
}

/* In shared memory, so that it outlives a session that is killed. */
struct round {
    struct scene scene;
    unsigned first_seed, seed;
    _Atomic uint32_t steps;                   /* how many have begun */
    char before[STEPS_MAX + 2][SNAPSHOT_MAX]; /* the tree when each began, and after the last */
};

static unsigned dice(struct round *round, unsigned from, unsigned to)
{
    return from + (unsigned)((uint64_t)rand_r(&round->seed) % ((uint64_t)(to - from) + 1));
}

static void take_snapshot(struct round *round, uint32_t step)
{
    AUTO_FREE char *snapshot = scene_snapshot(&round->scene);
    assert_true(snprintf(round->before[step], SNAPSHOT_MAX, "%s", snapshot) < SNAPSHOT_MAX);
}

static void run_steps(struct round *round, unsigned count)
{
    for (; count > 0; count--) {
        if (round->scene.keeper)
            scene_next_step(&round->scene);
        else
            scene_start(&round->scene, UINT64_MAX);
        take_snapshot(round, round->steps + 1);
        round->steps++;
        for (unsigned i = dice(round, 1, 35); i > 0; i--)
            change_something(&round->scene, &round->seed, false);
        if (dice(round, 0, 3) == 0)
            keeper_end_step(round->scene.keeper);
    }
    take_snapshot(round, round->steps + 1);
}

/* The time of a directory in which a step left nothing changed is not part of that step. */
static void drop_directory_times(char *snapshot)
{
    for (char *line = snapshot; (line = strstr(line, " 40")); line++)
        if (line[6] == ' ' && strstr(line, " links 0 ") == strchr(line + 7, ' '))
            memset(line + 7, '-', strcspn(line + 7, " "));
}

static void expect_tree(const struct round *round, uint32_t step, const char *what,
                        const struct undo_result *result, bool directory_times)
{
    AUTO_FREE char *found = scene_snapshot(&round->scene);
    AUTO_FREE char *wanted = xstrdup(round->before[step]);
    if (!directory_times) {
        drop_directory_times(found);
        drop_directory_times(wanted);
    }
    if (!result->refused && result->problems == 0 && text_equal(wanted, found))
        return;
    fprintf(stderr, "wanted:\n%s\nfound:\n%s\n%s", wanted, found,
            result->refused ? "refused\n" : result->text);
    fail_msg("seed %u: %s, to step %u of %u", round->first_seed, what, step, round->steps);
}

static void undo_to(struct round *round, enum scope scope, uint32_t step, uint32_t last)
{
    static const char *const names[] = {"undo", "undo of steps", "undo since"};
    struct undo_result result =
        scene_take_back(&round->scene, (struct selection){scope, step, last}, NULL, false);
    expect_tree(round, step, names[scope], &result, scope == SCOPE_SESSION);
}

/* An `undo` that found nothing to do leaves nothing to redo. */
static void undo_and_redo(struct round *round, enum scope scope, uint32_t step)
{
    AUTO_FREE char *diff = scene_diff(&round->scene, (struct selection){scope, step, round->steps});
    undo_to(round, scope, step, round->steps);
    struct undo_result result =
        scene_take_back(&round->scene, (struct selection){.scope = SCOPE_RUNS}, NULL, false);
    result.refused &= *diff != '\0';
    expect_tree(round, round->steps + 1, "redo", &result, false);
}

static void undo_all(struct round *round)
{
    undo_to(round, SCOPE_SESSION, 1, 0);
    AUTO_FREE char *diff = scene_diff(&round->scene, (struct selection){0});
    assert_string_equal(diff, "");
}

static void to_a_random_step(struct round *round)
{
    run_steps(round, dice(round, 1, 6));
    scene_end(&round->scene);
    undo_and_redo(round, dice(round, 0, 1) ? SCOPE_SINCE : SCOPE_STEPS, dice(round, 1, round->steps));
    for (uint32_t step = round->steps, last = dice(round, 1, step); step >= last; step--)
        undo_to(round, SCOPE_STEPS, step, step);
    undo_all(round);
}

static void one_path_first_and_then_the_rest(struct round *round)
{
    run_steps(round, dice(round, 1, 4));
    scene_end(&round->scene);
    scene_undo(&round->scene, random_path(&round->seed).text, false);
    undo_all(round);
}

static void while_the_session_runs(struct round *round)
{
    run_steps(round, dice(round, 1, 4));
    undo_and_redo(round, SCOPE_SINCE, dice(round, 1, round->steps));
    undo_to(round, SCOPE_SINCE, dice(round, 1, round->steps), 0);
    uint32_t resumed = round->steps + 1;
    run_steps(round, dice(round, 1, 3));
    undo_to(round, SCOPE_SINCE, dice(round, resumed, round->steps), 0);
    scene_end(&round->scene);
    undo_all(round);
}

static void after_kill_9(struct round *round)
{
    unsigned steps = dice(round, 1, 4), delay_us = dice(round, 0, 1500);
    pid_t child = fork();
    if (child == 0) {
        run_steps(round, STEPS_MAX);
        pause();
        _exit(1);
    }
    while (round->steps < steps && waitpid(child, NULL, WNOHANG) == 0)
        usleep(100);
    usleep(delay_us); /* It only varies where the kill lands. */
    assert_int_equal(kill(child, SIGKILL), 0);
    assert_int_equal(waitpid(child, NULL, 0), child);
    remove_away(&round->scene);
    undo_to(round, SCOPE_SINCE, dice(round, 1, round->steps), 0);
    undo_all(round);
}

static void list_files(const char *directory, struct strv *out)
{
    AUTO_STRV struct strv names = {0};
    if (node_list((struct place){AT_FDCWD, directory}, &names) < 0)
        strv_add(out, directory);
    strv_sort(&names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_child(directory, names.items[i]);
        list_files(child, out);
    }
}

static void damage_store(struct round *round)
{
    static const char zeros[4096];
    AUTO_STRV struct strv files = {0};
    list_files(round->scene.session, &files);
    if (!files.items)
        abort();
    const char *path = files.items[dice(round, 0, (unsigned)files.count - 1)];
    AUTO_CLOSE int fd = open(path, O_RDWR);
    unsigned size = (unsigned)lseek(fd, 0, SEEK_END), at = dice(round, 0, size ? size - 1 : 0);
    char byte = 0;
    switch (dice(round, 0, 3)) {
    case 0:
        assert_int_equal(journal_patch(fd, at, zeros, dice(round, 1, sizeof zeros)), 0);
        break;
    case 1:
        assert_true(pread(fd, &byte, 1, at) >= 0);
        byte = (char)(byte ^ 1 << dice(round, 0, 7));
        assert_int_equal(journal_patch(fd, at, &byte, 1), 0);
        break;
    case 2:
        assert_int_equal(ftruncate(fd, at), 0);
        break;
    default:
        assert_int_equal(unlink(path), 0);
    }
}

/* Each file of the snapshot has its contents back, or has been named. */
static void expect_right_or_named(const struct round *round, uint32_t step, const struct undo_result *result)
{
    AUTO_FREE char *found = scene_snapshot(&round->scene);
    AUTO_FREE char *wanted = xstrdup(round->before[step]);
    for (char *rest = wanted, *line; *(line = strsep(&rest, "\n"));) {
        const char *contents = strrchr(line, ' '), *path = strsep(&line, " ");
        AUTO_FREE char *named = xasprintf("[%s]", path_in_workspace(path, round->scene.workspace));
        AUTO_FREE char *start = xasprintf("\n%s 100", path);
        const char *there = strstr(found, start), *end = there ? strchr(there + 1, '\n') : NULL;
        if (text_after(line, "100") && !strstr(result->text, named) &&
            !(end && text_after(end - strlen(contents), contents)))
            fail_msg("seed %u: %s is wrong, and not among:\n%s", round->first_seed, path, result->text);
    }
}

static void with_a_damaged_store(struct round *round)
{
    run_steps(round, dice(round, 1, 5));
    scene_end(&round->scene);
    damage_store(round);
    uint32_t step = dice(round, 1, round->steps);
    struct undo_result result =
        scene_take_back(&round->scene, (struct selection){SCOPE_SINCE, step, 0}, NULL, false);
    if (result.refused)
        expect_tree(round, round->steps + 1, "a refused undo", &(struct undo_result){0}, true);
    else if (result.problems == 0)
        expect_tree(round, step, "undo since", &result, false);
    else
        expect_right_or_named(round, step, &result);
}

static void play(void **state)
{
    void (*const game)(struct round *) = *state;
    unsigned first = (unsigned)strtoul(getenv("UNDO_FIRST_SEED") ?: "1", NULL, 10);
    unsigned count = (unsigned)strtoul(getenv("UNDO_SEEDS") ?: "16", NULL, 10);
    for (unsigned seed = first; seed < first + count; seed++) {
        struct round *round =
            mmap(NULL, sizeof *round, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        round->first_seed = seed;
        round->seed = seed * 2654435761U;
        /* Every other store is on another file system than the workspace. */
        scene_make(&round->scene, seed % 2 ? "/dev/shm" : NULL);
        scene_mkdir(&round->scene, "a");
        for (int i = 0; i < 80; i++)
            change_something(&round->scene, &round->seed, true);
        game(round);
        scene_remove(&round->scene);
        munmap(round, sizeof *round);
    }
}

#define GAME(game)                                                \
    {                                                             \
        .name = #game, .test_func = play, .initial_state = (game) \
    }

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        GAME(to_a_random_step),       GAME(one_path_first_and_then_the_rest),
        GAME(while_the_session_runs), GAME(after_kill_9),
        GAME(with_a_damaged_store),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
