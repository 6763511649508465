// The product from its definition, in FP32 and with no tensor cores.
#include "layout.cuh"

// A block computes a square of SIDE x SIDE outputs, and each of its threads EACH x EACH of them,
// which are THREADS apart. It reads DEPTH channels at a time.
constexpr int THREADS = 16, EACH = 4, SIDE = THREADS * EACH, DEPTH = 2 * THREADS;

DEVICE float from_e4m3(u8 code) {
    int exponent = code >> 3 & 15, mantissa = code & 7;
    float size = exponent ? ldexpf(8 + mantissa, exponent - 10) : ldexpf(mantissa, -9);
    return code & 128 ? -size : size;
}

DEVICE float half_at(const void *tensor, u64 index) {
    return Half::unpack(((const u16 *)tensor)[index]).x;
}

// The product takes the normalised rows in 16 bits. A warp for each row.
extern "C" __global__ void normalise_reference(u16 *normalised, const u16 *a, const u16 *weight,
                                               int k, double epsilon) {
    u64 first = u64(blockIdx.x) * k;
    double squares = 0;
    for (int channel = 0; channel < k; channel++)
        squares += double(half_at(a, first + channel)) * half_at(a, first + channel);
    double root = sqrt(squares / k + epsilon);
    for (int channel = threadIdx.x; channel < k; channel += blockDim.x) {
        double gain = double(half_at(weight, channel)) + ADD_ONE;
        normalised[first + channel] = Half::pack(half_at(a, first + channel) / root * gain, 0);
    }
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

    // Adds to this thread's sums, in the block's square of the output.
    DEVICE void multiply(int matrix, int first_row, int first_column,
                         float (&sums)[EACH][EACH]) const {
        // The padding spreads rows over the banks, and keeps four channels in one load.
        __shared__ __align__(16) float from_a[SIDE][DEPTH + 4], from_b[SIDE][DEPTH + 4];
        int x = threadIdx.x, y = threadIdx.y;
        for (int channel = 0; channel < k; channel += DEPTH) {
            for (int i = 0; i < SIDE; i += THREADS)
                for (int j = 0; j < DEPTH; j += THREADS) {
                    from_a[y + i][x + j] = of_a(first_row + y + i, channel + x + j);
                    from_b[y + i][x + j] = of_b(matrix, first_column + y + i, channel + x + j);
                }
            __syncthreads();
#pragma unroll
            for (int step = 0; step < DEPTH; step++)
                for (int i = 0; i < EACH; i++)
                    for (int j = 0; j < EACH; j++)
                        sums[i][j] += from_a[y + i * THREADS][step] * from_b[x + j * THREADS][step];
            __syncthreads();
        }
    }
};

// `up` is SwiGLU's second sum.
DEVICE float activate(float x, float up) {
    if (GELU)
        x *= 0.5f * (1 + tanhf(0.7978845608f * (x + 0.044715f * x * x * x)));
    if (GELU_ERF)
        x *= 0.5 * (1 + erf(x / sqrt(2.0)));
    if (SWIGLU)
        x *= up / (1 + expf(-x));
    return x;
}

extern "C" __global__ __launch_bounds__(THREADS *THREADS, 2) void gemm_reference(
    float *c, const void *a, const void *b, const u16 *biases, const u16 *residuals,
    const float *a_scales, const float *b_scales, const int *group_starts, int m, int n, int k,
    int groups) {
    Inputs inputs = {a, b, a_scales, b_scales, m, n, k};
    int first_row = blockIdx.x * SIDE, first_column = blockIdx.y * SIDE;
    for (int group = 0; group < groups; group++) {
        int start = GROUPED ? group_starts[group] : 0, end = GROUPED ? group_starts[group + 1] : m;
        if (max(start, first_row) >= min(end, first_row + SIDE))
            continue;
        float sums[MATRICES][EACH][EACH] = {};
#pragma unroll
        for (int i = 0; i < MATRICES; i++)
            inputs.multiply(group * MATRICES + i, first_row, first_column, sums[i]);

#pragma unroll
        for (int output = 0; output < EACH * EACH; output++) {
            int i = output / EACH, j = output % EACH;
            int row = first_row + threadIdx.y + i * THREADS;
            int column = first_column + threadIdx.x + j * THREADS;
            if (row < start || row >= end || column >= n)
                continue;
            for (int l = 0; HAS_BIAS && l < MATRICES; l++)
                sums[l][i][j] += half_at(biases, u64(group * MATRICES + l) * n + column);
            float x = activate(sums[0][i][j], sums[MATRICES - 1][i][j]);
            u64 index = u64(row) * n + column;
            c[index] = HAS_RESIDUAL ? x + half_at(residuals, index) : x;
        }
    }
}
