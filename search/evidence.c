#include "search/evidence.h"

#include <stdlib.h>

#include "core/plan/main_launch.h"

// A smaller difference could be noise between two measurements of one configuration.
static const double LEAST_TIME_GAIN = 0.005, LEAST_ERROR_GAIN = 0.05;
static const double GOLDEN_SECTION = 0.6180339887498949;

Evidence evidence_make(const Space *space, SearchSettings settings) {
    settings.constants = settings.constants ? settings.constants : &search_constants;
    return (Evidence){space, settings, .least_error = INFINITY, .most_error = -INFINITY};
}

void evidence_free(Evidence *evidence) {
    point_set_free(&evidence->seen);
    point_set_free(&evidence->binaries);
    point_set_free(&evidence->broken_binaries);
    free(evidence->large_binaries);
    compiler_reports_free(&evidence->reports);
    free(evidence->pending);
    free(evidence->own.items);
    for (size_t i = 0; i < evidence->other_count; i++)
        free(evidence->others[i].items);
    free(evidence->front);
}

static Outcome record(Source *source, Point point, Outcome outcome) {
    outcome.error = isnan(outcome.error) ? 0 : outcome.error;
    *APPEND(source->items, source->count) = (Observation){point, outcome};
    return outcome;
}

// Without a frontier, every error within the budget is as good as any other.
static bool join_front(Evidence *evidence, Outcome outcome) {
    if (!evidence->settings.frontier) {
        bool within = outcome.error <= evidence->settings.max_error;
        outcome.ms = within ? outcome.ms : INFINITY;
        outcome.error = within ? 0 : outcome.error;
    }
    for (size_t i = 0; i < evidence->front_count; i++)
        if (outcome.ms >= evidence->front[i].ms * (1 - LEAST_TIME_GAIN) &&
            outcome.error >= evidence->front[i].error * (1 - LEAST_ERROR_GAIN))
            return false;
    for (size_t i = evidence->front_count; i-- > 0;)
        if (outcome.ms <= evidence->front[i].ms && outcome.error <= evidence->front[i].error)
            evidence->front[i] = evidence->front[--evidence->front_count];
    *APPEND(evidence->front, evidence->front_count) = outcome;
    return true;
}

static void note_compiler_report(Evidence *evidence, Point point, Outcome outcome) {
    compiler_reports_add(&evidence->reports, evidence->space->spec, point, outcome);
    Point binary = evidence_binary_of(evidence, point);
    if (outcome.is_compile_error)
        point_set_add(&evidence->broken_binaries, binary);
    LaunchFacts largest = {.threads = MOST_BLOCK_THREADS, .registers = (float)outcome.registers};
    if (launch_resident_blocks(largest) > 0)
        return;
    // The report is the most of any function. If this launch ran with too many, they are another's.
    LaunchFacts launch = main_launch_facts(evidence->space, point);
    launch.registers = largest.registers;
    if (!outcome_is_sound(outcome) || launch_resident_blocks(launch) > 0)
        *APPEND(evidence->large_binaries, evidence->large_binary_count) =
            (LargeBinary){binary, launch.registers};
}

static void join_leaders(Evidence *evidence, double ms) {
    evidence->slowest = fmax(evidence->slowest, ms);
    size_t place = evidence->leader_count < LEADERS ? evidence->leader_count++ : LEADERS;
    for (; place && ms < evidence->leaders[place - 1]; place--)
        if (place < LEADERS)
            evidence->leaders[place] = evidence->leaders[place - 1];
    if (place < LEADERS)
        evidence->leaders[place] = ms;
}

void evidence_add_result(Evidence *evidence, Point point, Outcome outcome) {
    point_set_add(&evidence->seen, point);
    size_t kept = 0;
    for (size_t i = 0; i < evidence->pending_count; i++)
        if (evidence->pending[i] != point)
            evidence->pending[kept++] = evidence->pending[i];
    evidence->pending_count = kept;
    outcome = record(&evidence->own, point, outcome);
    note_compiler_report(evidence, point, outcome);
    evidence->trials_without_gain++;
    if (!outcome_is_sound(outcome))
        return;
    evidence->least_error = fmin(evidence->least_error, outcome.error);
    evidence->most_error = fmax(evidence->most_error, outcome.error);
    if (outcome.error <= evidence->settings.max_error)
        join_leaders(evidence, outcome.ms);
    if (join_front(evidence, outcome))
        evidence->trials_without_gain = 0;
}

void evidence_add_hint(Evidence *evidence, uint64_t source, Point point, Outcome outcome) {
    size_t index = 0;
    while (index < evidence->other_count && evidence->others[index].id != source)
        index++;
    if (index == MOST_HINT_SOURCES)
        return;
    if (index == evidence->other_count)
        evidence->others[evidence->other_count++].id = source;
    record(&evidence->others[index], point, outcome);
    compiler_reports_add(&evidence->reports, evidence->space->spec, point, outcome);
}

double evidence_aim(const Evidence *evidence) {
    if (!evidence->settings.frontier)
        return evidence->settings.max_error;
    double most = evidence->most_error, least = fmax(evidence->least_error, most * 1e-8);
    if (!(most > least))
        return INFINITY;
    // A little past both ends, so that the frontier can grow there.
    double phase = 1.2 * fmod((double)evidence->seen.count * GOLDEN_SECTION, 1) - 0.05;
    return least * pow(most / least, phase);
}

Point evidence_binary_of(const Evidence *evidence, Point point) {
    const Spec *spec = evidence->space->spec;
    size_t digits[MOST_PARAMETERS];
    space_split(spec, point, digits);
    for (size_t i = 0; i < spec->parameter_count; i++)
        digits[i] = evidence->settings.compiled >> i & 1 ? digits[i] : 0;
    return space_join(spec, digits);
}

bool evidence_is_open(const Evidence *evidence, Point point, bool *open, Error *error) {
    const Formula *broken = NULL;
    *open = point != NO_POINT && !point_set_has(&evidence->seen, point);
    if (*open && !space_test(evidence->space, point, &broken, error))
        return false;
    *open = *open && !broken;
    return true;
}

bool evidence_is_doomed(const Evidence *evidence, Point point, LaunchFacts planned) {
    Point binary = evidence_binary_of(evidence, point);
    for (size_t i = 0; i < evidence->large_binary_count && planned.registers == 0; i++)
        if (evidence->large_binaries[i].binary == binary)
            planned.registers = evidence->large_binaries[i].registers;
    return point_set_has(&evidence->broken_binaries, binary) ||
           launch_resident_blocks(planned) == 0;
}

static bool is_better(Outcome a, Outcome b, double max_error) {
    double excess_a = fmax(a.error, max_error), excess_b = fmax(b.error, max_error);
    return excess_a != excess_b ? excess_a < excess_b : a.ms < b.ms;
}

size_t source_best(const Source *source, double max_error, size_t most, Observation *best) {
    size_t count = 0;
    for (size_t i = 0; i < source->count; i++) {
        Observation item = source->items[i];
        if (!outcome_is_sound(item.outcome))
            continue;
        size_t place = count < most ? count++ : most;
        for (; place && is_better(item.outcome, best[place - 1].outcome, max_error); place--)
            if (place < most)
                best[place] = best[place - 1];
        if (place < most)
            best[place] = item;
    }
    return count;
}
