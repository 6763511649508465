// The reference: attention from its definition, left in FP32.
#include "definition.cuh"

// One of a block mask's two kinds of list.
struct Lists {
    const int *counts, *indices;

    // The warp searches together.
    DEVICE bool have(Place at) const {
        const ModInputs &in = *at.inputs;
        int block = max(MASK_BLOCK, 1);
        u64 list = u64(in.mask_row(at.batch, at.head, at.heads)) * ceil_div(in.length, block) +
                   at.row / block;
        bool found = false;
        for (int entry = lane(); entry < counts[list]; entry += 32)
            found |= indices[list * ceil_div(in.keys, block) + entry] == at.column / block;
        return __any_sync(ALL_LANES, found);
    }
};

struct Masks {
    Lists partial, full;
};

extern "C" __global__ __launch_bounds__(512) void attention_reference(
    float4 *o, float *lse, const void *q, const void *k, const void *v, const float *k_scales,
    const float *v_scales, Definition definition, ModInputs inputs, Masks masks) {
    if (own_token() >= definition.length)
        return;
    int block = -1;
    bool is_partial = true, is_full = false;
    auto sees = [&](Place at) {
        if (int own = int(at.column) / max(MASK_BLOCK, 1); MASK_BLOCK && own != block) {
            block = own;
            is_partial = masks.partial.have(at);
            is_full = masks.full.have(at);
        }
        return is_full || (is_partial && MASK_MOD(at));
    };
    float own_lse;
    for (int part = 0; part < PARTS; part++) {
        float4 output =
            definition.attend(q, {k, INT8_CACHE ? k_scales : nullptr},
                              {v, INT8_CACHE ? v_scales : nullptr}, &inputs, sees, own_lse, part);
        if (has_channels())
            o[own_four(definition.own_query(), part)] = output;
    }
    if (WITH_LSE && lane() == 0)
        lse[definition.own_query()] = own_lse;
}
