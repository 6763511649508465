#include <math.h>
#include <stdlib.h>

#include "core/base/files.h"
#include "export/text/columns.h"
#include "search/strategies.h"
#include "tuner/cli/print.h"
#include "tuner/commands/commands.h"
#include "tuner/common/kernel_lookup.h"
#include "tuner/local/replay.h"

enum { USUAL_TRIALS = 100, USUAL_SEEDS = 10, MOST_SEEDS = 100000 };

typedef struct {
    Replay replay;
    ReplayRun *runs; // by seed
    size_t run_count;
} Replays;

typedef double Scorer(const Replay *replay, const Point *points, size_t count);

typedef struct {
    double mean, worst;
} Scores;

static Scores scores_after(const Replays *all, Scorer *scorer, size_t trials) {
    Scores scores = {.worst = 1};
    for (const ReplayRun *run = all->runs; run < all->runs + all->run_count; run++) {
        double score =
            scorer(&all->replay, run->trace, trials < run->length ? trials : run->length);
        scores.mean += score;
        scores.worst = fmin(scores.worst, score);
    }
    scores.mean /= (double)all->run_count;
    return scores;
}

// A run with the mean costs, and the longest length, but no trace.
static ReplayRun typical_run(const Replays *all) {
    ReplayRun typical = {0};
    for (const ReplayRun *run = all->runs; run < all->runs + all->run_count; run++) {
        typical.length = run->length > typical.length ? run->length : typical.length;
        typical.compile_ms += run->compile_ms / (double)all->run_count;
        typical.mean_proposal_ms += run->mean_proposal_ms / (double)all->run_count;
        typical.worst_proposal_ms = fmax(typical.worst_proposal_ms, run->worst_proposal_ms);
    }
    return typical;
}

static double optimum_ms(const Replay *replay) {
    const Spec *spec = replay->spec;
    return replay_best_ms(spec, spec->listed, spec->listed_count, replay->max_error);
}

static json_t *run_to_json(const Replay *replay, size_t seed, const ReplayRun *run) {
    json_t *trace = json_array(), *gains = json_array();
    for (size_t i = 0; i < run->length; i++) {
        json_array_append_new(trace, space_config(replay->spec, run->trace[i]));
        json_array_append_new(gains, json_number_or_null(run->remaining_gains[i]));
    }
    double best_ms = replay_best_ms(replay->spec, run->trace, run->length, replay->max_error);
    return json_pack(
        "{sI sf so* so sf sf sf so so}", "seed", (json_int_t)seed, "score",
        replay_score(replay, run->trace, run->length), "frontier_score",
        replay->frontier ? json_real(replay_frontier_score(replay, run->trace, run->length)) : NULL,
        "best_ms", json_number_or_null(best_ms), "compile_ms", run->compile_ms, "mean_proposal_ms",
        run->mean_proposal_ms, "worst_proposal_ms", run->worst_proposal_ms, "trace", trace,
        "remaining_gains", gains);
}

static void write_json(const Replays *all, Text *text) {
    const Replay *replay = &all->replay;
    json_t *runs = json_array();
    for (size_t seed = 0; seed < all->run_count; seed++)
        json_array_append_new(runs, run_to_json(replay, seed, &all->runs[seed]));
    ReplayRun typical = typical_run(all);
    json_auto_t *report = json_pack(
        "{ss ss ss sI so sf so* sf sf sf so}", "kernel", replay->spec->name, "device",
        recording_device(replay->spec).name, "strategy", replay->strategy, "configurations",
        (json_int_t)replay->spec->listed_count, "optimum_ms",
        json_number_or_null(optimum_ms(replay)), "mean_score",
        scores_after(all, replay_score, SIZE_MAX).mean, "mean_frontier_score",
        replay->frontier ? json_real(scores_after(all, replay_frontier_score, SIZE_MAX).mean)
                         : NULL,
        "mean_compile_ms", typical.compile_ms, "mean_proposal_ms", typical.mean_proposal_ms,
        "worst_proposal_ms", typical.worst_proposal_ms, "runs", runs);
    text_add_json(text, report, 2);
    text_add(text, "\n");
}

static void add_score_row(Columns *columns, const Replays *all, size_t trials) {
    Scores scores = scores_after(all, replay_score, trials);
    columns_start_row(columns);
    columns_cell(columns, "%zu", trials);
    columns_cell(columns, "%.3f", scores.mean);
    columns_cell(columns, "%.3f", scores.worst);
    if (all->replay.frontier)
        columns_cell(columns, "%.3f", scores_after(all, replay_frontier_score, trials).mean);
}

