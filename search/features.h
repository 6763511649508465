// Configurations as vectors of numbers, made from the parameters' values and never their names. The
// distance between two is the sum, over features, of weight * min(|difference|, 1).
#pragma once

#include "search/evidence.h"

// A size is a parameter with more than two values, all of them whole and positive.
typedef enum {
    FEATURE_ORDER,     // a number's rank among the parameter's values
    FEATURE_IDENTITY,  // whether the value differs at all
    FEATURE_POWER,     // whether a size is a power of two
    FEATURE_ALIGNMENT, // how many times two divides a size
    FEATURE_PRODUCT,   // the logarithm of two sizes' product: an area, a thread count
    // Of the launch. They belong to no parameter.
    FEATURE_THREADS, // of a block
    FEATURE_WORK,    // of a thread: the fewer the grid has, the more
    FEATURE_SHARED,
    FEATURE_OCCUPANCY,
    FEATURE_WAVES,
    FEATURE_REGISTERS,
    FEATURE_KINDS,
} FeatureKind;

enum { MOST_PRODUCTS = 48, MOST_FEATURES = 4 * MOST_PARAMETERS + MOST_PRODUCTS + FEATURE_KINDS };

typedef struct {
    FeatureKind kind;
    size_t first, second; // its parameters; the same but for a product
    float weight;         // before anything is learned
} Feature;

typedef struct {
    const Spec *spec;
    const Evidence *evidence;
    CompilerReports reports; // as of the last refresh, so that a point's features stay the same
    Feature items[MOST_FEATURES];
    size_t count;
    struct Axis *axes; // one for each parameter
} Features;

static inline bool feature_is_of_launch(const Feature *feature) {
    return feature->kind >= FEATURE_THREADS;
}

// Borrows the evidence.
void features_open(Features *features, const Evidence *evidence);
// Takes in the compiler's latest reports. That outdates the vectors that were encoded before.
void features_refresh(Features *features);
void features_close(Features *features); // harmless on a zeroed one

// `planned` are the point's main_launch_facts.
void features_encode(const Features *features, Point point, LaunchFacts planned, float *vector);
// How much the point has of each Drawback.
void features_drawbacks(const Features *features, Point point, LaunchFacts planned,
                        float *drawbacks);
// How many of the point's sizes are not powers of two, among those with many values to choose from.
size_t features_oddness(const Features *features, Point point);
// The digit of the value `steps` places larger, or smaller, stopping at the ends.
size_t features_step(const Features *features, size_t parameter, size_t digit, ptrdiff_t steps);
// The point with each size that counts as odd moved to a power of two. It may be invalid.
Point features_round(const Features *features, Point point, uint64_t seed);
