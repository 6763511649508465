// A block mask in FlexAttention's form. For each block of queries it lists the blocks of keys that
// are wholly visible, and those in which the mask_mod decides. All others are hidden.
#pragma once

#include "mods.cuh"

// Counts are [row][block of queries], and indices have one more dimension, of all blocks of keys.
// A row is a head, a row of the batch, both or neither: see ModInputs::mask_row.
struct BlockMask {
    int *partial_counts, *partial_indices, *full_counts, *full_indices;
};

constexpr int BLOCK_TOKENS = MASK_BLOCK ? MASK_BLOCK : 1;

// One block of queries' two lists, read as one: the full blocks, and then the partial ones.
struct BlockList {
    u32 number;
    int full, all;

    // A count that is out of range is cut, so that no read leaves the tensors.
    static DEVICE BlockList of(const BlockMask &mask, const ModInputs &inputs, int row, int query) {
        u32 number = row * ceil_div(inputs.length, BLOCK_TOKENS) + query / BLOCK_TOKENS;
        auto count = [&](const int *counts) {
            return max(0, min(__ldg(counts + number), ceil_div(inputs.keys, BLOCK_TOKENS)));
        };
        int full = count(mask.full_counts);
        return {number, full, full + count(mask.partial_counts)};
    }

    DEVICE u32 block(const BlockMask &mask, const ModInputs &inputs, int entry) const {
        const int *lists =
            entry < full ? mask.full_indices + entry : mask.partial_indices + (entry - full);
        return __ldg(lists + u64(number) * ceil_div(inputs.keys, BLOCK_TOKENS));
    }
};
