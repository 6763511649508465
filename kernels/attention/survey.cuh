// Finds the tiles that can be skipped, for masks that leave gaps between a stripe's first and last
// key. The attention kernel works that out by itself for the others.
#pragma once

#include "layout.cuh"
#include "mask.cuh"

// The grid is key tiles by stripes by the survey's heads, over the whole batch.
extern "C" __global__ void survey_mask(Visibility *survey, MASK_PARAMETERS, int heads,
                                       int mask_heads, ModInputs inputs) {
    Mask mask = {MASK_ARGUMENTS};
    int batch = blockIdx.z / mask_heads, head = blockIdx.z % mask_heads;
    int first_key = blockIdx.x * TILE_N;
    bool any = false, all = true;
#pragma unroll 1
    for (int row = threadIdx.x; row < STRIPE; row += blockDim.x) {
        View view = mask.view(batch, blockIdx.y * STRIPE + row);
        int seen = 0;
        for (int key = max(view.first, first_key); key < min(view.end, first_key + TILE_N); key++)
            seen += MASK_MOD(view.place(batch, head, heads, key, &inputs));
        any |= seen > 0;
        all &= seen == TILE_N;
    }
    any = __syncthreads_or(any);
    all = __syncthreads_and(all);
    if (threadIdx.x == 0)
        survey[(u64(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x] = all ? CLEAR
                                                                                      : any
                                                                                          ? PARTIAL
                                                                                          : HIDDEN;
}
