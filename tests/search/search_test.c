#include "search/search.h"
#include "search/strategy.h"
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
    Search *search = search_new(
        &space, (SearchSettings){strategy, seed, STANDARD, .size = VALID, .max_error = 1});
    for (size_t i = 0; i < known_count; i++)
        search_observe(search, known[i], (Outcome){.ms = 1});
    size_t count = 0;
    Error error;
    for (; search_propose(search, &points[count], &error) && points[count] != NO_POINT; count++) {
        // Results come five at a time, the latest first, and some are failures.
        for (size_t i = 0; count % 5 == 4 && i < 5; i++) {
            Point done = points[count - i];
            search_observe(search, done,
                           (Outcome){done % 7 ? (double)(1 + done % 23) : NAN, (double)(done % 3),
                                     .compile_ms = 1});
        }
    }
    search_free(search);
    return count;
}

TEST(every_strategy_starts_with_the_default_and_covers_the_space_once) {
    Spec *spec = triangle();
    for (const char *const *strategy = NAMES("auto", "exhaustive", "random", "genetic", "model");
         *strategy; strategy++) {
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

// Returns the pieces of preparation.
static size_t follow_both(Search *plain, Search *prepared) {
    size_t pieces = 0;
    for (int i = 0; i < 40; i++) {
        Point point = NO_POINT, other = NO_POINT;
        Error error;
        for (bool is_ready = false; !is_ready; pieces += !is_ready)
            assert_true(search_prepare(prepared, &is_ready, &error));
        assert_true(search_propose(plain, &point, &error) &&
                    search_propose(prepared, &other, &error));
        assert_int_equal(point, other);
        Outcome outcome = {(double)(1 + point % 23), (double)(point % 3), .compile_ms = 1};
        search_observe(plain, point, outcome);
        search_observe(prepared, point, outcome);
    }
    return pieces;
}

TEST(preparing_in_pieces_changes_no_proposal) {
    Spec *spec = saxpy_spec(
        space_changes("`A`: `range(90)`, `B`: `range(90)`", "`A < B`", "`A`: 3, `B`: 9"));
    Space space = space_make(spec, NULL, NULL);
    // A counted space is listed whole, and one of unknown size is sampled.
    for (uint64_t size = 0; size <= 4005; size += 4005) {
        SearchSettings settings = {"model", 1, 3 * 90 + 9, .size = size, .max_error = 1};
        Search *plain = search_new(&space, settings), *prepared = search_new(&space, settings);
        assert_true(follow_both(plain, prepared) > 20);
        search_free(plain);
        search_free(prepared);
    }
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

TEST(the_same_seed_and_results_give_the_same_trace) {
    Spec *spec = triangle();
    for (const char *const *strategy = NAMES("genetic", "model"); *strategy; strategy++) {
        Point first[COMBINATIONS], again[COMBINATIONS], other[COMBINATIONS];
        trace(spec, *strategy, 1, NULL, 0, first);
        trace(spec, *strategy, 1, NULL, 0, again);
        trace(spec, *strategy, 2, NULL, 0, other);
        assert_memory_equal(first, again, VALID * sizeof(Point));
        assert_memory_not_equal(first, other, VALID * sizeof(Point));
        assert_int_equal(trace(spec, *strategy, 1, first, 150, again), VALID - 150);
    }
    spec_free(spec);
}

static Point twentieth_proposal(const Space *space, SearchSettings settings) {
    Search *search = search_new(space, settings);
    Point point = NO_POINT;
    Error error;
    for (int i = 0; i < 20 && search_propose(search, &point, &error); i++)
        search_observe(search, point, (Outcome){.ms = (double)(1 + point % 23)});
    search_free(search);
    return point;
}

TEST(auto_goes_by_the_size_and_the_budget) {
    static const SearchSettings cases[] = {{"exhaustive", .size = VALID},
                                           {"exhaustive", .size = VALID, .trials = VALID},
                                           {"model", .size = VALID, .trials = VALID - 1},
                                           {"model", .size = VALID, .may_stop = true},
                                           {"model", .size = 0},
                                           {"genetic", .trials = 100000}};
    Spec *spec = triangle();
    Space space = space_make(spec, NULL, NULL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SearchSettings automatic = cases[i];
        automatic.strategy = "auto";
        assert_int_equal(twentieth_proposal(&space, automatic),
                         twentieth_proposal(&space, cases[i]));
    }
    spec_free(spec);
}

TEST(a_vast_space_is_searched_however_few_of_its_points_are_valid) {
    for (const char *const *constraint =
             NAMES("`A >= B`", "`N + M + L + K + J + I + H + G + F + E + D + C + B + A <= 5`");
         *constraint; constraint++) {
        Spec *spec = digits_spec(*constraint);
        Space space = space_make(spec, NULL, NULL);
        for (const char *const *strategy = NAMES("random", "genetic", "model"); *strategy;
             strategy++) {
            Search *search = search_new(&space, (SearchSettings){*strategy, .first = 0});
            Point point, largest = 0;
            const Formula *broken = NULL;
            Error error;
            for (int i = 0; i < 60; i++) {
                assert_true(search_propose(search, &point, &error) && point != NO_POINT &&
                            space_test(&space, point, &broken, &error) && !broken);
                search_observe(search, point, (Outcome){.ms = 1e14 / (1.0 + (double)point)});
                largest = point > largest ? point : largest;
            }
            assert_in_range(largest, space.combinations / 10, space.combinations);
            search_free(search);
        }
        spec_free(spec);
    }
}

// Draws rarely hit the last few of these points, and no small change leads from one to another.
TEST(random_needs_no_help_to_finish_a_small_space_within_a_vast_one) {
    enum { SIZE = 100 };
    Spec *spec = digits_spec("`A == B`, `B == C`, `C == D`, `D == E`, `E == F`, `F == G`, "
                             "`H == I`, `I == J`, `J == K`, `K == L`, `L == M`, `M == N`");
    Space space = space_make(spec, NULL, NULL);
    for (uint64_t seed = 0; seed < 5; seed++) {
        Evidence evidence = evidence_make(&space, (SearchSettings){"random", seed, .size = SIZE});
        Cursor cursor = {0};
        Point point, previous = 0;
        size_t late_descents = 0;
        Error error;
        for (size_t i = 0; i < SIZE; i++, previous = point) {
            bool open = false;
            assert_true(random_strategy.next(&cursor, &evidence, &point, &error) &&
                        evidence_is_open(&evidence, point, &open, &error) && open);
            evidence_add_result(&evidence, point, (Outcome){.ms = 1});
            late_descents += i >= SIZE - 12 && point < previous;
        }
        assert_in_range(late_descents, 3, 9); // the end is shuffled too
        random_strategy.release(&cursor);
        evidence_free(&evidence);
    }
    spec_free(spec);
}

TEST(only_a_real_gain_within_the_budget_renews_patience) {
    static const struct {
        Outcome outcome;
        size_t since[2]; // without and with a frontier
    } results[] = {{{.ms = NAN}, {1, 1}},          {{10, .error = 0.5}, {0, 0}},
                   {{9.99, .error = 0.5}, {1, 1}}, {{5, .error = 2}, {2, 0}},
                   {{20, .error = 0.1}, {3, 0}},   {{30, .error = 0.2}, {4, 1}},
                   {{9, .error = 1}, {0, 0}}};
    Spec *spec = triangle();
    Space space = space_make(spec, NULL, NULL);
    for (int frontier = 0; frontier < 2; frontier++) {
        Search *search =
            search_new(&space, (SearchSettings){"random", .max_error = 1, .frontier = frontier});
        for (size_t i = 0; i < COUNT_OF(results); i++) {
            search_observe(search, i + 1, results[i].outcome);
            assert_int_equal(search_trials_without_gain(search), results[i].since[frontier]);
        }
        search_free(search);
    }
    spec_free(spec);
}

RUN_TESTS(T(every_strategy_starts_with_the_default_and_covers_the_space_once),
          T(a_seed_decides_the_order_and_a_resumed_search_goes_on_with_it),
          T(preparing_in_pieces_changes_no_proposal), T(random_is_uniform),
          T(the_same_seed_and_results_give_the_same_trace), T(auto_goes_by_the_size_and_the_budget),
          T(a_vast_space_is_searched_however_few_of_its_points_are_valid),
          T(random_needs_no_help_to_finish_a_small_space_within_a_vast_one),
          T(only_a_real_gain_within_the_budget_renews_patience))
