// A steady-state genetic algorithm. There are no generations to wait for: the population is the
// best results so far, and each proposal is a child of two of them.
#include "search/moves.h"
#include "search/value_tallies.h"

enum { POPULATION = 12, RIVALS = 3, ATTEMPTS = 400, ATTEMPTS_A_MUTATION = 25 };
// The chance that a child is dropped for having more sizes that are not powers of two than its
// first parent.
static const double ODD_CHILD_RISK = 0.7;

typedef struct {
    Features features;
    Opening opening;
    Rng rng;
    ValueTallies failures;
} Genetic;

// The best of a few picked at random; the population is in order of merit.
static Point tournament(const Observation *population, size_t count, Rng *rng) {
    size_t winner = count;
    for (int i = 0; i < RIVALS; i++) {
        size_t rival = rng_below(rng, count);
        winner = rival < winner ? rival : winner;
    }
    return population[winner].point;
}

static Point cross(const Space *space, Point mother, Point father, Rng *rng) {
    size_t child[MOST_PARAMETERS], other[MOST_PARAMETERS];
    space_split(space->spec, mother, child);
    space_split(space->spec, father, other);
    for (size_t i = 0; i < space->spec->parameter_count; i++)
        child[i] = rng_below(rng, 2) ? child[i] : other[i];
    return space_settle(space, space_join(space->spec, child));
}

// A child is dropped about as often as the most failure-prone of its values has failed.
static bool survives(Genetic *genetic, Point child, Point mother) {
    const Features *features = &genetic->features;
    ValueTally failures[MOST_PARAMETERS];
    value_tallies_find(&genetic->failures, features->spec, child, failures);
    bool odder = features_oddness(features, child) > features_oddness(features, mother);
    double risk = odder ? ODD_CHILD_RISK : 0;
    for (size_t i = 0; i < features->spec->parameter_count; i++)
        risk = fmax(risk, failures[i].sum / (failures[i].count + 0.5));
    return random_unit(genetic->rng.seed, genetic->rng.position++) >= risk;
}

static bool next(void *state, const Evidence *evidence, Point *point, Error *error) {
    Genetic *genetic = state;
    Rng *rng = &genetic->rng;
    if (!genetic->features.spec) {
        features_open(&genetic->features, evidence);
        rng->seed = evidence->settings.seed;
    }
    for (size_t i = (size_t)genetic->failures.all.count; i < evidence->own.count; i++)
        value_tallies_add(&genetic->failures, evidence->space->spec, evidence->own.items[i].point,
                          !outcome_is_sound(evidence->own.items[i].outcome));
    Observation population[POPULATION];
    size_t count = source_best(&evidence->own, evidence_aim(evidence), POPULATION, population);
    if (count < 2 || evidence->seen.count < POPULATION)
        return opening_next(&genetic->opening, evidence, &genetic->features, point, error);
    // The longer it takes to breed something new, the further the child may stray.
    bool open = false;
    for (size_t attempt = 0; attempt < ATTEMPTS && !open; attempt++) {
        Point mother = tournament(population, count, rng);
        Point father = tournament(population, count, rng);
        *point = cross(evidence->space, mother, father, rng);
        for (size_t i = attempt / ATTEMPTS_A_MUTATION + 1; i > 0; i--)
            *point = mutate(evidence->space, &genetic->features, *point, rng);
        if (survives(genetic, *point, mother) && !evidence_is_open(evidence, *point, &open, error))
            return false;
    }
    *point = open ? *point : NO_POINT;
    return true;
}

static void release(void *state) {
    Genetic *genetic = state;
    features_close(&genetic->features);
    opening_close(&genetic->opening);
    value_tallies_free(&genetic->failures);
}

const Strategy genetic_strategy = {true, sizeof(Genetic), next, .release = release};
