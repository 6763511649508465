// Compiles a source with some lines added, to learn what only a compiler knows. Needs no GPU.
#pragma once

#include "core/spec/spec.h"
#include "tuner/init/unit.h"

typedef struct TrialCompile {
    Toolchain toolchain;
    const json_t *defines; // name → text
    const char *ending;    // comes after the source
    json_t *names;         // the kernels to instantiate; may be NULL
} TrialCompile;

typedef struct TrialOutcome {
    bool has_compiler, succeeded;
    Text log, binary;
} TrialOutcome;

TrialOutcome trial_compile(const SourceOptions *options, TrialCompile trial);
