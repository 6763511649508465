// What a block has to do: which stripes of queries, and for each of them which tiles of keys.
#pragma once

#include "block_mask.cuh"
#include "estimate.cuh"
#include "mask.cuh"

// BALANCED is PAIRED with the slowest heads first. REDONE takes only the stripes that `review` has
// listed.
enum Order { NATURAL, LONGEST_FIRST, PAIRED, BALANCED, REDONE };

// The attention kernel's arguments, apart from the 16-bit tensors.
struct Problem {
    Mask mask;
    int batch, heads, kv_heads, heads_per_kv;
    float softmax_scale;
    int rescale_threshold;

    const u8 *k8, *v8;
    const float *k8_scales, *v_maxima;
    const Smoothing *smoothing;
    const u32 *routes;
    const Visibility *survey;
    int route_heads, mask_heads; // 1 where all heads share the routes or the survey
    int group_tiles;

    Order order;
    int heads_in_l2;

    float *lse;

    ModInputs inputs;
    BlockMask block_mask;
    Guard guard;

    DEVICE int stripes() const {
        return ceil_div(mask.length, STRIPE);
    }

    DEVICE int key_tiles() const {
        return ceil_div(mask.kv_length, TILE_N);
    }
};

// For numbers that are never negative. It takes fewer instructions than a signed division.
DEVICE int quotient(u32 dividend, u32 divisor) {
    return dividend / divisor;
}

// One stripe of one head. Heads are counted over the whole batch.
struct Stripe {
    int head, index;
};

// Deals stripes to blocks, or to clusters. With fewer of those than stripes, they are persistent.
struct Schedule {
    const Problem &problem;
    int step = 0;

    DEVICE bool next(Stripe &stripe) {
        int stripes = problem.stripes(), heads = problem.batch * problem.heads;
        int worker = blockIdx.x / CLUSTER, workers = gridDim.x / CLUSTER, round = step++;
        if (GUARDED && problem.order == REDONE) {
            int unit = round * workers + worker;
            if (unit >= problem.guard.redone[0])
                return false;
            int number = problem.guard.redone[1 + unit], head = quotient(number, stripes);
            stripe = {head, number - head * stripes};
            return true;
        }
        bool is_balanced = GUARDED && problem.order == BALANCED;
        if (problem.order == PAIRED || is_balanced) {
            // Under a causal mask, a stripe from each end makes every pair as long as the others.
            // Dealing every other round of pairs backwards evens out the heads' falling times.
            int turn = is_balanced && round / 2 % 2 ? workers - 1 - worker : worker;
            int pairs = ceil_div(stripes, 2), unit = round / 2 * workers + turn;
            int head = quotient(unit, pairs), pair = unit - head * pairs;
            step += 2 * pair + 1 == stripes;
            stripe = {head, round % 2 ? pair : stripes - 1 - pair};
            if (is_balanced && head < heads)
                stripe.head = slowest_first(problem.guard.redone, heads * stripes)[head];
            return unit < heads * pairs;
        }
        // Every other round is dealt backwards, which evens out falling lengths.
        int unit = round * workers + (round % 2 ? workers - 1 - worker : worker);
        if (unit >= heads * stripes)
            return false;
        int head = quotient(unit, stripes);
        stripe = {head, unit - head * stripes};
        if (problem.order == LONGEST_FIRST) {
            // Heads go in groups whose keys and values fit in the L2 cache together.
            int first_head = quotient(head, problem.heads_in_l2) * problem.heads_in_l2;
            int group_heads = min(problem.heads_in_l2, heads - first_head);
            int place = unit - first_head * stripes, rank = quotient(place, group_heads);
            stripe = {first_head + place - rank * group_heads, stripes - 1 - rank};
        }
        return true;
    }
};

// A bit of KeyTile::partial: the block mask leaves this tile to the mask_mod.
constexpr int LEFT_TO_MOD = 2;

struct alignas(16) KeyTile {
    int first_key;
    int partial; // not 0 if some query may not see some key
    int low;
    float scale; // of its INT8 keys
};

// A block's part of a stripe.
struct Work {
    int batch, head, first_query;
    int low_tiles, exact_tiles;
    float value_scale;
};

// Goes through the key tiles that a stripe sees: the low-precision ones and then the others, each
// from the last key back, since scores tend to be largest near the diagonal and a maximum that is
// found early spares rescaling. A whole warp uses it together.
//
// It looks at 32 candidates at a time. They are the row's tiles, or under a block mask only the
// tiles of the listed blocks, so that a hidden block costs nothing.
struct TileWalk {
    static constexpr u32 BLOCK_TILES = ceil_div(BLOCK_TOKENS, TILE_N), NO_TILE = ~0U;

