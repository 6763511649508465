// Which tiles of the output a block computes, and in what order.
#pragma once

#include "config.cuh"

struct Rows {
    int group, first, end;
};

// Tile `index` of those that cover each group's rows in turn. False if there are fewer. The lanes
// of a warp look at 32 groups at a time.
template <int ROWS> DEVICE bool find_rows(const Problem &problem, int index, Rows &rows) {
    rows = {0, index * ROWS, min((index + 1) * ROWS, problem.m)};
    for (int first = 0; GROUPED && first < problem.groups; first += 32) {
        int start = problem.group_starts[min(first + int(lane()), problem.groups)];
        int end = problem.group_starts[min(first + int(lane()) + 1, problem.groups)];
        int tiles = ceil_div(end - start, ROWS), through = tiles;
#pragma unroll
        for (int distance = 1; distance < 32; distance *= 2) {
            int before = __shfl_up_sync(ALL_LANES, through, distance);
            through += lane() >= distance ? before : 0;
        }
        if (int owner = __ffs(__ballot_sync(ALL_LANES, index < through)) - 1; owner >= 0) {
            int row = __shfl_sync(ALL_LANES, start + (index - through + tiles) * ROWS, owner);
            rows = {first + owner, row, min(row + ROWS, __shfl_sync(ALL_LANES, end, owner))};
            return true;
        }
        index -= __shfl_sync(ALL_LANES, through, 31);
    }
    return !GROUPED;
}

struct Span {
    int first, end;
};

DEVICE int own_part() {
    return blockIdx.x % SPLIT_K;
}

DEVICE Span own_share(int steps) {
    return {int(u32(steps * own_part()) / SPLIT_K), int(u32(steps * (own_part() + 1)) / SPLIT_K)};
}

struct Tile {
    Rows rows;
    int row;   // the first that is loaded
    int strip; // the first, in each of the group's matrices

    // The block's strips take turns between the matrices.
    DEVICE int column(int own_strip) const {
        return (strip + own_strip / MATRICES) * STRIP_OUTPUTS;
    }

    DEVICE int matrix(int own_strip) const {
        return rows.group * MATRICES + own_strip % MATRICES;
    }

    // Past the end of a matrix its last strip is loaded again, and nothing is stored.
    template <class Weights>
    DEVICE const u8 *start_of(const Problem &problem, const u8 *b, int own_strip,
                              int blocks) const {
        int in_matrix = min(strip + own_strip / MATRICES, problem.strips() - 1);
        return b + (matrix(own_strip) * problem.strips() + in_matrix) *
                       strip_bytes(Weights::format(), blocks);
    }
};

// Blocks take the tiles in turn. The tiles run through bands of rows, so that those in progress
// together share their operands in the L2 cache.
struct Schedule {
    static constexpr u32 BAND = 16;

    const Problem &problem;
    u32 unit = blockIdx.x / SPLIT_K;

    DEVICE bool next(Tile &tile) {
        // Each group after the first can add one partly filled tile.
        u32 rows = ceil_div(problem.m, TILE_M) + (GROUPED ? min(problem.groups, problem.m) - 1 : 0);
        u32 columns = ceil_div(problem.strips(), TILE_STRIPS);
        while (unit < rows * columns) {
            u32 row = 0, column = unit;
            if (rows > 1) {
                u32 first_row = unit / (BAND * columns) * BAND;
                u32 height = min(rows - first_row, BAND), in_band = unit - first_row * columns;
                row = first_row + in_band % height;
                column = in_band / height;
            }
            unit += gridDim.x / SPLIT_K;
            if (find_rows<TILE_M>(problem, row, tile.rows)) {
                // The copy engine is slow over rows outside its tensor, so an edge tile moves back.
                tile.row = max(0, min(tile.rows.first, problem.m - TILE_M));
                tile.strip = column * TILE_STRIPS;
                return true;
            }
        }
        return false;
    }
};

// The last group that starts at or before the row.
DEVICE int group_of(const Problem &problem, int row) {
    int low = 0;
    for (int high = GROUPED ? problem.groups : 1; high - low > 1;) {
        int middle = (low + high) / 2;
        (problem.group_starts[middle] <= row ? low : high) = middle;
    }
    return low;
}
