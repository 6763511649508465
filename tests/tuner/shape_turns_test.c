// Campaigns whose shapes take turns. A real run, with a real database, is answered by a made-up GPU
// and its compilers. They live on a clock of their own, so minutes pass in seconds, and the outcome
// does not depend on this machine's load.
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "core/campaign/ranking.h"
#include "db/campaigns.h"
#include "db/results.h"
#include "tests/support/harness.h"
#include "tuner/coordinator/shape_opening.h"
#include "tuner/local/run_progress.h"

enum { COMPILERS = 16, SLOTS = 4 * COMPILERS, MULTIPROCESSORS = 132 };
static const double COMPILE_SECONDS = 2.5;

static double played_time; // 0 while the real clock counts
static Error error;

int clock_gettime(clockid_t clock, struct timespec *now) { // NOLINT(readability-inconsistent-*)
    if (clock != CLOCK_MONOTONIC || played_time == 0)
        return (int)syscall(SYS_clock_gettime, clock, now);
    *now = (struct timespec){(time_t)played_time, (long)(1e9 * fmod(played_time, 1))};
    return 0;
}

typedef struct {
    Lease lease;
    double built_at;
} Held;

typedef struct {
    Database *database;
    Campaign campaign;
    CampaignRun *run;
    DeviceRun *device_run;
    Held held[SLOTS];
    size_t held_count, most_open, trials;
    double compilers_free[COMPILERS], began;
    json_t *binaries; // when each is built
    json_t *best_ms;  // by shape
} Play;

static double wobble(const json_t *json, double size) {
    AUTO_FREE char *text = json_to_line(json);
    return 1 + size * random_unit(hash_seed(0, text), 0);
}

// Large tiles reuse more, but leave multiprocessors idle on small products and in the last wave.
static double true_ms(const json_t *shape, const json_t *config) {
    double m = json_number_at(shape, "m"), n = json_number_at(shape, "n"),
           k = json_number_at(shape, "k"), rows = json_number_at(config, "TILE_M"),
           columns = json_number_at(config, "TILE_N"), split = json_number_at(config, "SPLIT_K");
    if (m == 1 && json_object_get(config, "FLAT"))
        return 0.01;
    double blocks = ceil(m / rows) * ceil(n / columns) * split;
    double arithmetic = ceil(blocks / MULTIPROCESSORS) * k / split * 3.2e-10 *
                        (fmax(rows, 64) * columns + 30 * (rows + columns));
    double memory = (m * k + n * k + m * n) / 1.5e9 / fmin(1, pow(blocks / MULTIPROCESSORS, 0.7));
    double ms = 0.003 + hypot(arithmetic, memory) + (split > 1) * (0.002 + split * m * n / 4e8);
    json_auto_t *both = json_pack("[OO]", shape, config);
    return ms * (1 + 0.3 / json_number_at(config, "STAGES")) * wobble(config, 0.04) *
           wobble(both, 0.02);
}

static double build(Play *play, const Job *job) {
    json_auto_t *config = json_copy(json_array_get(job->configs, 0));
    json_object_del(config, "SPLIT_K");
    AUTO_FREE char *key = json_to_line(config);
    if (!json_object_get(play->binaries, key)) {
        double *free_at = play->compilers_free;
        for (size_t i = 1; i < COMPILERS; i++)
            free_at = play->compilers_free[i] < *free_at ? &play->compilers_free[i] : free_at;
        *free_at = fmax(*free_at, played_time) + COMPILE_SECONDS;
        json_object_set_new(play->binaries, key, json_real(*free_at));
    }
    return json_number_at(play->binaries, key);
}

