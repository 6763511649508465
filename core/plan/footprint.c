#include "core/plan/footprint.h"

#include <math.h>

bool footprint_evaluate(const Spec *spec, const Variables *variables, int64_t *bytes,
                        Error *error) {
    double number;
    *bytes = 0;
    if (!spec->footprint.tree)
        return true;
    if (!formula_number(&spec->footprint, variables, &number, error))
        return false;
    if (number <= 0 || number >= 0x1p53)
        return fail(error, ERROR_INPUT, "footprint: \"%.200s\" gives %g, which is no size in bytes",
                    spec->footprint.text, number);
    *bytes = (int64_t)ceil(number);
    return true;
}

int64_t config_footprint(const Spec *spec, const json_t *config, const json_t *shape,
                         const Device *device) {
    if (!spec->footprint.tree)
        return 0;
    Variables variables = variables_make(spec, config, shape, device);
    int64_t bytes;
    Error ignored;
    return footprint_evaluate(spec, &variables, &bytes, &ignored) ? bytes : 0;
}

bool footprint_is_clearly_less(int64_t a, int64_t b) {
    static const double LEAST_RATIO = 1.1;
    return a > 0 && (double)b > LEAST_RATIO * (double)a;
}
