// Configurations as vectors of numbers, made from the parameters' values and never their names. The
// distance between two is the sum, over features, of weight * min(|difference|, 1).
#pragma once

#include "core/space/space.h"

// A size is a parameter with more than two values, all of them whole and positive.
typedef enum {
    FEATURE_ORDER,     // a number's rank among the parameter's values
    FEATURE_IDENTITY,  // whether the value differs at all
    FEATURE_POWER,     // whether a size is a power of two
    FEATURE_ALIGNMENT, // how many times two divides a size
    FEATURE_PRODUCT,   // the logarithm of two sizes' product: an area, a thread count
    FEATURE_KINDS,
} FeatureKind;

enum { MOST_PRODUCTS = 48, MOST_FEATURES = 4 * MOST_PARAMETERS + MOST_PRODUCTS };

typedef struct {
    FeatureKind kind;
    size_t first, second; // its parameters; the same but for a product
    float weight;         // before anything is learned
} Feature;

typedef struct {
    const Spec *spec;
    Feature items[MOST_FEATURES];
    size_t count;
    struct Axis *axes; // one for each parameter
} Features;

// Borrows the spec.
void features_open(Features *features, const Spec *spec);
void features_close(Features *features); // harmless on a zeroed one

void features_encode(const Features *features, Point point, float *vector);
// How many of the point's sizes are not powers of two, among those with many values to choose from.
size_t features_oddness(const Features *features, Point point);
// The digit of the value `steps` places larger, or smaller, stopping at the ends.
size_t features_step(const Features *features, size_t parameter, size_t digit, ptrdiff_t steps);
// The point with each size that counts as odd moved to a power of two. It may be invalid.
Point features_round(const Features *features, Point point, uint64_t seed);
