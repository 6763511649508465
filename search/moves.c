#include "search/moves.h"

#include "core/plan/main_launch.h"

enum { HINTS_CONSIDERED = 64 };
// Where valid points are rare, a choice ends once it has tested this many combinations.
enum { MOST_TESTS_A_CHOICE = 4096 };

static size_t differences(const Spec *spec, Point a, Point b) {
    size_t digits_a[MOST_PARAMETERS], digits_b[MOST_PARAMETERS], count = 0;
    space_split(spec, a, digits_a);
    space_split(spec, b, digits_b);
    for (size_t i = 0; i < spec->parameter_count; i++)
        count += digits_a[i] != digits_b[i];
    return count;
}

static bool is_beside_a_trial(const Evidence *evidence, Point point) {
    const Spec *spec = evidence->space->spec;
    for (size_t i = 0; i < evidence->own.count; i++)
        if (differences(spec, point, evidence->own.items[i].point) < 2)
            return true;
    for (size_t i = 0; i < evidence->pending_count; i++)
        if (differences(spec, point, evidence->pending[i]) < 2)
            return true;
    return false;
}

// The best point of each source is taken even if a neighbour has been tried.
static bool take_hint(Opening *opening, const Evidence *evidence, Point *point, Error *error) {
    Observation best[HINTS_CONSIDERED];
    const Source *source = &evidence->others[opening->hints_taken++ % evidence->other_count];
    size_t count = source_best(source, evidence_aim(evidence), HINTS_CONSIDERED, best);
    for (size_t i = 0; i < count && *point == NO_POINT; i++) {
        bool open;
        if (!evidence_is_open(evidence, best[i].point, &open, error))
            return false;
        if (open && (i == 0 || !is_beside_a_trial(evidence, best[i].point)))
            *point = best[i].point;
    }
    return true;
}

// The score that the point's drawbacks are expected to add.
static double handicap_of(const Evidence *evidence, const Features *features, Point point) {
    static const double DOOMED = 1e6;
    LaunchFacts planned = main_launch_facts(evidence->space, point);
    float drawbacks[DRAWBACKS];
    features_drawbacks(features, point, planned, drawbacks);
    double sum = evidence_is_doomed(evidence, point, planned) ? DOOMED : 0;
    for (size_t i = 0; i < DRAWBACKS; i++)
        sum += evidence->settings.constants->drawback_slopes[i] * drawbacks[i];
    return sum;
}

// The more values the first trials cover between them, the sooner the model knows each one's
// effect.
static size_t novelty_of(const Evidence *evidence, Point point) {
    size_t sum = 0;
    for (size_t i = 0; i < evidence->own.count; i++)
        sum += differences(evidence->space->spec, point, evidence->own.items[i].point);
    for (size_t i = 0; i < evidence->pending_count; i++)
        sum += differences(evidence->space->spec, point, evidence->pending[i]);
    return sum;
}

bool opening_next(Opening *opening, const Evidence *evidence, const Features *features,
                  Point *point, Error *error) {
    *point = NO_POINT;
    if (evidence->other_count && opening->hints_taken < HINTS_TAKEN &&
        !take_hint(opening, evidence, point, error))
        return false;
    if (*point != NO_POINT)
        return true;
    const SearchConstants *constants = evidence->settings.constants;
    double least = INFINITY;
    uint64_t last_position = opening->cursor.position + MOST_TESTS_A_CHOICE;
    for (int i = 0; i < constants->opening_draws; i++) {
        Point drawn;
        if (!random_strategy.next(&opening->cursor, evidence, &drawn, error))
            return false;
        if (drawn == NO_POINT)
            break;
        bool open;
        Point rounded = space_settle(evidence->space, features_round(features, drawn, drawn));
        if (!evidence_is_open(evidence, rounded, &open, error))
            return false;
        drawn = open ? rounded : drawn;
        double handicap = handicap_of(evidence, features, drawn) -
                          constants->novelty_weight * (double)novelty_of(evidence, drawn);
        if (handicap < least && !point_set_has(&evidence->seen, drawn)) {
            least = handicap;
            *point = drawn;
        }
        bool are_rare = !evidence->space->spec->listed &&
                        (opening->cursor.position > last_position || opening->cursor.draws);
        if (*point != NO_POINT && are_rare)
            break;
    }
    return true;
}

void opening_close(Opening *opening) {
    random_strategy.release(&opening->cursor);
}

Point mutate(const Space *space, const Features *features, Point point, Rng *rng) {
    const Spec *spec = space->spec;
    size_t digits[MOST_PARAMETERS], varying[MOST_PARAMETERS], count = 0;
    space_split(spec, point, digits);
    for (size_t i = 0; i < spec->parameter_count; i++)
        if (spec->parameters[i].count > 1)
            varying[count++] = i;
    if (!count)
        return point;
    size_t chosen = varying[rng_below(rng, count)], values = spec->parameters[chosen].count;
    if (rng_below(rng, 2)) {
        digits[chosen] = (digits[chosen] + 1 + rng_below(rng, values - 1)) % values;
    } else {
        // Strides of every scale, so that a long range is crossed quickly and then refined.
        ptrdiff_t stride = (ptrdiff_t)1
                           << rng_below(rng, 64 - (uint64_t)__builtin_clzll(values / 4 | 1));
        digits[chosen] =
            features_step(features, chosen, digits[chosen], rng_below(rng, 2) ? stride : -stride);
    }
    return space_settle(space, space_join(spec, digits));
}
