#include "core/spec/shape_use.h"

#include "core/spec/variables.h"

double shape_calls(const Spec *spec, const json_t *shape) {
    if (!spec->calls.tree)
        return 1;
    Variables variables = variables_make(spec, NULL, shape, NULL);
    double calls;
    Error ignored;
    return formula_number(&spec->calls, &variables, &calls, &ignored) && calls >= 0 ? calls : 1;
}

json_t *shape_tuning_key(const Spec *spec, const json_t *shape) {
    if (!spec->tuning_key.tree)
        return NULL;
    Variables variables = variables_make(spec, NULL, shape, NULL);
    AUTO_ARENA Arena arena = {0};
    Value key;
    Error ignored;
    return formula_evaluate(&spec->tuning_key, &variables, &arena, &key, &ignored)
               ? value_to_json(key)
               : NULL;
}

json_t *shapes_sharing_key(const Spec *spec, const json_t *shape) {
    json_auto_t *key = shape_tuning_key(spec, shape);
    json_t *others = json_array();
    for (size_t i = 0; key && i < json_array_size(spec->shapes); i++) {
        json_t *other = json_array_get(spec->shapes, i);
        if (json_equal(json_array_get(spec->tuning_keys, i), key) && !json_equal(other, shape))
            json_array_append(others, other);
    }
    return others;
}
