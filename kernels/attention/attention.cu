// Fused attention forward for Hopper, with each tile of scores routed through FP16 or INT8.
//
// A block takes TILE_M queries of one head. One thread loads tiles of keys and values into a ring,
// and one warpgroup for every 64 queries consumes them. The low-precision tiles come first and the
// FP16 ones after, so each of the two loops has one kind of instruction; both feed one softmax.
#include "prepare.cuh"
#include "softmax.cuh"
#include "wgmma.cuh"

constexpr int CONSUMERS = TILE_M / WARPGROUP_ROWS;
static_assert(TILE_M % WARPGROUP_ROWS == 0 && CONSUMERS <= 3);
static_assert(!PING_PONG || CONSUMERS > 1, "taking turns needs more than one warpgroup");
static_assert(!FP8_VALUES || (INT8_SCORES && TILE_N % 32 == 0), "an FP8 instruction sums 32 keys");

// ---- Shared memory. A row of 128 halves spans two slabs, and one of 128 bytes spans one.

constexpr int SLAB_COLUMNS = SLAB_ROW_BYTES / sizeof(f16);
constexpr int QUERY_SLAB = WARPGROUP_ROWS * SLAB_ROW_BYTES, KEY_SLAB = TILE_N * SLAB_ROW_BYTES;
static_assert(KEY_SLAB % 1024 == 0, "the swizzle needs aligned slabs");

struct KeyTile {
    int first_key;
    float scale; // of its INT8 keys
};

struct Shared {
    u8 queries[CONSUMERS][2 * QUERY_SLAB]; // and at the end, the output
    u8 keys[STAGES][2 * KEY_SLAB];
    u8 values[STAGES][2 * KEY_SLAB];
    KeyTile tiles[STAGES];
    Barrier queries_loaded, keys_loaded[STAGES], values_loaded[STAGES];
    Barrier keys_free[STAGES], values_free[STAGES];
};
static_assert(sizeof(Shared) <= SHARED_BYTES, "the spec must ask for enough");

constexpr int FIRST_TURN_BARRIER = 1, FIRST_STORE_BARRIER = FIRST_TURN_BARRIER + CONSUMERS;

// ---- A block's share of the problem.

struct Work {
    int head, kv_head, first_query;
    int length, key_tiles;
    bool causal;
    const u32 *route;
};

// Blocks start in order, so the longest causal rows go first. Heads are taken in groups whose keys
// and values fit in the L2 cache together.
DEVICE Work find_work(int length, bool causal, int heads_per_kv, int group_heads,
                      const u32 *routes) {
    int query_tiles = ceil_div(length, TILE_M), heads = gridDim.x / query_tiles;
    int first_head = blockIdx.x / (group_heads * query_tiles) * group_heads;
    int group_size = min(group_heads, heads - first_head),
        place = blockIdx.x - first_head * query_tiles;
    int head = first_head + place % group_size, query_tile = query_tiles - 1 - place / group_size;
    return {head,
            head / heads_per_kv,
            query_tile * TILE_M,
            length,
            key_tiles_seen(query_tile, length, causal),
            causal,
            routes + query_tile * route_words(length)};
}

// ---- The loading thread.

struct Loader {
    Shared &shared;
    const Work &work;
    const TensorMap &k, &k8, &v;
    const u8 *v8;
    const float *key_scales;
    RingPosition<STAGES> ring;

    DEVICE void load_halves(u8 *tile, int slab_bytes, const TensorMap &map, int row, int head,
                            Barrier &loaded) {
        tma_load(tile, map, 0, row, head, loaded);
        tma_load(tile + slab_bytes, map, SLAB_COLUMNS, row, head, loaded);
    }

    template <bool LOW> DEVICE void load_tile(int tile) {
        int slot = ring.slot, first_key = tile * TILE_N;
        int stored_tile = work.kv_head * ceil_div(work.length, TILE_N) + tile;
        float scale = LOW ? key_scales[stored_tile] : 0;

        shared.keys_free[slot].wait(ring.parity ^ 1);
        shared.tiles[slot] = {first_key, scale};
        shared.keys_loaded[slot].arrive_expecting(LOW ? KEY_SLAB : 2 * KEY_SLAB);
        if (LOW)
            tma_load(shared.keys[slot], k8, 0, first_key, work.kv_head, shared.keys_loaded[slot]);
        else
            load_halves(shared.keys[slot], KEY_SLAB, k, first_key, work.kv_head,
                        shared.keys_loaded[slot]);

        constexpr bool FP8 = LOW && FP8_VALUES;
        shared.values_free[slot].wait(ring.parity ^ 1);
        shared.values_loaded[slot].arrive_expecting(FP8 ? KEY_SLAB : 2 * KEY_SLAB);
        if (FP8)
            bulk_load(shared.values[slot], v8 + u64(stored_tile) * KEY_SLAB, KEY_SLAB,
                      shared.values_loaded[slot]);
        else
            load_halves(shared.values[slot], KEY_SLAB, v, first_key, work.kv_head,
                        shared.values_loaded[slot]);
        ring.advance();
    }

