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

enum { SYNTHETIC_FREQUENCIES = 32, SYNTHETIC_SINK_CHANNEL = 127 };

// Reshapes one standard normal element of a query or a key.
SYNTHETIC float synthetic_element(float noise, int position, int channel, int is_key) {
    // A shared wave of many frequencies: its dot product with itself falls off with distance.
    if (channel < 2 * SYNTHETIC_FREQUENCIES) {
        float frequency = powf(10000, -(float)(channel / 2) / (SYNTHETIC_FREQUENCIES - 1));
        float angle = (float)position * frequency;
        return noise + 1.8f * (channel % 2 ? sinf(angle) : cosf(angle));
    }
    // One channel that every query has, and of the keys only the first.
    if (channel == SYNTHETIC_SINK_CHANNEL)
        return is_key ? (position == 0 ? 20 : noise) : 6;
    return noise;
}
