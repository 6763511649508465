// What a search is told: its settings, and the outcomes of trials.
#pragma once

#include "core/space/space.h"
#include "core/trial/launch_facts.h"
#include "search/constants.h"

enum { MOST_HINT_SOURCES = 8 }; // later ones are ignored

typedef struct {
    const char *strategy;
    uint64_t seed;
    Point first;       // proposed before all others if it is valid; may be NO_POINT
    uint64_t size;     // of the space; 0 if that is not known
    uint64_t trials;   // the budget; 0: no limit
    double max_error;  // infinity: any will do
    uint64_t compiled; // a bit for each parameter that changes the binary
    bool may_stop;     // something other than `trials` may end the search before the space does
    bool frontier;     // seek the fastest for every error, not only for `max_error`
    bool is_brief;     // one of many short searches, whose proposals must be cheap
    const SearchConstants *constants; // NULL for search_constants
} SearchSettings;

typedef struct {
    double ms;                     // NaN if the configuration failed
    double error;                  // NaN counts as zero
    double compile_ms;             // NaN if it is not known
    double registers, spill_bytes; // 0 if the compiler did not say
    bool is_compile_error;
} Outcome;
