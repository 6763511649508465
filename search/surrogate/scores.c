#include "search/surrogate/scores.h"

#include <stdlib.h>

enum { FRONTIER_LEVELS = 8 };

double normal_below(double z) {
    return erfc(-z * M_SQRT1_2) / 2;
}

double expected_gain(double mean, double deviation, double bar) {
    double z = (bar - mean) / deviation;
    return deviation * (z * normal_below(z) + exp(-z * z / 2) / sqrt(2 * M_PI));
}

// Tukey's lambda distribution, which at 0.14 has very nearly the normal's quantiles.
static double normal_quantile(double share) {
    return 4.91 * (pow(share, 0.14) - pow(1 - share, 0.14));
}

static double time_of(const Observation *item) {
    return outcome_is_sound(item->outcome) ? item->outcome.ms : INFINITY;
}

static int compare_times(const void *a, const void *b, void *items) {
    double first = time_of((const Observation *)items + *(const size_t *)a),
           second = time_of((const Observation *)items + *(const size_t *)b);
    return (first > second) - (first < second);
}

static void standardise(float *scores, size_t count) {
    double mean = 0, variance = 1e-12;
    for (size_t i = 0; i < count; i++)
        mean += scores[i] / (double)count;
    for (size_t i = 0; i < count; i++)
        variance += pow(scores[i] - mean, 2) / (double)count;
    for (size_t i = 0; i < count; i++)
        scores[i] = (float)((scores[i] - mean) / sqrt(variance));
}

// Ranks alone cannot tell a result that is far ahead from one that leads by noise. A failure has
// a speed of zero.
static void mix_in_speeds(double weight, const Observation *items, double fastest, size_t count,
                          float *scores) {
    AUTO_FREE float *speeds = allocate(count, sizeof *speeds);
    for (size_t i = 0; i < count; i++)
        speeds[i] = (float)(fastest / time_of(&items[i]));
    standardise(speeds, count);
    for (size_t i = 0; i < count; i++)
        scores[i] = (float)((1 - weight) * scores[i] - weight * speeds[i]);
    standardise(scores, count);
}

static void score_times(const SearchConstants *constants, const Observation *items, size_t count,
                        float *scores) {
    AUTO_FREE size_t *order = allocate(count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_times, (void *)items);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && time_of(&items[order[end]]) == time_of(&items[order[start]]))
            end++;
        double share = (double)(start + end) / 2 / (double)count;
        double score = (1 - constants->tail_weight) * normal_quantile(share) +
                       constants->tail_weight * log(share);
        for (size_t i = start; i < end; i++)
            scores[order[i]] = (float)score;
    }
    standardise(scores, count);
    if (count && isfinite(time_of(&items[order[0]])))
        mix_in_speeds(constants->speed_weight, items, time_of(&items[order[0]]), count, scores);
}

// Errors far from the budget are all alike, and an exact result has no logarithm.
double score_of_error(const Evidence *evidence, double error) {
    double budget = evidence->settings.max_error, lowest = budget / 100, highest = budget * 100;
    if (evidence->settings.frontier || !(budget > 0)) {
        lowest = evidence->most_error * 1e-9;
        highest = INFINITY;
    }
    return log10(fmax(fmin(fmax(error, lowest), highest), 1e-300));
}

static void score_errors(const Evidence *evidence, const Observation *items, size_t count,
                         float *scores) {
    double sum = 0, sound = 0;
    for (size_t i = 0; i < count; i++) {
        if (outcome_is_sound(items[i].outcome)) {
            sum += scores[i] = (float)score_of_error(evidence, items[i].outcome.error);
            sound++;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (!outcome_is_sound(items[i].outcome))
            scores[i] = (float)(sum / fmax(sound, 1));
}

void scores_make(Quantity quantity, const Evidence *evidence, const Observation *items,
                 size_t count, float *scores) {
    if (quantity == QUANTITY_TIME)
        score_times(evidence->settings.constants, items, count, scores);
    else
        score_errors(evidence, items, count, scores);
}

static void mark_best(const Source *source, double max_error, size_t most, PointSet *marked) {
    AUTO_FREE Observation *best = allocate(most, sizeof *best);
    for (size_t i = source_best(source, max_error, most, best); i-- > 0;)
        point_set_add(marked, best[i].point);
}

size_t sample_results(const Evidence *evidence, const Source *source, size_t most,
                      size_t *indices) {
    PointSet best = {0};
    if (source->count > most) {
        bool sweeps = evidence->settings.frontier && evidence->most_error > 0;
        double highest = evidence->most_error, lowest = fmax(evidence->least_error, highest * 1e-8);
        for (int i = 1; sweeps && i <= FRONTIER_LEVELS; i++)
            mark_best(source, lowest * pow(highest / lowest, (double)i / FRONTIER_LEVELS),
                      most / 2 / FRONTIER_LEVELS, &best);
        if (!sweeps)
            mark_best(source, evidence->settings.max_error, most / 2, &best);
    }
    // Each of the rest is taken with the chance that fills the places left exactly.
    size_t count = 0, places = most - best.count, rest = source->count - best.count;
    for (size_t i = 0; i < source->count && count < most; i++) {
        bool taken = point_set_has(&best, source->items[i].point);
        if (!taken) {
            taken = rest && random_bits(evidence->settings.seed, i) % rest-- < places;
            places -= taken;
        }
        if (taken)
            indices[count++] = i;
    }
    point_set_free(&best);
    return count;
}
