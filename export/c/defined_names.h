#pragma once

#include <jansson.h>

// What a C source defines at file scope, as the keys of an object: functions, variables, types,
// tags and enumerators, in every branch of every #if. What it only declares is left out.
json_t *defined_names(const char *source);
