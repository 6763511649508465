// The parts of a header that carry set-up's outputs: the tensors whose role in the spec is "table".
#pragma once

#include "core/campaign/campaign.h"

// The distinct arrays that the rows so far point to. The owner frees the last two.
typedef struct {
    const char *prefix;
    json_t *contents;
    Text definitions;
} SetupArrays;

bool spec_has_setup_outputs(const Spec *spec);
// Declares a pointer and a count for each output, within the config struct.
void header_add_setup_fields(Text *text, const Spec *spec);
// Adds the row's values of those fields to a list with commas, and defines their arrays.
// `row` is NULL for a default.
void header_add_setup_values(Text *list, SetupArrays *arrays, const Spec *spec, const Row *row);
// NULL if set-up did not write it, or if there is no row.
const json_t *row_setup_output(const Row *row, const Tensor *tensor);
// The N of the array PREFIX_table_N that holds these values, which is defined if it is new.
size_t setup_array(SetupArrays *arrays, const Tensor *tensor, const json_t *stored);

// The formulas through which a set-up launch can learn of the shape. The list ends with NULL, and
// the caller frees it.
const Formula **setup_inputs(const Spec *spec, const Launch *launch);
