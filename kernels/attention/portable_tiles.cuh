// The portable path's moves of tiles: into shared memory, and from there into registers.
#pragma once

#include "heads.cuh"
#include "mma.cuh"

constexpr int THREADS = WARPGROUPS * WARPGROUP_THREADS;

// The whole block copies a tile of 16-bit rows, of which the first `present` exist.
template <int ROWS> DEVICE void copy_halves(u8 *tile, Matrix rows, int present) {
    constexpr int ROWS_PER_PASS = THREADS / PIECES_PER_ROW;
    static_assert(ROWS % ROWS_PER_PASS == 0 && ROWS_PER_PASS % 4 == 0);
    int row = threadIdx.x / PIECES_PER_ROW, byte = threadIdx.x % PIECES_PER_ROW * 16;
    // Rows that are eight apart have the same swizzle. A pass may cover only four.
    u8 *starts[2] = {tile + swizzled_offset<ROWS>(row, byte),
                     tile + swizzled_offset<ROWS>(row + 4, byte)};
    const u8 *piece = rows.row(row) + byte;
#pragma unroll
    for (int first = 0; first < ROWS; first += ROWS_PER_PASS) {
        copy_async(starts[first % 8 / 4] + first / 8 * 8 * SLAB_ROW_BYTES, piece,
                   first < present - row);
        piece += ROWS_PER_PASS * rows.row_bytes;
    }
}

// The right operands of two instructions: 16 rows from `first_row`, and the step's 32 bytes.
template <int ROWS, bool STRIPS>
DEVICE void load_operands(u32 (&b)[4], const u8 *tile, int first_row, int step) {
    u32 row = lane() % 8 + lane() / 16 * 8, half = lane() / 8 % 2 * 16;
    load_matrices(
        b, STRIPS
               ? tile + strip_offset<ROWS>(first_row, 32 * step) + strip_offset<ROWS>(row, half)
               : tile + first_row * SLAB_ROW_BYTES + swizzled_offset<ROWS>(row, 32 * step + half));
}

// The same where the rows are summed over: 16 channels from `first_channel`, of the step's 16 rows.
template <int ROWS>
DEVICE void load_transposed_operands(u32 (&b)[4], const u8 *tile, int first_channel, int step) {
    load_matrices<true>(
        b, tile + 16 * step * SLAB_ROW_BYTES +
               swizzled_offset<ROWS>(lane() % 16, 2 * first_channel + lane() / 16 * 16));
}
