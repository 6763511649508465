// The routing mask: which groups of key tiles stay in 16 bits. Every layout is a choice of
// launch and arguments, so none needs its own binary.
#pragma once

#include "layout.cuh"
#include "mask.cuh"

// Where the groups of keys lie, as seen from one stripe.
struct Surroundings {
    View top, bottom; // of the stripe's first and last query
    int group_keys;

    static DEVICE Surroundings of(const Mask &mask, int batch, int stripe, int group_tiles) {
        return {mask.view(batch, stripe * STRIPE), mask.view(batch, stripe * STRIPE + STRIPE - 1),
                group_tiles * TILE_N};
    }

    // In keys, between the group and the nearest query.
    DEVICE int distance(int group) const {
        int first_key = group * group_keys, last_key = first_key + group_keys - 1;
        return max(0, max(top.position - last_key, first_key - bottom.position));
    }

    // Whether the group has one of the first `count` keys of a sequence at either end of the
    // stripe.
    DEVICE bool has_first_keys(int group, int count) const {
        auto after = [&](int origin) {
            return count > 0 && origin < (group + 1) * group_keys &&
                   group * group_keys < origin + count;
        };
        return after(top.origin) || after(bottom.origin);
    }
};

// Calibration sorts a stripe's groups into classes, one for each bit of a word.
constexpr int CLASSES = 32, FIRST_KEY_CLASS = 0, ATTRACTOR_CLASS = CLASSES - 1;

// Some heads attend to a few far keys, whose places differ from text to text. The groups that hold
// them are attractors: among the far groups, their pull is within MARGIN of the strongest and
// more than that above the mean.
struct Classifier {
    static constexpr int FAR_KEYS = 128;
    static constexpr float MARGIN = 1;

    const Surroundings &around;
    const float *pulls; // of this head's tiles
    float least_attracting;

    // A whole warp makes it together.
    DEVICE Classifier(const Surroundings &around, const float *pulls)
        : around(around), pulls(pulls) {
        float strongest = negative_infinity(), sum = 0, count = 0;
#pragma unroll 1
        for (int group = lane(); group * around.group_keys < around.bottom.end; group += 32) {
            if (float pull = far_pull(group); pull > negative_infinity()) {
                strongest = fmaxf(strongest, pull);
                sum += pull;
                count++;
            }
        }
        float mean = lanes_sum<32>(sum) * reciprocal(fmaxf(lanes_sum<32>(count), 1));
        least_attracting = fmaxf(lanes_max<32>(strongest) - MARGIN, mean + MARGIN);
    }

    // Minus infinity for a group that is near, or out of view.
    DEVICE float far_pull(int group) const {
        float pull = negative_infinity();
        if (around.distance(group) <= FAR_KEYS || around.has_first_keys(group, 1))
            return pull;
        int first = max(group * around.group_keys, around.top.first);
        int end = min((group + 1) * around.group_keys, around.bottom.end);
#pragma unroll 1
        for (int tile = first / TILE_N; first < end && tile * TILE_N < end; tile++)
            pull = fmaxf(pull, pulls[tile]);
        return pull;
    }

    // The rest go by distance in groups: one class for each up to 15, then two for each doubling.
    DEVICE int class_of(int group) const {
        if (around.has_first_keys(group, 1))
            return FIRST_KEY_CLASS;
        if (far_pull(group) > least_attracting)
            return ATTRACTOR_CLASS;
        int groups = ceil_div(around.distance(group), around.group_keys),
            doublings = 31 - __clz(groups);
        int rank = groups < 16 ? groups : 2 * doublings + 6 + (groups >> (doublings - 1));
        return min(1 + rank, ATTRACTOR_CLASS - 1);
    }
};

// A warp writes one stripe's row.
template <class Rule>
DEVICE void write_route(u32 *routes, u64 row, int kv_length, int group_tiles, Rule stays) {
    int words = route_words(kv_length, group_tiles);
#pragma unroll 1
    for (int word = 0; word < words; word++) {
        u32 bits = __ballot_sync(ALL_LANES, stays(32 * word + lane()));
        if (lane() == 0)
            routes[row * words + word] = bits;
    }
}

// A fixed layout. A group stays if any rule keeps it, and a rule whose number is zero keeps none.
struct Rules {
    int group_tiles, band, sink, stride, scatter;
};

// For a row of the batch. This is one of `warps` that share its stripes.
DEVICE void build_fixed_routes(u32 *routes, const Mask &mask, Rules rules, int batch, int warp,
                               int warps) {
    int stripes = ceil_div(mask.length, STRIPE);
#pragma unroll 1
    for (int stripe = warp; stripe < stripes; stripe += warps) {
        auto around = Surroundings::of(mask, batch, stripe, rules.group_tiles);
        // BigBird's first queries keep every group.
        bool global_queries = rules.scatter && around.top.position - around.top.origin < rules.sink;
        write_route(routes, u64(batch) * stripes + stripe, mask.kv_length, rules.group_tiles,
                    [&](int group) {
                        return around.distance(group) < rules.band ||
                               around.has_first_keys(group, rules.sink) ||
                               (rules.stride && group % rules.stride == 0) || global_queries ||
                               (rules.scatter && scramble(stripe, group) % rules.scatter == 0);
                    });
    }
}

// One warp for each stripe, by the heads of the whole batch. Bit c of a head's `calibration` keeps
// class c.
extern "C" __global__ void build_calibrated_routes(u32 *routes, MASK_PARAMETERS, int group_tiles,
                                                   const u32 *calibration, const float *pulls,
                                                   int heads, int heads_per_kv) {
    auto around = Surroundings::of({MASK_ARGUMENTS}, blockIdx.y / heads, blockIdx.x, group_tiles);
    Classifier classifier(around, pulls + blockIdx.y / heads_per_kv * ceil_div(kv_length, TILE_N));
    u32 kept = calibration[blockIdx.y % heads];
    write_route(routes, u64(blockIdx.y) * gridDim.x + blockIdx.x, kv_length, group_tiles,
                [&](int group) { return kept >> classifier.class_of(group) & 1; });
}
