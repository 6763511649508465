// SwiGLU in FP64 from the definition, with one block for each row.
#include "plain_numbers.cuh"

extern "C" __global__ void swiglu_reference(float *y, const HALF *gate, const HALF *up,
                                            long long columns) {
    long long start = blockIdx.x * columns;
    const HALF *gates = gate + (PACKED ? 2 * start : start),
               *ups = PACKED ? gates + columns : up + start;
    for (long long i = threadIdx.x; i < columns; i += blockDim.x)
        y[start + i] = gates[i] / (1 + exp(-double(gates[i]))) * ups[i];
}
