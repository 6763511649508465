// The gradients of attention. One run is:
//
//   prepare              always     each query's statistics, and empty sums for grad_q
//   attention_backward   always     a block holds a tile of keys, and visits their queries
//   finish_queries       always     the sums -> grad_q
//   finish_keys          IS_SPLIT   the splits' shares -> grad_k and grad_v
//
// config.cuh declares the tunables. hopper.cuh and portable.cuh each sketch their pipeline.
#include "config.cuh"
#include "passes.cuh"

// Each path defines `differentiate`, its block's size, and how a MATRIX of 16-bit rows is passed.
#if HOPPER
#include "hopper.cuh"
#else
#include "portable.cuh"
#endif

extern "C" __global__
__launch_bounds__(THREADS, 1) void attention_backward(MATRIX q, MATRIX k, MATRIX v, MATRIX grad_o,
                                                      const __grid_constant__ Problem problem) {
    differentiate(problem, q, k, v, grad_o);
}
