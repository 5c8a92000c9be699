#include "tests/support/unit.h"
#include "tracer/pin/area.h"
#include "tracer/syscall/filter.h"
#include "tracer/syscall/table.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

TEST(every_call_of_the_kernel_headers_is_classified)
{
    static const struct {
        const char *name;
        int number;
    } known[] = {
#include "kernel_calls.inc"
    };
    assert_true(COUNT_OF(known) > 250);
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        const struct syscall_spec *spec = syscall_find(known[i].number);
        if (!spec || spec->class == CALL_UNCLASSIFIED)
            fail_msg("%s (%d) needs a row in tracer/syscall/table.c", known[i].name, known[i].number);
        else
            assert_string_equal(spec->name, known[i].name);
    }
}

struct probe {
    const char *what;
    bool stops;
    long number, args[5];
};

/* With no tracer, a call that would stop fails with ENOSYS. Each probe is harmless if it runs. */
static void check_probes(const struct filter_options *options, const struct probe *probes, size_t count)
{
    struct error err;
    for (size_t i = 0; i < count; i++) {
        const long *args = probes[i].args;
        pid_t child = fork();
        if (child == 0) {
            if (filter_install(options, &err) < 0)
                syscall(SYS_exit_group, 2);
            long result = syscall(probes[i].number, args[0], args[1], args[2], args[3], args[4], 0L);
            syscall(SYS_exit_group, result < 0 && errno == ENOSYS);
        }
        int status = 0;
        assert_int_equal(waitpid(child, &status, 0), child);
        if (status != W_EXITCODE(probes[i].stops, 0))
            fail_msg("%s: status %#x", probes[i].what, (unsigned)status);
    }
}

TEST(the_filter_stops_only_what_matters)
{
    static const struct probe probes[] = {
        {"read", false, SYS_read, {-1}},
        {"stat", false, SYS_newfstatat, {-1}},
        {"listing", false, SYS_getdents64, {-1}},
        {"open for reading", true, SYS_openat, {-1, 0, O_RDONLY}},
#ifdef SYS_unlink
        {"legacy unlink", true, SYS_unlink, {0}},
        {"munmap of a low address", false, SYS_munmap, {0x10000, 4096}},
#endif
        {"a number that no call has", true, 400, {0}},
        {"fchmodat2", true, 452, {-1}},
        {"send", false, SYS_sendto, {-1}},
        {"send to an address", true, SYS_sendto, {-1, 0, 0, 0, 1}},
        {"ordinary ioctl", false, SYS_ioctl, {-1, TCGETS}},
        {"TIOCSTI with high bits", true, SYS_ioctl, {-1, TIOCSTI | 1L << 32}},
        {"munmap in the area", true, SYS_munmap, {AREA_END - 4096, 0}},
        {"munmap with a tag", true, SYS_munmap, {AREA_START | 1L << 60, 0}},
        {"munmap from below", true, SYS_munmap, {AREA_START - AREA_MARGIN, 0}},
        {"munmap from far below", true, SYS_munmap, {1, AREA_MARGIN}},
        {"munmap that falls short", false, SYS_munmap, {AREA_START - AREA_MARGIN - 1, AREA_MARGIN - 1}},
        {"mmap with a hint", false, SYS_mmap, {AREA_START, 0, 0, MAP_PRIVATE}},
        {"fixed mmap", true, SYS_mmap, {AREA_START, 0, 0, MAP_PRIVATE | MAP_FIXED}},
        {"wait that blocks", false, SYS_wait4, {INT32_MAX, 0, 0}},
        {"poll for any child", false, SYS_wait4, {UINT32_MAX, 0, WNOHANG}},
        {"poll for one child", true, SYS_wait4, {INT32_MAX, 0, WNOHANG}},
        {"epoll that polls", false, SYS_epoll_pwait, {-1, 0, 0, 0}},
        {"epoll for ever", false, SYS_epoll_pwait, {-1, 0, 0, UINT32_MAX}},
        {"epoll for a second", true, SYS_epoll_pwait, {-1, 0, 0, 1000}},
        {"plain clone", false, SYS_clone, {CLONE_SIGHAND}},
        {"untraced clone", true, SYS_clone, {CLONE_SIGHAND | CLONE_UNTRACED}},
        {"clone3", true, SYS_clone3, {0}},
        {"x32 getpid", true, 0x40000000 | SYS_getpid, {0}},
    };
    check_probes(&(struct filter_options){0}, probes, COUNT_OF(probes));
}

TEST(options_change_what_stops)
{
    static const struct probe probes[] = {
        {"open for reading", false, SYS_openat, {-1, 0, O_RDONLY}},
        {"open for writing", true, SYS_openat, {-1, 0, O_WRONLY}},
        {"open that truncates", true, SYS_openat, {-1, 0, O_RDONLY | O_TRUNC}},
        {"openat2", true, SYS_openat2, {-1}},
        {"listing", true, SYS_getdents64, {-1}},
        {"new process", true, SYS_clone, {CLONE_SIGHAND}},
        {"new thread", false, SYS_clone, {CLONE_THREAD}},
    };
    check_probes(&(struct filter_options){.skip_reads = true, .count_forks = true}, probes, COUNT_OF(probes));
}

TEST(a_range_overlaps_the_area_however_it_is_spelled)
{
    assert_true(area_overlaps(AREA_END - 4096, 1));
    assert_true(area_overlaps(AREA_START - 4096, 4097));
    assert_true(area_overlaps(4096, UINT64_MAX));
    assert_true(area_overlaps(AREA_START | 1L << 60, 1));
    assert_false(area_overlaps(AREA_START - 4096, 4096));
    assert_false(area_overlaps(AREA_END, UINT64_MAX));
}

TEST(slots_never_overlap_and_are_reused)
{
    struct space *space = space_new(AREA_READY);
    struct slot a = {0}, b = {0}, c = {0};
    assert_true(slot_reserve(space, &a, 256));
    assert_true(slot_reserve(space, &b, AREA_END - AREA_START - 256));
    assert_int_equal(b.address, a.address + 256);
    assert_false(slot_reserve(space, &c, 8));
    slot_release(space, &a);
    assert_false(slot_reserve(space, &c, 264));
    assert_true(slot_reserve(space, &c, 256));
    assert_int_equal(c.address, AREA_START);
    space_release(space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_call_of_the_kernel_headers_is_classified),
        cmocka_unit_test(the_filter_stops_only_what_matters),
        cmocka_unit_test(options_change_what_stops),
        cmocka_unit_test(a_range_overlaps_the_area_however_it_is_spelled),
        cmocka_unit_test(slots_never_overlap_and_are_reused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
