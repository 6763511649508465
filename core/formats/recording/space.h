// The parts of a recording that define what is searched: its shape and its parameters.
#pragma once

#include "core/space/space.h"

// The member "shape", or else what "problem_size" says.
json_t *recording_shape_of(json_t *holder, Error *error);

// The values that the header lists and those of the entries, which are known only after the last: a
// later run may have added some. A zeroed one is empty.
typedef struct {
    json_t *names;
    json_t *values[MOST_PARAMETERS];    // the distinct ones, as they were written
    json_t *positions[MOST_PARAMETERS]; // among those, by their text
    uint32_t *chosen;                   // for each configuration, a position for each parameter
    size_t config_count;
} Gathering;

// `names` is a list, or an object with those keys. `place` stands for it in messages.
bool gathering_begin(Gathering *gathering, const json_t *names, const char *place, Error *error);
// `lists` is a cache's "tune_params".
bool gathering_add_lists(Gathering *gathering, const json_t *lists, Error *error);
bool gathering_add_config(Gathering *gathering, const json_t *config, Error *error);
// Gives the spec its parameters, with their values in rising order if `sorted`. Returns the point
// of each configuration; the caller frees them.
Point *gathering_finish(const Gathering *gathering, bool sorted, Spec *spec, Error *error);
void gathering_free(Gathering *gathering);
