// Attention in FP32 from its definition, with one warp for each query. Of the kernel's code it
// shares only the mods.
#pragma once

#include "mods.cuh"

// A lane has four channels of each part of a row. At head dim 64 half the lanes have none.
constexpr int PARTS = ceil_div(HEAD_DIM, 128);

DEVICE bool has_channels() {
    return 4 * lane() < HEAD_DIM;
}

// Counted in fours of channels.
DEVICE u64 own_four(u64 row, int part) {
    return row * (HEAD_DIM / 4) + 32 * part + lane();
}

DEVICE float4 load_halves(const void *rows, u64 row, int part = 0) {
    if (!has_channels())
        return {};
    return unpack_four<HALF>(static_cast<const uint2 *>(rows)[own_four(row, part)]);
}

// Keys or values.
struct Cached {
    const void *rows;
    const float *scales; // only if the rows are in INT8

    DEVICE float4 load(u64 row, int part) const {
        if (!scales || !has_channels())
            return load_halves(rows, row, part);
        return from_i8x4(static_cast<const u32 *>(rows)[own_four(row, part)]) * scales[row];
    }
};

struct Sequence {
    int first_query, query_end, first_key, key_end;

    DEVICE int position(int query) const {
        return key_end - first_key - (query_end - query);
    }
};

// The grid's x counts tokens, a warp each. Its y is the head and its z the row of the batch.
DEVICE int own_token() {
    return (blockIdx.x * blockDim.x + threadIdx.x) / 32;
}

struct Definition {
    const int *query_starts, *key_starts;
    int sequences, length, kv_length, causal, window, heads_per_kv;
    float softmax_scale;

    DEVICE Sequence sequence_of(const int *starts, int token) const {
        if (sequences == 1)
            return {0, length, 0, kv_length};
        int at = blockIdx.z * (sequences + 1);
        while (starts[at + 1] <= token)
            at++;
        return {query_starts[at], query_starts[at + 1], key_starts[at], key_starts[at + 1]};
    }

    // By the built-in masks.
    DEVICE bool allows(Place at) const {
        return (!causal || at.key <= at.query) && (!window || abs(at.query - at.key) < window);
    }

    // The warp's query, counted over all heads.
    DEVICE u64 own_query() const {
        return u64(blockIdx.z * gridDim.y + blockIdx.y) * length + own_token();
    }

    // Calls `visit(place, key)` for each key that the built-in masks leave to the warp's query.
    // Keys are counted over all heads.
    template <class Visit> DEVICE void for_each_key(Visit visit) const {
        int head = blockIdx.y, heads = gridDim.y, batch = blockIdx.z;
        Sequence sequence = sequence_of(query_starts, own_token());
        u64 first = u64((batch * heads + head) / heads_per_kv) * kv_length + sequence.first_key;
        for (int key = 0; key < sequence.key_end - sequence.first_key; key++)
            if (Place at = {batch, head, heads, sequence.position(own_token()), key, own_token(),
                            sequence.first_key, sequence.first_key + key};
                allows(at))
                visit(at, first + key);
    }

    // A part of the warp's query's output, and its log-sum-exp. `sees(place)` stands for the other
    // masks.
    template <class Sees>
    DEVICE float4 attend(const void *q, Cached k, Cached v, const ModInputs *inputs, Sees sees,
                         float &lse, int part = 0) const {
        float4 own[PARTS], total = {};
        for (int i = 0; i < PARTS; i++)
            own[i] = load_halves(q, own_query(), i);
        float maximum = negative_infinity(), sum = 0;
        for_each_key([&](Place at, u64 key) {
            at.inputs = inputs;
            if (!sees(at))
                return;
            float product = 0;
            for (int i = 0; i < PARTS; i++)
                product += dot(own[i], k.load(key, i));
            float score = SCORE_MOD(softmax_scale * lanes_sum<32>(product), at);
            if (score == negative_infinity())
                return;
            if (score > maximum) {
                float kept = expf(maximum - score);
                total = total * kept;
                sum *= kept;
                maximum = score;
            }
            float weight = expf(score - maximum);
            total = total + v.load(key, part) * weight;
            sum += weight;
        });
        lse = maximum + logf(sum);
        return total * (sum > 0 ? 1 / sum : 0);
    }
};
