// The first product. Its epilogue turns a tile of logits into exponentials, from their FP32 sums.
#pragma once

#include "chunk.cuh"
#include "soft_cap.cuh"

// With FOLDED a row's tiles must share one shift, though each knows only its own maximum. So a
// shift is a multiple of 96 bits, and is zero for maxima within ±33. finish_rows mends other tiles.
DEVICE float shift_for(float largest_logit) {
    constexpr float STEP = 96;
    return FOLDED ? STEP * rintf(largest_logit * (LOG2_E / STEP))
                  : fmaf(largest_logit, LOG2_E, -HEADROOM_BITS);
}

// `label` counts from the tile's first column.
DEVICE void store_label_logit(const TileSums &logits, int i, int label, float &into) {
    if (label < 0 || label >= TILE_N || label / 2 % 4 != lane() % 4)
        return;
    int own = label / 8 * 2 + label % 2;
    float logit = 0;
#pragma unroll
    for (int j = 0; j < TileSums::COLUMNS; j++)
        logit = j == own ? logits(i, j) : logit;
    into = logit;
}

DEVICE void exponentiate_tile(const Chunk &chunk, Place place, TileSums &logits,
                              const int (&labels)[TileSums::ROWS]) {
    SoftCap capped(chunk.soft_cap);
#pragma unroll
    for (int i = 0; SOFT_CAP && i < TileSums::ROWS; i++)
#pragma unroll
        for (int j = 0; j < TileSums::COLUMNS; j++)
            logits.set(i, j, capped(logits(i, j)));
    logits.mask_from(chunk.vocabulary - place.column);

#pragma unroll
    for (int i = 0; i < TileSums::ROWS; i++) {
        int row = place.row + TileSums::row(i);
        store_label_logit(logits, i, labels[i] - place.column, chunk.label_logits[row]);
        float shift = shift_for(lanes_max<4>(logits.largest_in(i))), sums[2] = {};
        // What is stored has the cap's derivative in it. A masked logit's must be finite.
        auto exponential = [&](int j) {
            float e = fast_exp2(fmaf(logits(i, j), LOG2_E, -shift));
            sums[j % 2] += e;
            return SOFT_CAP ? e * fmaxf(capped.slope(logits(i, j)), 0) : e;
        };
        u16 *line = chunk.exponentials + u64(row) * chunk.pitch() + place.column;
#pragma unroll
        for (int run = 0; X_GRADIENT && run < RUNS; run++)
            __stcs((uint4 *)(line + run_column(run)), pack_run(run, [&](int j) {
                       return float2{exponential(j), exponential(j + 1)};
                   }));
#pragma unroll
        for (int j = 0; !X_GRADIENT && j < TileSums::COLUMNS; j++)
            exponential(j);
        float sum = lanes_sum<4>(sums[0] + sums[1]);
        if (lane() % 4 == 0)
            chunk.totals[u64(row) * chunk.tiles() + place.column / TILE_N] = {shift, sum};
    }
}

extern "C" __global__
__launch_bounds__(THREADS, 1) void exponentiate(MATRIX_PARAMETERS(x), MATRIX_PARAMETERS(weights),
                                                int band_rows, int streams_weights, Chunk chunk) {
    run_pipeline([&](auto &side) {
        int row_tiles = chunk.rows / TILE_M;
        for (int tile = blockIdx.x; tile < row_tiles * chunk.tiles(); tile += gridDim.x) {
            Place place(tile, row_tiles, chunk.tiles(), band_rows);
            int token = chunk.first_token + place.row, labels[TileSums::ROWS];
#pragma unroll
            for (int i = 0; side.COMPUTES && i < TileSums::ROWS; i++)
                labels[i] = chunk.label_of(token + TileSums::row(i));
            TileSums logits;
            side.multiply(logits, Panel<>{MATRIX(x), token},
                          Panel<>{MATRIX(weights), place.column}.streamed_if(streams_weights),
                          chunk.hidden);
            if (side.COMPUTES)
                exponentiate_tile(chunk, place, logits, labels);
        }
    });
}
