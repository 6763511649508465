// y = silu(gate) * up. A block takes consecutive outputs, wherever rows begin and end.
#include "activations.cuh"
#include "vectors.cuh"

constexpr int BLOCK_ELEMENTS = THREADS * UNROLL * VECTOR;

struct Problem {
    u16 *y;
    const u16 *gate, *up;
    u64 elements, columns;
};

// The block takes THREADS * UNROLL runs of N outputs from `first`. No run crosses the end of `y`,
// or that of a packed row.
template <int N> DEVICE void apply(Problem problem, u64 first) {
    using Vector = Halves<HALF, N>;
    auto output_of = [&](int run) { return first + (run * THREADS + threadIdx.x) * N; };
    Vector gates[UNROLL] = {}, ups[UNROLL] = {};
#pragma unroll
    for (int run = 0; run < UNROLL; run++) {
        u64 output = output_of(run);
        u64 input = PACKED ? output + output / problem.columns * problem.columns : output;
        if (output < problem.elements) {
            gates[run] = load<Vector, Hint::LOAD>(problem.gate + input);
            ups[run] = load<Vector, Hint::LOAD>(problem.up + input);
        }
    }
#pragma unroll
    for (int run = 0; run < UNROLL; run++) {
        auto gated = [&](int i) { return silu(gates[run][i]) * ups[run][i]; };
        if (output_of(run) < problem.elements)
            store<Hint::STORE>(problem.y + output_of(run), Vector::of(gated));
    }
}

extern "C" __global__ __launch_bounds__(THREADS) void swiglu(u16 *y, const u16 *gate, const u16 *up,
                                                             u64 elements, u64 columns) {
    Problem problem = {y, gate, PACKED ? gate + columns : up, elements, columns};
    u64 first = u64(blockIdx.x) * BLOCK_ELEMENTS;
    if (PACKED ? columns % VECTOR == 0
               : elements % VECTOR == 0 || first + BLOCK_ELEMENTS <= elements) {
        apply<VECTOR>(problem, first);
    } else {
#pragma unroll 1
        for (int part = 0; part < VECTOR; part++)
            apply<1>(problem, first + part * THREADS * UNROLL);
    }
}