// As in a runner, a clear loser is hardly timed, and a check needs two more references.
static JobCost cost_of(Play *play, const Job *job, double ms) {
    AUTO_FREE char *shape = json_to_line(job->shape);
    double best = json_number_at(play->best_ms, shape);
    double reference = 0.01 + fmax(32, json_number_at(job->shape, "m")) *
                                  json_number_at(job->shape, "n") *
                                  json_number_at(job->shape, "k") / 3e12;
    JobCost cost = {.verification = 1e-3, .check_shapes = 3};
    if (job->stage == STAGE_SEARCH) {
        cost.references = isnan(best) ? reference : 0;
        cost.on_device = ms > 1.3 * best ? 0.01 : 0.05;
        json_object_set_new(play->best_ms, shape, json_real(fmin(best, ms)));
    } else if (job->stage == STAGE_CHECK) {
        AUTO_FREE char *checked = string_printf("checked %s", shape);
        cost.references = json_object_get(play->best_ms, checked) ? 0 : 2 * reference;
        cost.on_device = 0.08;
        json_object_set_new(play->best_ms, checked, json_true());
    } else {
        double count = (double)json_array_size(job->configs);
        cost.on_device =
            job->seconds > 0 ? fmax(0.1 * count, fmin(job->seconds, 0.6 * count)) : 0.6 * count;
    }
    cost.whole = cost.on_device += cost.references;
    return cost;
}

static void run_job(Play *play, size_t index) {
    Lease lease = play->held[index].lease;
    memmove(&play->held[index], &play->held[index + 1],
            (--play->held_count - index) * sizeof(Held));
    const Job *job = &lease.job;
    AUTO_TRIALS TrialList trials = trial_list_make(json_array_size(job->configs));
    JobCost cost = cost_of(play, job, true_ms(job->shape, json_array_get(job->configs, 0)));
    played_time += cost.whole;
    for (size_t i = 0; i < trials.count; i++) {
        Trial trial = trial_make();
        trial.ms = trial.ms_low = trial.ms_high =
            true_ms(job->shape, json_array_get(job->configs, i));
        trial.error = 0;
        trial.cost = cost;
        trial_list_set(&trials, i, trial);
    }
    play->trials += job->stage == STAGE_SEARCH;
    device_run_settle(play->device_run, lease, &trials, "gpu");
}

// Only when the run must read the database, which saves most of the test's time.
static void commit_if_needed(Play *play) {
    bool is_needed = device_run_is_due_a_shape(play->device_run);
    for (size_t i = 0; i < play->device_run->tuner_count; i++)
        is_needed |= !play->device_run->tuners[i]->in_flight;
    if (is_needed)
        run_start_commit(play->run);
    if (play->run->is_committing)
        run_finish_commit(play->run);
}

static void lease_all(Play *play) {
    do {
        commit_if_needed(play);
        for (Lease lease; play->held_count < SLOTS &&
                          (lease = device_run_next_lease(play->device_run, true)).tuner;)
            if (lease.job.configs)
                play->held[play->held_count++] = (Held){lease, build(play, &lease.job)};
        commit_if_needed(play);
    } while (run_open_shapes(play->run, INFINITY, &(size_t){0}));
    if (play->device_run->tuner_count > play->most_open)
        play->most_open = play->device_run->tuner_count;
}

static void hand_back_trials(Play *play) {
    size_t kept = 0;
    for (size_t i = 0; i < play->held_count; i++) {
        Lease lease = play->held[i].lease;
        if (job_is_in_scope(&lease.job, RECALL_TRIALS, lease.tuner->space.spec,
                            &play->device_run->device))
            device_run_requeue(play->device_run, lease);
        else
            play->held[kept++] = play->held[i];
    }
    play->held_count = kept;
    play->device_run->wants_recall = false;
}

// Until the run is finished, or that many shapes are.
static void play_until(Play *play, size_t shapes_done) {
    const ShapeQueue *shapes = &play->device_run->shapes;
    while (!device_run_is_finished(play->device_run) &&
           shapes->count - shapes->budget.shapes_left < shapes_done) {
        run_keep_time(play->run);
        if (play->device_run->wants_recall)
            hand_back_trials(play);
        lease_all(play);
        expect(!play->run->failure.kind, "%s", play->run->failure.message);
        expect(played_time < play->began + 1e5, "the run never ends");
        size_t next = 0;
        while (next < play->held_count && play->held[next].built_at > played_time)
            next++;
        if (next < play->held_count)
            run_job(play, next);
        else
            played_time += 0.05;
    }
}

