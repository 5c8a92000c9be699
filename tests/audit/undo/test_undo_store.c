#include "audit/undo/fs/checksum.h"
#include "audit/undo/store/status.h"
#include "policy/util/alloc.h"
#include "policy/util/file.h"
#include "tests/support/undo_scene.h"
#include "tests/support/unit.h"

#include <string.h>

#define LARGE 300000

static int set_up(void **state)
{
    static struct scene scene;
    scene_make(&scene, NULL);
    *state = &scene;
    return 0;
}

static int tear_down(void **state)
{
    scene_remove(*state);
    return 0;
}

static struct node node_at(const char *path)
{
    struct node node;
    assert_int_equal(node_read((struct place){AT_FDCWD, path}, &node), 0);
    return node;
}

static void assert_status(const struct scene *scene, uint64_t kept, const char *gaps)
{
    struct undo_status status;
    struct error err;
    AUTO_BUF struct buf paths = {0};
    assert_int_equal(undo_status_read(scene->session, &status, &err), 0);
    for (size_t i = 0; i < status.gap_count; i++)
        buf_printf(&paths, "%s;", status.gaps[i].path);
    assert_true(status.present);
    assert_int_equal(status.kept_bytes, kept);
    assert_string_equal(buf_str(&paths), gaps);
    undo_status_free(&status);
}

static void only_large_copies_and_moved_directories_wait(void **state)
{
    struct scene *scene = *state;
    scene_write(scene, "small", 'a', 10, 0);
    scene_write(scene, "large", 'a', LARGE, 0);
    scene_write(scene, "deleted", 'a', 20, 0);
    scene_mkdir(scene, "d");
    scene_write(scene, "d/moved", 'a', LARGE, 0);
    scene_start(scene, UINT64_MAX);
    scene_write(scene, "small", 'b', 1, O_TRUNC);
    scene_remove_path(scene, "deleted");
    scene_mkdir(scene, "new");
    scene_rename(scene, "new", "newer", 0);
    assert_int_equal(scene->waits, 0);
    for (int i = 0; i < 2; i++) {
        scene_write(scene, "large", 'b', LARGE, O_TRUNC);
        scene_rename(scene, "d", "e", 0);
        scene_rename(scene, "e", "d", 0);
    }
    assert_int_equal(scene->waits, 2);
    scene_end(scene);
    assert_status(scene, 30 + LARGE, "");
}

static void the_cap_refuses_soft_deletes_and_lists_the_rest(void **state)
{
    struct scene *scene = *state;
    scene_write(scene, "fits", 'a', 100, 0);
    scene_write(scene, "deleted", 'a', 1, 0);
    scene_write(scene, "written", 'a', 1, 0);
    scene_write(scene, "replaced", 'a', 1, 0);
    scene_start(scene, 100);
    assert_int_equal(scene_remove_path(scene, "fits"), 0);
    assert_int_equal(scene_remove_path(scene, "deleted"), EDQUOT);
    assert_int_equal(scene_write(scene, "written", 'b', 7, O_TRUNC), 0);
    assert_int_equal(scene_write(scene, "new", 'b', 8, 0), 0);
    assert_int_equal(scene_rename(scene, "new", "deleted", RENAME_NOREPLACE), EEXIST);
    assert_int_equal(scene_rename(scene, "new", "replaced", 0), 0);
    assert_int_equal(scene_rename(scene, "written", "elsewhere", 0), 0);
    scene_end(scene);
    assert_status(scene, 100, "replaced;written;");
    assert_int_equal(scene_undo(scene, NULL, false), 2);
    assert_int_equal(node_at("fits").size, 100);
    assert_int_equal(node_at("written").size, 7);
    assert_int_equal(node_at("replaced").size, 8);
}

static void a_gap_under_audit_only_is_written_before_the_call_runs(void **state)
{
    struct scene *scene = *state;
    scene_write(scene, "large", 'a', LARGE, 0);
    scene_start(scene, UINT64_MAX);
    AUTO_FREE char *objects = path_child(scene->session, UNDO_FOLDER "/objects");
    assert_int_equal(mknod(objects, S_IFREG, 0), 0); /* so that no copy can be made */
    assert_int_equal(scene_write(scene, "large", 'b', 1, O_TRUNC), ENOTDIR);

    AUTO_FREE char *target = path_child(scene->workspace, "large");
    const struct event open = {.request = {.operation = OP_WRITE, .target = target}, .enforced = false};
    struct error why;
    assert_int_equal(keeper_before(scene->keeper, &open, 1, &why), KEEPER_WAIT);
    sem_wait(&scene->resumed);
    assert_int_equal(keeper_before(scene->keeper, &open, 1, &why), KEEPER_PROCEED);
    assert_status(scene, 0, "large;");
    scene_end(scene);
}

