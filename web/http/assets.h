// The dashboard's files, which are part of the program: all of web/dashboard/, and Chart.js.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    const char *bytes; // static
    size_t length;
    const char *content_type;
} Asset;

// `target` is a request's path, with or without a query.
bool asset_find(const char *target, Asset *asset);
