// The format of weights that each quantising tool's settings describe.
#pragma once

#include "core/formats/document.h"

typedef struct {
    // "" if not quantised; "int4", "int8", "fp8" for E4M3, or "table" for 16 values such as FP4's;
    // or else the checkpoint's own word.
    const char *name;
    const char *scales;  // of FP8: "tensor", "channel", "group", or "block" for squares of 128
    const char *packing; // "awq", "gptq", "gptq_v2", "compressed_tensors", "bitsandbytes", "plain"
    int group_size;      // the channels that share a scale, or 0 for all
    bool zero_points, act_order;
} WeightFormat;

// Formats are known by their positions. These are the first.
enum { WEIGHTS_PLAIN, WEIGHTS_MIXED, WEIGHTS_UNKNOWN };

typedef struct {
    Arena *arena; // of their names
    WeightFormat *items;
    size_t count;
} WeightFormats;

// These give a format's position, and add it if it is new.
int format_named(WeightFormats *formats, const char *word); // one that is not understood
int format_of_fp8(WeightFormats *formats, const char *scales);
int format_of_algorithm(WeightFormats *formats, const json_t *holder); // ModelOpt's
int format_of_group(WeightFormats *formats, const json_t *group);      // compressed-tensors'
int format_of_method(WeightFormats *formats, const json_t *settings);  // any other's
// The name of the format of cached keys and values.
const char *format_of_cache(WeightFormats *formats, const json_t *settings);

bool is_given(const json_t *object, const char *key); // and is not null
