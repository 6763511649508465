// The asynchronous copies and matrix instructions of sm_80 and later. One warp multiplies 16 rows
// by 8 columns, and its registers lie as those of one warp in wgmma.cuh.
#pragma once

#include "shared_memory.cuh"

// Copies 16 bytes, or zeros if the source is not `valid`.
DEVICE void copy_async(void *shared, const void *global, bool valid = true) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)),
                 "l"(global), "r"(valid ? 16 : 0)
                 : "memory");
}

DEVICE void copy_commit() {
    asm volatile("cp.async.commit_group;" ::: "memory");
}

// Waits until only this thread's latest PENDING groups are unfinished.
template <int PENDING> DEVICE void copy_wait() {
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

// Each adds a b to d, over 32 bytes of the summed dimension; d and a are four registers, b two.
#define MMA(kind)                                                                                  \
    asm volatile("mma.sync.aligned." kind " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"         \
                 " {%0, %1, %2, %3};"                                                              \
                 : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])                                  \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

template <class Half> DEVICE void mma_half(u32 *d, const u32 *a, const u32 *b) {
    if constexpr (Half::IS_BF16)
        MMA("m16n8k16.row.col.f32.bf16.bf16.f32");
    else
        MMA("m16n8k16.row.col.f32.f16.f16.f32");
}

DEVICE void mma_i8(u32 *d, const u32 *a, const u32 *b) {
    MMA("m16n8k32.row.col.s32.s8.s8.s32");
}

// Needs sm_89.
DEVICE void mma_e4m3(u32 *d, const u32 *a, const u32 *b) {
    MMA("m16n8k32.row.col.f32.e4m3.e4m3.f32");
}