    // From the last key back: scores tend to be largest near the diagonal, and a maximum that is
    // found early spares rescaling.
    template <bool LOW> DEVICE void load_routed_tiles() {
        u32 seen = ALL_LANES >> (-work.key_tiles & 31); // of the last word's bits
        for (int word = (work.key_tiles - 1) / 32; word >= 0; word--, seen = ALL_LANES) {
            u32 stays_fp16 = INT8_SCORES ? work.route[word] : ALL_LANES;
            for (u32 left = seen & (LOW ? ~stays_fp16 : stays_fp16); left;) {
                int bit = 31 - __clz(left);
                left ^= 1U << bit;
                load_tile<LOW>(32 * word + bit);
            }
        }
    }

    DEVICE void run(const TensorMap &q) {
        shared.queries_loaded.arrive_expecting(sizeof shared.queries);
        for (int consumer = 0; consumer < CONSUMERS; consumer++)
            load_halves(shared.queries[consumer], QUERY_SLAB, q,
                        work.first_query + consumer * WARPGROUP_ROWS, work.head,
                        shared.queries_loaded);
        if (INT8_SCORES)
            load_routed_tiles<true>();
        load_routed_tiles<false>();
    }
};

// ---- A consuming warpgroup.

struct Consumer {
    Shared &shared;
    const Work &work;
    int index;
    float score_scale; // from a dot product to a power of two

    RingPosition<STAGES> key_ring, value_ring;
    Softmax softmax;
    u32 output[OUTPUTS] = {};
    u32 q8[HEAD_DIM / 8]; // this thread's part of the INT8 queries, as wgmma's left operand
    float query_scale[2];

    // The first or the second of this thread's rows, among the warpgroup's 64.
    static DEVICE int own_row(int which) {
        return threadIdx.x / 32 % 4 * 16 + threadIdx.x % 32 / 4 + 8 * which;
    }

    DEVICE int first_query() const {
        return work.first_query + index * WARPGROUP_ROWS;
    }

    DEVICE u8 *query_bytes(int row, int column) const {
        return shared.queries[index] + column / SLAB_COLUMNS * QUERY_SLAB +
               swizzled_offset(row, column % SLAB_COLUMNS * sizeof(f16));
    }

    // Each row gets its own scale, which costs nothing: a thread's scores lie in the same two rows.
    DEVICE void quantise_queries() {
        constexpr int PIECES = HEAD_DIM / 16;
#pragma unroll
        for (int row = 0; row < 2; row++) {
            uint2 pieces[PIECES];
            float largest = 0;
#pragma unroll
            for (int i = 0; i < PIECES; i++) {
                pieces[i] = *reinterpret_cast<uint2 *>(
                    query_bytes(own_row(row), 16 * i + threadIdx.x % 4 * 4));
                largest = fmaxf(
                    largest, fmaxf(largest_magnitude(pieces[i].x), largest_magnitude(pieces[i].y)));
            }
            float scale = scale_for(lanes_max<4>(largest), 127), factor = 1 / scale;
            query_scale[row] = scale * score_scale;
#pragma unroll
            for (int i = 0; i < PIECES; i++)
                q8[2 * i + row] = to_i8x4(pieces[i].x, pieces[i].y, factor);
        }
        pin(q8);
    }

    // With PING_PONG the warpgroups issue their products in turn, so that one's softmax runs beside
    // another's products.
    DEVICE void wait_for_turn() const {
        if (PING_PONG)
            named_barrier_wait(FIRST_TURN_BARRIER + index, 2 * WARPGROUP_THREADS);
    }

    DEVICE void pass_turn() const {
        if (PING_PONG)
            named_barrier_arrive(FIRST_TURN_BARRIER + (index + 1 == CONSUMERS ? 0 : index + 1),
                                 2 * WARPGROUP_THREADS);
    }

