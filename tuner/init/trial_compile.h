// Compiles a source with some lines added, to learn what only a compiler knows. Needs no GPU.
#pragma once

#include "core/spec/spec.h"
#include "tuner/init/unit.h"

typedef struct {
    Toolchain toolchain;
    const json_t *defines; // name → text
    const char *ending;    // comes after the source
    json_t *names;         // the kernels to instantiate; may be NULL
} TrialCompile;

typedef struct {
    bool has_compiler, succeeded;
    Text log, binary;
} TrialOutcome;

TrialOutcome trial_compile(const SourceOptions *options, TrialCompile trial);
void trial_outcome_free(TrialOutcome *outcome);
// Sets each name that the log calls undeclared.
void find_undeclared(const TrialOutcome *outcome, json_t *names);
