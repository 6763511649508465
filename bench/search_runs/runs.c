// Replays `model` with other constants, for bench/search_constants.py. The arguments are
// recordings. Each line of the input asks for one run:
//
//     RECORDING'S-INDEX SEED TRIALS DRAWS CONSTANT...
//
// A recording without a default gets the fastest of DRAWS random configurations as one, unless
// that is 0. The constants are the fields of SearchConstants in order. The answer is a line with
// the time of each trial over the recording's optimum.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tuner/local/replay.h"

static Point draw_default(const Spec *spec, uint64_t seed, size_t draws) {
    Point best = NO_POINT;
    double least = INFINITY;
    for (size_t i = 0; i < draws; i++) {
        size_t drawn = random_bits(~seed, i) % spec->listed_count;
        if (spec->recording->records[drawn].ms < least) {
            least = spec->recording->records[drawn].ms;
            best = spec->listed[drawn];
        }
    }
    return best;
}

static bool answer(char *line, Spec **specs, size_t count, Error *error) {
    size_t index = strtoul(line, &line, 10), seed = strtoul(line, &line, 10),
           trials = strtoul(line, &line, 10), draws = strtoul(line, &line, 10);
    double numbers[sizeof(SearchConstants) / sizeof(double)];
    bool is_whole = index < count;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        const char *start = line;
        numbers[i] = strtod(start, &line);
        is_whole &= line != start;
    }
    if (!is_whole || *line != '\n')
        return fail(error, ERROR_INPUT,
                    "a line needs a recording, a seed, trials, draws and %zu constants",
                    COUNT_OF(numbers));
    SearchConstants constants;
    memcpy(&constants, numbers, sizeof constants);
    Spec spec = *specs[index];
    Recording recording = *spec.recording;
    if (recording.default_point == NO_POINT)
        recording.default_point = draw_default(&spec, seed, draws);
    spec.recording = &recording;
    Replay replay = {&spec, "model", trials, 1, INFINITY, .constants = &constants};
    ReplayRun run;
    bool done = replay_run(&replay, seed, &run, error);
    double fastest = INFINITY;
    for (size_t i = 0; i < spec.listed_count; i++)
        fastest = fmin(fastest, recording.records[i].ms);
    for (size_t i = 0; done && i < run.length; i++)
        printf("%.5g ", replay_best_ms(&spec, &run.trace[i], 1, INFINITY) / fastest);
    puts("");
    free(run.trace);
    free(run.remaining_gains);
    return done;
}

int main(int argc, char **argv) {
    size_t count = (size_t)argc - 1;
    AUTO_FREE Spec **specs = allocate(count, sizeof(Spec *));
    Error error;
    bool done = true;
    for (size_t i = 0; done && i < count; i++) {
        specs[i] = recording_load(argv[i + 1], &error);
        done = specs[i];
    }
    for (char line[4096]; done && fgets(line, sizeof line, stdin);)
        done = answer(line, specs, count, &error);
    for (size_t i = 0; i < count; i++)
        spec_free(specs[i]);
    if (!done)
        fprintf(stderr, "%s\n", error.message);
    return !done;
}
