// Which slices of which requests a block takes. All of it follows from the lengths on the device,
// so the grid is the same for any batch of one size.
#pragma once

#include "config.cuh"

constexpr int NO_POSITION = 1 << 30; // past the end of every request

// The slices that a request's queries can see. Those in [narrow_first, narrow_end) are narrow.
struct Request {
    int number, length, first, end, narrow_first, narrow_end;

    DEVICE Request(const Problem &problem, int number, int length)
        : number(number), length(length) {
        first = problem.window ? max(length - problem.queries + 1 - problem.window, 0) / SLICE : 0;
        end = ceil_div(length, SLICE);
        narrow_first = HAS_NARROW ? first : end;
        narrow_end = end;
        if constexpr (ROUTED) {
            narrow_first = min(max(problem.sink_pages * PAGE_SLICES, first), end);
            int recent = (ceil_div(length, PAGE) - problem.recent_pages) * PAGE_SLICES;
            narrow_end = min(max(recent, narrow_first), end);
        }
    }

    // How many slices are visited in one pool. A list of selected pages is walked for each pool.
    template <bool NARROW> DEVICE int count(const Problem &problem) const {
        if (!(NARROW ? HAS_NARROW : HAS_WIDE))
            return 0;
        if (SPARSE)
            return length ? problem.selected * PAGE_SLICES : 0;
        return NARROW ? narrow_end - narrow_first : end - first - (narrow_end - narrow_first);
    }

    // The first token of one of those slices, or NO_POSITION if it is to be skipped.
    template <bool NARROW> DEVICE int position(const Problem &problem, int kv_head, int i) const {
        if constexpr (SPARSE) {
            i64 list = (i64(number) * problem.kv_heads + kv_head) * problem.selected;
            int page = read_input(problem.selected_pages + list + i / PAGE_SLICES);
            int slice = page * PAGE_SLICES + i % PAGE_SLICES;
            bool narrow = narrow_first <= slice && slice < narrow_end;
            return first <= slice && slice < end && narrow == NARROW ? slice * SLICE : NO_POSITION;
        }
        if (NARROW)
            return (narrow_first + i) * SLICE;
        return (first + i + (first + i < narrow_first ? 0 : narrow_end - narrow_first)) * SLICE;
    }

    // Its share of the work, in slices of the cache's main format. It is never zero.
    DEVICE int cost(const Problem &problem) const {
        return problem.request_cost + count<true>(problem) +
               count<false>(problem) * (16 / Layout<tuned::format>::BITS);
    }
};

// One of the parts of a request: the fraction from `from / whole` to `to / whole` of its slices in
// each pool. The parts keep their sums in consecutive slots of the scratch.
struct Piece {
    int request, part, parts, first_slot;
    u32 from, to, whole;

    DEVICE int2 range(u32 count) const {
        return {int(u64(count) * from / whole), int(u64(count) * to / whole)};
    }
};

// The grid is columns by splits by requests.
DEVICE Piece even_piece() {
    int request = blockIdx.z, part = blockIdx.y;
    return {request,    part,           tuned::splits, request * tuned::splits,
            blockIdx.y, blockIdx.y + 1, tuned::splits};
}

// The grid is columns by shares. Each warp works out the same pieces, 32 requests at a time.
template <class Function> DEVICE void for_balanced_pieces(const Problem &problem, Function take) {
    auto cost_of = [&](int request) {
        int length = read_input(problem.lengths + min(request, problem.batch - 1));
        return request < problem.batch ? Request(problem, request, length).cost(problem) : 0;
    };
    u32 total = 0;
#pragma unroll 4
    for (int base = 0; base < problem.batch; base += 32)
        total += cost_of(base + lane());
    total = __reduce_add_sync(ALL_LANES, total);
    u32 share = max((total + gridDim.y - 1) / gridDim.y, u32(tuned::warps * tuned::tile / SLICE));
    u32 from = blockIdx.y * share, to = from + share;

    u32 passed = 0;
    for (int base = 0; base < problem.batch && passed < to; base += 32) {
        u32 cost = cost_of(base + lane()), end = cost;
#pragma unroll
        for (int distance = 1; distance < 32; distance *= 2) {
            u32 before = __shfl_up_sync(ALL_LANES, end, distance);
            end += lane() >= distance ? before : 0;
        }
        end += passed;
        passed = __shfl_sync(ALL_LANES, end, 31);
        u32 overlapping = __ballot_sync(ALL_LANES, cost && from < end && end - cost < to);
        for (; overlapping; overlapping &= overlapping - 1) {
            int owner = __ffs(overlapping) - 1, request = base + owner;
            u32 whole = __shfl_sync(ALL_LANES, cost, owner);
            u32 begin = __shfl_sync(ALL_LANES, end, owner) - whole;
            int first = begin / share, last = (begin + whole - 1) / share;
            // Along the pieces the request or the share rises, so their sum is a slot of its own.
            take(Piece{request, int(blockIdx.y) - first, last - first + 1, request + first,
                       max(from, begin) - begin, min(to - begin, whole), whole});
        }
    }
}
