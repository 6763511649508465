#include <stdint.h>

void saxpy_reference(float *y, const float *x, float a, int32_t n) {
    for (int32_t i = 0; i < n; i++)
        y[i] = (float)((double)a * x[i] + y[i]);
}
