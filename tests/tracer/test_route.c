#include "policy/util/cleanup.h"
#include "tests/support/unit.h"
#include "tracer/call/route.h"

enum {
    PATH = RESTS_ON_NAME | RESTS_ON_BYTES,
    RELATIVE = PATH | RESTS_ON_DESCRIPTOR,
    USUAL = HOLDERS_ALWAYS | BY_PINNED_AREA,
    PINNED_AND_LOCKED = BY_PINNED_AREA | BY_SHARED_LOCK,
};

TEST(each_call_gets_the_cheapest_route_that_holds_its_premises)
{
    static const struct {
        const char *call;
        unsigned premises, offers, holders;
        bool shortcut;
    } cases[] = {
        {"read", RELATIVE, BY_NO_SYMLINKS | BY_RESOLVED_NAME, BY_NO_SYMLINKS | BY_PINNED_AREA, true},
        {"approved read", PATH | RESTS_ON_CONSENT, BY_NO_SYMLINKS, BY_NO_SYMLINKS | BY_PINNED_AREA | BY_ROW,
         false},
        {"read where listing is denied", PATH | RESTS_ON_ENTRY, BY_NO_SYMLINKS,
         BY_NO_SYMLINKS | BY_PINNED_AREA | BY_SOLE_LOCK, true},
        {"create where writing is denied", PATH | RESTS_ON_ENTRY | RESTS_ON_OBJECT, BY_OPEN_FLAGS,
         BY_OPEN_FLAGS | PINNED_AND_LOCKED, true},
        {"mkdir", RELATIVE | RESTS_ON_OBJECT, BY_NO_SHARER | BY_RESOLVED_NAME,
         BY_NO_SHARER | PINNED_AND_LOCKED, true},
        {"mkdir among threads", RELATIVE, BY_RESOLVED_NAME, BY_RESOLVED_NAME | PINNED_AND_LOCKED, true},
        {"rmdir of dir/. among threads", RELATIVE, 0, BY_FREEZE | PINNED_AND_LOCKED, false},
        {"through another's /proc/PID/cwd", RELATIVE | RESTS_ON_OTHERS, BY_NO_SHARER,
         BY_NO_SHARER | BY_FREEZE_OF_ALL | PINNED_AND_LOCKED, false},
        {"rename", PATH | RESTS_ON_LAYOUT, 0, BY_PINNED_AREA | BY_SOLE_LOCK, true},
        {"fchmod", RESTS_ON_DESCRIPTOR, BY_NO_SHARER, BY_NO_SHARER, true},
        {"fchmod among threads", RESTS_ON_DESCRIPTOR, BY_CALL_BY_NAME,
         BY_CALL_BY_NAME | BY_PINNED_AREA | BY_SOLE_LOCK, true},
        {"connect among threads", RESTS_ON_SOCKET | RESTS_ON_BYTES, BY_RESOLVED_NAME,
         BY_FREEZE | BY_PINNED_AREA, false},
        {"exec", PATH, BY_SECOND_LOOK, BY_SECOND_LOOK, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct route_needs needs = {cases[i].premises, USUAL | cases[i].offers, true, true};
        const struct call_route route = route_choose(&needs);
        if (route.holders != cases[i].holders || route.shortcut != cases[i].shortcut || route.unheld)
            fail_msg("%s: holders %#x, shortcut %d, unheld %#x", cases[i].call, route.holders, route.shortcut,
                     route.unheld);
    }
}

TEST(a_shortcut_keeps_the_lock_only_where_it_may)
{
    assert_false(route_choose(&(struct route_needs){PATH, USUAL, true, false}).shortcut);
    assert_false(route_choose(&(struct route_needs){PATH | RESTS_ON_LAYOUT, USUAL, true, false}).shortcut);
    assert_true(route_choose(&(struct route_needs){PATH, USUAL | BY_NO_SYMLINKS, true, false}).shortcut);
    assert_false(route_choose(&(struct route_needs){PATH, USUAL | BY_NO_SYMLINKS, false, true}).shortcut);
}

/* For every set of premises, and every set of holders that a task or a call can lack. */
TEST(no_premise_is_silently_dropped)
{
    const unsigned optional = ((BY_FREEZE_OF_ALL << 1) - 1) & ~(unsigned)HOLDERS_ALWAYS;
    for (unsigned premises = 0; premises < RESTS_ON_BYTES << 1; premises++) {
        for (unsigned offers = optional; offers; offers = (offers - 1) & optional) {
            const struct route_needs needs = {premises, HOLDERS_ALWAYS | offers, true, true};
            const struct call_route route = route_choose(&needs);
            assert_int_equal(route.holders & ~needs.available, 0);
            assert_int_equal(route.unheld & ~(unsigned)RESTS_ON_BYTES, 0);
            bool needs_bytes = (premises & RESTS_ON_BYTES) || (route.holders & HOLDERS_REWRITING);
            assert_int_equal(route.unheld != 0, needs_bytes && !(offers & (BY_PINNED_AREA | BY_SECOND_LOOK)));
            assert_false(route.shortcut && (route.holders & (HOLDERS_FREEZING | BY_ROW)));
            /* What the route holds, it holds by itself. */
            const struct route_needs again = {premises, route.holders, true, true};
            assert_int_equal(route_choose(&again).unheld, route.unheld);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_call_gets_the_cheapest_route_that_holds_its_premises),
        cmocka_unit_test(a_shortcut_keeps_the_lock_only_where_it_may),
        cmocka_unit_test(no_premise_is_silently_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
