// Copies a with its channels in the weights' order, and in rows that are aligned to 16 bytes.
#pragma once

#include "dependent_launch.cuh"
#include "schedule.cuh"

// A row for each x, and a thread for each of its channels. The padding is zero.
extern "C" __global__ __launch_bounds__(256) void gather(const Problem problem, u16 *gathered,
                                                         const u16 *a, const int *order, int k) {
    wait_for_earlier_kernels();
    let_next_kernel_start();
    int row = blockIdx.x, channel = blockIdx.y * blockDim.x + threadIdx.x;
    if (channel >= problem.pitch)
        return;
    u32 source = channel;
    if ((ACT_ORDER || ROUTED_CHANNELS) && channel < k)
        source = order[(ACT_ORDER ? i64(group_of(problem, row)) * k : 0) + channel];
    gathered[i64(row) * problem.pitch + channel] = source < k ? a[i64(row) * k + source] : 0;
}
