// RMSNorm of a's rows, rounded to 16 bits. The thin path can do it in each block, into shared
// memory. Otherwise normalise_rows does it first, into scratch memory.
#pragma once

#include "dependent_launch.cuh"
#include "layout.cuh"
#include "vectors.cuh"

using Eight = Halves<Half, 8>;

struct Norm {
    const u16 *weight;
    int k;
    float epsilon;

    // Zeros follow the row's end.
    DEVICE Eight eight_of(const u16 *row, int vector) const {
        if (!PADDED)
            return load<Eight>(row + 8 * vector);
        return Eight::of(
            [&](int i) { return 8 * vector + i < k ? Half::unpack(row[8 * vector + i]).x : 0; });
    }

    // All of a block's BLOCK_WARPS warps call it, for at most ROWS rows. `pitch` counts vectors.
    template <int BLOCK_WARPS, int ROWS>
    DEVICE void apply(Eight *into, int pitch, const u16 *from, int rows) const {
        constexpr int TEAM = ceil_div(BLOCK_WARPS, ROWS); // the warps of one row
        __shared__ float squares[ROWS][TEAM];
        int warp = threadIdx.x / 32, member = threadIdx.x % (32 * TEAM), vectors = ceil_div(k, 8);

        for (int row = warp / TEAM; row < rows; row += BLOCK_WARPS / TEAM) {
            float sum = 0;
#pragma unroll 4
            for (int vector = member; vector < vectors; vector += 32 * TEAM) {
                Eight x = eight_of(from + u64(row) * k, vector);
#pragma unroll
                for (int i = 0; i < 8; i++)
                    sum += x[i] * x[i];
            }
            sum = lanes_sum<32>(sum);
            if (lane() == 0)
                squares[row][warp % TEAM] = sum;
        }
        __syncthreads();

        for (int row = warp / TEAM; row < rows; row += BLOCK_WARPS / TEAM) {
            float sum = 0;
            for (float part : squares[row])
                sum += part;
            float factor = rsqrtf(sum / k + epsilon);
#pragma unroll 2
            for (int vector = member; vector < vectors; vector += 32 * TEAM) {
                Eight x = eight_of(from + u64(row) * k, vector), gain = eight_of(weight, vector);
                into[row * pitch + vector] = Eight::of(
                    [&](int i) { return x[i] * factor * (ADD_ONE ? 1 + gain[i] : gain[i]); });
            }
        }
    }
};

#if !FUSED_NORM
// A block for each row. It also pads the rows, as pad_rows would.
extern "C" __global__ __launch_bounds__(256) void normalise_rows(Eight *normalised, const u16 *a,
                                                                 const u16 *weight, int k,
                                                                 float epsilon) {
    let_next_kernel_start();
    wait_for_earlier_kernels();
    u64 row = blockIdx.x;
    Norm{weight, k, epsilon}.apply<8, 1>(normalised + row * ceil_div(k, 8), 0, a + row * k, 1);
}
#endif