    DEVICE KeyTile wait_for_keys() {
        shared.keys_loaded[key_ring.slot].wait(key_ring.parity);
        return shared.tiles[key_ring.slot];
    }

    template <bool LOW> DEVICE void start_scores(u32 (&scores)[SCORES]) {
        auto queries = MatrixDescriptor::swizzled(shared.queries[index]);
        auto keys = MatrixDescriptor::swizzled(shared.keys[key_ring.slot]);
        wgmma_fence();
        if constexpr (LOW) {
            wgmma_i8<false>(scores, q8, keys);
#pragma unroll
            for (int step = 1; step < 4; step++)
                wgmma_i8<true>(scores, q8 + 4 * step, keys + 32 * step);
        } else {
            wgmma_f16<false>(scores, queries, keys);
#pragma unroll
            for (int step = 1; step < 8; step++)
                wgmma_f16<true>(scores, queries + (step / 4 * QUERY_SLAB + step % 4 * 32),
                                keys + (step / 4 * KEY_SLAB + step % 4 * 32));
        }
        wgmma_commit();
    }

    // The branch also keeps ptxas from moving the next wgmma_wait above the exponentials, which
    // would end their overlap with P·V.
    template <bool LOW> DEVICE void finish_scores(u32 (&scores)[SCORES], KeyTile tile) {
        constexpr int BOOST = LOW && FP8_VALUES ? FP8_BOOST : 0;
        shared.keys_free[key_ring.slot].arrive_as_warp();
        key_ring.advance();
        float scale[2] = {LOW ? query_scale[0] * tile.scale : score_scale,
                          LOW ? query_scale[1] * tile.scale : score_scale};
        auto keys_visible_to = [&](int row) {
            return (work.causal ? min(work.length, first_query() + row + 1) : work.length) -
                   tile.first_key;
        };
        if (keys_visible_to(0) >= TILE_N)
            softmax.absorb<LOW, BOOST>(scores, scale);
        else
            softmax.absorb_masked<LOW, BOOST>(
                scores, scale, {keys_visible_to(own_row(0)), keys_visible_to(own_row(1))});
        pin(scores);
    }

    template <bool FP8> DEVICE void start_values(const Probabilities<FP8> &p) {
        softmax.correct(output);
        pin(output);
        shared.values_loaded[value_ring.slot].wait(value_ring.parity);
        const u8 *tile = shared.values[value_ring.slot];
        auto values = FP8 ? MatrixDescriptor::strips(tile, HEAD_DIM)
                          : MatrixDescriptor::swizzled(tile, KEY_SLAB);
        wgmma_fence();
#pragma unroll
        for (int step = 0; step < p.STEPS; step++) {
            if constexpr (FP8)
                wgmma_e4m3<true>(output, p.words + 4 * step, values + step * 32 * HEAD_DIM);
            else
                wgmma_f16_transposed<true>(output, p.words + 4 * step,
                                           values + step * 16 * SLAB_ROW_BYTES);
        }
        wgmma_commit();
    }

    DEVICE void finish_values() {
        wgmma_wait<0>(output);
        shared.values_free[value_ring.slot].arrive_as_warp();
        value_ring.advance();
    }

    // One or more tiles of one precision. A tile's softmax overlaps the previous tile's P·V.
    template <bool LOW> DEVICE void consume(int tiles) {
        Probabilities<LOW && FP8_VALUES> p;
        {
            u32 scores[SCORES];
            KeyTile tile = wait_for_keys();
            start_scores<LOW>(scores);
            wgmma_wait<0>(scores);
            finish_scores<LOW>(scores, tile);
            p.pack(scores);
        }
#pragma unroll 1
        for (int left = tiles - 1; left > 0; left--) {
            u32 scores[SCORES];
            KeyTile tile = wait_for_keys();
            wait_for_turn();
            start_scores<LOW>(scores);
            start_values(p);
            pass_turn();
            wgmma_wait<1>(scores);
            finish_scores<LOW>(scores, tile);
            finish_values();
            p.pack(scores);
        }
        start_values(p);
        finish_values();
    }

    DEVICE int count_fp16_tiles() const {
        int count = 0;
        for (int word = threadIdx.x % 32; 32 * word < work.key_tiles; word += 32)
            count += __popc(work.route[word]);
        return __reduce_add_sync(ALL_LANES, count);
    }