    const Problem &problem;
    Stripe stripe;
    int batch, kv_head;
    int first_tile, end_tile;
    int clear_first, clear_end; // the keys that every query sees
    const u32 *route;
    const Visibility *survey;
    BlockList list;

    bool low = ROUTED;
    int word;     // of 32 candidates
    u32 left = 0; // its tiles that are still to come

    DEVICE TileWalk(const Problem &problem, Stripe stripe)
        : problem(problem), stripe(stripe), batch(quotient(stripe.head, problem.heads)),
          kv_head(quotient(stripe.head, problem.heads_per_kv)) {
        View top = problem.mask.view(batch, stripe.index * STRIPE);
        View bottom = problem.mask.view(batch, stripe.index * STRIPE + STRIPE - 1);
        first_tile = top.first / TILE_N;
        end_tile = bottom.end > top.first ? ceil_div(bottom.end, TILE_N) : first_tile;
        clear_first = bottom.first;
        clear_end = top.end;
        if (MASK_BLOCK) {
            int head = stripe.head - batch * problem.heads;
            list = BlockList::of(problem.block_mask, problem.inputs,
                                 problem.inputs.mask_row(batch, head, problem.heads),
                                 stripe.index * STRIPE);
        }
        word = ceil_div(end_candidate(), 32);

        auto row_among = [&](int heads) {
            return u64(heads > 1 ? stripe.head : batch) * problem.stripes() + stripe.index;
        };
        route = problem.routes + row_among(problem.route_heads) *
                                     route_words(problem.mask.kv_length, problem.group_tiles);
        survey = problem.survey + row_among(problem.mask_heads) * problem.key_tiles();
    }

    // Within its row of the batch.
    DEVICE int own_kv_head() const {
        return kv_head - batch * problem.kv_heads;
    }

    DEVICE int first_candidate() const {
        return MASK_BLOCK ? 0 : first_tile;
    }

    DEVICE int end_candidate() const {
        return MASK_BLOCK ? list.all * BLOCK_TILES : end_tile;
    }

    DEVICE u32 tile_of(u32 candidate) const {
        if (!MASK_BLOCK)
            return candidate;
        if (candidate >= end_candidate())
            return NO_TILE;
        return list.block(problem.block_mask, problem.inputs, candidate / BLOCK_TILES) *
                   BLOCK_TILES +
               candidate % BLOCK_TILES;
    }

    DEVICE u32 tiles_in(int word, bool low) const {
        u32 tile = tile_of(32 * word + lane()), group = tile / problem.group_tiles;
        return __ballot_sync(ALL_LANES,
                             tile >= first_tile && tile < end_tile &&
                                 (!SURVEYED || survey[tile] != HIDDEN) &&
                                 (!ROUTED || (route[group / 32] >> group % 32 & 1) != low));
    }

    DEVICE int count(bool low) const {
        if (!ROUTED && !SURVEYED && !MASK_BLOCK)
            return end_tile - first_tile;
        int tiles = 0;
#pragma unroll 1
        for (int word = first_candidate() / 32; 32 * word < end_candidate(); word++)
            tiles += __popc(tiles_in(word, low));
        return tiles;
    }

    DEVICE Work work() const {
        return {batch,
                stripe.head,
                stripe.index * STRIPE + int(blockIdx.x % CLUSTER) * TILE_M,
                ROUTED ? count(true) : 0,
                count(false),
                FP8_VALUES ? value_scale(problem.v_maxima, kv_head) : 1};
    }

    DEVICE bool next(KeyTile &tile) {
        while (!left) {
            if (32 * word > first_candidate()) {
                left = tiles_in(--word, low);
            } else if (ROUTED && low) {
                low = false;
                word = ceil_div(end_candidate(), 32);
            } else {
                return false;
            }
        }
        int bit = 31 - __clz(left), candidate = 32 * word + bit;
        int number = tile_of(candidate), first_key = number * TILE_N;
        left ^= 1U << bit;
        tile = {first_key,
                SURVEYED ? survey[number] != CLEAR
                         : first_key < clear_first || first_key + TILE_N > clear_end,
                ROUTED && low};
        if (MASK_BLOCK && HAS_MASK_MOD && candidate >= list.full * BLOCK_TILES)
            tile.partial |= LEFT_TO_MOD;
        if (tile.low)
            tile.scale = problem.k8_scales[stored(tile)];
        return true;
    }

    // Its number among the low-precision tiles of all heads.
    DEVICE u64 stored(KeyTile tile) const {
        return u64(kv_head) * problem.key_tiles() + u32(tile.first_key) / TILE_N;
    }
};
