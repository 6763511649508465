// How tiles lie in shared memory, on every architecture.
#pragma once

#include "numbers.cuh"

DEVICE u32 shared_address(const void *pointer) {
    return u32(__cvta_generic_to_shared(pointer));
}

// A place in a ring of buffers, with the parity of the lap.
template <int SIZE> struct RingPosition {
    u32 slot = 0, parity = 0;

    DEVICE void advance() {
        if (++slot == SIZE) {
            slot = 0;
            parity ^= 1;
        }
    }
};

// The 128-byte swizzle keeps a tile as slabs whose rows are this wide, each 1024-byte aligned.
constexpr int SLAB_ROW_BYTES = 128;

// Where that swizzle puts a byte of a row, in a tile of ROWS rows.
template <int ROWS> DEVICE u32 swizzled_offset(u32 row, u32 byte) {
    return (byte / SLAB_ROW_BYTES * ROWS + row) * SLAB_ROW_BYTES +
           (byte % SLAB_ROW_BYTES ^ row % 8 * 16);
}

// With no swizzle a tile is kept as strips, each of which has 16 bytes of every row.
constexpr int STRIP_BYTES = 16;

template <int ROWS> DEVICE u32 strip_offset(u32 row, u32 byte) {
    return (byte / STRIP_BYTES * ROWS + row) * STRIP_BYTES + byte % STRIP_BYTES;
}

// Loads four matrices of 8 rows of 16 bytes. Lane 8m + r points to row r of matrix m.
template <bool TRANSPOSED = false> DEVICE void load_matrices(u32 *four, const void *row) {
    if constexpr (TRANSPOSED)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(four[0]), "=r"(four[1]), "=r"(four[2]), "=r"(four[3])
                     : "r"(shared_address(row))
                     : "memory");
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(four[0]), "=r"(four[1]), "=r"(four[2]), "=r"(four[3])
                     : "r"(shared_address(row))
                     : "memory");
}