    // After the FP8 tiles, the output and the sum return to the units that FP16 tiles add in.
    DEVICE void leave_fp8_units(float values_scale) {
        constexpr float UNBOOST = 1.0f / (1 << FP8_BOOST);
        Softmax::multiply(output, {values_scale * UNBOOST, values_scale * UNBOOST});
        softmax.sum[0] *= UNBOOST;
        softmax.sum[1] *= UNBOOST;
    }

    // Through the queries' shared memory, so that whole lines are written and the end is clipped.
    DEVICE void store(const TensorMap &o) {
        Softmax::multiply(output,
                          {1 / lanes_sum<4>(softmax.sum[0]), 1 / lanes_sum<4>(softmax.sum[1])});
        named_barrier_wait(FIRST_STORE_BARRIER + index, WARPGROUP_THREADS);
#pragma unroll
        for (int i = 0; i < OUTPUTS; i += 2)
            *reinterpret_cast<f16x2 *>(
                query_bytes(own_row(row_of(i)), i / 4 * 8 + threadIdx.x % 4 * 2)) =
                to_f16x2(__uint_as_float(output[i]), __uint_as_float(output[i + 1]));
        fence_for_async_readers();
        named_barrier_wait(FIRST_STORE_BARRIER + index, WARPGROUP_THREADS);
        if (threadIdx.x % WARPGROUP_THREADS == 0) {
            tma_store(o, 0, first_query(), work.head, shared.queries[index]);
            tma_store(o, SLAB_COLUMNS, first_query(), work.head,
                      shared.queries[index] + QUERY_SLAB);
            tma_store_wait();
        }
    }

    DEVICE void run(const TensorMap &o, const float *value_maxima) {
        int fp16_tiles = INT8_SCORES ? count_fp16_tiles() : work.key_tiles;
        float values_scale = FP8_VALUES ? value_scale(value_maxima, work.kv_head) : 1;
        if (index == CONSUMERS - 1)
            pass_turn();
        shared.queries_loaded.wait(0);
        if (INT8_SCORES && fp16_tiles < work.key_tiles) {
            quantise_queries();
            consume<true>(work.key_tiles - fp16_tiles);
            if (FP8_VALUES)
                leave_fp8_units(values_scale);
        }
        if (fp16_tiles > 0)
            consume<false>(fp16_tiles);
        store(o);
    }
};

// ---- The kernel.

// The loader's warpgroup keeps few of the 65,536 registers, and the consumers share the rest.
constexpr int LOADER_REGISTERS = CONSUMERS == 3 ? 32 : 24;
constexpr int CONSUMER_REGISTERS = CONSUMERS == 3 ? 160 : 240;

extern "C" __global__ __launch_bounds__((CONSUMERS + 1) * WARPGROUP_THREADS, 1) void attention(
    const __grid_constant__ TensorMap o, const __grid_constant__ TensorMap q,
    const __grid_constant__ TensorMap k, const __grid_constant__ TensorMap v,
    const __grid_constant__ TensorMap k8, const u8 *v8, const float *key_scales,
    const float *value_maxima, const u32 *routes, int length, int causal, int heads_per_kv,
    int group_heads, float softmax_scale) {
    extern __shared__ __align__(1024) u8 shared_bytes[];
    Shared &shared = *reinterpret_cast<Shared *>(shared_bytes);
    if (threadIdx.x == 0) {
        shared.queries_loaded.init(1);
        for (int slot = 0; slot < STAGES; slot++) {
            shared.keys_loaded[slot].init(1);
            shared.values_loaded[slot].init(1);
            shared.keys_free[slot].init(4 * CONSUMERS);
            shared.values_free[slot].init(4 * CONSUMERS);
        }
        fence_for_async_readers();
    }
    Work work = find_work(length, causal, heads_per_kv, group_heads, routes);
    __syncthreads();

    // The shuffle shows the compiler that a warp agrees, so addresses stay in uniform registers.
    int warpgroup = __shfl_sync(ALL_LANES, threadIdx.x / WARPGROUP_THREADS, 0);
    if (warpgroup == 0) {
        if (CONSUMERS > 1)
            shrink_registers<LOADER_REGISTERS>();
        if (threadIdx.x == 0)
            Loader{shared, work, k, k8, v, v8, key_scales}.run(q);
    } else {
        if (CONSUMERS > 1)
            grow_registers<CONSUMER_REGISTERS>();
        Consumer{shared, work, warpgroup - 1, softmax_scale * LOG2_E}.run(o, value_maxima);
    }
}
