// The parts of a recording that define what is searched: its shape and its parameters.
#pragma once

#include "core/space/space.h"

// The member "shape", or else what "problem_size" says.
json_t *recording_shape_of(json_t *container, Error *error);

// Collects each parameter's values from the header and from the entries, since a later run may have
// used values that the header lacks. A zeroed one is empty.
typedef struct {
    json_t *names;
    json_t *values[MOST_PARAMETERS];    // the distinct ones, as they were written
    json_t *positions[MOST_PARAMETERS]; // among those, by their text
    uint32_t *chosen;                   // for each configuration, a position for each parameter
    size_t config_count;
} SpaceBuilder;

// `names` is a list, or an object with those keys. `place` names it in messages.
bool space_builder_begin(SpaceBuilder *builder, const json_t *names, const char *place,
                         Error *error);
// `lists` is a cache's "tune_params".
bool space_builder_add_lists(SpaceBuilder *builder, const json_t *lists, Error *error);
bool space_builder_check_config(const SpaceBuilder *builder, const json_t *config, Error *error);
void space_builder_add_config(SpaceBuilder *builder, const json_t *config); // one that passed that
// The same for one whose values it has already, given by their positions.
void space_builder_add_positions(SpaceBuilder *builder, const uint32_t *positions);
// Gives the spec its parameters, with their values in rising order if `sorted`. Returns the point
// of each configuration; the caller frees them.
Point *space_builder_finish(const SpaceBuilder *builder, bool sorted, Spec *spec, Error *error);
void space_builder_free(SpaceBuilder *builder);
