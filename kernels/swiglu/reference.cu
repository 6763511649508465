// SwiGLU and GeGLU in FP64 from the definition, with one block for each row.
#include "plain_numbers.cuh"

__device__ double silu(double x) {
    return x / (1 + exp(-x));
}

__device__ double gelu(double x) {
    return x / 2 * (1 + tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)));
}

__device__ double gelu_erf(double x) {
    return x / 2 * (1 + erf(x / sqrt(2.0)));
}

extern "C" __global__ void swiglu_reference(float *y, const HALF *gate, const HALF *up,
                                            long long columns) {
    long long start = blockIdx.x * columns;
    const HALF *gates = gate + (PACKED ? 2 * start : start),
               *ups = PACKED ? gates + columns : up + start;
    for (long long i = threadIdx.x; i < columns; i += blockDim.x)
        y[start + i] = ACTIVATION(gates[i]) * ups[i];
}
