// What the search knows before a launch, and what it says may remain to gain.
#include "core/formats/spec_file.h"
#include "core/plan/main_launch.h"
#include "search/evidence.h"
#include "search/search.h"
#include "tests/support/specs.h"

enum { SIZE = 40 * 8 * 4, SEEDS = 6 };

// B and C change the binary, and A only the block, which has up to 1,280 threads.
static Spec *launched_spec(void) {
    Error error;
    const char *text = with_quotes(
        "{`format`: 1, `name`: `k`, `language`: `cuda`, `source`: `k.cu`, `shapes`: [{`n`: 264}],"
        " `parameters`: {`A`: `range(40)`, `B`: `range(8)`, `C`: `range(4)`},"
        " `default`: {`A`: 3, `B`: 0, `C`: 0}, `reference`: `default`, `max_error`: 0,"
        " `tensors`: {`y`: {`type`: `f32`, `shape`: [1], `role`: `output`}},"
        " `launches`: ["
        "  {`function`: `before`, `grid`: [9999], `block`: [256], `arguments`: [`y`]},"
        "  {`function`: `k`, `grid`: [`n`, `1 + B`], `block`: [16, `2 + 2 * A`],"
        "   `shared`: `max_shared // 4`, `arguments`: [`y`]},"
        "  {`function`: `never`, `when`: `n < 0`, `grid`: [1], `block`: [32],"
        "   `shared`: `max_shared`, `arguments`: [`y`]}]}");
    Spec *spec = spec_parse("kernel.json", text, strlen(text), &error);
    expect(spec, "%s", error.message);
    return spec;
}

static Space space_on_a_gpu(const Spec *spec) {
    Device device;
    Error error;
    assert_true(device_for_arch("sm_90a", &device, &error));
    device.sm_count = 132;
    return space_make(spec, json_array_get(spec->shapes, 0), &device);
}

TEST(the_main_launch_gives_occupancy_and_waves) {
    Spec *spec = launched_spec();
    Space space = space_on_a_gpu(spec);
    LaunchFacts facts = main_launch_facts(&space, space_join(spec, (size_t[]){7, 3, 0}));
    assert_true(facts.threads == 256 && facts.width == 16 && facts.blocks_per_sm == 8);
    assert_true(launch_resident_blocks(facts) == 4); // by shared memory
    assert_true(launch_occupancy(facts) == 0.5 && launch_waves(facts) == 2);
    facts.registers = 128;
    assert_true(launch_occupancy(facts) == 0.25 && launch_waves(facts) == 4);
    Space without_device = space_make(spec, json_array_get(spec->shapes, 0), NULL);
    assert_true(main_launch_facts(&without_device, 0).threads == 0);
    spec_free(spec);
}

// Larger blocks are faster while they fit. One value of C does not compile, and another takes so
// many registers that only 512 threads fit.
static Outcome outcome_at(const size_t *digits) {
    double threads = 32 * (double)(digits[0] + 1), registers = digits[2] == 2 ? 128 : 32;
    if (digits[2] == 3)
        return (Outcome){.ms = NAN, .is_compile_error = true};
    bool fits = threads <= 1024 && threads * registers <= 65536;
    return (Outcome){fits ? 1 + 300 / threads + 0.01 * (double)digits[1] - registers / 200 : NAN,
                     .registers = registers};
}

static Search *search_of(const Space *space, uint64_t seed) {
    return search_new(space, (SearchSettings){"model", seed, NO_POINT, SIZE, .compiled = 6});
}

static Point try_next(Search *search, const Spec *spec, size_t *digits) {
    Point point;
    Error error;
    assert_true(search_propose(search, &point, &error));
    if (point != NO_POINT) {
        space_split(spec, point, digits);
        search_observe(search, point, outcome_at(digits));
    }
    return point;
}

TEST(what_is_sure_to_fail_is_passed_over) {
    Spec *spec = launched_spec();
    Space space = space_on_a_gpu(spec);
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        Search *search = search_of(&space, seed);
        bool was_compiled[8][4] = {0};
        for (size_t i = 0, digits[MOST_PARAMETERS] = {0}; i < 60; i++) {
            try_next(search, spec, digits);
            bool is_foreseeable = digits[0] >= 32 || was_compiled[digits[1]][digits[2]];
            expect(!is_foreseeable || outcome_at(digits).ms > 0, "trial %zu was %zu, %zu, %zu", i,
                   digits[0], digits[1], digits[2]);
            was_compiled[digits[1]][digits[2]] = true;
        }
        search_free(search);
    }
    spec_free(spec);
}

TEST(registers_that_a_launch_ran_with_rule_nothing_out) {
    Spec *spec = launched_spec();
    Space space = space_on_a_gpu(spec);
    Point point = space_join(spec, (size_t[]){23, 0, 0}); // 768 threads
    for (int ran = 0; ran < 2; ran++) {
        Evidence evidence = evidence_make(&space, (SearchSettings){.compiled = 6});
        evidence_add_result(&evidence, point, (Outcome){ran ? 1 : NAN, .registers = 200});
        assert_int_equal(evidence_is_doomed(&evidence, point, main_launch_facts(&space, point)),
                         !ran);
        evidence_free(&evidence);
    }
    spec_free(spec);
}

TEST(the_remaining_gain_falls_to_zero_as_the_whole_space_is_tried) {
    Spec *spec = launched_spec();
    Space space = space_on_a_gpu(spec);
    Search *search = search_of(&space, 0);
    assert_true(isnan(search_remaining_gain(search)));
    size_t count = 0, digits[MOST_PARAMETERS];
    double early = NAN, late = NAN;
    while (try_next(search, spec, digits) != NO_POINT) {
        early = ++count == 20 ? search_remaining_gain(search) : early;
        late = count == 100 ? search_remaining_gain(search) : late;
    }
    expect(early > 2 * late && late < 0.01, "%g after 20 trials, and %g after 100", early, late);
    assert_int_equal(count, SIZE); // those that were passed over too
    assert_true(search_remaining_gain(search) == 0);
    search_free(search);
    spec_free(spec);
}

TEST(nothing_remains_to_gain_where_every_time_is_the_same) {
    Spec *spec = launched_spec();
    Space space = space_on_a_gpu(spec);
    Search *search = search_of(&space, 0);
    for (size_t i = 0; i < 12; i++) {
        Point point;
        Error error;
        assert_true(search_propose(search, &point, &error));
        search_observe(search, point, (Outcome){.ms = 2});
    }
    assert_true(search_remaining_gain(search) == 0);
    search_free(search);
    spec_free(spec);
}

RUN_TESTS(T(nothing_remains_to_gain_where_every_time_is_the_same),
          T(the_main_launch_gives_occupancy_and_waves), T(what_is_sure_to_fail_is_passed_over),
          T(registers_that_a_launch_ran_with_rule_nothing_out),
          T(the_remaining_gain_falls_to_zero_as_the_whole_space_is_tried))
