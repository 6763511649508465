// y = ACTIVATION(gate) * up, for swiglu and geglu. A block takes consecutive outputs, wherever rows
// begin and end.
#include "activations.cuh"
#include "dependent_launch.cuh"
#include "vectors.cuh"

constexpr int BLOCK_ELEMENTS = THREADS * UNROLL * VECTOR;

struct Problem {
    u16 *y;
    const u16 *gate, *up;
    u64 elements, columns;
    i64 gate_gap, up_gap; // a row's stride, less its columns
};

// The block takes THREADS * UNROLL runs of N outputs from `first`. No run crosses the end of `y`,
// or with GAPS that of a row.
template <int N, bool GAPS> DEVICE void apply(Problem problem, u64 first) {
    using Vector = Halves<HALF, N>;
    auto output_of = [&](int run) { return first + (run * THREADS + threadIdx.x) * N; };
    Vector gates[UNROLL] = {}, ups[UNROLL] = {};
#pragma unroll
    for (int run = 0; run < UNROLL; run++) {
        u64 output = output_of(run);
        u64 row = GAPS ? output / problem.columns : 0;
        if (output < problem.elements) {
            gates[run] = load<Vector, Hint::LOAD>(problem.gate + output + row * problem.gate_gap);
            ups[run] = load<Vector, Hint::LOAD>(problem.up + output + row * problem.up_gap);
        }
    }
#pragma unroll
    for (int run = 0; run < UNROLL; run++) {
        auto gated = [&](int i) { return ACTIVATION(gates[run][i]) * ups[run][i]; };
        if (output_of(run) < problem.elements)
            store<Hint::STORE>(problem.y + output_of(run), Vector::of(gated));
    }
}

extern "C" __global__ __launch_bounds__(THREADS) void swiglu(u16 *y, const u16 *gate, const u16 *up,
                                                             i64 gate_stride, i64 up_stride,
                                                             u64 elements, i64 columns) {
    if constexpr (DEPENDENT)
        follow_earlier_kernels();
    Problem problem = {y,
                       gate,
                       PACKED ? gate + columns : up,
                       elements,
                       u64(columns),
                       gate_stride - columns,
                       (PACKED ? gate_stride : up_stride) - columns};
    u64 first = u64(blockIdx.x) * BLOCK_ELEMENTS;
    bool has_gaps = PACKED || problem.gate_gap || problem.up_gap;
    bool is_aligned = (u64(problem.gate) | u64(problem.up)) % (2 * VECTOR) == 0;
    if (!has_gaps && is_aligned && (elements % VECTOR == 0 || first + BLOCK_ELEMENTS <= elements)) {
        apply<VECTOR, false>(problem, first);
    } else if (is_aligned && (columns | problem.gate_gap | problem.up_gap) % VECTOR == 0) {
        apply<VECTOR, true>(problem, first);
    } else {
#pragma unroll 1
        for (int part = 0; part < VECTOR; part++)
            apply<1, true>(problem, first + part * THREADS * UNROLL);
    }
}
