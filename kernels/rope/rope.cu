// Rotary position embedding of queries and keys, in place. A thread turns the same few pairs of
// channels in up to UNROLL heads of one token, so it reads their angles once.
#include "dependent_launch.cuh"
#include "vectors.cuh"

struct Heads {
    u16 *data;
    i64 token_stride, head_stride;

    DEVICE u16 *head(u64 token, u32 number) const {
        return data + token * token_stride + number * head_stride;
    }
};

struct Problem {
    Heads q, k;
    const i64 *positions;
    const float *cos_sin;
    u64 tokens;
    u32 heads, kv_heads, rotary_dim;

    // The heads of `k` are numbered after those of `q`.
    DEVICE u16 *head(u64 token, u32 number) const {
        return number < heads ? q.head(token, number) : k.head(token, number - heads);
    }
};

template <int N> DEVICE void load_floats(float *to, const float *from) {
    constexpr int RUN = N < 4 ? N : 4;
    struct alignas(4 * RUN) Floats {
        float values[RUN];
    };
#pragma unroll
    for (int i = 0; i < N; i += RUN)
        *reinterpret_cast<Floats *>(to + i) = load<Floats>(from + i);
}

// A thread has two vectors of N channels, one in each half of the rotated ones, which makes N
// pairs. Interleaved pairs lie within a vector, unless that is a single channel.
template <int N> DEVICE void rotate(Problem problem) {
    using Vector = Halves<HALF, N>;
    constexpr bool WITHIN = INTERLEAVED && N > 1, ADJACENT = INTERLEAVED && N == 1;
    u32 half = problem.rotary_dim / 2, pieces = half / N;
    u32 all_heads = problem.heads + problem.kv_heads, groups = ceil_div(all_heads, UNROLL);
    u64 thread = u64(blockIdx.x) * THREADS + threadIdx.x, token = thread / (groups * pieces);
    if (token >= problem.tokens)
        return;
    u32 item = thread - token * groups * pieces, group = item / pieces, pair = item % pieces * N;
    u32 first = ADJACENT ? 2 * pair : pair, gap = ADJACENT ? 1 : half;
    const float *angles = problem.cos_sin + problem.positions[token] * problem.rotary_dim;

    auto has_head = [&](int run) { return group + run * groups < all_heads; };
    u16 *channels[UNROLL];
    Vector vectors[UNROLL][2] = {};
#pragma unroll
    for (int run = 0; run < UNROLL; run++) {
        channels[run] = problem.head(token, group + run * groups) + first;
        if (has_head(run)) {
            vectors[run][0] = load<Vector, Hint::LOAD>(channels[run]);
            vectors[run][1] = load<Vector, Hint::LOAD>(channels[run] + gap);
        }
    }

    alignas(16) float cosines[N], sines[N];
    constexpr int PARTS = WITHIN ? 2 : 1, PAIRS = N / PARTS;
#pragma unroll
    for (int part = 0; part < PARTS; part++) {
        load_floats<PAIRS>(cosines + part * PAIRS, angles + (pair + part * half) / PARTS);
        load_floats<PAIRS>(sines + part * PAIRS, angles + half + (pair + part * half) / PARTS);
    }

#pragma unroll
    for (int run = 0; run < UNROLL; run++) {
#pragma unroll
        for (int side = 0; side < 2; side++) {
            auto turned = [&](int i) {
                int angle = WITHIN ? (side * N + i) / 2 : i;
                float partner = WITHIN ? vectors[run][side][i ^ 1] : vectors[run][1 - side][i];
                bool is_second = WITHIN ? i % 2 : side;
                return fmaf(vectors[run][side][i], cosines[angle],
                            (is_second ? partner : -partner) * sines[angle]);
            };
            if (has_head(run))
                store<Hint::STORE>(channels[run] + side * gap, Vector::of(turned));
        }
    }
}

template <int N> DEVICE void rotate_by_width(Problem problem, int width) {
    if (width == N)
        rotate<N>(problem);
    else if constexpr (N > 1)
        rotate_by_width<N / 2>(problem, width);
}

// `width` is the widest vector, up to VECTOR, that divides a head and half its rotated channels.
extern "C" __global__ __launch_bounds__(THREADS) void rope(Heads q, Heads k, const i64 *positions,
                                                           const float *cos_sin, u64 tokens,
                                                           u32 heads, u32 kv_heads, u32 rotary_dim,
                                                           int width) {
    if constexpr (DEPENDENT)
        follow_earlier_kernels();
    rotate_by_width<VECTOR>({q, k, positions, cos_sin, tokens, heads, kv_heads, rotary_dim}, width);
}
