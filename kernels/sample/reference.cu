// Sampling from its definition: all the logits, then the noise in FP64, then the highest score.
#include "plain_product.cuh"

using u32 = unsigned;
using i64 = long long;

enum class Noise { none, given, seeded };

extern "C" __global__ __launch_bounds__(256) void logits_reference(float *logits, const HALF *x,
                                                                   const HALF *weights, int batch,
                                                                   int vocabulary, int hidden,
                                                                   double cap) {
    plain_logits(logits, x, weights, batch, vocabulary, hidden, cap);
}

__device__ double seeded_noise(i64 seed, i64 offset, u32 token) {
    u32 words[] = {token & ~8U, 0, u32(offset), u32(offset >> 32)};
    for (u32 round = 0; round < 10; round++) {
        u32 mixed[] = {__umulhi(0xcd9e8d57U, words[2]) ^ words[1] ^ u32(seed) + round * 0x9e3779b9U,
                       0xcd9e8d57U * words[2],
                       __umulhi(0xd2511f53U, words[0]) ^ words[3] ^
                           u32(seed >> 32) + round * 0xbb67ae85U,
                       0xd2511f53U * words[0]};
        for (int i = 0; i < 4; i++)
            words[i] = mixed[i];
    }
    return -log(-log1p(-((token & 8 ? words[1] : words[0]) + 0.5) * 0x1p-32));
}

struct Requests {
    const float *temperatures, *noises;
    const i64 *seeds, *offsets;
    int vocabulary;

    __device__ double score(i64 request, i64 token, double logit) const {
        if (Noise::NOISE == Noise::none || !(temperatures[request] > 0))
            return logit;
        double noise = Noise::NOISE == Noise::given
                           ? noises[request * vocabulary + token]
                           : seeded_noise(seeds[request], offsets[request], token);
        return logit + temperatures[request] * noise;
    }
};

// A warp for each request.
extern "C" __global__ void sample_reference(i64 *tokens, float *scores, const float *logits,
                                            Requests requests) {
    i64 request = blockIdx.x, token = 0;
    double own = -1e300;
    for (i64 i = threadIdx.x; i < requests.vocabulary; i += 32) {
        double score = requests.score(request, i, logits[request * requests.vocabulary + i]);
        token = score > own ? i : token;
        own = fmax(own, score);
    }
    double best = warp_max(own);
    double first = -warp_max(own == best ? -token : -1e300);
    if (threadIdx.x == 0) {
        tokens[request] = first;
        scores[request] = best;
    }
}

// Sums in another order may swap two tokens whose scores are almost equal. So a token is right if
// its score, computed again in FP64, is that close to the reference token's. One warp.
extern "C" __global__ void judge_tokens(double *error, const i64 *tokens, const i64 *expected,
                                        const HALF *x, const HALF *weights, Requests requests,
                                        int batch, int hidden, double cap) {
    auto score = [&](i64 request, i64 token) {
        double sum = 0;
        for (int i = threadIdx.x; i < hidden; i += 32)
            sum += double(x[request * hidden + i]) * double(weights[token * hidden + i]);
        sum = warp_sum(sum);
        return requests.score(request, token, cap > 0 ? cap * tanh(sum / cap) : sum);
    };
    bool is_right = true;
    for (int request = 0; is_right && request < batch; request++) {
        i64 token = tokens[request];
        is_right = token >= 0 && token < requests.vocabulary;
        if (is_right && token != expected[request]) {
            double best = score(request, expected[request]);
            is_right = score(request, token) >= best - 2e-5 * fmax(1.0, fabs(best));
        }
    }
    if (threadIdx.x == 0)
        *error = !is_right;
}
