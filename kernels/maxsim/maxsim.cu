// Late-interaction scores: for each query and document, the sum over the query's tokens of their
// highest product with a token of the document.
//
//   match_tokens   a block keeps one tile of the queries' tokens, and streams documents past it.
//                  Each warp adds up the maxima of its 16 rows, query by query
//   add_matches    adds each query's parts, in a fixed order
//
// All queries' tokens are the rows of one matrix, so short queries share a tile.
#include "product.cuh"

enum class Layout { dense, padded, packed };

constexpr int GROUP_ROWS = 16; // of one warp

struct Span {
    int start, length;
};

struct Problem {
    float *scores, *parts;
    const int *query_lengths, *document_lengths, *document_starts;
    int queries, query_tokens, documents, document_tokens, dim;

    DEVICE int query_rows() const {
        return queries * query_tokens;
    }

    // Each step to the next group of rows or to the next query gives a new place.
    DEVICE float &part(int document, int query, int group) const {
        int places = ceil_div(query_rows(), GROUP_ROWS) + queries;
        return parts[u64(document) * places + group + query];
    }

    DEVICE bool is_token(int row) const {
        if (row >= query_rows())
            return false;
        return !RAGGED_QUERIES || row % query_tokens < query_lengths[row / query_tokens];
    }

    DEVICE Span span_of(int document) const {
        if (Layout::LAYOUT == Layout::packed)
            return {document_starts[document],
                    document_starts[document + 1] - document_starts[document]};
        int length =
            Layout::LAYOUT == Layout::padded ? document_lengths[document] : document_tokens;
        return {document * document_tokens, min(length, document_tokens)};
    }
};

// A warp's 16 rows, and which queries they belong to.
struct RowGroup {
    int group, first_query, last_query;
    int query_of[2]; // of this thread's rows, or -1 for padding

    DEVICE void locate(const Problem &problem, int first_row) {
        group = first_row / GROUP_ROWS;
        first_query = first_row / problem.query_tokens;
        last_query = min((first_row + GROUP_ROWS - 1) / problem.query_tokens, problem.queries - 1);
#pragma unroll
        for (int half = 0; half < 2; half++) {
            int row = first_row + half * 8 + lane() / 4;
            query_of[half] = problem.is_token(row) ? row / problem.query_tokens : -1;
        }
    }

    DEVICE void store(const Problem &problem, int document, const float *largest) const {
        float upper = lanes_max<4>(largest[0]), lower = lanes_max<4>(largest[1]);
#pragma unroll 1
        for (int query = first_query; query <= last_query; query++) {
            float sum = (query_of[0] == query ? upper : 0) + (query_of[1] == query ? lower : 0);
#pragma unroll
            for (int distance = 4; distance < 32; distance *= 2)
                sum += __shfl_xor_sync(ALL_LANES, sum, distance);
            if (lane() == 0)
                problem.part(document, query, group) = sum;
        }
    }
};

// The grid is [tiles of the queries' tokens, blocks along the documents].
extern "C" __global__ __launch_bounds__(THREADS, 1) void match_tokens(MATRIX_PARAMETERS(q),
                                                                      MATRIX_PARAMETERS(d),
                                                                      Problem problem,
                                                                      int streams_documents) {
    run_pipeline([&](auto &side) {
        int first_row = blockIdx.x * TILE_M;
        Panel<> queries = Panel<>{MATRIX(q), first_row}.cut().fixed();
        RowGroup groups[SLICES];
#pragma unroll
        for (int slice = 0; side.COMPUTES && slice < SLICES; slice++)
            groups[slice].locate(problem, first_row + TileSums::warp_row(slice));

        Span next = problem.span_of(blockIdx.y);
        for (int document = blockIdx.y; document < problem.documents; document += gridDim.y) {
            Span span = {warp_uniform(next.start), warp_uniform(next.length)};
            next = problem.span_of(min(document + gridDim.y, problem.documents - 1));
            float largest[TileSums::ROWS];
#pragma unroll
            for (float &one : largest)
                one = negative_infinity();

            for (int done = 0; done < span.length; done += TILE_N) {
                // The last tile moves back over tokens that are still in the cache, and a maximum
                // does not mind seeing them twice.
                int first = max(0, min(done, span.length - TILE_N));
                TileSums sums;
                side.multiply(
                    sums, queries,
                    Panel<>{MATRIX(d), span.start + first}.cut().streamed_if(streams_documents),
                    problem.dim);
                if (!side.COMPUTES)
                    continue;
                sums.mask_from(span.length);
#pragma unroll
                for (int i = 0; i < TileSums::ROWS; i++)
                    largest[i] = fmaxf(largest[i], sums.largest_in(i));
            }
#pragma unroll
            for (int slice = 0; side.COMPUTES && slice < SLICES; slice++)
                groups[slice].store(problem, document, largest + 2 * slice);
        }
    });
}

// A thread for each score.
extern "C" __global__ __launch_bounds__(128) void add_matches(Problem problem) {
    wait_for_earlier_kernels();
    let_next_kernel_start();
    u64 score = u64(blockIdx.x) * blockDim.x + threadIdx.x;
    int query = score / problem.documents, document = score % problem.documents;
    if (query >= problem.queries)
        return;
    int first_row = query * problem.query_tokens;
    int end = ceil_div(first_row + problem.query_tokens, GROUP_ROWS);
    float sum = 0;
#pragma unroll 8
    for (int group = first_row / GROUP_ROWS; group < end; group++)
        sum += problem.part(document, query, group);
    problem.scores[score] = sum;
}
