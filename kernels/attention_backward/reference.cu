// The gradients in FP32 from their definition, with one warp for each query and then for each key.
// Of the kernel's code it shares only the mods. Like the kernel, it takes `o` and `lse` as given.
#include "definition.cuh"

struct Inputs {
    const void *q, *k, *v, *o, *grad_o;
    const float *lse, *grad_lse;
};

// What one query and one key add to each gradient.
struct Terms {
    float4 grad_q, grad_k, grad_v;
};

DEVICE Terms terms_of(const Inputs &inputs, u64 query, u64 key, Place at, float softmax_scale) {
    if (!MASK_MOD(at))
        return {};
    float4 q = load_halves(inputs.q, query), k = load_halves(inputs.k, key);
    float4 grad_o = load_halves(inputs.grad_o, query);
    float4 difference = load_halves(inputs.v, key) - load_halves(inputs.o, query);
    float score = softmax_scale * lanes_sum<32>(dot(q, k));
    float weight = expf(SCORE_MOD(score, at) - inputs.lse[query]);
    float grad_product = softmax_scale * SLOPE_OF(SCORE_MOD)(score, at) * weight *
                         (lanes_sum<32>(dot(grad_o, difference)) + inputs.grad_lse[query]);
    return {k * grad_product, q * grad_product, grad_o * weight};
}

extern "C" __global__ void query_gradients(float4 *grad_q, Inputs inputs, Definition definition) {
    if (own_token() >= definition.length)
        return;
    u64 query = definition.own_query();
    float4 total = {};
    definition.for_each_key([&](Place at, u64 key) {
        total = total + terms_of(inputs, query, key, at, definition.softmax_scale).grad_q;
    });
    if (has_channels())
        grad_q[query * (HEAD_DIM / 4) + lane()] = total;
}

// The grid's y is the head of keys and values.
extern "C" __global__ void key_gradients(float4 *grad_k, float4 *grad_v, Inputs inputs,
                                         Definition definition) {
    if (own_token() >= definition.kv_length)
        return;
    int batch = blockIdx.z, heads = gridDim.y * definition.heads_per_kv;
    u64 key = u64(batch * gridDim.y + blockIdx.y) * definition.kv_length + own_token();
    Sequence sequence = definition.sequence_of(definition.key_starts, own_token());
    Terms total = {};
    for (int member = 0; member < definition.heads_per_kv; member++) {
        int head = blockIdx.y * definition.heads_per_kv + member;
        for (int query = sequence.first_query; query < sequence.query_end; query++) {
            Place at = {batch, head, heads, sequence.position(query),
                        own_token() - sequence.first_key};
            if (!definition.allows(at))
                continue;
            Terms terms = terms_of(inputs, u64(batch * heads + head) * definition.length + query,
                                   key, at, definition.softmax_scale);
            total.grad_k = total.grad_k + terms.grad_k;
            total.grad_v = total.grad_v + terms.grad_v;
        }
    }
    if (has_channels()) {
        grad_k[key * (HEAD_DIM / 4) + lane()] = total.grad_k;
        grad_v[key * (HEAD_DIM / 4) + lane()] = total.grad_v;
    }
}
