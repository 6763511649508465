// A kernel's model.json: the shape that it takes for each operation of a model.
#pragma once

#include "core/spec/spec.h"
#include "tuner/hf_model/scope.h"

// It points into itself, so it cannot be moved once open.
typedef struct {
    Arena arena;
    Document file;
    const Spec *spec;
} Mapping;

// Borrows the spec. `operations` are those that a model can have. Close it either way. All of these
// fail into this error.
bool mapping_open(Mapping *mapping, const char *path, const Spec *spec, Node operations,
                  Error *error);
void mapping_close(Mapping *mapping);

// Whether it lists the operation, and its `when` holds in this pass.
bool mapping_offers(Mapping *mapping, Scope *scope, const char *operation, bool *offers);
json_t *mapping_shape(Mapping *mapping, Scope *scope, const char *operation);
// Adds to `refusal` why the kernel cannot take the shape on one of the devices, if it cannot.
bool mapping_judge(Mapping *mapping, Scope *scope, const json_t *shape, const json_t *devices,
                   Text *refusal);
