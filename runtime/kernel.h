// One kernel of an exported file, as an operator sees it.
#pragma once

#include "core/plan/recipe.h"
#include "export/c/listing.h"

// What has been loaded on a device. It stays, because a CUDA graph may refer to it.
typedef struct Resident {
    char *name;
    void *value;
    struct Resident *next;
} Resident;

typedef struct {
    Selection selection;
    const Spec *spec;
    const char **keys; // of the shape
    size_t key_count;
    Listing listing;
    Project project; // on the device of the line that was last prepared
    Resident *residents;
} Kernel;

// Takes the selection, whether or not this succeeds.
Kernel *kernel_open(Selection *selection, Error *error);
// Its tensors, its shape keys, and the source of the Python module that looks up its rows.
json_t *kernel_describe(const Kernel *kernel, Error *error);

// Whether a caller passes it or gets it back.
bool tensor_is_public(const Spec *spec, size_t index);
// A bit for each shape key that the expression reads.
uint32_t keys_read_by(const Expr *tree);

// Where the value of this name is kept. It is NULL at first.
void **kernel_resident(Kernel *kernel, const char *format, ...) PRINTF_LIKE(2);
