// How a slice of 64 rows lies in a warpgroup's registers, on both paths.
#pragma once

#include "shared_memory.cuh"

// A thread's first row in its slice. Its second is 8 further on.
DEVICE u32 own_row() {
    return threadIdx.x / 32 % 4 * 16 + lane() / 4;
}

// Accumulator i belongs to the first or the second of a thread's two rows.
DEVICE constexpr int row_of(int i) {
    return i / 2 % 2;
}

// Its column, counted from the thread's first.
DEVICE constexpr int column_of(int i) {
    return i / 4 * 8 + i % 2;
}

// The n-th accumulator of a row.
DEVICE constexpr int in_row(int row, int n) {
    return n / 2 * 4 + 2 * row + n % 2;
}

// One bit for each of a row's accumulators whose column_of is less than this. Testing bits takes
// far fewer instructions than comparing columns.
template <int COLUMNS> DEVICE u64 columns_before(int column) {
    column = max(0, min(column, COLUMNS));
    return (1ULL << (column / 8 * 2 + min(column % 8, 2))) - 1;
}

// Four registers of a left operand: 32 bytes of each of the warp's rows, in a swizzled tile of ROWS
// rows of which `slice` points to the warpgroup's first.
template <int ROWS = WARPGROUP_ROWS>
DEVICE void load_left_operand(u32 *four, const u8 *slice, int step) {
    load_matrices(four, slice + swizzled_offset<ROWS>(threadIdx.x / 32 % 4 * 16 + lane() % 16,
                                                      32 * step + lane() / 16 * 16));
}
