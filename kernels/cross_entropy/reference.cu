// Cross-entropy in FP64 from the definition, with one warp for each row.
#include "plain_numbers.cuh"

extern "C" __global__ void cross_entropy_reference(float *losses, HALF *logits,
                                                   const long long *labels,
                                                   const float *gradient_scale, long long classes) {
    HALF *row = logits + blockIdx.x * classes;
    long long label = labels[blockIdx.x];
    bool ignored = label < 0 || label >= classes;
    double maximum = row[0], sum = 0;
    for (long long i = threadIdx.x; i < classes; i += 32)
        maximum = fmax(maximum, double(row[i]));
    maximum = warp_max(maximum);
    for (long long i = threadIdx.x; i < classes; i += 32)
        sum += exp(row[i] - maximum);
    sum = warp_sum(sum);

    if (threadIdx.x == 0)
        losses[blockIdx.x] = ignored ? 0 : log(sum) - (row[label] - maximum);
    __syncwarp();
    for (long long i = threadIdx.x; GRADIENT && i < classes; i += 32)
        row[i] = HALF(ignored ? 0 : (exp(row[i] - maximum) / sum - (i == label)) * *gradient_scale);
}