// Tokens by the layers of some models.
static json_t *product_shapes(const Spec *spec, size_t count) {
    static const int tokens[] = {1, 16, 128, 512, 4096}, widths[] = {1024, 2048, 4096, 5120, 8192};
    json_t *shapes = json_array();
    for (size_t i = 0; i < count; i++) {
        size_t layer = i / COUNT_OF(tokens);
        int hidden = widths[layer % COUNT_OF(widths)] + 128 * (int)(layer / 20);
        int wide = hidden / 2 * (int[]){2, 3, 7, 7}[layer / COUNT_OF(widths) % 4];
        bool is_down = layer / COUNT_OF(widths) % 4 == 3;
        json_t *shape = json_copy(json_array_get(spec->shapes, 0));
        json_object_update_new(shape,
                               json_pack("{si si si}", "m", tokens[i % COUNT_OF(tokens)], "n",
                                         is_down ? hidden : wide, "k", is_down ? wide : hidden));
        json_array_append_new(shapes, shape);
    }
    return shapes;
}

static const char *product_kernel(void) {
    return variant_of(
        "examples/saxpy",
        "{`shapes`: [{`m`: 1, `n`: 1, `k`: 1}], `check_shapes`: null,"
        " `parameters`: {`TILE`: null, `UNROLL`: null,"
        "     `TILE_M`: [16, 32, 64, 128, 256], `TILE_N`: [32, 64, 96, 128, 192, 256],"
        "     `STAGES`: [2, 3, 4, 6], `SPLIT_K`: [1, 2, 4, 8]},"
        " `constraints`: [`(TILE_M + TILE_N) * STAGES <= 1800`],"
        " `default`: {`TILE`: null, `UNROLL`: null,"
        "     `TILE_M`: 128, `TILE_N`: 128, `STAGES`: 3, `SPLIT_K`: 1}}");
}

// The budget's deadline is given in seconds from now.
static Play *start(const char *kernel, const char *name, size_t shapes, Budget budget) {
    Play *play = allocate(1, sizeof *play);
    *play = (Play){database_open(NULL, &error),
                   {.name = string_copy(name),
                    .package = package_load(format("%s/kernel.json", kernel), &error),
                    .strategy = string_copy("model"),
                    .max_error = NAN},
                   .binaries = json_object(),
                   .best_ms = json_object()};
    int64_t epoch = 0;
    Device device;
    expect_done(play->database && play->campaign.package &&
                device_for_arch("sm_90a", &device, &error));
    play->campaign.shapes = product_shapes(play->campaign.package->spec, shapes);
    expect_done(campaigns_claim(play->database, &play->campaign, &epoch, &error));
    play->began = played_time = 1000;
    budget.deadline += played_time;
    budget.compilers = COMPILERS;
    play->run = run_new(
        (RunSetup){play->database, &play->campaign, epoch, default_job_settings, .budget = budget});
    play->device_run = run_add_device(play->run, &device);
    play->device_run->workers = 1;
    return play;
}

typedef struct {
    double seconds;
    size_t most_open, trials;
    json_t *winners; // for each shape: the time of its checked winner, or null
} Summary;

static Summary finish_play(Play *play) {
    play_until(play, SIZE_MAX);
    Summary summary = {played_time - play->began, play->most_open, play->trials,
                       keep_json(json_array())};
    played_time = 0;
    Results results = {0};
    expect_done(results_load(play->database, play->campaign.name, &results, &error));
    for (size_t i = 0; i < results.target_count; i++) {
        assert_true(json_equal(results.targets[i].shape, json_array_get(play->campaign.shapes, i)));
        const Row *winner = ranking_winner(&results.targets[i], INFINITY);
        json_array_append_new(summary.winners, winner && winner->finalist
                                                   ? json_real(winner->trial.ms)
                                                   : json_null());
    }
    results_free(&results);
    run_free(play->run);
    campaign_free(&play->campaign);
    database_close(play->database);
    json_decref(play->binaries);
    json_decref(play->best_ms);
    free(play);
    return summary;
}

