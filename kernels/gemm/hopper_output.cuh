// How a warp of the Hopper path hands its output to the copy engine, and goes on computing.
#pragma once

#include "epilogue.cuh"
#include "hopper_shared.cuh"

using WarpFragment = Fragment<TILE_COLUMNS>;

struct OutputWriter {
    Shared &shared;
    const TensorMap &c;
    u64 policy;
    int warp;
#if STORE_BOXES
    RingPosition<STORE_BOXES> ring;

    // Where the swizzle whose span is a box's row puts a byte.
    static DEVICE u32 box_offset(u32 row, u32 byte) {
        u32 offset = row * 2 * BOX_COLUMNS + byte;
        return offset ^ offset / 128 % (BOX_COLUMNS / 8) * 16;
    }

    DEVICE void store_box(const u32 *pairs, int row, int column) {
        u8 *box = shared.boxes[warp][ring.slot];
        tma_store_wait<STORE_BOXES - 1>();
        __syncwarp();
#pragma unroll
        for (int i = 0; i < BOX_COLUMNS / 16; i++)
            store_matrices(box + box_offset(lane() % 16, 32 * i + lane() / 16 * 16), pairs + 4 * i);
        fence_for_async_readers();
        __syncwarp();
        if (elected()) {
            tma_store(c, column, row, box, policy);
            tma_store_commit();
        }
        ring.advance();
    }

    DEVICE void store(const WarpFragment &fragment, const u32 (&pairs)[WarpFragment::PAIRS]) {
        // The copy engine knows where the output ends, but not where a group does.
        if (GROUPED && fragment.row + 16 > fragment.tile.end_row)
            return fragment.store(pairs);
#pragma unroll
        for (int column = 0; column < TILE_COLUMNS; column += BOX_COLUMNS)
            store_box(pairs + column / 4, fragment.row, fragment.column + column);
    }
#else
    DEVICE void store(const WarpFragment &fragment, const u32 (&pairs)[WarpFragment::PAIRS]) {
        fragment.store(pairs);
    }
#endif

    DEVICE void write(const WarpFragment &fragment, const WarpFragment::Sums &sums) {
        if (fragment.row >= fragment.tile.end_row)
            return;
        if (SPLIT)
            return fragment.store_partial(sums);
        u32 pairs[WarpFragment::PAIRS];
        fragment.finish(sums, pairs);
        store(fragment, pairs);
    }
};
