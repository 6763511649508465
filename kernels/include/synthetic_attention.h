// Synthetic structure for attention's queries and keys, in C and CUDA. On plain Gaussian inputs
// every key matters alike and routing has nothing to choose; language models attend mostly to
// nearby tokens and to the first one. This imitates those two habits, and is not real activations.
#pragma once

#ifdef __CUDACC__
#define SYNTHETIC static __device__
#else
#include <math.h>
#define SYNTHETIC static
#endif

// Reshapes one standard normal element of a query or a key. Both effects add as much to a scaled
// score at any head dim.
SYNTHETIC float synthetic_element(float noise, int position, int channel, int head_dim,
                                  int is_key) {
    float size = sqrtf((float)head_dim / 128);
    // A shared wave of many frequencies: its dot product with itself falls off with distance.
    if (channel < head_dim / 2) {
        float frequency = powf(10000, -(float)(channel / 2) / (float)(head_dim / 4 - 1));
        float angle = (float)position * frequency;
        return noise + 1.8f / sqrtf(size) * (channel % 2 ? sinf(angle) : cosf(angle));
    }
    // One channel that every query has, and of the keys only the first.
    if (channel == head_dim - 1)
        return is_key ? (position == 0 ? 20 * size : noise) : 6;
    return noise;
}
