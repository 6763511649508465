// The 16-bit tensors, in global memory.
#pragma once

#include "shared_memory.cuh"

using Half = HALF;

constexpr int ROW_BYTES = 2 * HEAD_DIM; // of a 16-bit query, key or value
constexpr int PIECES_PER_ROW = ROW_BYTES / 16;
constexpr int SLABS = ROW_BYTES / SLAB_ROW_BYTES, SLAB_CHANNELS = HEAD_DIM / SLABS;

// One head's 16-bit rows, each aligned to 16 bytes.
struct Matrix {
    u8 *first;
    i64 row_bytes;

    template <class Piece = u8> DEVICE Piece *row(i64 token) const {
        return reinterpret_cast<Piece *>(first + token * row_bytes);
    }

    DEVICE Matrix from(i64 token) const {
        return {row(token), row_bytes};
    }
};

// q, k, v or o as the caller has it: [batch][head][token][channel], with strides in elements.
struct Heads {
    u16 *data;
    i64 batch_stride, head_stride, token_stride;
    i64 heads;

    DEVICE Matrix head(int batch, int head) const {
        return {reinterpret_cast<u8 *>(data + batch * batch_stride + head * head_stride),
                2 * token_stride};
    }

    // Counted over the whole batch.
    DEVICE Matrix head(u32 number) const {
        return head(number / u32(heads), number % u32(heads));
    }

    DEVICE bool is_dense(int tokens) const {
        u64 head_elements = u64(u32(tokens)) * HEAD_DIM;
        return !((token_stride ^ HEAD_DIM) | (head_stride ^ head_elements) |
                 (batch_stride ^ head_elements * u32(heads)));
    }
};
