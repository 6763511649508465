// The limit on compilers that the kernels of a set share.
#include "tests/support/harness.h"
#include "workers/compile/slots.h"

static int take_all(Slots *slots) {
    int taken = 0;
    while (slots_take(slots))
        taken++;
    slots_keep(slots, slots->count, true);
    return taken;
}

TEST(a_pool_uses_what_others_leave_until_they_want_their_share) {
    SharedSlots shared = {write_file("slots", ""), .count = 4, .share = 2};
    Slots first = slots_open(shared), second = slots_open(shared);
    assert_int_equal(take_all(&first), 4);
    assert_int_equal(take_all(&second), 0);

    slots_keep(&first, 1, true);
    assert_int_equal(take_all(&first), 1); // no more than its share, since the other waits
    assert_int_equal(take_all(&second), 2);

    slots_keep(&second, 0, false);
    assert_int_equal(take_all(&first), 2);
    slots_close(&first); // as when its process dies
    assert_int_equal(take_all(&second), 4);
    slots_close(&second);
}

RUN_TESTS(T(a_pool_uses_what_others_leave_until_they_want_their_share))
