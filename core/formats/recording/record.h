// What was measured of one configuration in a recording.
#pragma once

#include "core/trial/launch_facts.h"
#include "core/trial/trial.h"

typedef struct {
    Status status;
    const char *failure; // in the file's words; NULL if the status is ok
    double ms;           // positive, or NaN for a failure
    double error;        // NaN if it was not recorded
    double compile_ms;   // likewise
    LaunchFacts launch;
} Record;

// In a cache's entry, this goes before the name of a result if a parameter has the same name.
#define DISPLACED_PREFIX "tiletune."
