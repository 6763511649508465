// RMS normalisation in FP64 from the definition, with one warp for each row.
#include "plain_numbers.cuh"

// For magnitudes up to 448. A binade has eight steps, and those under 2^-6 are as wide as its own.
__device__ unsigned char nearest_e4m3(double value) {
    int exponent = ilogb(fmax(fabs(value), 0x1p-6));
    int steps = int(rint(ldexp(fabs(value), 3 - exponent)));
    return (value < 0 ? 128 : 0) + 8 * (exponent + 6) + steps;
}

extern "C" __global__ void rmsnorm_reference(void *y, float *scales, HALF *residual_stream,
                                             const HALF *x, const HALF *weight, long long columns,
                                             double epsilon) {
    long long start = blockIdx.x * columns;
    const HALF *input = (RESIDUAL ? residual_stream : x) + start;
    double squares = 0, largest = 0;
    for (long long i = threadIdx.x; i < columns; i += 32) {
        if (RESIDUAL)
            residual_stream[start + i] = HALF(residual_stream[start + i] + x[start + i]);
        squares += double(input[i]) * input[i];
    }
    double root = sqrt(warp_sum(squares) / columns + epsilon);
    auto normalised = [&](long long i) { return input[i] / root * (ADD_ONE + double(weight[i])); };
    for (long long i = threadIdx.x; i < columns; i += 32)
        largest = fmax(largest, fabs(normalised(i)));
    double scale = fmax(warp_max(largest), 1e-8) / 448;

    if (FP8_OUTPUT && threadIdx.x == 0)
        scales[blockIdx.x] = scale;
    for (long long i = threadIdx.x; i < columns; i += 32) {
        if (FP8_OUTPUT)
            static_cast<unsigned char *>(y)[start + i] = nearest_e4m3(normalised(i) / scale);
        else
            static_cast<float *>(y)[start + i] = normalised(i);
    }
}
