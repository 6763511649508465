// The limit on a configuration's error, and the inputs on which the error is measured.
#pragma once

#include "core/package/package.h"

// The error budget of one shape: `asked`, or the spec's own for that shape if `asked` is NaN. If
// the spec's formula fails on the shape, the budget is zero, and only exact results meet it.
double error_budget(const Spec *spec, const json_t *shape, double asked);

// Whether error `a` is less than `b` by more than rounding noise, such as comes from summing in
// another order. This is for frontiers. A budget is always compared exactly.
bool error_is_clearly_less(double a, double b);

// Whether the spec says that the configuration's error depends on the data. Also true if the spec's
// formula fails.
bool config_is_approximate(const Spec *spec, const json_t *config, const json_t *shape,
                           const Device *device);

typedef enum {
    INPUTS_SPEC,    // the spec's fills
    INPUTS_VARIED,  // the worst over the spec's fills, and Gaussian and heavy-tailed values
    INPUTS_USER,    // the file given with --inputs
    INPUTS_UNKNOWN, // a recording does not say
} ErrorInputs;
extern const char *const error_inputs_names[]; // ends with NULL

ErrorInputs error_inputs_of(const Package *package, const json_t *config, const json_t *shape,
                            const Device *device);
