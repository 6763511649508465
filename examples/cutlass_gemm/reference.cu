// c = a * transpose(b) by cuBLAS, summed and stored in FP32.
#include <cublas_v2.h>
#include <tiletune_host.h>

static int answer(tiletune_call *call, cublasStatus_t status) {
    return status == CUBLAS_STATUS_SUCCESS ? 0
                                           : tiletune_refuse(call, cublasGetStatusString(status));
}

TILETUNE_EXPORT int cublas_gemm_prepare(tiletune_call *call) {
    cublasHandle_t handle = nullptr;
    int refused = answer(call, cublasCreate(&handle));
    call->state = handle;
    return refused || answer(call, cublasSetStream(handle, cudaStream_t(call->stream)));
}

// cuBLAS reads by columns, so it is asked for transpose(c) = b * transpose(a).
TILETUNE_EXPORT int cublas_gemm(tiletune_call *call) {
    const tiletune_argument &c = call->arguments[0], &a = call->arguments[1],
                            &b = call->arguments[2];
    int m = int(a.sizes[0]), n = int(b.sizes[0]), k = int(a.sizes[1]);
    const float one = 1, zero = 0;
    return answer(call,
                  cublasGemmEx(cublasHandle_t(call->state), CUBLAS_OP_T, CUBLAS_OP_N, n, m, k, &one,
                               b.data, CUDA_R_16F, k, a.data, CUDA_R_16F, k, &zero, c.data,
                               CUDA_R_32F, n, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

TILETUNE_EXPORT void cublas_gemm_release(tiletune_call *call) {
    if (call->state)
        cublasDestroy(cublasHandle_t(call->state));
}
