// What to compile for one program, configuration and shape. Recipes that would give the same binary
// have the same key: a recipe names no parameter that the sources do not mention, and no shape.
#pragma once

#include "core/package/package.h"
#include "core/plan/compilation.h"
#include "core/plan/plan.h"

// Every C program is compiled with these, before the spec's own flags.
#define C_KERNEL_OPTIMISATION "-O3"
#define C_KERNEL_TARGET "-march=native"

// A kernel on a device. Borrows the package.
typedef struct {
    const Package *package;
    const Spec *spec;
    const Variant *variant;
    Device device;
    json_t *identifiers;
    Digest sources;
    json_t *references; // by a shape's digest: the configuration that the shortlist chose; or NULL
} Project;

bool project_open(Project *project, const Package *package, const Device *device, Error *error);
// Moves a project, open or zeroed, to another device without reading the sources again.
bool project_move(Project *project, const Package *package, const Device *device, Error *error);
void project_set_reference(Project *project, const json_t *shape, json_t *config);
const json_t *project_reference(const Project *project, const json_t *shape); // or NULL
void project_close(Project *project); // harmless on a zeroed one

// Enough to make a recipe again from its project.
typedef struct {
    ProgramKind program;
    json_t *config, *shape; // `config` may be NULL
} RecipeOrigin;

typedef struct {
    Plan plan;
    ProgramKind program;
    json_t *json;            // as it is hashed and sent
    Compilation compilation; // decoded from that
    Digest key;
    json_t *config, *shape; // what it was made for; `config` may be NULL
} Recipe;

// `config` matters only to the kernel, and `seed` only to the fill program's plan.
bool recipe_make(Recipe *recipe, const Project *project, ProgramKind kind, const json_t *config,
                 const json_t *shape, int64_t seed, Error *error);
void recipe_free(Recipe *recipe); // harmless after a failed recipe_make
// Identifies the binary among those built from one kernel's sources. Releases store these names, so
// the formula must never change.
Digest recipe_binary_name(const Recipe *recipe, const Device *device);
