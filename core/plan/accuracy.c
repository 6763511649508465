#include "core/plan/accuracy.h"

#include <float.h>
#include <math.h>

#include "core/spec/variables.h"

const char *const error_inputs_names[] = {"spec", "spec+gaussian+heavy-tailed", "user", "unknown",
                                          NULL};

double error_budget(const Spec *spec, const json_t *shape, double asked) {
    if (!isnan(asked))
        return asked;
    if (!isnan(spec->max_error))
        return spec->max_error;
    Variables variables = variables_make(spec, NULL, shape, NULL);
    double budget;
    Error ignored;
    return formula_number(&spec->shape_max_error, &variables, &budget, &ignored) ? fmax(budget, 0)
                                                                                 : 0;
}

bool error_is_clearly_less(double a, double b) {
    static const double LEAST_RATIO = 1.2, ROUNDINGS = 16;
    // Errors of a few roundings differ by large factors through luck alone, and may even be zero.
    // An error far below a float's rounding, but not zero, shows that the kernel uses doubles.
    bool is_double = a > 0 && a < FLT_EPSILON / 1e4;
    return b > a * LEAST_RATIO && b > ROUNDINGS * (is_double ? DBL_EPSILON : FLT_EPSILON);
}

bool config_is_approximate(const Spec *spec, const json_t *config, const json_t *shape,
                           const Device *device) {
    if (!spec->approximate.tree)
        return false;
    Variables variables = variables_make(spec, config, shape, device);
    bool approximate;
    Error ignored;
    return !formula_truth(&spec->approximate, &variables, &approximate, &ignored) || approximate;
}

ErrorInputs error_inputs_of(const Package *package, const json_t *config, const json_t *shape,
                            const Device *device) {
    if (!package->spec->traits->runs_kernels)
        return INPUTS_UNKNOWN;
    if (package->inputs)
        return INPUTS_USER;
    return config_is_approximate(package->spec, config, shape, device) ? INPUTS_VARIED
                                                                       : INPUTS_SPEC;
}
