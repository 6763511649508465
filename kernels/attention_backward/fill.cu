// Synthetic inputs: ragged sequences, and what the forward pass gives for them.
#include "definition.cuh"
#include "sequences.cuh"

extern "C" __global__ void attend(uint2 *o, float *lse, const void *q, const void *k, const void *v,
                                  Definition definition) {
    if (own_token() >= definition.length)
        return;
    float own_lse;
    float4 output = definition.attend(
        q, {k}, {v}, nullptr, [](Place at) { return MASK_MOD(at); }, own_lse);
    if (has_channels())
        o[definition.own_query() * (HEAD_DIM / 4) + lane()] = {HALF::pack(output.x, output.y),
                                                               HALF::pack(output.z, output.w)};
    if (lane() == 0)
        lse[definition.own_query()] = own_lse;
}
