// Calibrated routing, as untimed set-up. On sample activations it measures the error that each
// class of tiles adds to each head in low precision, and keeps in 16 bits those where a tile buys
// most.
#pragma once

#include "routes.cuh"

// What one class of tiles costs in low precision, and how many tiles it has.
struct Harm {
    float squared_error, tiles;
};

// A lane has four channels. At head dim 64 half the lanes have none.
DEVICE float4 own_channels(const uint2 *rows, u64 row) {
    return 4 * lane() < HEAD_DIM ? unpack_four<Half>(rows[row * (HEAD_DIM / 4) + lane()])
                                 : float4{};
}

DEVICE float4 through_int8(float4 values, float scale) {
    return from_i8x4(to_i8x4(values * reciprocal(scale))) * scale;
}

// Three bits of mantissa, as P·V's operands have in FP8. Its range is left out.
DEVICE float through_low_values(float value) {
    return FP8_VALUES ? __uint_as_float((__float_as_uint(value) + (1 << 19)) & ~0U << 20) : value;
}

// One warp for each sampled query; the grid's y is the head. The smoothing and scales are those
// that `measure` and `quantise` found for the same sample.
extern "C" __global__ void measure_harm(Harm *harms, const uint2 *q, const uint2 *k, const uint2 *v,
                                        const float *k8_scales, const float *pulls,
                                        const Smoothing *smoothings, MASK_PARAMETERS,
                                        int heads_per_kv, int group_tiles, float softmax_scale) {
    Mask mask = {MASK_ARGUMENTS};
    int samples = gridDim.x * blockDim.x / 32,
        sample = (blockIdx.x * blockDim.x + threadIdx.x) / 32;
    int head = blockIdx.y, kv_head = head / heads_per_kv;
    int query = (u64(sample) * length + scramble(head, sample) % length) / samples;
    u64 first_row = u64(kv_head) * kv_length;
    View view = mask.view(0, query);
    float4 own = own_channels(q, u64(head) * length + query);
    auto score_of = [&](float4 a, float4 b, float shift, int key) {
        Place at = view.place(0, head, gridDim.y, key, nullptr);
        float score = SCORE_MOD((lanes_sum<32>(dot(a, b)) + shift) * softmax_scale, at);
        return MASK_MOD(at) ? score * LOG2_E : negative_infinity();
    };

    float maximum = -1e30f, sum = 0;
    float4 exact = {};
#pragma unroll 1
    for (int key = view.first; key < view.end; key++) {
        float score = score_of(own, own_channels(k, first_row + key), 0, key);
        float top = fmaxf(maximum, score), kept = fast_exp2(maximum - top),
              weight = fast_exp2(score - top);
        exact = exact * kept + own_channels(v, first_row + key) * weight;
        sum = sum * kept + weight;
        maximum = top;
    }
    float normaliser = sum > 0 ? reciprocal(sum) : 0;
    exact = exact * normaliser;

    // How far the output would move if one tile alone were in low precision.
    Smoothing smoothing = {{}, {1, 1, 1, 1}, {}};
    if (4 * lane() < HEAD_DIM)
        smoothing = smoothings[kv_head * (HEAD_DIM / 4) + lane()];
    float4 low_own = smoothing.of_query(own);
    low_own =
        through_int8(low_own, scale_for(lanes_max<32>(largest_magnitude(low_own)), LARGEST_I8));
    float shift = lanes_sum<32>(dot(own, smoothing.mean));
    auto around = Surroundings::of(mask, 0, query / STRIPE, group_tiles);
    int first_tile = kv_head * ceil_div(kv_length, TILE_N);
    Classifier classifier(around, pulls + first_tile);
    Harm harm = {}; // of the class with this lane's number
#pragma unroll 1
    for (int tile = around.top.first / TILE_N; tile * TILE_N < around.bottom.end; tile++) {
        float key_scale = k8_scales[first_tile + tile];
        float4 moved = {};
        float added_weight = 0;
        // The stripe pays for a tile that only its other queries see, unless a survey hides it.
        bool visited = !SURVEYED;
#pragma unroll 1
        for (int key = max(view.first, tile * TILE_N); key < min(view.end, (tile + 1) * TILE_N);
             key++) {
            float4 other = own_channels(k, first_row + key),
                   value = own_channels(v, first_row + key);
            float4 low_value = {through_low_values(value.x), through_low_values(value.y),
                                through_low_values(value.z), through_low_values(value.w)};
            float score = score_of(own, other, 0, key);
            float low_score =
                score_of(low_own, through_int8(smoothing.of_key(other), key_scale), shift, key);
            float weight = fast_exp2(score - maximum) * normaliser;
            float low_weight = fast_exp2(fminf(low_score - maximum, 20)) * normaliser;
            moved = moved + low_value * through_low_values(low_weight) - value * weight;
            added_weight += low_weight - weight;
            visited |= score > negative_infinity();
        }
        moved = (moved - exact * added_weight) * reciprocal(fmaxf(1 + added_weight, 0.01f));
        float squared_error = lanes_sum<32>(dot(moved, moved));
        if (visited && lane() == classifier.class_of(tile / group_tiles))
            harm = {harm.squared_error + squared_error, harm.tiles + 1};
    }
    harms[(u64(head) * samples + sample) * CLASSES + lane()] = harm;
}

// One warp for each head. The order of the sum is fixed, so the same sample gives the same table.
extern "C" __global__ void total_harm(Harm *totals, const Harm *harms, int samples) {
    Harm total = {};
#pragma unroll 4
    for (int sample = 0; sample < samples; sample++) {
        Harm harm = harms[(u64(blockIdx.x) * samples + sample) * CLASSES + lane()];
        total = {total.squared_error + harm.squared_error, total.tiles + harm.tiles};
    }
    totals[blockIdx.x * CLASSES + lane()] = total;
}

// One warp for each head. The classes of all heads queue by error for each tile, and stay in 16
// bits until they have `most_tiles` between them.
extern "C" __global__ void choose_classes(u32 *calibration, const Harm *totals, float most_tiles) {
    auto worth = [](Harm harm) { return harm.squared_error * reciprocal(fmaxf(harm.tiles, 1)); };
    int own = blockIdx.x * CLASSES + lane();
    float own_worth = worth(totals[own]), tiles_ahead = 0;
#pragma unroll 4
    for (int other = 0; other < gridDim.x * CLASSES; other++) {
        Harm harm = totals[other];
        if (worth(harm) > own_worth || (worth(harm) == own_worth && other <= own))
            tiles_ahead += harm.tiles;
    }
    u32 kept = __ballot_sync(ALL_LANES, totals[own].tiles > 0 && tiles_ahead <= most_tiles);
    if (lane() == 0)
        calibration[blockIdx.x] = kept;
}