/* The open is judged while `opened` is missing, and truncates what the rename has brought there. */
static void rename_during_open(struct scene *scene, const char *opened, const char *from, const char *to)
{
    AUTO_FREE char *target = path_child(scene->workspace, opened);
    const struct event open = {.request = {.operation = OP_CREATE, .facts = FACT_MISSING, .target = target}};
    struct error why;
    assert_int_equal(keeper_before(scene->keeper, &open, 1, &why), KEEPER_PROCEED);
    assert_int_equal(scene_rename(scene, from, to, 0), 0);
    assert_int_equal(truncate(opened, 0), 0);
    keeper_after(scene->keeper, &open, 0);
}

static void a_file_moved_under_an_open_in_flight_is_kept(void **state)
{
    struct scene *scene = *state;
    scene_write(scene, "precious", 'a', 5, 0);
    scene_start(scene, UINT64_MAX);
    rename_during_open(scene, "log", "precious", "log");
    scene_end(scene);
    assert_int_equal(scene_undo(scene, NULL, false), 0);
    assert_int_equal(node_at("precious").size, 5);
}

static void so_is_a_file_in_a_directory_moved_there(void **state)
{
    struct scene *scene = *state;
    scene_mkdir(scene, "old");
    scene_write(scene, "old/log", 'a', 5, 0);
    scene_start(scene, UINT64_MAX);
    scene_mkdir(scene, "new");
    rename_during_open(scene, "new/log", "old", "new");
    scene_end(scene);
    assert_int_equal(scene_undo(scene, NULL, false), 0);
    assert_int_equal(node_at("old/log").size, 5);
}

static void a_deleted_file_that_is_still_written_to_comes_back_as_it_was(void **state)
{
    struct scene *scene = *state;
    scene_write(scene, "log", 'a', 5, 0);
    AUTO_CLOSE int outsider = open("log", O_WRONLY | O_APPEND);
    scene_start(scene, UINT64_MAX);
    scene_remove_path(scene, "log");
    assert_int_equal(write(outsider, "b", 1), 1);
    scene_end(scene);
    assert_int_equal(scene_undo(scene, NULL, false), 0);
    assert_int_equal(node_at("log").size, 5);
}

static void a_sparse_file_stays_sparse(void **state)
{
    struct scene *scene = *state;
    scene_write(scene, "disk", 'a', 5, 0);
    assert_int_equal(truncate("disk", 8 << 20), 0);
    AUTO_FREE char *before = scene_snapshot(scene);
    scene_start(scene, UINT64_MAX);
    scene_write(scene, "disk", 'b', 1, O_TRUNC);
    scene_end(scene);
    assert_int_equal(scene_undo(scene, NULL, false), 0);
    AUTO_FREE char *after = scene_snapshot(scene);
    assert_string_equal(before, after);
    struct stat status;
    assert_int_equal(stat("disk", &status), 0);
    assert_true(status.st_blocks < 1000);
}

static void the_cap_counts_blocks(void **state)
{
    struct scene *scene = *state;
    scene_write(scene, "disk", 'a', 5, 0);
    scene_write(scene, "source", 'a', 5, 0);
    assert_int_equal(truncate("disk", INT64_C(2) << 30), 0);
    scene_start(scene, 1 << 20);
    scene_write(scene, "disk", 'b', 1, 0);
    scene_write(scene, "source", 'b', 1, O_TRUNC);
    scene_end(scene);
    assert_int_equal(scene_undo(scene, NULL, false), 0);
    assert_int_equal(node_at("source").size, 5);
}

static struct undo_result undo_step(const struct scene *scene, uint32_t step)
{
    return scene_take_back(scene, (struct selection){SCOPE_STEPS, step, step}, NULL, false);
}

static void the_oldest_states_between_steps_are_shed_first(void **state)
{
    struct scene *scene = *state;
    scene_write(scene, "edited", 'a', 100, 0);
    scene_write(scene, "deleted", 'a', 100, 0);
    scene_start(scene, 450);
    for (size_t step = 1; step <= 5; step++) {
        assert_int_equal(scene_write(scene, "edited", 'b', 100 + step, O_TRUNC), 0);
        scene_next_step(scene);
    }
    assert_int_equal(scene_remove_path(scene, "deleted"), 0);
    scene_end(scene);
    assert_int_equal(scene->unkept, 0);
    assert_int_equal(undo_step(scene, 5).problems + undo_step(scene, 4).problems, 0);
    assert_int_equal(node_at("edited").size, 103);
    assert_non_null(strstr(undo_step(scene, 3).text, "[edited] its state between two steps was dropped"));
    assert_int_equal(node_at("edited").size, 103);
    assert_int_equal(scene_undo(scene, NULL, false), 0);
    assert_int_equal(node_at("edited").size + node_at("deleted").size, 200);
}

