// What a compiler is asked to build: the part of a recipe that travels to the compiler's process.
#pragma once

#include "core/spec/spec.h"

// Every field borrows from `json`. A list or a map that the build does not need is NULL.
typedef struct {
    json_t *json; // the encoded form; cache keys and Python's compilers use it
    const BackendTraits *traits;
    Toolchain toolchain;
    const char *arch, *source;
    json_t *include_dirs, *flags; // lists of strings
    json_t *defines;              // {name: text}

    // For launches that are calls in C, by phase: [{"function", "arguments"}]. An argument is a
    // type, "tensor", or {"type", "by_pointer", "fields"}.
    json_t *calls[PHASE_COUNT];
    json_t *cpp_names;      // names of functions and variables that only the compiler can resolve
    json_t *unroll_factors; // the defines that must be constants instead
    json_t *command;        // the words of the spec's own build command
    bool has_plan;          // Python: the functions are called, and not only imported
    json_t *withheld;       // the parameters that are not passed as macros; the pool adds these
} Compilation;

// Fails with ERROR_ENVIRONMENT on a missing key, or an unknown back end or toolchain.
bool compilation_decode(json_t *json, Compilation *compilation, Error *error);
