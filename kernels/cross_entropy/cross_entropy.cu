// Cross-entropy by an online softmax, and optionally its gradient in place of the logits. THREADS
// threads in each of CLUSTER blocks take a row. For the gradient they need it again: the step read
// last is still in registers, those read first are kept in shared memory, and any between come
// from L2.
#include "row_team.cuh"

constexpr int BLOCK_THREADS = THREADS * BLOCK_ROWS;
constexpr float LOWEST = -0x1.fffffep127f; // finite, so that logits of minus infinity give no NaN

// Subtracting first keeps this exact for huge logits, such as masks.
DEVICE float weight_of(float logit, float maximum) {
    return fast_exp2((logit - maximum) * LOG2_E);
}

// A softmax so far is its maximum, and its sum of weights relative to that.
DEVICE float2 merge_softmaxes(float2 a, float2 b) {
    float maximum = fmaxf(a.x, b.x);
    return {maximum, a.y * weight_of(a.x, maximum) + b.y * weight_of(b.x, maximum)};
}

struct Gradient {
    float maximum, factor, at_label;
    u32 label;
};

// What a thread holds of a step, or of the edges.
template <int N, int COUNT> struct Held {
    using Vector = Halves<HALF, N>;
    Vector logits[COUNT];

    template <Hint HINT, class Runs> DEVICE void read(Runs runs, const u16 *row) {
        runs.template read<HINT>(logits, row, Vector::of([](int) { return negative_infinity(); }));
    }

    DEVICE void add_to(float2 &softmax) const {
        float maximum = fmaxf(softmax.x, largest_of(logits));
        softmax = {maximum, softmax.y * weight_of(softmax.x, maximum)};
#pragma unroll
        for (int i = 0; i < COUNT * N; i++)
            softmax.y += weight_of(logits[i / N][i % N], maximum);
    }

    template <class Runs> DEVICE void write(Runs runs, u16 *row, Gradient gradient) const {
        runs.each([&](int run, u64 column) {
            auto scaled = [&](int i) {
                return weight_of(logits[run][i], gradient.maximum) * gradient.factor;
            };
            store<Hint::STORE>(row + column, Vector::of(scaled));
            if (gradient.label - u32(column) < N)
                row[gradient.label] = HALF::pack(gradient.at_label, 0);
        });
    }

    // A thread takes back only what it kept itself, so no barrier is needed.
    DEVICE void keep(int slot) const {
#pragma unroll
        for (int run = 0; run < COUNT; run++)
            store(place_of(slot, run), logits[run]);
    }

    DEVICE void take_back(int slot) {
#pragma unroll
        for (int run = 0; run < COUNT; run++)
            logits[run] = *place_of(slot, run);
    }

    static DEVICE Vector *place_of(int slot, int run) {
        extern __shared__ uint4 kept[];
        return reinterpret_cast<Vector *>(kept) + (slot * COUNT + run) * BLOCK_THREADS +
               threadIdx.y * THREADS + threadIdx.x;
    }
};

using Share = RowShare<VECTOR, UNROLL, THREADS * CLUSTER>;

DEVICE void clear(Share share, u16 *row) {
    for (int step = 0; step <= share.last_step(); step++)
        share.step(step).each(
            [&](int, u64 column) { store<Hint::STORE>(row + column, Halves<HALF, VECTOR>{}); });
    share.edge().each([&](int, u64 column) { row[column] = 0; });
}

extern "C" __global__
__launch_bounds__(BLOCK_THREADS) void cross_entropy(float *losses, u16 *logits, const i64 *labels,
                                                    const float *gradient_scale, i64 row_stride,
                                                    i64 rows, int classes, int kept_steps) {
    i64 row = i64(blockIdx.x / CLUSTER) * BLOCK_ROWS + threadIdx.y;
    u32 member = blockIdx.x % CLUSTER * THREADS + threadIdx.x;
    u16 *own = logits + row * row_stride;
    u64 start = u64(own) / sizeof *own;
    i64 label = row < rows ? labels[row] : -1;
    bool counts = label >= 0 && label < classes;
    Share share(member, start, counts ? classes : 0); // with nothing to read, a team still merges
    Held<VECTOR, UNROLL> body;
    Held<1, 1> edge;
    Halves<HALF, 1> at_label = {counts ? own[label] : u16(0)};
    float scale = GRADIENT ? *gradient_scale : 0;

    float2 softmax = {LOWEST, 0};
    edge.read<Hint::plain>(share.edge(), own);
#pragma unroll 1
    for (int step = share.last_step(), slot = 0; step >= 0; step--, slot++) {
        auto runs = share.step(step);
        if (GRADIENT && step > 0 && slot >= kept_steps)
            body.read<Hint::plain>(runs, own);
        else
            body.read<Hint::LOAD>(runs, own);
        if (GRADIENT && slot < kept_steps)
            body.keep(slot);
        body.add_to(softmax);
    }
    edge.add_to(softmax);
    softmax = merge_team<THREADS, BLOCK_ROWS, CLUSTER>(
        softmax, [](float2 a, float2 b) { return merge_softmaxes(a, b); });

    if (member == 0 && row < rows)
        losses[row] = counts ? softmax.x - at_label[0] + logf(softmax.y) : 0;
    if (!GRADIENT || row >= rows)
        return;
    if (!counts)
        return clear({member, start, u32(classes)}, own);

    float share_of_one = reciprocal(softmax.y);
    Gradient gradient = {softmax.x, scale * share_of_one,
                         scale * (weight_of(at_label[0], softmax.x) * share_of_one - 1),
                         u32(label)};
    forget_floats(body.logits);
    body.write(share.step(0), own, gradient);
    edge.write(share.edge(), own, gradient);
#pragma unroll 1
    for (int step = 1, slot = share.last_step() - 1; slot >= 0; step++, slot--) {
        auto runs = share.step(step);
        if (slot < kept_steps)
            body.take_back(slot);
        else
            body.read<Hint::LOAD>(runs, own);
        body.write(runs, own, gradient);
    }
}
