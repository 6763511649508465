// Hopper's asynchronous copies, and the barriers that order them.
#pragma once

#include "shared_memory.cuh"

// Take it as a `const __grid_constant__` parameter.
struct alignas(128) TensorMap {
    u64 opaque[16];
};

// True in one lane of a converged warp, always the same one.
DEVICE bool elected() {
    u32 chosen;
    asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.u32 %0, 1, 0, one; }"
                 : "=r"(chosen));
    return chosen;
}

// An mbarrier in shared memory. A phase ends when all arrivals and all expected bytes are in.
struct Barrier {
    u64 state;

    DEVICE void init(int arrivals) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                     "r"(arrivals));
    }

    DEVICE void arrive() {
        asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this))
                     : "memory");
    }

    DEVICE void arrive_expecting(int bytes) {
        asm volatile(
            "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
            "r"(bytes)
            : "memory");
    }

    // One arrival for the whole warp, after all of its lanes got here, at this barrier in each of a
    // cluster's BLOCKS blocks.
    template <int BLOCKS = 1> DEVICE void arrive_as_warp() {
        __syncwarp();
        if (BLOCKS == 1 && lane() == 0)
            arrive();
        if (BLOCKS > 1 && lane() < BLOCKS)
            asm volatile(
                "{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1;\n"
                "  mbarrier.arrive.shared::cluster.b64 _, [there]; }" ::"r"(shared_address(this)),
                "r"(lane())
                : "memory");
    }

    // Waits for the phase of this parity to end. A new barrier passes a wait for parity 1.
    DEVICE void wait(u32 parity) {
        asm volatile("{ .reg .pred ended;\n"
                     "  again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
                     "  @!ended bra again; }" ::"r"(shared_address(this)),
                     "r"(parity)
                     : "memory");
    }
};

// A barrier for all threads of a cluster of BLOCKS blocks.
template <int BLOCKS> DEVICE void cluster_sync() {
    if constexpr (BLOCKS > 1)
        asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    else
        __syncthreads();
}

// A `cluster_sync` that orders only the setting up of mbarriers, and so needs no costly fence.
template <int BLOCKS> DEVICE void publish_barriers() {
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    if constexpr (BLOCKS > 1)
        asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
    else
        __syncthreads();
}

// The numbered barriers. `threads` counts those that wait and those that only arrive.
DEVICE void named_barrier_wait(int number, int threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

DEVICE void named_barrier_arrive(int number, int threads) {
    asm volatile("bar.arrive %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

// Shows this thread's writes to shared memory to the copy engine and the tensor cores.
DEVICE void fence_for_async_readers() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

DEVICE void prefetch_map(const TensorMap &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// How the L2 cache treats what passes through it: what is `streamed` is the first to go.
DEVICE u64 cache_policy(bool streamed) {
    u64 policy;
    if (streamed)
        asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
    else
        asm("createpolicy.fractional.L2::evict_normal.b64 %0, 1.0;" : "=l"(policy));
    return policy;
}

// A load reaches the same place, and the same barrier, in each of a cluster's BLOCKS blocks.
// Coordinates are innermost first. What lies outside the tensor loads as zero, and is not stored.
template <int BLOCKS = 1>
DEVICE void tma_load(void *tile, const TensorMap &map, int4 at, Barrier &loaded) {
    if constexpr (BLOCKS > 1)
        asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".multicast::cluster [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(
                         shared_address(tile)),
                     "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w),
                     "r"(shared_address(&loaded)), "h"(short((1 << BLOCKS) - 1))
                     : "memory");
    else
        asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(shared_address(tile)),
                     "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w),
                     "r"(shared_address(&loaded))
                     : "memory");
}

// Brings a box of a matrix into the L2 cache.
DEVICE void tma_prefetch(const TensorMap &map, int x, int y) {
    asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];" ::"l"(&map), "r"(x),
                 "r"(y));
}

// From a matrix. If MULTICAST, it reaches the blocks of the cluster whose bits are in `blocks`.
template <bool MULTICAST>
DEVICE void tma_load(void *tile, const TensorMap &map, int x, int y, Barrier &loaded, u64 policy,
                     short blocks) {
    if constexpr (MULTICAST)
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5, %6;" ::"r"(
                         shared_address(tile)),
                     "l"(&map), "r"(x), "r"(y), "r"(shared_address(&loaded)), "h"(blocks),
                     "l"(policy)
                     : "memory");
    else
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".L2::cache_hint [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(shared_address(tile)),
                     "l"(&map), "r"(x), "r"(y), "r"(shared_address(&loaded)), "l"(policy)
                     : "memory");
}

template <int BLOCKS = 1>
DEVICE void bulk_load(void *tile, const void *source, int bytes, Barrier &loaded) {
    if constexpr (BLOCKS > 1)
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                     ".multicast::cluster [%0], [%1], %2, [%3], %4;" ::"r"(shared_address(tile)),
                     "l"(source), "r"(bytes), "r"(shared_address(&loaded)),
                     "h"(short((1 << BLOCKS) - 1))
                     : "memory");
    else
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1], %2, [%3];" ::"r"(shared_address(tile)),
                     "l"(source), "r"(bytes), "r"(shared_address(&loaded))
                     : "memory");
}

DEVICE void tma_store(const TensorMap &map, int4 at, const void *tile) {
    asm volatile(
        "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];" ::"l"(
            &map),
        "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(shared_address(tile))
        : "memory");
}

DEVICE void tma_store(const TensorMap &map, int x, int y, const void *tile, u64 policy) {
    asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group.L2::cache_hint"
                 " [%0, {%1, %2}], [%3], %4;" ::"l"(&map),
                 "r"(x), "r"(y), "r"(shared_address(tile)), "l"(policy)
                 : "memory");
}

// Makes a group of this thread's stores since the last.
DEVICE void tma_store_commit() {
    asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

// Returns once only this thread's latest PENDING groups still need their shared memory.
template <int PENDING> DEVICE void tma_store_wait() {
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

// The reverse of `load_matrices`.
template <bool TRANSPOSED = false> DEVICE void store_matrices(void *row, const u32 *four) {
    if constexpr (TRANSPOSED)
        asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                         shared_address(row)),
                     "r"(four[0]), "r"(four[1]), "r"(four[2]), "r"(four[3])
                     : "memory");
    else
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                         shared_address(row)),
                     "r"(four[0]), "r"(four[1]), "r"(four[2]), "r"(four[3])
                     : "memory");
}
