// Hopper's asynchronous copies, and the barriers that order them.
#pragma once

#include "numbers.cuh"

// Take it as a `const __grid_constant__` parameter.
struct alignas(128) TensorMap {
    u64 opaque[16];
};

DEVICE u32 shared_address(const void *pointer) {
    return u32(__cvta_generic_to_shared(pointer));
}

// An mbarrier in shared memory. A phase ends when all arrivals and all expected bytes are in.
struct Barrier {
    u64 state;

    DEVICE void init(int arrivals) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                     "r"(arrivals));
    }

    DEVICE void arrive_expecting(int bytes) {
        asm volatile(
            "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
            "r"(bytes)
            : "memory");
    }

    // One arrival for the whole warp, after all of its lanes got here.
    DEVICE void arrive_as_warp() {
        __syncwarp();
        if (threadIdx.x % 32 == 0)
            asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this))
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

// Coordinates are innermost first. What lies outside the tensor loads as zero, and is not stored.
DEVICE void tma_load(void *tile, const TensorMap &map, int x, int y, int z, Barrier &loaded) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(shared_address(tile)),
                 "l"(&map), "r"(x), "r"(y), "r"(z), "r"(shared_address(&loaded))
                 : "memory");
}

DEVICE void bulk_load(void *tile, const void *source, int bytes, Barrier &loaded) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1], %2, [%3];" ::"r"(shared_address(tile)),
                 "l"(source), "r"(bytes), "r"(shared_address(&loaded))
                 : "memory");
}

DEVICE void tma_store(const TensorMap &map, int x, int y, int z, const void *tile) {
    asm volatile(
        "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];" ::"l"(
            &map),
        "r"(x), "r"(y), "r"(z), "r"(shared_address(tile))
        : "memory");
}

// Returns once this thread's stores no longer need their shared memory.
DEVICE void tma_store_wait() {
    asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;" ::: "memory");
}

// The 128-byte swizzle keeps a tile as slabs whose rows are this wide, each 1024-byte aligned.
constexpr int SLAB_ROW_BYTES = 128;

// Where that swizzle puts a byte of a row within its slab.
DEVICE int swizzled_offset(int row, int byte) {
    return row * SLAB_ROW_BYTES + (byte ^ row % 8 * 16);
}
