// Layer normalisation in FP64 from the definition, with one warp for each row.
#include "plain_numbers.cuh"

extern "C" __global__ void layernorm_reference(float *y, const HALF *x, const HALF *weight,
                                               const HALF *bias, long long columns,
                                               double epsilon) {
    long long start = blockIdx.x * columns;
    double sum = 0, squares = 0;
    for (long long i = threadIdx.x; i < columns; i += 32)
        sum += x[start + i];
    double mean = warp_sum(sum) / columns;
    for (long long i = threadIdx.x; i < columns; i += 32)
        squares += (x[start + i] - mean) * (x[start + i] - mean);
    double deviation = sqrt(warp_sum(squares) / columns + epsilon);
    for (long long i = threadIdx.x; i < columns; i += 32)
        y[start + i] = (x[start + i] - mean) / deviation * weight[i] + bias[i];
}
