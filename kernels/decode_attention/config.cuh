// The tunables, which arrive as macros, and what follows from them.
#pragma once

#include "dependent_launch.cuh"
#include "paged_cache.cuh"

// How requests are dealt to blocks. `even` cuts each into SPLITS parts. `balanced` lays all of them
// end to end and gives each block an equal share.
enum class Schedule { even, balanced };

// Who adds up the parts of a request: the block that ends last, a second launch, or the parts'
// cluster through its shared memory.
enum class Merge { last_block, launch, cluster };

// How loads pass the L2 cache. `prefetch` fetches 128 bytes for each miss, and `streaming` data is
// the first to be evicted.
enum class Load { plain, prefetch, streaming };

namespace tuned {
constexpr int warps = WARPS;        // in a block; each has its own tiles, ring and softmax
constexpr int tile = TILE;          // tokens in one step of a warp
constexpr int stages = STAGES;      // tiles in a warp's ring
constexpr int rows = BLOCK_ROWS;    // (query, head) pairs that share one reading of the cache
constexpr bool hold = HOLD_QUERIES; // queries stay in registers, not in shared memory
constexpr int splits = SPLITS;      // parts of a request, in the even schedule
constexpr Schedule schedule = Schedule::SCHEDULE;
constexpr Merge merge = Merge::MERGE;
constexpr Load load = Load::LOAD;
constexpr Format format = Format::CACHE_FORMAT; // of all pages but a routed cache's wide ones
} // namespace tuned

// A read-only load may move above the wait for the kernel ahead, which may write that address.
template <class T> DEVICE T read_input(const T *address) {
    return DEPENDENT ? *address : __ldg(address);
}

constexpr int THREADS = 32 * tuned::warps;
constexpr int SLICE = 16; // tokens in one matrix instruction; a slice never spans pages
constexpr int PAGE_SLICES = PAGE / SLICE;
constexpr int ROW_TILES = tuned::rows / 8;
constexpr int STEPS = HEAD_DIM / 16; // matrix instructions for a slice and a tile of rows
constexpr bool HAS_NARROW = tuned::format != Format::wide, HAS_WIDE = !HAS_NARROW || ROUTED;
constexpr bool IN_CLUSTER = tuned::merge == Merge::cluster;

static_assert(PAGE % SLICE == 0 && tuned::tile % SLICE == 0 && 32 % (tuned::tile / SLICE) == 0);
static_assert(tuned::rows % 8 == 0 && tuned::rows <= THREADS);
static_assert(tuned::rows * HEAD_DIM <= 4096, "the output would not fit in a warp's registers");
static_assert(!IN_CLUSTER || (tuned::schedule == Schedule::even && tuned::splits <= 16));
static_assert(!ROUTED || HAS_NARROW);

// What some keys add to a row. With weights 2^(score - level), `total` is their sum and `output`
// the weighted sum of values. The padding also spreads rows over the banks of shared memory.
struct alignas(16) RowSum {
    float output[HEAD_DIM], level, total, padding[2];
};

constexpr float NO_LEVEL = -1e30f; // finite, so that the difference of two is never NaN

struct Pool {
    const u8 *k, *v;
    const int *table;
};

// The kernel's argument, in the order of the spec.
struct Problem {
    u16 *o;
    float *lse;
    const u16 *q;
    Pool wide, narrow;
    const u32 *token_scales;
    const float *head_scales, *sinks;
    const int *lengths, *tree_mask, *selected_pages;
    RowSum *partials;
    u64 *counters;
    int2 *spans;
    i64 page_stride, head_stride, value_offset; // in elements; the spec's offset is 0
    int batch, queries, kv_heads, table_width, selected, window;
    int sink_pages, recent_pages, request_cost;
    float scale, soft_cap;
};

// A column is a key/value head with up to `tuned::rows` of its rows, which are ordered by query and
// then by head. The columns of a piece are adjacent blocks, so they read each page at about the
// same time.
struct Column {
    int number, kv_head, first_row, rows;

    DEVICE Column(const Problem &problem, int number) : number(number) {
        kv_head = number % problem.kv_heads;
        first_row = number / problem.kv_heads * tuned::rows;
        rows = min(tuned::rows, problem.queries * GROUP - first_row);
    }

    DEVICE int query(int row) const {
        return u32(first_row + row) / GROUP;
    }

    DEVICE int head(int row) const {
        return kv_head * GROUP + u32(first_row + row) % GROUP;
    }

    // The row's place in `q`, `o` and `lse`.
    DEVICE i64 place(const Problem &problem, int request, int row) const {
        return (i64(request) * problem.queries + query(row)) * (problem.kv_heads * GROUP) +
               head(row);
    }
};

DEVICE int warp() {
    return warp_uniform(threadIdx.x / 32);
}
