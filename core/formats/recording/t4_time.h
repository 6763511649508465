// Which measurement of a T4 result is its time, and in what unit. A unit is its length in
// milliseconds, and is left unchanged if the file names none. Every fault is an ERROR_INPUT.
#pragma once

#include "core/base/json.h"

// These give NULL if there is none.
const json_t *t4_measurement(const json_t *result, const char *name);
const json_t *t4_time(const json_t *result);

bool t4_measurement_unit(const json_t *measurement, double *ms, Error *error);
bool t4_file_unit(const json_t *metadata, double *ms, Error *error);
// NaN if the list is empty or holds anything but numbers.
double samples_mean(const json_t *samples);