static void no_delete_is_refused_for_a_file_that_the_session_made(void **state)
{
    struct scene *scene = *state;
    scene_write(scene, "moved", 'a', 200, 0);
    scene_start(scene, 100);
    scene_write(scene, "made", 'b', 200, 0);
    scene_rename(scene, "moved", "there", 0);
    scene_next_step(scene);
    assert_int_equal(scene_remove_path(scene, "made"), 0);
    assert_int_equal(scene_remove_path(scene, "there"), EDQUOT);
    scene_end(scene);
    assert_int_equal(scene->unkept, 1);
    assert_int_equal(scene_undo(scene, NULL, false), 0);
}

static void a_file_moved_into_a_new_rebuildable_tree_is_still_kept(void **state)
{
    struct scene *scene = *state;
    scene_write(scene, "precious", 'a', 5, 0);
    scene_start(scene, UINT64_MAX);
    scene_mkdir(scene, "node_modules");
    scene_rename(scene, "precious", "node_modules/x", 0);
    scene_next_step(scene);
    scene_write(scene, "node_modules/x", 'b', 1, O_TRUNC);
    scene_end(scene);
    assert_int_equal(scene_undo(scene, NULL, false), 0);
    assert_int_equal(node_at("precious").size, 5);
}

static void steps_that_take_turns_keep_their_own_files(void **state)
{
    struct scene *scene = *state;
    scene_write(scene, "both", 'a', 1, 0);
    scene_start(scene, UINT64_MAX);
    scene_next_step(scene);
    for (scene->step = 1; scene->step <= 2; scene->step++) {
        scene_write(scene, scene->step == 1 ? "one" : "two", 'b', 1, 0);
        scene_write(scene, "both", 'b', 1, O_APPEND);
    }
    scene_end(scene);
    assert_string_equal(undo_step(scene, 2).text,
                        "[both] the change cannot be attributed: it may be that of step 1\n");
    assert_true(node_at("one").mode && !node_at("two").mode && node_at("both").size == 3);
}

static void a_file_that_stays_open_is_kept_at_the_boundary_or_named(void **state)
{
    struct scene *scene = *state;
    scene->owns_itself = true;
    scene_start(scene, UINT64_MAX);
    scene_write(scene, "small", 'a', 1, 0);
    scene_write(scene, "large", 'a', LARGE, 0);
    scene_write(scene, "idle", 'a', LARGE, 0);
    int fds[] = {open("small", O_WRONLY | O_APPEND), open("large", O_WRONLY | O_APPEND),
                 open("idle", O_WRONLY)};
    scene_next_step(scene);
    assert_int_equal(write(fds[0], "b", 1) + write(fds[1], "b", 1), 2);
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        close(fds[i]);
    scene_end(scene);
    assert_non_null(strstr(undo_step(scene, 2).text, "[small] the change cannot be attributed"));
    struct undo_result since = scene_take_back(scene, (struct selection){SCOPE_SINCE, 2, 0}, NULL, false);
    assert_int_equal(since.problems, 1);
    assert_non_null(strstr(since.text, "[large] it stayed open for writing"));
    assert_int_equal(node_at("small").size, 1);
}

static void a_flood_of_new_names_stops_growing_the_journal(void **state)
{
    struct scene *scene = *state;
    scene_write(scene, "old", 'a', 5, 0);
    AUTO_FREE char *before = scene_snapshot(scene);
    AUTO_FREE char *journal = path_child(scene->session, UNDO_FOLDER "/journal");
    scene_start(scene, UINT64_MAX);
    uint64_t size = 0;
    for (int i = 0; i < 22000; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        assert_int_equal(scene_remove_path(scene, name), ENOENT);
        size = i == 21000 ? node_at(journal).size : size;
    }
    assert_int_equal(node_at(journal).size, size);
    scene_write(scene, "old", 'b', 1, O_TRUNC);
    scene_write(scene, "new", 'b', 1, 0);
    scene_end(scene);
    assert_int_equal(scene_undo(scene, NULL, false), 0);
    AUTO_FREE char *after = scene_snapshot(scene);
    assert_string_equal(before, after);
}

