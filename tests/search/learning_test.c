// What the strategies that learn make of made-up kernels, each beside a search that lacks the
// feature.
#include "search/search.h"
#include "tests/support/specs.h"

enum { AXES = 5, SIZE = 6 * 6 * 6 * 6 * 6, SEEDS = 8, MOST_TRIALS = 120 };

typedef Outcome Kernel(const size_t *digits);

static Outcome bowl_at(const size_t *digits, const double *centre) {
    double ms = 1;
    for (size_t i = 0; i < AXES; i++)
        ms += 0.05 * pow((double)digits[i] - centre[i], 2);
    return (Outcome){ms, 0, .compile_ms = 100};
}

static Outcome bowl(const size_t *digits) {
    return bowl_at(digits, (double[]){4, 1, 3, 0, 5});
}

static Outcome similar_bowl(const size_t *digits) {
    Outcome outcome = bowl_at(digits, (double[]){4, 1, 2, 0, 5});
    outcome.ms *= 7;
    return outcome;
}

static Outcome upturned_bowl(const size_t *digits) {
    return (Outcome){.ms = 1 / bowl(digits).ms};
}

static Outcome half_failing(const size_t *digits) {
    return digits[1] >= 3 ? (Outcome){.ms = NAN} : bowl(digits);
}

// Each step of the first parameter buys speed with ten times the error.
static Outcome trading(const size_t *digits) {
    Outcome outcome = bowl_at(digits, (double[]){(double)digits[0], 1, 3, 0, 5});
    return (Outcome){outcome.ms * pow(0.7, (double)digits[0]), pow(10, (double)digits[0] - 6),
                     .compile_ms = 100};
}

// The last parameter only changes how long compiling takes.
static Outcome slow_to_compile(const size_t *digits) {
    Outcome outcome = bowl_at(digits, (double[]){4, 1, 3, 0, (double)digits[4]});
    outcome.compile_ms = digits[4] < 3 ? 100 : 3000;
    return outcome;
}

static Outcome compile_time_unknown(const size_t *digits) {
    return (Outcome){.ms = slow_to_compile(digits).ms, .compile_ms = NAN};
}

typedef struct {
    SearchSettings settings;
    Kernel *kernel, *prior;
    size_t in_flight;
} Experiment;

// A number that is made of one trace.
typedef double Measure(const Experiment *experiment, size_t trace[][MOST_PARAMETERS]);

static void run(const Space *space, Experiment experiment, size_t trace[][MOST_PARAMETERS]) {
    Search *search = search_new(space, experiment.settings);
    for (Point point = 0; experiment.prior && point < SIZE; point += 13) {
        space_split(space->spec, point, trace[0]);
        search_hint(search, 1, point, experiment.prior(trace[0]));
    }
    for (size_t i = 0; i < experiment.settings.trials; i++) {
        Point point;
        Error error;
        assert_true(search_propose(search, &point, &error) && point < SIZE);
        space_split(space->spec, point, trace[i]);
        if (i < experiment.in_flight)
            continue;
        const size_t *oldest = trace[i - experiment.in_flight];
        search_observe(search, space_join(space->spec, oldest), experiment.kernel(oldest));
    }
    search_free(search);
}

static double mean(Measure *measure, Experiment experiment) {
    Spec *spec = saxpy_spec(space_changes(
        "`A`: `range(6)`, `B`: `range(6)`, `C`: `range(6)`, `D`: `range(6)`, `E`: `range(6)`", "",
        "`A`: 0, `B`: 0, `C`: 0, `D`: 0, `E`: 0"));
    Space space = space_make(spec, NULL, NULL);
    double sum = 0;
    experiment.settings.size = SIZE;
    for (experiment.settings.seed = 0; experiment.settings.seed < SEEDS;
         experiment.settings.seed++) {
        size_t trace[MOST_TRIALS][MOST_PARAMETERS];
        run(&space, experiment, trace);
        sum += measure(&experiment, trace);
    }
    spec_free(spec);
    return sum / SEEDS;
}

static double best_within(const Experiment *experiment, size_t trace[][MOST_PARAMETERS],
                          double max_error) {
    double best = INFINITY;
    for (size_t i = 0; i < experiment->settings.trials; i++)
        if (experiment->kernel(trace[i]).error <= max_error)
            best = fmin(best, experiment->kernel(trace[i]).ms);
    return best;
}

// The optimum over the best that was found.
static double score(const Experiment *experiment, size_t trace[][MOST_PARAMETERS]) {
    return 1 / best_within(experiment, trace, INFINITY);
}

static double strict_score(const Experiment *experiment, size_t trace[][MOST_PARAMETERS]) {
    return 0.7 / best_within(experiment, trace, 2e-5);
}

