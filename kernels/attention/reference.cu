// Attention in FP32 from the definition, with one warp for each query. Of the kernel's code it
// shares only the mods.
#include "mods.cuh"

// A lane has four channels. At head dim 64 half the lanes have none.
DEVICE float4 load_halves(const void *rows, u64 row) {
    if (4 * lane() >= HEAD_DIM)
        return {};
    return unpack_four<HALF>(static_cast<const uint2 *>(rows)[row * (HEAD_DIM / 4) + lane()]);
}

DEVICE float4 load_cached(const void *rows, const float *scales, u64 row) {
    if (!INT8_CACHE || 4 * lane() >= HEAD_DIM)
        return load_halves(rows, row);
    return from_i8x4(static_cast<const u32 *>(rows)[row * (HEAD_DIM / 4) + lane()]) * scales[row];
}

// The grid's y is the head and its z the row of the batch.
extern "C" __global__ void attention_reference(float4 *o, const void *q, const void *k,
                                               const void *v, const float *k_scales,
                                               const float *v_scales, const int *query_starts,
                                               const int *key_starts, int sequences, int length,
                                               int kv_length, int causal, int window,
                                               int heads_per_kv, float softmax_scale) {
    int query = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
    int head = blockIdx.y, heads = gridDim.y, batch = blockIdx.z;
    if (query >= length)
        return;
    int origin = 0, keys = kv_length, query_end = length;
    if (sequences > 1) {
        int sequence = batch * (sequences + 1);
        while (query_starts[sequence + 1] <= query)
            sequence++;
        origin = key_starts[sequence];
        keys = key_starts[sequence + 1] - origin;
        query_end = query_starts[sequence + 1];
    }
    int position = keys - (query_end - query);
    u64 row = u64(batch * heads + head) * length + query;
    u64 first_key = u64((batch * heads + head) / heads_per_kv) * kv_length + origin;

    float4 own = load_halves(q, row), total = {};
    float maximum = negative_infinity(), sum = 0;
    for (int key = 0; key < (causal ? position + 1 : keys); key++) {
        Place at = {batch, head, heads, position, key};
        if ((window && abs(position - key) >= window) || !MASK_MOD(at))
            continue;
        float4 other = load_cached(k, k_scales, first_key + key);
        float4 value = load_cached(v, v_scales, first_key + key);
        float score = SCORE_MOD(softmax_scale * lanes_sum<32>(dot(own, other)), at);
        if (score > maximum) {
            float kept = expf(maximum - score);
            total = total * kept;
            sum *= kept;
            maximum = score;
        }
        float weight = expf(score - maximum);
        total = total + value * weight;
        sum += weight;
    }
    if (4 * lane() < HEAD_DIM)
        o[row * (HEAD_DIM / 4) + lane()] = total * (sum > 0 ? 1 / sum : 0);
}
