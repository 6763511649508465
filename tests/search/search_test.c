#include "search/search.h"
#include "tests/support/specs.h"

enum { VALID = 190, COMBINATIONS = 400, STANDARD = 3 * 20 + 9 };

static Spec *triangle(void) {
    return saxpy_spec(
        space_changes("`A`: `range(20)`, `B`: `range(20)`", "`A < B`", "`A`: 3, `B`: 9"));
}

// Proposes until none is left, after observing `known`. Returns how many there were.
static size_t trace(const Spec *spec, const char *strategy, uint64_t seed, const Point *known,
                    size_t known_count, Point points[COMBINATIONS]) {
    Space space = space_make(spec, NULL, NULL);
    Search *search = search_new(&space, (SearchSettings){strategy, seed, STANDARD, .size = VALID});
    for (size_t i = 0; i < known_count; i++)
        search_observe(search, known[i], (Outcome){.ms = 1});
    size_t count = 0;
    Error error;
    while (search_propose(search, &points[count], &error) && points[count] != NO_POINT)
        count++;
    search_free(search);
    return count;
}

TEST(every_strategy_starts_with_the_default_and_covers_the_space_once) {
    Spec *spec = triangle();
    for (const char *const *strategy = NAMES("auto", "exhaustive", "random"); *strategy;
         strategy++) {
        Point points[COMBINATIONS];
        bool seen[COMBINATIONS] = {0};
        assert_int_equal(trace(spec, *strategy, 1, NULL, 0, points), VALID);
        assert_int_equal(points[0], STANDARD);
        for (size_t i = 0; i < VALID; i++) {
            assert_true(points[i] / 20 < points[i] % 20 && !seen[points[i]]);
            seen[points[i]] = true;
        }
    }
    spec_free(spec);
}

TEST(a_seed_decides_the_order_and_a_resumed_search_goes_on_with_it) {
    Spec *spec = triangle();
    Point whole[COMBINATIONS], rest[COMBINATIONS], other[COMBINATIONS];
    trace(spec, "random", 1, NULL, 0, whole);
    assert_int_equal(trace(spec, "random", 1, whole, 50, rest), VALID - 50);
    assert_memory_equal(whole + 50, rest, (VALID - 50) * sizeof(Point));
    trace(spec, "random", 2, NULL, 0, other);
    assert_memory_not_equal(whole, other, VALID * sizeof(Point));
    spec_free(spec);
}

TEST(random_is_uniform) {
    enum { SEEDS = 400, DRAWS = 19 };
    Spec *spec = triangle();
    double counts[COMBINATIONS] = {0}, expected = (double)SEEDS * DRAWS / (VALID - 1),
           chi_square = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        Point points[COMBINATIONS];
        trace(spec, "random", seed, NULL, 0, points);
        for (size_t i = 1; i <= DRAWS; i++)
            counts[points[i]]++;
    }
    for (Point point = 0; point < COMBINATIONS; point++)
        if (point / 20 < point % 20 && point != STANDARD)
            chi_square += pow(counts[point] - expected, 2) / expected;
    assert_true(chi_square < 250); // 188 degrees of freedom
    spec_free(spec);
}

TEST(a_vast_space_is_never_listed) {
    Spec *spec = saxpy_spec(space_changes(
        "`A`: `range(10000)`, `B`: `range(10000)`, `C`: `range(10000)`, `D`: `range(10000)`",
        "`A > B`", "`A`: 1, `B`: 0, `C`: 0, `D`: 0"));
    Space space = space_make(spec, NULL, NULL);
    Search *search = search_new(&space, (SearchSettings){"auto", .first = NO_POINT});
    Point point, largest = 0;
    Error error;
    for (int i = 0; i < 100 && search_propose(search, &point, &error); i++)
        largest = point > largest ? point : largest;
    assert_in_range(largest, space.combinations / 2, space.combinations);
    search_free(search);
    spec_free(spec);
}

RUN_TESTS(T(every_strategy_starts_with_the_default_and_covers_the_space_once),
          T(a_seed_decides_the_order_and_a_resumed_search_goes_on_with_it), T(random_is_uniform),
          T(a_vast_space_is_never_listed))