static double frontier_score(const Experiment *experiment, size_t trace[][MOST_PARAMETERS]) {
    double sum = 0;
    for (int level = 0; level < 6; level++)
        sum += pow(0.7, level) / best_within(experiment, trace, 2 * pow(10, level - 6));
    return sum / 6;
}

static double failed_share(const Experiment *experiment, size_t trace[][MOST_PARAMETERS]) {
    double failed = 0;
    for (size_t i = 0; i < experiment->settings.trials; i++)
        failed += isnan(experiment->kernel(trace[i]).ms) ? 1 : 0;
    return failed / (double)experiment->settings.trials;
}

static double compile_ms(const Experiment *experiment, size_t trace[][MOST_PARAMETERS]) {
    double sum = 0;
    for (size_t i = 0; i < experiment->settings.trials; i++)
        sum += slow_to_compile(trace[i]).compile_ms;
    return sum;
}

// If only the first two parameters are compiled in.
static double binaries(const Experiment *experiment, size_t trace[][MOST_PARAMETERS]) {
    uint64_t built = 0;
    for (size_t i = 0; i < experiment->settings.trials; i++)
        built |= UINT64_C(1) << (6 * trace[i][0] + trace[i][1]);
    return __builtin_popcountll(built);
}

static void expect_order(double lesser, double greater, const char *what) {
    expect(lesser < greater, "%s: %g is not less than %g", what, lesser, greater);
}

TEST(learning_finds_the_optimum_that_chance_misses) {
    expect_order(mean(score, (Experiment){{"random", .trials = 120}, .kernel = bowl}), 0.9,
                 "random");
    expect_order(0.95, mean(score, (Experiment){{"genetic", .trials = 120}, .kernel = bowl}),
                 "genetic");
    expect_order(0.98, mean(score, (Experiment){{"model", .trials = 50}, .kernel = bowl}), "model");
    expect_order(0.98, mean(score, (Experiment){{"model", .trials = 100}, bowl, .in_flight = 16}),
                 "model, 16 in flight");
}

TEST(a_failing_half_of_the_space_is_avoided) {
    for (const char *const *strategy = NAMES("genetic", "model"); *strategy; strategy++)
        expect_order(
            mean(failed_share, (Experiment){{*strategy, .trials = 80}, .kernel = half_failing}),
            0.2, *strategy);
}

TEST(trials_go_where_the_error_budget_is_met) {
    Experiment aware = {{"model", .trials = 50, .max_error = 2e-5}, .kernel = trading},
               blind = aware;
    blind.settings.max_error = INFINITY;
    expect_order(0.97, mean(strict_score, aware), "with the budget");
    expect_order(mean(strict_score, blind), 0.93, "without it");
}

TEST(a_frontier_search_serves_every_budget) {
    Experiment one = {{"model", .trials = 60, .max_error = INFINITY}, .kernel = trading}, all = one;
    all.settings.frontier = true;
    expect_order(0.97, mean(frontier_score, all), "the frontier");
    expect_order(mean(frontier_score, one), 0.93, "the fastest only");
}

TEST(a_partial_prior_helps_and_a_misleading_one_is_overruled) {
    for (const char *const *strategy = NAMES("genetic", "model"); *strategy; strategy++)
        expect_order(
            mean(score, (Experiment){{*strategy, .trials = 6}, .kernel = bowl}) + 0.1,
            mean(score, (Experiment){{*strategy, .trials = 6}, bowl, .prior = similar_bowl}),
            *strategy);
    expect_order(0.98,
                 mean(score, (Experiment){{"model", .trials = 60}, bowl, .prior = upturned_bowl}),
                 "misled");
}

TEST(cheap_compiles_and_existing_binaries_are_preferred) {
    Experiment told = {{"model", .trials = 60, .compiled = UINT64_MAX}, .kernel = slow_to_compile},
               untold = told;
    untold.kernel = compile_time_unknown;
    expect_order(mean(compile_ms, told), 0.9 * mean(compile_ms, untold), "compile time");
    told = untold = (Experiment){{"model", .trials = 60}, .kernel = bowl};
    told.settings.compiled = 3;
    expect_order(mean(binaries, told), mean(binaries, untold), "binaries");
}

RUN_TESTS(T(learning_finds_the_optimum_that_chance_misses),
          T(a_failing_half_of_the_space_is_avoided), T(trials_go_where_the_error_budget_is_met),
          T(a_frontier_search_serves_every_budget),
          T(a_partial_prior_helps_and_a_misleading_one_is_overruled),
          T(cheap_compiles_and_existing_binaries_are_preferred))
