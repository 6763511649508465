// Attention of a few new queries over a paged cache, bound by the rate at which memory is read.
// config.cuh declares the tunables. A block takes pieces of requests for one key/value head:
//
//   block   copies its queries to shared memory                           queries.cuh
//   warp    block table -> cp.async -> its own ring of STAGES tiles       tiles.cuh
//           K Qᵀ -> mask -> online softmax -> Vᵀ Pᵀ, for each tile        softmax.cuh
//           first over the narrow pages, then over the wide ones
//   block   adds up its warps' sums                                       merge.cuh
//   parts   of a split request are added up by the last block to end, a cluster, or `merge_parts`
#include "merge.cuh"
#include "softmax.cuh"

// A warp's ring. Once that is empty, it holds the warp's sums.
union alignas(128) WarpRoom {
    u8 ring[WARP_BYTES];
    RowSum sums[tuned::rows];
};
static_assert(sizeof(WarpRoom) == WARP_BYTES && WARP_BYTES % sizeof(float4) == 0);

extern __shared__ WarpRoom rooms[];
__shared__ Inbox inbox; // takes no room unless it is used

DEVICE Counter counter_of(const Problem &problem, const Column &column, const Piece &piece) {
    return {problem.counters + i64(piece.request) * gridDim.x + column.number};
}

// Leaves each warp's sums in its room.
DEVICE void attend(const Problem &problem, const Column &column, const Piece &piece) {
    constexpr int MOST_SLICES = WARP_BYTES / sizeof(Slice<tuned::format>);
    __shared__ Queries queries;
    __shared__ int positions[tuned::warps][MOST_SLICES];
    WarpRoom &room = rooms[warp()];

    int length = read_input(problem.lengths + piece.request);
    queries.copy(problem, column, piece.request);
    Request request(problem, piece.request, warp_uniform(length));
    Ring<tuned::format> ring(problem, request, piece, column.kv_head, &room, positions[warp()]);
    ring.start();

    // The rest of the preparation runs while the first tiles are on their way.
    if (tuned::merge == Merge::last_block && piece.parts > 1 && threadIdx.x == THREADS - 1)
        counter_of(problem, column, piece).open();
    queries.find_visible(problem, column, request);
    copy_wait<tuned::stages>();
    __syncthreads();
    if constexpr (HAS_NARROW) {
        queries.make_narrow();
        __syncthreads();
    }

    Softmax<tuned::format> softmax(problem, queries, column.kv_head);
    ring.feed(softmax);
    softmax.save(room.sums);

#if ROUTED
    Ring<Format::wide> wide_ring(problem, request, piece, column.kv_head, &room, positions[warp()]);
    if (wide_ring.steps == 0)
        return;
    Softmax<Format::wide> wide(problem, queries, column.kv_head);
    wide.resume(room.sums);
    wide_ring.start();
    wide_ring.feed(wide);
    wide.save(room.sums);
#endif
}

DEVICE void merge(const Problem &problem, const Column &column, const Piece &piece) {
    auto block_sum = [](int row, int channel) {
        return Sum::of<tuned::warps>(&rooms[0].sums[row], WARP_BYTES, tuned::warps, channel);
    };
    if constexpr (IN_CLUSTER) {
        inbox.merge(problem, column, piece.request, block_sum);
        return;
    }
    for_sums(column.rows, [&](int row, int channel) {
        Sum sum = block_sum(row, channel);
        if (piece.parts == 1)
            sum.finish(problem, column, piece.request, row, channel);
        else
            sum.save(*partial(problem, column, piece.first_slot + piece.part, row), channel);
    });
    if constexpr (tuned::merge == Merge::launch) {
        if (column.number == 0 && piece.part == 0 && threadIdx.x == 0)
            problem.spans[piece.request] = {piece.first_slot, piece.parts};
    } else if (piece.parts > 1) {
        __syncthreads();
        if (__syncthreads_or(threadIdx.x == THREADS - 1 &&
                             counter_of(problem, column, piece).arrive(piece.parts)))
            for_sums(column.rows, [&](int row, int channel) {
                finish_from_scratch(problem, column, piece.request, piece.first_slot, piece.parts,
                                    row, channel);
            });
    }
}

extern "C" __global__
__launch_bounds__(THREADS) void decode(const __grid_constant__ Problem problem) {
    Column column(problem, blockIdx.x);
    auto take = [&](const Piece &piece) {
        attend(problem, column, piece);
        __syncthreads();
        merge(problem, column, piece);
    };
    if constexpr (IN_CLUSTER)
        inbox.open(column);
    if constexpr (DEPENDENT)
        follow_earlier_kernels();
    if constexpr (tuned::schedule == Schedule::even)
        take(even_piece());
    else
        for_balanced_pieces(problem, [&](const Piece &piece) {
            take(piece);
            __syncthreads();
        });
}

// The grid is columns by rows by requests.
extern "C" __global__
__launch_bounds__(ROW_THREADS) void merge_parts(const __grid_constant__ Problem problem) {
    Column column(problem, blockIdx.x);
    int row = blockIdx.y, request = blockIdx.z;
    if constexpr (DEPENDENT)
        follow_earlier_kernels();
    int2 span = problem.spans[request];
    if (row < column.rows && span.y > 1)
        finish_from_scratch(problem, column, request, span.x, span.y, row, 4 * threadIdx.x);
}
