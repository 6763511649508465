// Rotary position embedding in FP64 from the definition, with one block for each token.
#include "plain_numbers.cuh"

extern "C" __global__ void rope_reference(HALF *x, const long long *positions, const float *cos_sin,
                                          int heads, int head_dim, int rotary_dim) {
    int pairs = rotary_dim / 2;
    const float *cosines = cos_sin + positions[blockIdx.x] * rotary_dim, *sines = cosines + pairs;
    for (long long head = 0; head < heads; head++) {
        HALF *channels = x + (blockIdx.x * (long long)heads + head) * head_dim;
        for (int pair = threadIdx.x; pair < pairs; pair += blockDim.x) {
            int first = INTERLEAVED ? 2 * pair : pair, second = first + (INTERLEAVED ? 1 : pairs);
            double real = channels[first], imaginary = channels[second];
            channels[first] = HALF(real * cosines[pair] - imaginary * sines[pair]);
            channels[second] = HALF(real * sines[pair] + imaginary * cosines[pair]);
        }
    }
}
