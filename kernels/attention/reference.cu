// The reference: attention from its definition, left in FP32.
#include "definition.cuh"

extern "C" __global__ void attention_reference(float4 *o, float *lse, const void *q, const void *k,
                                               const void *v, const float *k_scales,
                                               const float *v_scales, Definition definition) {
    if (own_token() >= definition.length)
        return;
    float own_lse;
    float4 output = definition.attend(q, {k, INT8_CACHE ? k_scales : nullptr},
                                      {v, INT8_CACHE ? v_scales : nullptr}, own_lse);
    if (has_channels())
        o[definition.own_query() * (HEAD_DIM / 4) + lane()] = output;
    if (WITH_LSE && lane() == 0)
        lse[definition.own_query()] = own_lse;
}