/* As if the inode number that `name` had before the session had since gone to the file at `heir`. */
static void pass_inode_on(const struct scene *scene, const char *name, const char *heir)
{
    AUTO_UNDO_STORE struct undo_store *store = NULL;
    AUTO_FREE char *path = path_child(scene->workspace, name);
    struct error err;
    struct record record;
    assert_int_equal(undo_store_open(scene->session, STORE_WRITABLE, &store, &err), 0);
    FOR_EACH_RECORD (record, &store->segments[1]) {
        if (record.type != RECORD_NAME || strcmp(record_path(&record), path) != 0)
            continue;
        /* A record is its checksum, its type and size, and its body. */
        const char *start = record.body - 2 * sizeof(uint64_t);
        size_t offset = (size_t)(start - store->views[0].bytes), size = 2 * sizeof(uint64_t) + record.size;
        AUTO_FREE uint64_t *forged = memcpy(xmalloc(size), start, size);
        struct node *node = &((struct name_record *)(forged + 2))->node;
        node->identity = node_at(heir).identity;
        node->birth_ns -= node->birth_ns > 0;
        forged[0] = checksum_bytes(offset, forged + 1, size - sizeof *forged);
        assert_int_equal(journal_patch(store->journal, offset, forged, size), 0);
    }
}

static void assert_nothing_to_undo(const struct scene *scene)
{
    AUTO_UNDO_STORE struct undo_store *store = NULL;
    AUTO_UNDO_PLAN struct undo_plan *plan = NULL;
    const struct strv everything = {0};
    struct error err;
    assert_int_equal(undo_store_open(scene->session, 0, &store, &err), 0);
    assert_int_equal(undo_plan_make(store, &(struct plan_options){.paths = &everything}, &plan, &err), 0);
    for (size_t i = 0; i < plan->count; i++)
        if (plan->entries[i]->action != ACTION_NONE)
            fail_msg("%s would be undone", plan->entries[i]->path);
}

/* git's logs/HEAD and logs/refs/heads/main are such twins, and `git gc` frees both inodes. */
static void a_restored_file_may_get_the_inode_number_of_its_twin(void **state)
{
    struct scene *scene = *state;
    scene_write(scene, "one", 'a', 5, 0);
    scene_write(scene, "two", 'a', 5, 0);
    scene_start(scene, UINT64_MAX);
    scene_write(scene, "one", 'b', 1, O_TRUNC);
    scene_write(scene, "two", 'b', 1, O_TRUNC);
    scene_end(scene);
    assert_int_equal(scene_undo(scene, NULL, false), 0);
    pass_inode_on(scene, "one", "two");
    assert_nothing_to_undo(scene);

    /* The same when birth times do not tell, as just after kill -9. */
    AUTO_FREE char *path = path_child(scene->session, UNDO_FOLDER "/journal");
    AUTO_CLOSE int fd = open(path, O_RDWR);
    int64_t never = INT64_MAX;
    assert_int_equal(journal_patch(fd, offsetof(struct journal_header, session.until_ns), &never, 8), 0);
    assert_nothing_to_undo(scene);
}

/* Undoing a later session makes files anew, and deals out the freed numbers in any order. */
static void a_moved_file_is_not_mistaken_for_the_heir_of_its_inode_number(void **state)
{
    struct scene *scene = *state;
    scene_write(scene, "moved", 'a', 5, 0);
    if (!node_at("moved").birth_ns)
        skip(); /* This file system has no birth times. */
    scene_start(scene, UINT64_MAX);
    scene_rename(scene, "moved", "there", 0);
    scene_write(scene, "made", 'b', 5, 0);
    scene_end(scene);
    struct node there = node_at("there");
    scene_remove_path(scene, "made");
    scene_remove_path(scene, "there");
    scene_write(scene, "made", 'b', 7, 0);
    scene_write(scene, "there", 'a', 5, 0);
    assert_int_equal(node_set_times((struct place){AT_FDCWD, "there"}, &there), 0);
    pass_inode_on(scene, "moved", "made");
    assert_int_equal(scene_undo(scene, NULL, true), 0);
    assert_int_equal(node_at("moved").size, 5);
}

static bool opens_and_plans(const struct scene *scene)
{
    AUTO_UNDO_STORE struct undo_store *store = NULL;
    AUTO_UNDO_PLAN struct undo_plan *plan = NULL;
    const struct strv everything = {0};
    struct error err;
    return undo_store_open(scene->session, 0, &store, &err) == 0 &&
           undo_plan_make(store, &(struct plan_options){.paths = &everything}, &plan, &err) == 0;
}

