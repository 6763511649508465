// What is known of a configuration's main launch before it runs. Each number is 0 if it is unknown.
#pragma once

#include <jansson.h>

enum { MOST_BLOCK_THREADS = 1024 };

typedef struct {
    // From the plan.
    float threads, width; // of a block: in all, and in x
    float blocks_per_sm;  // the grid's blocks over the device's multiprocessors
    float shared_share;   // dynamic shared memory, over the most that a block may have
    // From the compiler.
    float registers, spill_bytes;
} LaunchFacts;

// Reads the members that are positive numbers. A trial's details have the compiler's two.
LaunchFacts launch_facts_from_json(const json_t *json);
json_t *launch_facts_to_json(LaunchFacts facts); // NULL if nothing is known

// How many blocks a multiprocessor holds at once; 0 if not even one fits.
double launch_resident_blocks(LaunchFacts facts);
// The share of a multiprocessor's threads that the launch uses.
double launch_occupancy(LaunchFacts facts);
// How many times the device must be filled to run the whole grid.
double launch_waves(LaunchFacts facts);
