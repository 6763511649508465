// The first shape of the spec that the fuzzed shape lists are for.
#pragma once

#define SHAPES_MODEL                                                                               \
    "{\"n\": 1, \"head_dim\": 64, \"scale\": 0.5, \"causal\": false, \"dtype\": \"f16\", \"m\": "  \
    "1, \"k\": 1}"
