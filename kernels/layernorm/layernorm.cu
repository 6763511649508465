// Layer normalisation. THREADS threads take a row, and go over it three times: for the mean, for
// the variance, and to write. Its first step stays in their registers.
#include "row_team.cuh"

// `y` and `x` point to a row.
struct Tensors {
    u16 *y;
    const u16 *x, *weight, *bias;
};

// Each PASS has shared memory of its own, so none overwrites what a slower warp still reads.
template <int PASS> DEVICE float2 row_means(float2 sums, u32 columns) {
    sums = merge_team<THREADS, BLOCK_ROWS>(sums, [](float2 a, float2 b) {
        return float2{a.x + b.x, a.y + b.y};
    });
    return {sums.x * reciprocal(columns), sums.y * reciprocal(columns)};
}

// Kahan's sum. A thread may add thousands of like terms, whose roundings do not cancel.
struct LongSum {
    float total = 0, excess = 0;

    DEVICE void add(float term) {
        float corrected = term - excess, next = total + corrected;
        excess = next - total - corrected;
        total = next;
    }
};

// A thread's vectors of one row. N divides the row's length.
template <int N> struct OwnVectors {
    using Vector = Halves<HALF, N>;
    RowShare<N, UNROLL, THREADS> share;
    const u16 *x;
    Vector held[UNROLL];

    DEVICE OwnVectors(const u16 *x, u32 columns) : share(threadIdx.x, 0, columns), x(x) {
        share.step(0).template read<Hint::LOAD>(held, x);
    }

    // Calls visit(values, column).
    template <class Visit> DEVICE void each(Visit visit) {
        share.step(0).each([&](int run, u64 column) { visit(held[run], column); });
        if constexpr (N > 1)
            forget_floats(held);
#pragma unroll 1
        for (int step = 1; step <= share.last_step(); step++) {
            Vector later[UNROLL];
            share.step(step).template read<Hint::LOAD>(later, x);
            share.step(step).each([&](int run, u64 column) { visit(later[run], column); });
        }
    }
};

template <int N> DEVICE void normalise(Tensors row, u32 columns, float epsilon) {
    using Vector = Halves<HALF, N>;
    OwnVectors<N> vectors(row.x, columns);
    float sum = 0;
    vectors.each([&](Vector values, u64) {
#pragma unroll
        for (int i = 0; i < N; i++)
            sum += values[i];
    });
    float mean = row_means<0>({sum, 0}, columns).x;

    // The differences from the rounded mean have a mean of their own, which corrects it.
    LongSum differences, squares;
    vectors.each([&](Vector values, u64) {
        float2 sums = {};
#pragma unroll
        for (int i = 0; i < N; i++) {
            float difference = values[i] - mean;
            sums = {sums.x + difference, fmaf(difference, difference, sums.y)};
        }
        differences.add(sums.x);
        squares.add(sums.y);
    });
    float2 moments = row_means<1>({differences.total, squares.total}, columns);
    float factor = rsqrtf(fmaxf(moments.y - moments.x * moments.x, 0) + epsilon);
    float shift = -moments.x * factor;

    vectors.each([&](Vector values, u64 column) {
        Vector weights = load<Vector>(row.weight + column),
               biases = load<Vector>(row.bias + column);
        auto element = [&](int i) {
            return fmaf(fmaf(values[i] - mean, factor, shift), weights[i], biases[i]);
        };
        store<Hint::STORE>(row.y + column, Vector::of(element));
    });
}

constexpr int BLOCK_THREADS = THREADS * BLOCK_ROWS;

extern "C" __global__ __launch_bounds__(BLOCK_THREADS) void layernorm(u16 *y, const u16 *x,
                                                                      const u16 *weight,
                                                                      const u16 *bias, i64 x_stride,
                                                                      i64 rows, int columns,
                                                                      float epsilon) {
    i64 row = i64(blockIdx.x) * BLOCK_ROWS + threadIdx.y;
    Tensors own = {y + row * columns, x + row * x_stride, weight, bias};
    u32 own_columns = row < rows ? columns : 0; // a team with no row still meets the barriers
    if (columns % VECTOR == 0)
        normalise<VECTOR>(own, own_columns, epsilon);
    else
        normalise<1>(own, own_columns, epsilon);
}