static void damage_to_any_byte_of_any_record_is_noticed(void **state)
{
    struct scene *scene = *state;
    scene_mkdir(scene, "d");
    scene_write(scene, "d/f", 'a', 20, 0);
    scene_symlink(scene, "f", "d/link");
    scene_start(scene, UINT64_MAX);
    AUTO_FREE char *path = path_child(scene->session, UNDO_FOLDER "/journal");
    scene_rename(scene, "d", "e", 0);
    scene_write(scene, "e/f", 'b', 1, O_TRUNC);
    scene_end(scene);

    AUTO_BUF struct buf whole = {0};
    AUTO_CLOSE int fd = open(path, O_RDWR);
    assert_int_equal(fd_read_all(fd, 1 << 20, &whole), 0);
    struct journal_view view;
    struct error err;
    struct record record;
    assert_int_equal(journal_map(fd, &view, &err), 0);
    size_t end = view.end;
    for (size_t at = view.start, next = at; journal_next(&view, &next, &record); at = next) {
        for (; at <= (size_t)(record.body - view.bytes) + record.size; at++) {
            char damaged = (char)(whole.data[at] ^ 1 << at % 8);
            assert_int_equal(journal_patch(fd, at, &damaged, 1), 0);
            assert_false(opens_and_plans(scene));
            assert_int_equal(journal_patch(fd, at, whole.data + at, 1), 0);
        }
    }
    journal_unmap(&view);
    assert_int_equal(ftruncate(fd, (off_t)end), 0);
    assert_true(opens_and_plans(scene));
    while (end-- > 0) {
        assert_int_equal(ftruncate(fd, (off_t)end), 0);
        assert_false(opens_and_plans(scene));
    }
}

TEST(rebuildable_patterns)
{
    static const struct {
        const char *pattern, *path;
        bool matches;
    } rows[] = {
        {"target", "target", true},
        {"target", "crates/a/target", true},
        {"target", "targets", false},
        {"target", "src/target", false},
        {"target", "a/src/b/target", false},
        {"target", "rsrc/target", true},
        {"target", ".git/refs/target", false},
        {"*.egg-info", "a/b.egg-info", true},
        {"/build", "build", true},
        {"/build", "a/build", false},
        {"src/gen", "src/gen", true},
        {"out/*", "out/a/b", false},
        {"**/a/b", "a/b", true},
        {"**/a/b", "x/y/a/b", true},
        {"**/a/b", "xa/b", false},
        {"**/a/b", "a/b/c", false},
        {"/p/**/dist", "p/dist", true},
        {"p*/**/dist", "pkg/x/y/dist", true},
        {"p/**/dist", "q/p/x/dist", false},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_STRV struct strv patterns = {0};
        strv_add(&patterns, rows[i].pattern);
        if (tree_is_rebuildable(&patterns, rows[i].path) != rows[i].matches)
            fail_msg("%s on %s", rows[i].pattern, rows[i].path);
    }
}

#define IN_SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCENE(only_large_copies_and_moved_directories_wait),
        IN_SCENE(the_cap_refuses_soft_deletes_and_lists_the_rest),
        IN_SCENE(a_gap_under_audit_only_is_written_before_the_call_runs),
        IN_SCENE(a_file_moved_under_an_open_in_flight_is_kept),
        IN_SCENE(so_is_a_file_in_a_directory_moved_there),
        IN_SCENE(a_deleted_file_that_is_still_written_to_comes_back_as_it_was),
        IN_SCENE(a_sparse_file_stays_sparse),
        IN_SCENE(the_cap_counts_blocks),
        IN_SCENE(the_oldest_states_between_steps_are_shed_first),
        IN_SCENE(no_delete_is_refused_for_a_file_that_the_session_made),
        IN_SCENE(a_file_moved_into_a_new_rebuildable_tree_is_still_kept),
        IN_SCENE(steps_that_take_turns_keep_their_own_files),
        IN_SCENE(a_file_that_stays_open_is_kept_at_the_boundary_or_named),
        IN_SCENE(a_flood_of_new_names_stops_growing_the_journal),
        IN_SCENE(a_restored_file_may_get_the_inode_number_of_its_twin),
        IN_SCENE(a_moved_file_is_not_mistaken_for_the_heir_of_its_inode_number),
        IN_SCENE(damage_to_any_byte_of_any_record_is_noticed),
        cmocka_unit_test(rebuildable_patterns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
