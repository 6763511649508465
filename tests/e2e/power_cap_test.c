// The final round on a stand-in that runs too fast at first, as a GPU with a power cap does.
#include "tests/support/harness.h"
#include "tests/support/stand_in_gpu.h"

TEST(bursts_before_the_clocks_settle_do_not_count) {
    use_stand_in_gpu();
    set_variable("STAND_IN_BOOST_MS", "45");
    succeed("tune", STAND_IN_KERNEL, "--name=capped", "--timing=warm");
    json_t *winner = row_with(results_of("capped"), "{`KIND`: `fast`}"), *sample;
    size_t index;
    assert_in_range(json_array_size(detail(winner, "samples")), 2, SIZE_MAX);
    json_array_foreach (detail(winner, "samples"), index, sample)
        assert_in_range(1e3 * json_number_value(sample), 100, 120);
}

RUN_TESTS(T(bursts_before_the_clocks_settle_do_not_count))
