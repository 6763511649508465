// The product from its definition, in FP32 and with no tensor cores. A thread for each element.
#include "layout.cuh"

constexpr int SIDE = 32;

DEVICE float from_e4m3(u8 code) {
    int exponent = code >> 3 & 15, mantissa = code & 7;
    float size = exponent ? ldexpf(8 + mantissa, exponent - 10) : ldexpf(mantissa, -9);
    return code & 128 ? -size : size;
}

DEVICE float half_at(const void *tensor, u64 index) {
    return Half::unpack(((const u16 *)tensor)[index]).x;
}

struct Inputs {
    const void *a, *b;
    const float *a_scales, *b_scales;
    int m, n, k;

    DEVICE float of_a(int row, int channel) const {
        if (row >= m || channel >= k)
            return 0;
        if (!FP8_INPUTS)
            return half_at(a, u64(row) * k + channel);
        u64 scale = BLOCK_SCALES ? u64(channel / SCALE_BLOCK) * scale_pitch(m) + row : 0;
        return from_e4m3(((const u8 *)a)[u64(row) * k + channel]) * a_scales[scale];
    }

    DEVICE float of_b(int matrix, int row, int channel) const {
        if (row >= n || channel >= k)
            return 0;
        u64 index = (u64(matrix) * n + row) * k + channel;
        if (!FP8_INPUTS)
            return half_at(b, index);
        int line = matrix * ceil_div(n, SCALE_BLOCK) + row / SCALE_BLOCK;
        int scale = BLOCK_SCALES ? line * ceil_div(k, SCALE_BLOCK) + channel / SCALE_BLOCK : matrix;
        return from_e4m3(((const u8 *)b)[index]) * b_scales[scale];
    }

    // This thread's sum, in a square of the output that the block computes together.
    DEVICE float product(int matrix, int first_row, int first_column) const {
        __shared__ float from_a[SIDE][SIDE], from_b[SIDE][SIDE + 1];
        int x = threadIdx.x, y = threadIdx.y;
        float sum = 0;
        for (int channel = 0; channel < k; channel += SIDE) {
            from_a[y][x] = of_a(first_row + y, channel + x);
            from_b[y][x] = of_b(matrix, first_column + y, channel + x);
            __syncthreads();
            for (int i = 0; i < SIDE; i++)
                sum += from_a[y][i] * from_b[x][i];
            __syncthreads();
        }
        return sum;
    }
};

extern "C" __global__ __launch_bounds__(SIDE *SIDE) void gemm_reference(
    float *c, const void *a, const void *b, const u16 *biases, const u16 *residuals,
    const float *a_scales, const float *b_scales, const int *group_starts, int m, int n, int k,
    int groups) {
    Inputs inputs = {a, b, a_scales, b_scales, m, n, k};
    int first_row = blockIdx.x * SIDE, first_column = blockIdx.y * SIDE;
    int row = first_row + threadIdx.y, column = first_column + threadIdx.x;
    for (int group = 0; group < groups; group++) {
        int start = GROUPED ? group_starts[group] : 0, end = GROUPED ? group_starts[group + 1] : m;
        if (max(start, first_row) >= min(end, first_row + SIDE))
            continue;
        float sums[MATRICES];
        for (int i = 0; i < MATRICES; i++)
            sums[i] = inputs.product(group * MATRICES + i, first_row, first_column);
        if (row < start || row >= end || column >= n)
            continue;

        for (int i = 0; HAS_BIAS && i < MATRICES; i++)
            sums[i] += half_at(biases, u64(group * MATRICES + i) * n + column);
        float x = sums[0];
        if (GELU)
            x *= 0.5f * (1 + tanhf(0.7978845608f * (x + 0.044715f * x * x * x)));
        if (GELU_ERF)
            x *= 0.5 * (1 + erf(x / sqrt(2.0)));
        if (SWIGLU)
            x *= sums[MATRICES - 1] / (1 + expf(-x));
        u64 index = u64(row) * n + column;
        c[index] = HAS_RESIDUAL ? x + half_at(residuals, index) : x;
    }
}
