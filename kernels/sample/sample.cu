// Picks each request's next token, as the one with the highest score:
//
//   score = x · weights[token] + temperature * noise
//
//   score_tokens   a block streams tiles of the weights past TILE_N requests, and each warp keeps
//                  its best token for each request
//   pick_tokens    picks the best of the warps'
//
// The weights are the product's rows, so that a small batch wastes little of the tensor cores.
#include "gumbel.cuh"
#include "product.cuh"
#include "soft_cap.cuh"

enum class Noise { none, given, seeded };

struct alignas(8) Candidate {
    float score = negative_infinity();
    int token = 0;

    // The first of equal scores wins, and NaN never does.
    DEVICE void consider(Candidate other) {
        if (other.score > score || (other.score == score && other.token < token))
            *this = other;
    }

    // Over the lanes whose numbers differ by multiples of APART.
    template <int APART> DEVICE void merge_lanes() {
#pragma unroll
        for (int distance = APART; distance < 32; distance *= 2)
            consider({__shfl_xor_sync(ALL_LANES, score, distance),
                      __shfl_xor_sync(ALL_LANES, token, distance)});
    }
};

struct Problem {
    Candidate *candidates; // [batch, blocks along the vocabulary, WARPS]
    const float *temperatures, *noises;
    const u64 *seeds, *offsets;
    int batch, vocabulary, hidden;
    float soft_cap;
};

// A thread's best token for each of its requests.
struct Leaders {
    const Problem &problem;
    int first_request;
    Candidate best[TileSums::COLUMNS];

    // The same in all of a warp. Such a column costs no noise.
    DEVICE bool is_past_the_batch(int j) const {
        return first_request + j / 2 * 8 + j % 2 >= problem.batch;
    }

    // Of `token` and of `token + 8`.
    DEVICE float2 noise_of(int request, int token) const {
        if (Noise::NOISE == Noise::seeded)
            return gumbel_pair(problem.seeds[request], problem.offsets[request], token);
        const float *row = problem.noises + u64(request) * problem.vocabulary;
        int last = problem.vocabulary - 1;
        return {row[min(token, last)], row[min(token + 8, last)]};
    }

    DEVICE void consider(const TileSums &sums, int first_token) {
        SoftCap capped(problem.soft_cap);
#pragma unroll
        for (int j = 0; j < TileSums::COLUMNS; j++) {
            if (j % 4 == 0 && is_past_the_batch(j)) // four at a time, so that their work overlaps
                break;
            int request = min(first_request + TileSums::column(j), problem.batch - 1);
            float temperature = Noise::NOISE == Noise::none ? 0 : problem.temperatures[request];
#pragma unroll
            for (int i = 0; i < TileSums::ROWS; i += 2) {
                int token = first_token + TileSums::row(i);
                float2 noise = Noise::NOISE == Noise::none ? float2{} : noise_of(request, token);
#pragma unroll
                for (int half = 0; half < 2; half++, token += 8) {
                    float score = SOFT_CAP ? capped(sums(i + half, j)) : sums(i + half, j);
                    // Rounded twice, so that it has the bits of the same formula in PyTorch.
                    float added = __fmul_rn(temperature, half ? noise.y : noise.x);
                    score = temperature > 0 ? __fadd_rn(score, added) : score;
                    if (token < problem.vocabulary && score > best[j].score) // tokens only rise
                        best[j] = {score, token};
                }
            }
        }
    }

    DEVICE void store() {
#pragma unroll
        for (int j = 0; j < TileSums::COLUMNS; j++) {
            if (j % 4 == 0 && is_past_the_batch(j))
                break;
            best[j].merge_lanes<4>();
            int request = first_request + TileSums::column(j);
            u64 block = u64(request) * gridDim.y + blockIdx.y;
            if (lane() < 4 && request < problem.batch)
                problem.candidates[block * WARPS + threadIdx.x / 32] = best[j];
        }
    }
};

// The grid is [tiles of requests, blocks along the vocabulary].
extern "C" __global__ __launch_bounds__(THREADS, 1) void score_tokens(MATRIX_PARAMETERS(weights),
                                                                      MATRIX_PARAMETERS(x),
                                                                      Problem problem,
                                                                      int streams_weights) {
    run_pipeline([&](auto &side) {
        Leaders leaders = {problem, int(blockIdx.x) * TILE_N};
        for (int token = blockIdx.y * TILE_M; token < problem.vocabulary;
             token += gridDim.y * TILE_M) {
            TileSums sums;
            side.multiply(sums, Panel<>{MATRIX(weights), token}.streamed_if(streams_weights),
                          Panel<>{MATRIX(x), leaders.first_request}.cut(), problem.hidden);
            if (side.COMPUTES)
                leaders.consider(sums, token);
        }
        if (side.COMPUTES)
            leaders.store();
    });
}

constexpr int PICKING_THREADS = 1024;

// A block for each request, which has `count` candidates.
extern "C" __global__
__launch_bounds__(PICKING_THREADS) void pick_tokens(i64 *tokens, float *scores,
                                                    const Candidate *candidates, int count) {
    __shared__ float2 of_warps[PICKING_THREADS / 32];
    wait_for_earlier_kernels();
    let_next_kernel_start();
    Candidate best;
    for (int i = threadIdx.x; i < count; i += PICKING_THREADS)
        best.consider(candidates[u64(blockIdx.x) * count + i]);
    best.merge_lanes<1>();
    if (lane() == 0)
        of_warps[threadIdx.x / 32] = {best.score, __int_as_float(best.token)};
    __syncthreads();
    if (threadIdx.x >= 32)
        return;
    best = {of_warps[lane()].x, __float_as_int(of_warps[lane()].y)};
    best.merge_lanes<1>();
    if (lane() == 0) {
        tokens[blockIdx.x] = best.token;
        scores[blockIdx.x] = best.score;
    }
}
