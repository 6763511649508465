// Brings a block's first tokens into the L2 cache while the kernels ahead end. They may still write
// the lengths and the table, so what is read of those is only a guess, and is kept within bounds.
#pragma once

#include "schedule.cuh"

// From L2, so that no stale line stays in L1.
DEVICE u32 peek(const int *address) {
    u32 value;
    asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(address));
    return value;
}

DEVICE void prefetch_tokens(const Problem &problem, const Piece &piece, int kv_head) {
    using L = Layout<tuned::format>;
    constexpr int FETCHED_BYTES = 64;
    const Pool &pool = L::NARROW ? problem.narrow : problem.wide;
    const int *table = pool.table + i64(piece.request) * problem.table_width;
    Strides strides = {problem.page_stride, problem.head_stride, TOKEN_STRIDE};
    Request request(problem, piece.request,
                    min(peek(problem.lengths + piece.request), u32(problem.table_width) * PAGE));
    int2 range = piece.range(request.count<L::NARROW>(problem));
    int tokens = min((range.y - range.x) * SLICE, problem.prefetched_tokens);
#pragma unroll 2
    for (int i = threadIdx.x; i < tokens; i += THREADS) {
        u32 token = request.position<L::NARROW>(problem, kv_head, range.x + i / SLICE) + i % SLICE;
        int page = min(peek(table + token / PAGE), u32(problem.pool_pages - 1));
        u64 row = u64(strides.row(page, kv_head, token % PAGE)) * L::BITS / 8;
#pragma unroll
        for (int byte = 0; byte < L::ROW_BYTES; byte += FETCHED_BYTES) {
            prefetch_to_l2(pool.k + row + byte);
            prefetch_to_l2(pool.v + row + byte);
        }
    }
}
