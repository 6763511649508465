// Attention in FP32 from the definition, with one warp for each query.
#include "numbers.cuh"

constexpr int HEAD_DIM = 128, PER_LANE = HEAD_DIM / 32;

DEVICE float4 load_channels(const f16 *rows, u64 row) {
    uint2 four = reinterpret_cast<const uint2 *>(rows + row * HEAD_DIM)[threadIdx.x];
    float2 first = from_f16x2(four.x), second = from_f16x2(four.y);
    return {first.x, first.y, second.x, second.y};
}

// The block is 32 lanes by some queries, and the grid's y is the head.
extern "C" __global__ void attention_reference(float *o, const f16 *q, const f16 *k, const f16 *v,
                                               int length, int causal, int heads_per_kv,
                                               float softmax_scale) {
    static_assert(PER_LANE == 4);
    int query = blockIdx.x * blockDim.y + threadIdx.y;
    if (query >= length)
        return;
    u64 row = u64(blockIdx.y) * length + query, first_key = u64(blockIdx.y / heads_per_kv) * length;
    float4 own = load_channels(q, row), total = {};
    float maximum = negative_infinity(), sum = 0;
#pragma unroll 4
    for (int key = 0; key < (causal ? query + 1 : length); key++) {
        float4 other = load_channels(k, first_key + key), value = load_channels(v, first_key + key);
        float score = softmax_scale * lanes_sum<32>(own.x * other.x + own.y * other.y +
                                                    own.z * other.z + own.w * other.w);
        if (score > maximum) {
            float kept = expf(maximum - score);
            total = {total.x * kept, total.y * kept, total.z * kept, total.w * kept};
            sum *= kept;
            maximum = score;
        }
        float weight = expf(score - maximum);
        total = {total.x + weight * value.x, total.y + weight * value.y, total.z + weight * value.z,
                 total.w + weight * value.w};
        sum += weight;
    }
    reinterpret_cast<float4 *>(o + row * HEAD_DIM)[threadIdx.x] = {total.x / sum, total.y / sum,
                                                                   total.z / sum, total.w / sum};
}
