// RMS normalisation, with an optional residual add before it and FP8 rounding after it. THREADS
// threads take a row. Its first step stays in their registers, and any others are read again.
#include "dependent_launch.cuh"
#include "row_team.cuh"

constexpr int BLOCK_THREADS = THREADS * BLOCK_ROWS;

// All but `weight` point to a row.
struct Tensors {
    u8 *y;
    u16 *residual_stream;
    const u16 *x, *weight;
};

template <int N, class Function> DEVICE void store_e4m3(u8 *to, Function element) {
    auto four = [&](int first) {
        auto padded = [&](int i) { return first + i < N ? element(first + i) : 0; };
        return to_e4m3x4({padded(0), padded(1), padded(2), padded(3)});
    };
    if constexpr (N == 8)
        store<Hint::STORE>(to, uint2{four(0), four(4)});
    else
        store<Hint::STORE>(to, typename Access<N>::Bits(four(0)));
}

// What a thread holds of a step, or of the edges. A RAGGED row's weights may be misaligned.
template <int N, int COUNT, bool RAGGED> struct Held {
    using Vector = Halves<HALF, N>;
    Vector values[COUNT], weights[COUNT];

    DEVICE float gain(int run, int i) {
        return ADD_ONE ? 1 + weights[run][i] : weights[run][i];
    }

    template <class Runs> DEVICE void read_weights(Runs runs, const u16 *weight) {
        if constexpr (RAGGED && N > 1) {
#pragma unroll
            for (int run = 0; run < COUNT; run++) {
                const u16 *own = weight + runs.column(run);
                weights[run] = {};
#pragma unroll
                for (int i = 0; i < N && runs.has(run); i += 2)
                    weights[run].pairs[i / 2] = own[i] | own[i + 1] << 16;
            }
        } else {
            runs.template read<Hint::plain>(weights, weight);
        }
    }

    // `totals` are the sum of squares, and the largest weighted magnitude.
    template <class Runs> DEVICE void measure(Runs runs, Tensors row, float2 &totals) {
        Vector residuals[COUNT];
        runs.template read<Hint::LOAD>(values, row.x);
        if (RESIDUAL)
            runs.template read<Hint::LOAD>(residuals, row.residual_stream);
        if (HOLD_WEIGHTS || FP8_OUTPUT)
            read_weights(runs, row.weight);
#pragma unroll
        for (int run = 0; run < COUNT; run++) {
            if (RESIDUAL)
                values[run] = Vector::of([&](int i) { return values[run][i] + residuals[run][i]; });
            if (RESIDUAL && runs.has(run))
                store<Hint::STORE>(row.residual_stream + runs.column(run), values[run]);
#pragma unroll
            for (int i = 0; i < N; i++) {
                totals.x = fmaf(values[run][i], values[run][i], totals.x);
                if (FP8_OUTPUT)
                    totals.y = fmaxf(totals.y, fabsf(values[run][i] * gain(run, i)));
            }
        }
    }

    template <class Runs> DEVICE void read_again(Runs runs, Tensors row) {
        runs.template read<Hint::LOAD>(values, RESIDUAL ? row.residual_stream : row.x);
        if (HOLD_WEIGHTS)
            read_weights(runs, row.weight);
    }

    template <class Runs> DEVICE void write(Runs runs, Tensors row, float factor) {
        if (!HOLD_WEIGHTS)
            read_weights(runs, row.weight);
        runs.each([&](int run, u64 column) {
            auto element = [&](int i) { return values[run][i] * gain(run, i) * factor; };
            if constexpr (FP8_OUTPUT)
                store_e4m3<N>(row.y + column, element);
            else
                store<Hint::STORE>(row.y + 2 * column, Vector::of(element));
        });
    }
};

template <bool RAGGED>
DEVICE void normalise(Tensors row, float *scale, u64 start, u32 columns, float epsilon) {
    // Misaligned weights take more registers, which aligned rows should not pay for.
    constexpr int COUNT = RAGGED ? ceil_div(UNROLL, 2) : UNROLL;
    RowShare<VECTOR, COUNT, THREADS> share(threadIdx.x, RAGGED ? start : 0, columns);
    Held<VECTOR, COUNT, RAGGED> body;
    Held<1, 1, RAGGED> edge;

    float2 totals = {};
    if (RAGGED)
        edge.measure(share.edge(), row, totals);
    int step = share.last_step();
#pragma unroll 1
    do
        body.measure(share.step(step), row, totals);
    while (--step >= 0);
    totals = merge_team<THREADS, BLOCK_ROWS>(totals, [](float2 a, float2 b) {
        return float2{a.x + b.x, fmaxf(a.y, b.y)};
    });

    float factor = rsqrtf(totals.x * reciprocal(columns) + epsilon);
    if (FP8_OUTPUT) {
        float own_scale = scale_for(totals.y * factor, LARGEST_E4M3);
        if (threadIdx.x == 0 && columns)
            *scale = own_scale;
        factor *= reciprocal(own_scale);
    }
    forget_floats(body.values);
    if (HOLD_WEIGHTS)
        forget_floats(body.weights);
    body.write(share.step(0), row, factor);
#pragma unroll 1
    for (step = 1; step <= share.last_step(); step++) {
        body.read_again(share.step(step), row);
        body.write(share.step(step), row, factor);
    }
    if (RAGGED)
        edge.write(share.edge(), row, factor);
}

// The rows of `x` come in groups, such as the heads of one token. A stride differs from the dense
// one by whole vectors, so a row starts at the same place within a vector in every tensor.
struct Strides {
    i64 y, residual_stream, x_group, x, group_rows;

    DEVICE i64 x_start(i64 row) const {
        i64 group = row < group_rows ? 0 : row / group_rows;
        return group * x_group + (row - group * group_rows) * x;
    }
};

extern "C" __global__ __launch_bounds__(BLOCK_THREADS) void rmsnorm(u8 *y, float *scales,
                                                                    u16 *residual_stream,
                                                                    const u16 *x, const u16 *weight,
                                                                    Strides strides, i64 rows,
                                                                    int columns, float epsilon) {
    if constexpr (DEPENDENT) {
        // A model reads each norm's weights once a pass, so they come from memory.
        if (int column = 16 * threadIdx.x; blockIdx.x + threadIdx.y == 0 && column < columns)
            prefetch_to_l2(weight + column);
        // This launch is so short that the next must start even before it, to fetch its weights.
        let_next_kernel_start();
        wait_for_earlier_kernels();
    }
    i64 row = i64(blockIdx.x) * BLOCK_ROWS + threadIdx.y, start = row * columns;
    Tensors own = {y + row * strides.y * (FP8_OUTPUT ? 1 : 2),
                   residual_stream + row * strides.residual_stream, x + strides.x_start(row),
                   weight};
    u32 own_columns = row < rows ? columns : 0; // a team with no row still meets the barrier
    if (columns % VECTOR == 0)
        normalise<false>(own, scales + row, start, own_columns, epsilon);
    else
        normalise<true>(own, scales + row, start, own_columns, epsilon);
}
