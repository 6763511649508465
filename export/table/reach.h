// Whether a configuration can be trusted on shapes that it was not measured on, going by its
// results on any shape and device in some campaigns.
#pragma once

#include "core/campaign/campaign.h"

// Borrows the spec.
typedef struct {
    const Spec *spec;
    json_t *failures; // a configuration, and where that counts → why
    json_t *errors;   // a configuration, an architecture and exact keys → the worst scaled error
} ReachIndex;

typedef struct {
    const char *failure;  // where it failed, or NULL; it lives as long as the index
    bool own_device_only; // it failed on this very shape, on another device
    double worst_error;   // on the shapes that have the same exact keys, scaled to this one
} Reach;

// An error counts as a failure if it is over `max_error` (which may be NaN), the campaign's budget
// and the spec's.
ReachIndex reach_index_make(const Spec *spec, const Results *campaigns, size_t count,
                            double max_error);
void reach_index_free(ReachIndex *reach_index);
// What is known of other configurations that are the same program on this target counts too.
Reach reach_of(const ReachIndex *reach_index, const Target *target, const json_t *config);

// Errors on different shapes are compared after dividing by this: the spec's budget if that depends
// on the shape, and otherwise one.
double error_scale(const Spec *spec, const json_t *shape);
double scaled_error(const Spec *spec, const json_t *shape, double error);
