// MaxSim in FP64 from the definition, with one warp for each query and document.
#include "plain_numbers.cuh"

using i64 = long long;

enum class Layout { dense, padded, packed };

extern "C" __global__ void maxsim_reference(float *scores, const HALF *q, const HALF *d,
                                            const int *query_lengths, const int *document_lengths,
                                            const int *document_starts, int queries,
                                            int query_tokens, int documents, int document_tokens,
                                            int dim) {
    i64 query = blockIdx.x / documents, document = blockIdx.x % documents;
    i64 start = document * document_tokens, end = start + document_tokens;
    if (Layout::LAYOUT == Layout::padded)
        end = min(end, start + document_lengths[document]);
    if (Layout::LAYOUT == Layout::packed) {
        start = document_starts[document];
        end = document_starts[document + 1];
    }
    int length = RAGGED_QUERIES ? min(query_lengths[query], query_tokens) : query_tokens;

    double score = 0;
    for (int i = threadIdx.x; i < length; i += 32) {
        const HALF *own = q + (query * query_tokens + i) * dim;
        double best = __uint_as_float(0xff800000U);
        for (i64 token = start; token < end; token++) {
            double sum = 0;
#pragma unroll 8
            for (int channel = 0; channel < dim; channel++)
                sum += own[channel] * d[token * dim + channel]; // exact in FP32
            best = fmax(best, sum);
        }
        score += best;
    }
    score = warp_sum(score);
    if (threadIdx.x == 0)
        scores[blockIdx.x] = score;
}
