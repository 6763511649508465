#include <stdint.h>

// TILE and UNROLL come from the spec's parameters.
void saxpy(float *restrict y, const float *restrict x, float a, int32_t n) {
    int32_t start = 0;
    for (; start + TILE <= n; start += TILE)
        for (int i = start; i < start + TILE; i += UNROLL)
            for (int j = i; j < i + UNROLL; j++)
                y[j] += a * x[j];
    for (int32_t i = start; i < n; i++)
        y[i] += a * x[i];
}
