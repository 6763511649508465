// A thread for each element.
#include "plain_numbers.cuh"

extern "C" __global__ void scale_reference(void *gradient, const float *grad_loss,
                                           long long elements) {
    long long i = blockIdx.x * 256LL + threadIdx.x;
    if (i < elements && WIDE)
        ((float *)gradient)[i] *= *grad_loss;
    if (i < elements && !WIDE)
        ((bf16 *)gradient)[i] = bf16(((bf16 *)gradient)[i] * *grad_loss);
}
