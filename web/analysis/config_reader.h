// Finds the points of stored configurations without parsing them, which would take too long.
#pragma once

#include "core/space/space.h"

// Borrows the spec.
typedef struct {
    const Spec *spec;
    Text *names;   // each parameter's, as it stands before a value
    Text **values; // and its values, each with the character that follows it
} ConfigReader;

ConfigReader config_reader_make(const Spec *spec);
// NO_POINT if the JSON is no combination of the spec's values.
Point config_reader_point(const ConfigReader *reader, const char *config);
void config_reader_free(ConfigReader *reader);
