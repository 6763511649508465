// Which tiles of the output a block computes, and in what order.
#pragma once

#include "layout.cuh"

constexpr int CLUSTER = CLUSTER_M * CLUSTER_N;
constexpr int TILE_COLUMNS = TILE_N / MATRICES; // of the output
constexpr bool SCALED_BY_BLOCK = BLOCK_SCALES || ROUTED;
constexpr int INPUT_BYTES = FP8_INPUTS ? 1 : 2;
constexpr int STEP_CHANNELS = TILE_K_BYTES / (ROUTED ? 1 : INPUT_BYTES);

struct Tile {
    int group, row, column;
    int end_row; // rows from here on are another tile's, or another group's
    int split, first_step, steps;
};

// A block's place in its cluster.
DEVICE int cluster_row() {
    return blockIdx.x % CLUSTER_M;
}

DEVICE int cluster_column() {
    return blockIdx.x % CLUSTER / CLUSTER_M;
}

// Clusters take the units of work in turn. A group's units run through bands of rows, so that those
// in progress together share their operands in the L2 cache. Every other band runs backwards, and
// so starts with the columns that the cache still has.
struct Schedule {
    const Problem &problem;
    u32 unit = blockIdx.x / CLUSTER; // counted from the start of `group`
    int group = 0;

    // The copy engine takes many times longer over a row that lies outside its tensor. So a tile at
    // the edge moves back over its neighbour, and both store the same bits where they overlap.
    DEVICE void move_inside(Tile &tile) const {
        bool has_rows = tile.row < tile.end_row, has_columns = tile.column < problem.n;
        if (!GROUPED || !has_rows)
            tile.row = max(0, min(tile.row, problem.m - TILE_M));
        if ((ALIGNED_OUTPUT && !SCALED_BY_BLOCK) || !has_columns)
            tile.column = max(0, min(tile.column, problem.n - TILE_COLUMNS));
        if (!has_rows || !has_columns) // it only loads for the rest of its cluster
            tile.end_row = tile.row;
    }

    DEVICE bool next(Tile &tile) {
        u32 splits = SPLIT ? problem.splits : 1;
        u32 rows, columns = ceil_div(problem.n, TILE_COLUMNS * CLUSTER_N);
        int first_row, end_row;
        for (;; group++, unit -= rows * columns * splits) {
            if (group == (GROUPED ? problem.groups : 1))
                return false;
            first_row = GROUPED ? problem.group_starts[group] : 0;
            end_row = GROUPED ? problem.group_starts[group + 1] : problem.m;
            rows = ceil_div(end_row - first_row, TILE_M * CLUSTER_M);
            if (unit < rows * columns * splits)
                break;
        }

        u32 place = unit / splits, band_units = problem.band_rows * columns;
        u32 band = place / band_units, in_band = place % band_units;
        u32 height = min(rows - band * problem.band_rows, u32(problem.band_rows));
        u32 row = band * problem.band_rows + in_band % height;
        u32 column = band % 2 ? columns - 1 - in_band / height : in_band / height;
        tile.group = group;
        tile.row = first_row + (row * CLUSTER_M + cluster_row()) * TILE_M;
        tile.end_row = min(tile.row + TILE_M, end_row);
        tile.column = (column * CLUSTER_N + cluster_column()) * TILE_COLUMNS;

        if (HOPPER)
            move_inside(tile);

        u32 steps = ceil_div(problem.k, STEP_CHANNELS);
        tile.split = unit % splits;
        tile.first_step = steps * tile.split / splits;
        tile.steps = steps * (tile.split + 1) / splits - tile.first_step;
        unit += gridDim.x / CLUSTER;
        return true;
    }
};

// Row `row` of a tile of b is one column of the output, in one of b's matrices.
DEVICE int matrix_of(const Tile &tile, int row) {
    return tile.group * MATRICES + row / TILE_COLUMNS;
}

DEVICE int column_of(const Tile &tile, int row) {
    return tile.column + row % TILE_COLUMNS;
}