static void write_text(const Replays *all, Text *text) {
    const Replay *replay = &all->replay;
    text_printf(text, "%s on %s: %zu configurations, ", replay->spec->name,
                recording_device(replay->spec).name, replay->spec->listed_count);
    if (isfinite(optimum_ms(replay)))
        text_printf(text, "optimum %.4g ms\n", optimum_ms(replay));
    else
        text_add(text, "none of them ok\n");
    text_printf(text, "Score (optimum / best found) of strategy %s over %zu seed%s:\n\n",
                replay->strategy, all->run_count, plural(all->run_count));
    Columns columns = {0};
    columns_heading(&columns,
                    NAMES("trials", "mean", "worst", replay->frontier ? "frontier" : NULL));
    ReplayRun typical = typical_run(all);
    static const size_t steps[] = {1, 2, 5};
    for (size_t decade = 10; decade < typical.length; decade *= 10)
        for (size_t i = 0; i < COUNT_OF(steps) && steps[i] * decade < typical.length; i++)
            add_score_row(&columns, all, steps[i] * decade);
    add_score_row(&columns, all, typical.length);
    columns_write(&columns, "rrrr", text);
    text_printf(text, "\nRecorded compile time of a run: %.1f s\n", typical.compile_ms / 1e3);
    text_printf(text, "Time of a proposal: %.3f ms, at worst %.3f ms\n", typical.mean_proposal_ms,
                typical.worst_proposal_ms);
}

static bool read_settings(const Arguments *arguments, Replays *all, Error *error) {
    int64_t trials = USUAL_TRIALS, seeds = USUAL_SEEDS, batch = 1;
    const char *strategy = option_text(arguments, "--strategy");
    Replay *replay = &all->replay;
    *replay = (Replay){.strategy = strategy ? strategy : "auto",
                       .max_error = INFINITY,
                       .frontier = option_text(arguments, "--frontier")};
    if (!strategy_check(replay->strategy, error) ||
        !option_integer(arguments, "--trials", 1, INT32_MAX, &trials, error) ||
        !option_integer(arguments, "--seeds", 1, MOST_SEEDS, &seeds, error) ||
        !option_integer(arguments, "--batch", 1, INT32_MAX, &batch, error) ||
        !option_error_budget(arguments, "--max-error", &replay->max_error, error))
        return false;
    replay->trials = (size_t)trials;
    replay->batch = (size_t)batch;
    all->run_count = (size_t)seeds;
    all->runs = allocate(all->run_count, sizeof *all->runs);
    return true;
}

static Spec *load(const char *path, Error *error) {
    Spec *spec = recording_load(path, error);
    if (spec)
        say_spec_notes(spec);
    return spec;
}

static bool read_priors(const json_t *paths, Replay *replay, Error *error) {
    for (size_t i = 0; i < json_array_size(paths); i++) {
        Spec *prior = load(json_string_value(json_array_get(paths, i)), error);
        bool added = prior && replay_add_prior(replay, prior, i, error);
        spec_free(prior);
        if (!added)
            return false;
    }
    return true;
}

static bool replay(const Arguments *arguments, Error *error) {
    Replays all = {0};
    Spec *spec = read_settings(arguments, &all, error) ? load(arguments->operands[0], error) : NULL;
    all.replay.spec = spec;
    bool done = spec && read_priors(option_list(arguments, "--prior"), &all.replay, error);
    for (size_t seed = 0; done && seed < all.run_count; seed++)
        done = replay_run(&all.replay, seed, &all.runs[seed], error);
    AUTO_TEXT Text text = {0};
    if (done)
        (option_text(arguments, "--json") ? write_json : write_text)(&all, &text);
    for (size_t seed = 0; seed < all.run_count; seed++) {
        free(all.runs[seed].trace);
        free(all.runs[seed].remaining_gains);
    }
    free(all.runs);
    free(all.replay.hints);
    spec_free(spec);
    return done && print_text(&text, error);
}

const Subcommand replay_command = {
    .name = "replay",
    .operands = "RECORDING",
    .summary = "Score a search strategy on recorded measurements",
    .example = "gemm.json.gz --trials 100 --seeds 50",
    .fewest_operands = 1,
    .most_operands = 1,
    .options =
        (const Option[]){
            {"--strategy", "NAME", .help = "as for tune (default auto)", .choices = strategy_names},
            {"--trials", "N", .help = "configurations in each run (default 100)"},
            {"--seeds", "K", .help = "runs, with the seeds 0 to K-1 (default 10)"},
            {"--batch", "B", .help = "proposals in flight (default 1)"},
            {"--prior", "RECORDING", "steer by another device or shape; may be repeated",
             .repeats = true},
            {"--max-error", "E", .help = "the error budget (default: none)"},
            {"--frontier", .help = "search the whole speed-error front"},
            JSON_OPTION,
            {0}},
    .run = replay,
};
