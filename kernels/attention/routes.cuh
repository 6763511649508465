// The routing mask: which groups of key tiles stay in 16 bits. Every layout is a choice of this
// launch's arguments, so none needs its own binary.
#pragma once

#include "layout.cuh"
#include "mask.cuh"

// Calibration sorts the groups into classes, one for each bit of a word.
constexpr int CLASSES = 32;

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

    // Class 0 has a sequence's first key. The others go by distance in groups: one for each up to
    // 15, and then two for each doubling.
    DEVICE int class_of(int group) const {
        if (has_first_keys(group, 1))
            return 0;
        int groups = ceil_div(distance(group), group_keys), doublings = 31 - __clz(groups);
        return min(CLASSES - 1,
                   1 + (groups < 16 ? groups : 2 * doublings + 6 + (groups >> (doublings - 1))));
    }
};

// One warp for each stripe, by the routes' heads over the whole batch. A group stays if any rule
// keeps it, and a rule whose number is zero keeps none.
extern "C" __global__ void build_routes(u32 *routes, const u32 *calibration, MASK_PARAMETERS,
                                        int route_heads, int group_tiles, int band, int sink,
                                        int stride, int scatter) {
    int stripe = blockIdx.x, words = route_words(kv_length, group_tiles);
    auto around = Surroundings::of({MASK_ARGUMENTS}, blockIdx.y / route_heads, stripe, group_tiles);
    u32 kept_classes = calibration[blockIdx.y % route_heads];
    bool global_queries =
        scatter && around.top.position - around.top.origin < sink; // as in BigBird
#pragma unroll 1
    for (int word = 0; word < words; word++) {
        int group = 32 * word + lane();
        bool stays = around.distance(group) < band || around.has_first_keys(group, sink) ||
                     (stride && group % stride == 0) || global_queries ||
                     (scatter && scramble(stripe, group) % scatter == 0) ||
                     (kept_classes >> around.class_of(group) & 1);
        u32 bits = __ballot_sync(ALL_LANES, stays);
        if (lane() == 0)
            routes[(u64(blockIdx.y) * gridDim.x + stripe) * words + word] = bits;
    }
}
