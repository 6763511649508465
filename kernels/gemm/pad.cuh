// Both paths load 16 aligned bytes at a time. Rows of any other length are first copied, with zeros
// after them.
#pragma once

#include "numbers.cuh"

// A block for each row.
extern "C" __global__ __launch_bounds__(256) void pad_rows(u32 *padded, const u8 *rows,
                                                           int row_bytes) {
    int words = ceil_div(row_bytes, 16) * 4;
    const u8 *row = rows + u64(blockIdx.x) * row_bytes;
    for (int word = threadIdx.x; word < words; word += blockDim.x) {
        u32 bits = 0;
#pragma unroll
        for (int i = 0; i < 4; i++)
            bits |= (4 * word + i < row_bytes ? row[4 * word + i] : 0U) << 8 * i;
        padded[u64(blockIdx.x) * words + word] = bits;
    }
}
