// A checkpoint's matrix -> quantised_gemm's layout. Each launch has a thread for each index.
#include "job.h"

DEVICE i64 thread_index() {
    return i64(blockIdx.x) * THREADS + threadIdx.x;
}

extern "C" __global__ void sort_channels(int *order, const int *g_idx, int k) {
    if (int channel = thread_index(); channel < k)
        order[sorted_place(g_idx, k, channel)] = channel;
}

extern "C" __global__ void pack_scales(PASS_PARAMETERS) {
    Packing job = make_job(PASS_ARGUMENTS);
    pack_group(&job, thread_index());
}

extern "C" __global__ void pack_codes(PASS_PARAMETERS) {
    Packing job = make_job(PASS_ARGUMENTS);
    pack_word(&job, thread_index());
}
