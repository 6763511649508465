// Makes FP8 copies of 16-bit operands. A block takes a square of 128 rows and 128 channels.
#pragma once

#include "layout.cuh"

constexpr int QUANTISING_THREADS = 256;

// A thread has eight channels in each of PASSES rows.
struct Square {
    static constexpr int ROW_LANES = SCALE_BLOCK / 8, PASS_ROWS = QUANTISING_THREADS / ROW_LANES;
    static constexpr int PASSES = SCALE_BLOCK / PASS_ROWS;
    int rows, k;
    uint4 halves[PASSES];

    DEVICE int row(int pass) const {
        return blockIdx.x / ceil_div(k, SCALE_BLOCK) * SCALE_BLOCK + pass * PASS_ROWS +
               threadIdx.x / ROW_LANES;
    }

    DEVICE int channel() const {
        return blockIdx.x % ceil_div(k, SCALE_BLOCK) * SCALE_BLOCK + threadIdx.x % ROW_LANES * 8;
    }

    DEVICE void load(const u16 *matrix) {
#pragma unroll
        for (int pass = 0; pass < PASSES; pass++) {
            const u16 *from = matrix + u64(row(pass)) * k + channel();
            int count = row(pass) < rows ? k - channel() : 0;
            auto pair = [&](int i) {
                return (i < count ? from[i] : 0U) | (i + 1 < count ? from[i + 1] : 0U) << 16;
            };
            if (PADDED)
                halves[pass] = {pair(0), pair(2), pair(4), pair(6)};
            else
                halves[pass] = count > 0 ? __ldcs((const uint4 *)from) : uint4{};
        }
    }

    DEVICE float4 four(int pass, int which) const {
        uint4 all = halves[pass];
        return unpack_four<Half>(which ? uint2{all.z, all.w} : uint2{all.x, all.y});
    }

    DEVICE float largest(int pass) const {
        return fmaxf(largest_magnitude(four(pass, 0)), largest_magnitude(four(pass, 1)));
    }

    // The copy's rows are padded with zeros to a multiple of 16 channels.
    DEVICE void store(u8 *copy, int pass, float scale) const {
        int pitch = ceil_div(k, 16) * 16;
        float inverse = reciprocal(scale);
        if (row(pass) < rows && channel() < pitch)
            *(uint2 *)(copy + u64(row(pass)) * pitch + channel()) = {
                to_e4m3x4(four(pass, 0) * inverse), to_e4m3x4(four(pass, 1) * inverse)};
    }
};

// Gives every lane one warp's value, or zero.
DEVICE float gather_warps(float value) {
    __shared__ float values[QUANTISING_THREADS / 32];
    if (lane() == 0)
        values[threadIdx.x / 32] = value;
    __syncthreads();
    return lane() < QUANTISING_THREADS / 32 ? values[lane()] : 0;
}

// One scale for each row of a square. `energies` gets each square's sum of squares.
extern "C" __global__
__launch_bounds__(QUANTISING_THREADS) void quantise_rows(u8 *a8, float *scales, float *energies,
                                                         const u16 *a, int m, int k) {
    Square square = {m, k};
    square.load(a);
    float energy = 0;
#pragma unroll
    for (int pass = 0; pass < Square::PASSES; pass++) {
        float scale = scale_for(lanes_max<Square::ROW_LANES>(square.largest(pass)), LARGEST_E4M3);
        square.store(a8, pass, scale);
        if (lane() % Square::ROW_LANES == 0 && square.row(pass) < m)
            scales[u64(square.channel() / SCALE_BLOCK) * scale_pitch(m) + square.row(pass)] = scale;
        for (int which = 0; which < 2; which++)
            energy += dot(square.four(pass, which), square.four(pass, which));
    }
    energy = lanes_sum<32>(gather_warps(lanes_sum<32>(energy)));
    if (threadIdx.x == 0)
        energies[blockIdx.x] = energy;
}

// One scale for each square. The grid's second dimension counts the matrices.
extern "C" __global__ __launch_bounds__(QUANTISING_THREADS) void quantise_squares(u8 *b8,
                                                                                  float *scales,
                                                                                  const u16 *b,
                                                                                  int n, int k) {
    u64 rows_before = u64(blockIdx.y) * n;
    Square square = {n, k};
    square.load(b + rows_before * k);
    float largest = 0;
#pragma unroll
    for (int pass = 0; pass < Square::PASSES; pass++)
        largest = fmaxf(largest, square.largest(pass));
    float scale = scale_for(lanes_max<32>(gather_warps(lanes_max<32>(largest))), LARGEST_E4M3);
#pragma unroll
    for (int pass = 0; pass < Square::PASSES; pass++)
        square.store(b8 + rows_before * ceil_div(k, 16) * 16, pass, scale);
    if (threadIdx.x == 0)
        scales[blockIdx.y * gridDim.x + blockIdx.x] = scale;
}
