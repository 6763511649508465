// product.cuh on sm_80 and later. All warps load, through cp.async, and multiply by mma.sync. The
// stages and the sums lie as on Hopper. Loads do not run ahead into the next tile, so an SM needs a
// second block to keep it busy meanwhile.
#pragma once

#include "mma.cuh"
#include "product_tile.cuh"

constexpr int THREADS = WARPGROUP_THREADS * WARPGROUPS;

using Stage = Slab[SLABS];
static_assert(STAGES * sizeof(Stage) <= SHARED_BYTES, "the spec's shared_bytes is too small");

struct Multiplier {
    static constexpr bool COMPUTES = true;
    Stage *stages;

    // A slab is ROWS lines of 128 bytes. In a TRANSPOSED one, each 64 lines are a square.
    template <int ROWS, bool TRANSPOSED>
    static DEVICE void load_slab(u8 *into, const Panel<TRANSPOSED> &panel, int channel) {
        const View &view = panel.matrix.view;
        channel += panel.first_channel;
        int own_line = threadIdx.x / 8, element = threadIdx.x % 8 * 8;
#pragma unroll
        for (int first = 0; first < ROWS; first += THREADS / 8) {
            int row = (TRANSPOSED ? channel + first % SLAB_CHANNELS : panel.row + first) + own_line;
            int column =
                (TRANSPOSED ? panel.row + first / SLAB_CHANNELS * SLAB_CHANNELS : channel) +
                element;
            bool is_inside = row < view.rows && column < view.columns;
            copy_async(into + first * SLAB_ROW_BYTES + swizzled_offset<ROWS>(own_line, 2 * element),
                       view.start + (is_inside ? row * view.stride + column : 0), is_inside);
        }
    }

    // Four squares of 8 by 8. This lane points into the one at this row and channel.
    template <bool TRANSPOSED>
    static DEVICE void load_squares(u32 *four, const u8 *slab, int row, int channel) {
        u32 line = (TRANSPOSED ? channel : row) + lane() % 8, element = TRANSPOSED ? row : channel;
        load_matrices<TRANSPOSED>(four, slab + swizzled_offset<SLAB_CHANNELS>(line, 2 * element));
    }

    template <bool A_TRANSPOSED, bool B_TRANSPOSED>
    static DEVICE void multiply_channels(TileSums &sums, const Slab &slab, int channel) {
        int near = lane() / 8 % 2 * 8, far = lane() / 16 * 8;
        u32 of_a[SLICES][4];
#pragma unroll
        for (int slice = 0; slice < SLICES; slice++)
            load_squares<A_TRANSPOSED>(of_a[slice], slab.a, TileSums::warp_row(slice) + near,
                                       channel + far);
#pragma unroll
        for (int column = 0; column < TILE_N; column += 16) {
            u32 of_b[4];
            load_squares<B_TRANSPOSED>(of_b, slab.b, column + far, channel + near);
#pragma unroll
            for (int slice = 0; slice < SLICES; slice++) {
                mma_half<Half>(sums.words[slice] + column / 2, of_a[slice], of_b);
                mma_half<Half>(sums.words[slice] + column / 2 + 4, of_a[slice], of_b + 2);
            }
        }
    }

    // sums = a bᵀ over `depth` channels.
    template <bool A_TRANSPOSED, bool B_TRANSPOSED>
    DEVICE void multiply(TileSums &sums, Panel<A_TRANSPOSED> a, Panel<B_TRANSPOSED> b, int depth) {
        int steps = ceil_div(depth, TILE_K);
        auto load = [&](int step) {
#pragma unroll
            for (int i = 0; i < SLABS && step < steps; i++) {
                Slab &slab = stages[step % STAGES][i];
                load_slab<TILE_M>(slab.a, a, step * TILE_K + i * SLAB_CHANNELS);
                load_slab<TILE_N>(slab.b, b, step * TILE_K + i * SLAB_CHANNELS);
            }
            copy_commit();
        };
        sums = {};
        __syncthreads(); // all warps have finished the last tile's stages
#pragma unroll 1
        for (int step = 0; step < STAGES - 1; step++)
            load(step);
#pragma unroll 1
        for (int step = 0; step < steps; step++) {
            copy_wait<STAGES - 2>();
            __syncthreads();
#pragma unroll
            for (int channel = 0; channel < TILE_K; channel += INSTRUCTION_CHANNELS) {
                multiply_channels<A_TRANSPOSED, B_TRANSPOSED>(
                    sums, stages[step % STAGES][channel / SLAB_CHANNELS], channel % SLAB_CHANNELS);
                if (channel == 0) // so that the tensor cores work while the copies are issued
                    load(step + STAGES - 1);
            }
        }
    }
};

template <class Work> DEVICE void run_pipeline(Work work) {
    extern __shared__ __align__(1024) u8 memory[];
    wait_for_earlier_kernels();
    let_next_kernel_start();
    Multiplier multiplier = {(Stage *)memory};
    work(multiplier);
}