static size_t count_winners(Summary summary) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(summary.winners); i++)
        count += json_is_real(json_array_get(summary.winners, i));
    return count;
}

// How much slower the winners are on average than the best of the whole space.
static double mean_loss(const char *kernel, Summary summary) {
    Package *package = package_load(format("%s/kernel.json", kernel), &error);
    size_t count = json_array_size(summary.winners);
    json_auto_t *shapes = product_shapes(package->spec, count);
    double loss = 0;
    for (size_t i = 0; i < count; i++) {
        Space space = space_make(package->spec, json_array_get(shapes, i), NULL);
        double best = INFINITY;
        for (Point point = 0; space_next(&space, point, &point, &error) && point != NO_POINT;
             point++) {
            json_auto_t *config = space_config(package->spec, point);
            best = fmin(best, true_ms(json_array_get(shapes, i), config));
        }
        loss += json_number_value(json_array_get(summary.winners, i)) / best - 1;
    }
    package_free(package);
    return loss / (double)count;
}

TEST(near_winners_bring_many_shapes_close_to_their_best_in_little_time) {
    const char *kernel = product_kernel();
    Summary shared = finish_play(start(kernel, "shared", 60, (Budget){.deadline = 90}));
    Summary alone =
        finish_play(start(kernel, "alone", 60, (Budget){.deadline = 90, .alone = true}));
    assert_int_equal(count_winners(shared), 60);
    expect(fabs(shared.seconds - 90) < 9, "it took %g s", shared.seconds);
    double loss = mean_loss(kernel, shared), loss_alone = mean_loss(kernel, alone);
    expect(loss < 0.03 && loss < loss_alone / 2, "it lost %g, and alone %g", loss, loss_alone);
}

TEST(a_short_budget_covers_some_shapes_and_the_next_run_others) {
    const char *kernel = product_kernel();
    Summary first = finish_play(start(kernel, "short", 300, (Budget){.deadline = 20}));
    assert_int_equal(json_array_size(first.winners), 300);
    expect(first.seconds < 22 && count_winners(first) > 20, "%zu winners in %g s",
           count_winners(first), first.seconds);
    Summary second = finish_play(start(kernel, "short", 300, (Budget){.deadline = 20}));
    expect(count_winners(second) > count_winners(first) + 20, "%zu winners, then %zu",
           count_winners(first), count_winners(second));
}

TEST(every_shape_gets_its_trials_once_and_few_are_open_at_a_time) {
    const char *kernel = product_kernel();
    Budget budget = {.trials = 3, .deadline = INFINITY};
    Summary first = finish_play(start(kernel, "counted", 60, budget));
    assert_int_equal(first.trials, 180);
    assert_int_equal(count_winners(first), 60);
    assert_in_range(first.most_open, 2, 20);
    Summary again = finish_play(start(kernel, "counted", 60, budget));
    assert_true(again.trials == 0 && json_equal(again.winners, first.winners));
}

TEST(a_shape_that_has_had_its_turn_gets_another_if_its_times_are_set_aside) {
    Play *play =
        start(product_kernel(), "doubted", 40, (Budget){.trials = 2, .deadline = INFINITY});
    play_until(play, 40);
    assert_true(device_run_doubt_worker(play->device_run, "gpu", "slow", INFINITY) >= 3 * 40);
    while (run_set_aside_some(play->run))
        continue;
    Summary summary = finish_play(play);
    assert_int_equal(summary.trials, 2 * 2 * 40);
    assert_int_equal(count_winners(summary), 40);
}

