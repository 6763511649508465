#include "tests/support/harness.h"
#include "workers/runner/chain_length.h"

enum { MIB = 1 << 20 };

// A product of 20 µs on a GPU with 50 MiB of L2.
static ChainNeeds reading(size_t bytes) {
    return (ChainNeeds){0.02, 1, 100, 50 * MIB, 3200UL * MIB, bytes, .input_bytes = bytes};
}

static void expect_length(ChainNeeds needs, size_t copies, size_t runs, bool is_partly_cached) {
    ChainLength length = chain_length(needs);
    assert_int_equal(length.copies, copies);
    assert_int_equal(length.runs, runs);
    assert_int_equal(length.is_partly_cached, is_partly_cached);
}

TEST(other_copies_of_twice_the_cache_come_between_two_uses) {
    expect_length(reading(32 * MIB), 5, 50, false);
    expect_length(reading(MIB), 101, 101, false);
    expect_length(reading(199 * MIB), 2, 50, false);
    expect_length(reading(200 * MIB), 1, 50, false);
    expect_length(reading(0), 1, 50, false);
    ChainNeeds experts = reading(2000UL * MIB);
    experts.moved = 125 * MIB;
    expect_length(experts, 2, 50, false);
}

TEST(memory_time_and_the_longest_chain_limit_the_copies) {
    expect_length(reading(LARGE_INPUT_BYTES), MOST_CHAINED_RUNS, MOST_CHAINED_RUNS, true);
    ChainNeeds needs = reading(32 * MIB);
    needs.room = 70 * MIB;
    expect_length(needs, 3, 51, true);
    needs.workspace_bytes = 32 * MIB;
    expect_length(needs, 2, 50, true);
    needs.room = 0;
    expect_length(needs, 1, 50, true);
    needs = reading(MIB);
    needs.run_ms = 30;
    expect_length(needs, 3, 3, true);
    needs.run_ms = 5000;
    expect_length(needs, 1, 1, true);
}

TEST(each_run_needs_room_for_its_inout_tensors) {
    ChainNeeds needs = reading(32 * MIB);
    needs.inout_bytes = 10 * MIB;
    expect_length(needs, 5, 50, false);
    needs.room = (4 * 32 + 12 * 10) * (size_t)MIB;
    expect_length(needs, 5, 10, false);
    needs.room = 0;
    expect_length(needs, 1, 1, true);
}

RUN_TESTS(T(other_copies_of_twice_the_cache_come_between_two_uses),
          T(memory_time_and_the_longest_chain_limit_the_copies),
          T(each_run_needs_room_for_its_inout_tensors))
