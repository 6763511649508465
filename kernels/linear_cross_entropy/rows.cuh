// The work between the products, on whole rows, and the sum of the losses after them.
#pragma once

#include "chunk.cuh"
#include "row_team.cuh"
#include "soft_cap.cuh"

constexpr int ROW_THREADS = 256;

using Vector = Halves<Half, 8>;

// The sum of all tokens' losses if WITH_LOSSES, and the weight of each in the whole loss.
template <bool WITH_LOSSES> DEVICE float2 sum_and_weight(const Chunk &chunk) {
    float2 own = {};
#pragma unroll 8
    for (int token = threadIdx.x; token < chunk.tokens; token += ROW_THREADS)
        own = {WITH_LOSSES ? own.x + chunk.losses[token] : 0, own.y + (chunk.label_of(token) >= 0)};
    float2 all = merge_team<ROW_THREADS, 1>(own, [](float2 a, float2 b) {
        return float2{a.x + b.x, a.y + b.y};
    });
    return {all.x, chunk.is_mean ? 1 / fmaxf(all.y, 1) : 1};
}

DEVICE TileTotal total_of_row(const TileTotal *totals, int tiles) {
    // Without contraction both partners of an exchange get the same bits.
    auto merge = [](float2 a, float2 b) {
        float shift = fmaxf(a.x, b.x);
        return float2{shift, __fmul_rn(a.y, fast_exp2(a.x - shift)) +
                                 __fmul_rn(b.y, fast_exp2(b.x - shift))};
    };
    float2 own = {-0x1p127f, 0};
    for (int tile = threadIdx.x; tile < tiles; tile += ROW_THREADS)
        own = merge(own, {totals[tile].shift, totals[tile].sum});
    float2 all = merge_team<ROW_THREADS, 1>(own, merge);
    return {all.x, all.y};
}

// Brings a row of e to one shift, and multiplies it by `scale`. It ends with a barrier.
DEVICE void rescale(Vector *line, const TileTotal *totals, int tiles, float shift, float scale) {
    constexpr int TILE_VECTORS = TILE_N / 8, AT_ONCE = 4;
    bool is_needed = !FOLDED;
    for (int tile = threadIdx.x; FOLDED && tile < tiles; tile += ROW_THREADS)
        is_needed |= totals[tile].shift != shift;
    if (!__syncthreads_or(is_needed))
        return;
    for (int first = threadIdx.x; first < tiles * TILE_VECTORS; first += AT_ONCE * ROW_THREADS) {
        Vector vectors[AT_ONCE];
        float factors[AT_ONCE];
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++) {
            int at = min(first + i * ROW_THREADS, tiles * TILE_VECTORS - 1);
            factors[i] = scale * fast_exp2(totals[at / TILE_VECTORS].shift - shift);
            if (at == first + i * ROW_THREADS)
                vectors[i] = load<Vector, Hint::streaming>(line + at);
        }
#pragma unroll
        for (int i = 0; i < AT_ONCE; i++)
            if (int at = first + i * ROW_THREADS; at < tiles * TILE_VECTORS)
                store(line + at, Vector::of([&](int j) { return vectors[i][j] * factors[i]; }));
    }
    __syncthreads();
}

// Makes a row of e proportional to softmax - one_hot, and returns the factor that is left.
DEVICE float subtract_label(const Chunk &chunk, int row, int label, TileTotal total,
                            float at_label) {
    u16 *line = chunk.exponentials + u64(row) * chunk.pitch();
    float scale = FOLDED ? 1 : label < 0 ? 0 : HEADROOM / total.sum;
    rescale((Vector *)line, chunk.totals + u64(row) * chunk.tiles(), chunk.tiles(), total.shift,
            scale);
    if (label < 0)
        return 0;
    u16 stored = Half::pack(at_label * scale, 0);
    if (threadIdx.x == 0)
        line[label] = stored;
    if (!FOLDED)
        return 1 / HEADROOM;
    // The label's term is the largest, so the factor makes up for its rounding.
    float rounded = Half::unpack(stored).x;
    return (rounded == 0 ? 1 : at_label / rounded) / total.sum;
}

// A block for each row, and one more, which in the first chunk counts the labels.
extern "C" __global__
__launch_bounds__(ROW_THREADS) void finish_rows(Vector *scaled_x, const Vector *x, Chunk chunk) {
    wait_for_earlier_kernels();
    let_next_kernel_start();
    int row = blockIdx.x, token = chunk.first_token + row;
    if (row == chunk.rows) {
        if (!X_GRADIENT || chunk.first_token > 0)
            return;
        float weight = sum_and_weight<false>(chunk).y;
        if (threadIdx.x == 0)
            *chunk.loss_weight = weight;
        return;
    }

    int label = chunk.label_of(token);
    float logit = label < 0 ? 0 : chunk.label_logits[row];
    TileTotal total = total_of_row(chunk.totals + u64(row) * chunk.tiles(), chunk.tiles());
    float exponent = fmaf(logit, LOG2_E, -total.shift);
    float loss = (log2f(total.sum) - exponent) * LN_2;
    if (threadIdx.x == 0 && token < chunk.tokens)
        chunk.losses[token] = label < 0 || loss < 0 ? 0 : loss;
    if (!X_GRADIENT)
        return;

    float slope = SOFT_CAP ? SoftCap(chunk.soft_cap).slope(logit) : 1;
    float factor =
        subtract_label(chunk, row, label, total, (fast_exp2(exponent) - total.sum) * slope);
    if (threadIdx.x == 0)
        chunk.factors[row] = factor;
    int vectors = chunk.hidden / 8;
    for (int i = threadIdx.x; FOLDED && WEIGHT_GRADIENT && i < vectors; i += ROW_THREADS) {
        Vector own = label < 0 ? Vector{} : load<Vector>(x + u64(token) * vectors + i);
        store(scaled_x + u64(row) * vectors + i,
              Vector::of([&](int j) { return own[j] * factor; }));
    }
}

// One block.
extern "C" __global__ __launch_bounds__(ROW_THREADS) void add_losses(float *loss, Chunk chunk) {
    wait_for_earlier_kernels();
    float2 both = sum_and_weight<true>(chunk);
    if (threadIdx.x == 0)
        *loss = both.x * both.y;
}