// The trials of the first shape, whose configurations are all as fast, over the mean of all shapes.
static double depth_of_a_flat_shape(const char *name, size_t shapes, Budget budget) {
    const char *kernel =
        variant_of(product_kernel(), "{`parameters`: {`FLAT`: [0, 1]}, `default`: {`FLAT`: 0}}");
    Play *play = start(kernel, name, shapes, budget);
    play_until(play, SIZE_MAX);
    const QueuedShape *first = play->device_run->shapes.items;
    double trials = (double)(first->tuner ? first->tuner->measured : first->measured);
    json_auto_t *progress = report_progress(play->run, 0);
    assert_true(json_number_at(progress, "remaining_gain") > 0);
    return trials * (double)shapes / (double)finish_play(play).trials;
}

TEST(a_shape_with_little_to_gain_leaves_its_time_to_the_others_unless_trials_are_counted) {
    double weighed = depth_of_a_flat_shape("weighed", 4, (Budget){.deadline = 32}),
           counted = depth_of_a_flat_shape("even", 4, (Budget){.trials = 30, .deadline = 1000});
    expect(weighed < 0.5 && counted == 1, "%g, and with a count %g", weighed, counted);
}

TEST(a_shapes_turn_lasts_as_long_as_its_remaining_gain_is_large) {
    ShapeBudget budget = {1000, 100, 100, .weights = 0.97, .shapes_weighed = 99};
    ShapeEffort effort = {1, 1, .weight = 0.01, .trials = 20, .best_cost = 1, .search_seconds = 5};
    assert_true(shape_budget_allows_trial(&budget, &effort, 0)); // an even share is about 9.6 s
    effort.weight = 0.003;
    assert_false(shape_budget_allows_trial(&budget, &effort, 0));
    effort.weight = 0.05;
    effort.search_seconds = 40;
    assert_true(shape_budget_allows_trial(&budget, &effort, 0));
    effort.weight = 0.01;
    assert_false(shape_budget_allows_trial(&budget, &effort, 0));
}

TEST(a_search_with_much_to_prepare_keeps_up_with_the_others) {
    const char *kernel =
        variant_of(product_kernel(), "{`parameters`: {`PAD`: `range(40)`}, `default`: {`PAD`: 0},"
                                     " `constraints`: [`m == 1 or PAD == 0`]}");
    Play *play = start(kernel, "fair", 5, (Budget){.trials = 100, .deadline = INFINITY});
    for (lease_all(play); play->trials < 300; lease_all(play))
        run_job(play, 0);
    assert_in_range(play->device_run->tuners[0]->measured, 55, 65);
    finish_play(play);
}

static uint64_t known_size(const char *name, double seconds) {
    const char *kernel = variant_of(
        product_kernel(), "{`parameters`: {`A`: `range(150)`, `B`: `range(150)`},"
                          " `default`: {`A`: 0, `B`: 0}, `constraints`: [`(A + 1) * B % 7 != 3`]}");
    Play *play = start(kernel, name, 3, (Budget){.deadline = seconds});
    lease_all(play);
    uint64_t size = play->device_run->tuners[0]->goal;
    finish_play(play);
    return size;
}

TEST(a_few_shapes_with_little_time_do_not_spend_it_on_counting_their_spaces) {
    assert_int_equal(known_size("hurried", 20), 0);
    assert_true(known_size("ample", 40) > 0);
}

RUN_TESTS(T(a_few_shapes_with_little_time_do_not_spend_it_on_counting_their_spaces),
          T(a_shapes_turn_lasts_as_long_as_its_remaining_gain_is_large),
          T(a_shape_with_little_to_gain_leaves_its_time_to_the_others_unless_trials_are_counted),
          T(a_search_with_much_to_prepare_keeps_up_with_the_others),
          T(near_winners_bring_many_shapes_close_to_their_best_in_little_time),
          T(a_short_budget_covers_some_shapes_and_the_next_run_others),
          T(every_shape_gets_its_trials_once_and_few_are_open_at_a_time),
          T(a_shape_that_has_had_its_turn_gets_another_if_its_times_are_set_aside))
