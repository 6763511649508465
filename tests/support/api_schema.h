// Holding answers to web/openapi.json. It knows only the keywords that the file uses, and stops the
// test at any other.
#pragma once

#include "tests/support/harness.h"

json_t *api_description(void);
// Follows a "$ref", if it is one.
json_t *api_resolve(json_t *item);
// The first fault, with its place, or NULL.
const char *schema_fault(json_t *schema, json_t *value, const char *place);
// The operation that takes this request, or NULL.
json_t *api_operation(const char *method, const char *target);
