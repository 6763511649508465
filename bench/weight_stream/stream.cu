// A bound on the speed of a product with one row: a warp streams each row of b. It is no gemm. It
// sums partly in BF16, and loads weights before the kernel ahead has ended.
#include "dependent_launch.cuh"

DEVICE u32 multiply_add(u32 a, u32 b, u32 sum) {
    asm("fma.rn.bf16x2 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

// `vectors`, the length of a row, is a multiple of 32.
extern "C" __global__ __launch_bounds__(256) void stream(u16 *c, const uint4 *a, const uint4 *b,
                                                         int vectors) {
    u64 row = blockIdx.x * 8 + threadIdx.x / 32;
    uint4 weights[IN_FLIGHT];
    auto load_from = [&](int first) {
#pragma unroll
        for (int i = 0; i < IN_FLIGHT; i++)
            if (first + 32 * i < vectors)
                weights[i] = __ldcs(b + row * vectors + first + 32 * i + lane());
    };
    load_from(0);
    let_next_kernel_start();
    wait_for_earlier_kernels();

    float sum = 0;
    for (int first = 0; first < vectors; load_from(first += 32 * IN_FLIGHT))
#pragma unroll
        for (int i = 0; i < IN_FLIGHT && first + 32 * i < vectors; i++) {
            uint4 x = __ldca(a + first + 32 * i + lane()), w = weights[i];
            u32 pair = multiply_add(x.x, w.x, multiply_add(x.y, w.y, 0));
            float2 both = bf16::unpack(multiply_add(x.z, w.z, multiply_add(x.w, w.w, pair)));
            sum += both.x + both.y;
        }
    sum = lanes_sum<32>(sum);
    if (lane() == 0)
        c[row] = bf16::pack(sum, 0);
}
