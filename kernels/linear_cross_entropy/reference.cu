// The loss and its gradients from their definitions. All the logits are stored, in FP32.
#include "plain_product.cuh"

using i64 = long long;

extern "C" __global__ __launch_bounds__(256) void logits_reference(float *logits, const HALF *x,
                                                                   const HALF *weights, int tokens,
                                                                   int vocabulary, int hidden,
                                                                   double cap) {
    plain_logits(logits, x, weights, tokens, vocabulary, hidden, cap);
}

__device__ double weight_of_a_loss(const i64 *labels, int tokens, int vocabulary, int is_mean) {
    double counted = 0;
    for (int token = threadIdx.x; token < tokens; token += 32)
        counted += labels[token] >= 0 && labels[token] < vocabulary;
    return is_mean ? 1 / fmax(warp_sum(counted), 1.0) : 1;
}

// A warp for each token. It replaces the logits with the loss's gradient before the cap.
extern "C" __global__ void losses_reference(float *losses, float *logits, const i64 *labels,
                                            int tokens, int vocabulary, int is_mean, double cap) {
    float *row = logits + i64(blockIdx.x) * vocabulary;
    i64 label = labels[blockIdx.x];
    bool is_ignored = label < 0 || label >= vocabulary;
    double weight = is_ignored ? 0 : weight_of_a_loss(labels, tokens, vocabulary, is_mean);
    double maximum = row[0], sum = 0;
    for (int i = threadIdx.x; i < vocabulary; i += 32)
        maximum = fmax(maximum, double(row[i]));
    maximum = warp_max(maximum);
    for (int i = threadIdx.x; i < vocabulary; i += 32)
        sum += exp(row[i] - maximum);
    sum = warp_sum(sum);

    if (threadIdx.x == 0)
        losses[blockIdx.x] = is_ignored ? 0 : log(sum) - (row[label] - maximum);
    __syncwarp();
    for (int i = threadIdx.x; X_GRADIENT && i < vocabulary; i += 32) {
        double slope = cap > 0 ? 1 - (row[i] / cap) * (row[i] / cap) : 1;
        row[i] = weight * (exp(row[i] - maximum) / sum - (i == label)) * slope;
    }
}

// One warp.
extern "C" __global__ void loss_reference(float *loss, const float *losses, const i64 *labels,
                                          int tokens, int vocabulary, int is_mean) {
    double sum = 0;
    for (int token = threadIdx.x; token < tokens; token += 32)
        sum += losses[token];
    sum = warp_sum(sum) * weight_of_a_loss(labels, tokens, vocabulary, is_mean);
    if (threadIdx.x == 0)
        *loss = sum;
}

// gradient[row] = Σ_i slopes[row, i] other[i], where the slopes have these strides.
extern "C" __global__ __launch_bounds__(256) void gradient_reference(float *gradient,
                                                                     const float *slopes,
                                                                     const HALF *other, int rows,
                                                                     int hidden, int depth,
                                                                     int row_stride, int stride) {
    plain_product(
        rows, hidden, depth, [&](i64 row, i64 i) { return slopes[row * row_stride + i * stride]; },
        [&](i64 column, i64 i) { return other[i * hidden + column]; },
        [&](i64 row, i64 column, double sum) { gradient[row * hidden + column] = sum; });
}
