/* Step boundaries, from made-up events and images. */
#include "audit/steps/live/tracker.h"
#include "policy/util/clock.h"
#include "tests/support/unit.h"

#define LINE(...) ((const char *const[]){__VA_ARGS__, NULL})

static struct {
    struct step_tracker *tracker;
    uint64_t images[64]; /* by pid */
    uint64_t last_image;
    int last_pid;
    int64_t now;
    struct buf told;
} scene;

static void note(void *context, enum step_moment moment, const struct live_step *step)
{
    (void)context;
    AUTO_FREE char *command = strv_join(&step->command, " ");
    if (moment == STEP_RETURNED || moment == STEP_ENDED)
        buf_printf(&scene.told, "%u %s %s;", step->number, moment == STEP_ENDED ? "ended" : "returned",
                   command);
}

static int spawn(int parent)
{
    int pid = ++scene.last_pid;
    scene.images[pid] = ++scene.last_image;
    const struct process_image image = {
        .id = scene.images[pid], .parent_id = scene.images[parent], .pid = pid, .forked = true};
    step_tracker_image_started(scene.tracker, &image);
    return pid;
}

static int execute(int pid, const char *const *argv)
{
    size_t argc = 0;
    while (argv[argc])
        argc++;
    const struct event event = {
        .process_id = scene.images[pid],
        .request = {.kind = KIND_COMMAND, .operation = OP_EXEC, .target = "", .argv = argv, .argc = argc}};
    step_tracker_event(scene.tracker, &event);
    step_tracker_image_ended(scene.tracker, scene.images[pid], 1, IMAGE_REPLACED);
    scene.images[pid] = ++scene.last_image;
    const struct process_image image = {.id = scene.images[pid], .pid = pid, .argv = argv, .argc = argc};
    step_tracker_image_started(scene.tracker, &image);
    return pid;
}

#define START(parent, ...) execute(spawn(parent), LINE(__VA_ARGS__))

static void end(int pid)
{
    step_tracker_image_ended(scene.tracker, scene.images[pid], 1, 0);
}

static uint32_t touch(int pid, enum operation operation, const char *path)
{
    const struct event event = {
        .time_ns = scene.now,
        .process_id = scene.images[pid],
        .request = {.kind = KIND_FILE, .operation = operation, .target = path, .second = "/w/a"},
        .verdict = {.rule_name = "any"}};
    return step_tracker_event(scene.tracker, &event);
}

static int open_scene(void **state)
{
    (void)state;
    static char name[] = "agent", *names[] = {name, NULL};
    const struct step_tracker_options options = {.workspace = "/w", .names = {names, 1}};
    struct error err;
    scene = (__typeof__(scene)){0};
    assert_int_equal(step_tracker_new(&options, &scene.tracker, &err), 0);
    step_tracker_listen(scene.tracker, (struct step_listener){.tell = note});
    return 0;
}

static int close_scene(void **state)
{
    (void)state;
    step_tracker_free(scene.tracker);
    buf_free(&scene.told);
    return 0;
}

TEST(each_command_of_a_script_is_a_step)
{
    int shell = START(0, "sh", "-c", "make; echo >f; touch b");
    int make = START(shell, "make"), cc = START(make, "cc");
    assert_int_equal(touch(cc, OP_CREATE, "/w/a.o"), 1);
    end(cc);
    end(make);
    assert_int_equal(touch(shell, OP_READ, "/w/f"), STEP_NONE);
    assert_int_equal(touch(shell, OP_CREATE, "/w/f"), 2);
    execute(shell, LINE("touch", "b"));
    assert_int_equal(touch(shell, OP_CREATE, "/w/b"), 3);
    end(shell);
    assert_string_equal(buf_str(&scene.told), "1 ended make;2 ended sh;3 ended touch b;");
}

TEST(launchers_and_wrappers_hand_over_to_the_agent)
{
    int npx = START(0, "node", "/usr/bin/npx", "other", "go");
    int wrapper = START(START(npx, "sh", "-c", "other 'go'"), "node", "/n/.bin/other", "go");
    int agent = START(wrapper, "/n/other-linux", "go");
    end(START(agent, "bash", "-c", "ls"));
    end(START(agent, "bash", "-c", "pwd"));
    assert_string_equal(buf_str(&scene.told), "1 ended ls;2 ended pwd;");
}

TEST(a_known_agents_helpers_are_no_steps_and_their_changes_are_its_edits)
{
    int agent = START(0, "agent"), git = START(agent, "git", "status"), server = START(agent, "server");
    assert_int_equal(touch(git, OP_READ, "/w/a"), STEP_NONE);
    assert_int_equal(touch(agent, OP_WRITE, "/home/state"), STEP_NONE);
    assert_int_equal(touch(agent, OP_WRITE, "/w/a"), 1);
    assert_int_equal(touch(server, OP_WRITE, "/w/b"), 1);
    int call = START(agent, "bash", "-c", "agent -p more");
    assert_int_equal(touch(START(call, "agent", "-p", "more"), OP_WRITE, "/w/a"), 2);
    assert_int_equal(touch(server, OP_WRITE, "/w/b"), 3);
}

TEST(a_background_job_keeps_its_step)
{
    int agent = START(0, "agent"), first = START(agent, "sh", "-c", "job &"), job = START(first, "job");
    end(first);
    int second = START(agent, "sh", "-c", "ls");
    assert_int_equal(touch(job, OP_WRITE, "/w/log"), 1);
    end(second);
    end(job);
    assert_string_equal(buf_str(&scene.told), "1 returned job &;2 ended ls;1 ended job &;");
}

TEST(a_pause_separates_edits_but_not_the_parts_of_one)
{
    int agent = START(0, "agent");
    assert_int_equal(touch(agent, OP_CREATE, "/w/a.tmp"), 1);
    scene.now += 2 * NS_PER_SECOND;
    assert_int_equal(touch(agent, OP_RENAME, "/w/a.tmp"), 1);
    assert_int_equal(touch(agent, OP_WRITE, "/w/b"), 1);
    scene.now += 2 * NS_PER_SECOND;
    assert_int_equal(touch(agent, OP_WRITE, "/w/b"), 2);
}

#define SCENE(name) cmocka_unit_test_setup_teardown(name, open_scene, close_scene)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE(each_command_of_a_script_is_a_step),
        SCENE(launchers_and_wrappers_hand_over_to_the_agent),
        SCENE(a_known_agents_helpers_are_no_steps_and_their_changes_are_its_edits),
        SCENE(a_background_job_keeps_its_step),
        SCENE(a_pause_separates_edits_but_not_the_parts_of_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
