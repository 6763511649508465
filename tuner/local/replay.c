#include "tuner/local/replay.h"

#include <math.h>

#include "core/base/clock.h"

static Outcome outcome_of(const Record *record) {
    return (Outcome){.ms = record->ms,
                     .error = record->error,
                     .compile_ms = record->compile_ms,
                     .registers = record->launch.registers,
                     .spill_bytes = record->launch.spill_bytes};
}

bool replay_add_prior(Replay *replay, const Spec *prior, uint64_t source, Error *error) {
    size_t before = replay->hint_count;
    for (size_t i = 0; i < prior->listed_count; i++) {
        json_auto_t *config = space_config(prior, prior->listed[i]);
        Point point = space_import(replay->spec, config, replay->spec->variants->default_config);
        if (point != NO_POINT)
            *APPEND(replay->hints, replay->hint_count) =
                (Hint){source, point, outcome_of(&prior->recording->records[i])};
    }
    return replay->hint_count > before ||
           fail(error, ERROR_INPUT,
                "prior \"%s\" shares no configuration with \"%s\": their parameters or values "
                "differ",
                prior->path, replay->spec->path);
}

static bool follow_search(const Replay *replay, Search *search, size_t most, ReplayRun *run,
                          Error *error) {
    double total_ms = 0;
    for (size_t observed = 0; run->length < most;) {
        double start = clock_now();
        if (run->length - observed == replay->batch) {
            Point oldest = run->trace[observed++];
            search_observe(search, oldest, outcome_of(recording_find(replay->spec, oldest)));
        }
        Point point;
        if (!search_propose(search, &point, error))
            return false;
        if (point == NO_POINT)
            break;
        double ms = 1e3 * (clock_now() - start);
        run->remaining_gains[run->length] = search_remaining_gain(search);
        run->trace[run->length++] = point;
        run->compile_ms += fmax(0, recording_find(replay->spec, point)->compile_ms);
        run->worst_proposal_ms = fmax(run->worst_proposal_ms, ms);
        run->mean_proposal_ms = (total_ms += ms) / (double)run->length;
    }
    return true;
}

bool replay_run(const Replay *replay, uint64_t seed, ReplayRun *run, Error *error) {
    const Spec *spec = replay->spec;
    Space space = space_make(spec, NULL, NULL);
    Search *search = search_new(&space, (SearchSettings){.strategy = replay->strategy,
                                                         .seed = seed,
                                                         .first = spec->recording->default_point,
                                                         .size = spec->listed_count,
                                                         .trials = replay->trials,
                                                         .max_error = replay->max_error,
                                                         .frontier = replay->frontier,
                                                         .compiled = UINT64_MAX,
                                                         .constants = replay->constants});
    for (const Hint *hint = replay->hints; hint && hint < replay->hints + replay->hint_count;
         hint++)
        search_hint(search, hint->source, hint->point, hint->outcome);
    size_t most = replay->trials < spec->listed_count ? replay->trials : spec->listed_count;
    *run = (ReplayRun){.trace = allocate(most, sizeof *run->trace),
                       .remaining_gains = allocate(most, sizeof *run->remaining_gains)};
    bool followed = follow_search(replay, search, most, run, error);
    search_free(search);
    return followed;
}

static double error_of(const Record *record) {
    return fmax(0, record->error); // one that was not recorded meets every budget
}

// NULL if none is within the budget.
static const Record *optimum(const Spec *spec, double max_error) {
    const Record *best = NULL;
    for (size_t i = 0; i < spec->listed_count; i++) {
        const Record *record = &spec->recording->records[i];
        if (!record->failure && error_of(record) <= max_error &&
            (!best || record->ms < best->ms ||
             (record->ms == best->ms && error_of(record) < error_of(best))))
            best = record;
    }
    return best;
}

double replay_best_ms(const Spec *spec, const Point *points, size_t count, double max_error) {
    double best = INFINITY;
    for (size_t i = 0; i < count; i++) {
        const Record *record = recording_find(spec, points[i]);
        if (!record->failure && error_of(record) <= max_error)
            best = fmin(best, record->ms);
    }
    return best;
}

double replay_score(const Replay *replay, const Point *points, size_t count) {
    const Record *best = optimum(replay->spec, replay->max_error);
    return best ? best->ms / replay_best_ms(replay->spec, points, count, replay->max_error) : 0;
}

double replay_frontier_score(const Replay *replay, const Point *points, size_t count) {
    double sum = 0;
    size_t budgets = 0;
    for (const Record *best = optimum(replay->spec, replay->max_error); best;
         best = optimum(replay->spec, nextafter(error_of(best), -1)), budgets++)
        sum += best->ms / replay_best_ms(replay->spec, points, count, error_of(best));
    return budgets ? sum / (double)budgets : 0;
}
