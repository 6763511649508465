// The arguments of both passes, and the packing that they and kernel.json's macros describe.
#pragma once

#include "packing.h"

#define PASS_PARAMETERS                                                                            \
    unsigned char *b, const int *order, const void *codes, const void *scales, const void *zeros,  \
        const int *g_idx, const float *table, int n, int k
#define PASS_ARGUMENTS b, order, codes, scales, zeros, g_idx, table, n, k

SCALAR Packing make_job(PASS_PARAMETERS) {
    int size = GROUP_SIZE ? GROUP_SIZE : k;
    Packing job = {
        b,
        {KIND, STEP_CHANNELS, GROUP_SIZE, ZERO_POINTS},
        (k + STEP_CHANNELS - 1) / STEP_CHANNELS,
        BF16_ACTIVATIONS,
        {SOURCE, SCALE_TYPE, codes, scales, (const unsigned *)zeros, g_idx, n, k,
         (k + size - 1) / size},
        table,
        ACT_ORDER ? order : 0,
        0,
        1,
    };
    return job;
}
