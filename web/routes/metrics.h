// Prometheus's text format.
#pragma once

#include "core/base/json.h"

// Counts `amount` in a series, which is an object of label sets and their values. `labels` has
// names and values in turn, and ends with NULL.
void series_add(json_t *series, const char *const *labels, double amount);
// The name gets the program's prefix, and one that ends in "_total" is a counter's.
void series_write(Text *text, const char *name, const char *help, json_t *series);
