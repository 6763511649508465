// Layer normalisation, which also keeps what its backward pass needs.
#include <math.h>

void layernorm(float *y, float *inverse_deviations, const float *x, const float *weight,
               const float *bias, float epsilon, int rows, int columns) {
    for (int row = 0; row < rows; row++) {
        const float *values = x + row * columns;
        float sums[LANES] = {0};
        for (int i = 0; i < columns; i++)
            sums[i % LANES] += values[i];
        float mean = 0;
        for (int lane = 0; lane < LANES; lane++)
            mean += sums[lane] / (float)columns;
        float squares = 0;
        for (int i = 0; i < columns; i++)
            squares += (values[i] - mean) * (values[i] - mean);
        float factor = 1 / sqrtf(squares / (float)columns + epsilon);
        inverse_deviations[row] = factor;
        for (int i = 0; i < columns; i++)
            y[row * columns + i] = (values[i] - mean) * factor * weight[i] + bias[i];
    }
}
