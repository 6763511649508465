// For a launch with "dependent_launch", which may start before the kernel ahead of it has ended.
// All of these are harmless in an ordinary launch, and on a GPU before sm_90.
#pragma once

#include "numbers.cuh"

// Returns once the earlier kernels in the stream have ended and their writes are visible. Each
// thread calls it before it reads or writes global memory, and before it returns. The compiler may
// move a read-only load above this, so what an earlier kernel writes is not read through __ldg or
// a const __restrict__ pointer.
DEVICE void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Once every block has called this or ended, the next dependent launch may start. It says nothing
// about this kernel's writes, so it may come at any point.
DEVICE void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// For a kernel with nothing to do before it waits. The next one then starts only once all but this
// one have ended.
DEVICE void follow_earlier_kernels() {
    wait_for_earlier_kernels();
    let_next_kernel_start();
}

// Safe before the wait even if an earlier kernel still writes that address, since writes go
// through the same L2.
DEVICE void prefetch_to_l2(const void *global) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(global)));
}
