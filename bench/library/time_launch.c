// Times attention_launch on the host, beside the same launches made straight through the driver.
// Link with -Wl,--wrap=cuLaunchKernelEx, which lets it copy the library's launches or drop them.
// Usage: time_launch LENGTH...
#include <cuda.h>
#include <stdio.h>
#include <string.h>

#include "../stopwatch.h"
#include "attention_tuned.h"

// A burst is too short to fill the driver's queue, so no call waits for the GPU.
enum { BURST = 16, ROUNDS = 1001, MOST_LAUNCHES = 16, MOST_ARGUMENTS = 64 };
enum { HEADS = 32, HEAD_DIM = 128 };
static const double ANY_ERROR = 1;

#define CHECK(call) check((int)(call), #call)

// All that the driver needs, with the tensor maps already encoded.
typedef struct {
    CUlaunchConfig config;
    CUlaunchAttribute attribute;
    CUfunction function;
    void *arguments[MOST_ARGUMENTS];
    _Alignas(CUtensorMap) char values[4096];
} Launch;

static enum { PASS, COPY, DROP } treatment;
static Launch launches[MOST_LAUNCHES];
static int launch_count;

static attention_library *library;
static attention_tensors tensors;
static attention_shape shape = {.batch = 1,
                                .heads = HEADS,
                                .kv_heads = 8,
                                .causal = 1,
                                .head_dim = HEAD_DIM,
                                .dtype = "f16",
                                .sequences = 1,
                                .score_mod = "none",
                                .mask_mod = "none"};
static void *workspace;
static size_t workspace_bytes;
static CUstream stream;

static void check(int status, const char *call) {
    if (status) {
        fprintf(stderr, "%s gave status %d.\n", call, status);
        exit(1);
    }
}

static void copy_launch(const CUlaunchConfig *config, CUfunction function, void **arguments) {
    CHECK(launch_count == MOST_LAUNCHES || config->numAttrs > 1);
    Launch *copy = &launches[launch_count++];
    *copy = (Launch){.config = *config, .attribute = *config->attrs, .function = function};
    copy->config.attrs = &copy->attribute;
    size_t offset, size;
    for (size_t i = 0; !cuFuncGetParamInfo(function, i, &offset, &size); i++) {
        CHECK(i == MOST_ARGUMENTS || offset + size > sizeof copy->values);
        copy->arguments[i] = memcpy(copy->values + offset, arguments[i], size);
    }
}

__typeof__(cuLaunchKernelEx) __real_cuLaunchKernelEx, __wrap_cuLaunchKernelEx;

CUresult __wrap_cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function,
                                 void **arguments, void **extra) {
    if (treatment == COPY)
        copy_launch(config, function, arguments);
    return treatment == DROP ? CUDA_SUCCESS
                             : __real_cuLaunchKernelEx(config, function, arguments, extra);
}

static void through_library(void) {
    CHECK(
        attention_launch(library, &tensors, shape, ANY_ERROR, workspace, workspace_bytes, stream));
}

static void through_driver(void) {
    for (Launch *one = launches; one < launches + launch_count; one++)
        CHECK(__real_cuLaunchKernelEx(&one->config, one->function, one->arguments, NULL));
}

static double call_us(void (*call)(void)) {
    CHECK(cuStreamSynchronize(stream));
    long long start = now_ns();
    for (int i = 0; i < BURST; i++)
        call();
    return (double)(now_ns() - start) / 1e3 / BURST;
}

static void *device_zeros(size_t bytes) {
    CUdeviceptr address;
    CHECK(cuMemAlloc(&address, bytes));
    CHECK(cuMemsetD8Async(address, 0, bytes, stream));
    return (void *)address;
}

static void prepare(int length) {
    size_t bytes = (size_t)HEADS * length * HEAD_DIM * 2;
    shape.length = length;
    CHECK(attention_workspace_size(library, shape, ANY_ERROR, &workspace_bytes));
    workspace = device_zeros(workspace_bytes + 1);
    tensors.q = tensors.k = tensors.v = device_zeros(bytes);
    tensors.o = device_zeros(bytes);
    launch_count = 0;
    treatment = COPY;
    through_library();
}

static void measure(void) {
    static double whole[ROUNDS], raw[ROUNDS], added[ROUNDS], alone[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        treatment = PASS;
        if (round % 2) // each goes first in half of the rounds
            raw[round] = call_us(through_driver);
        whole[round] = call_us(through_library);
        if (round % 2 == 0)
            raw[round] = call_us(through_driver);
        added[round] = whole[round] - raw[round];
        treatment = DROP;
        alone[round] = call_us(through_library);
    }
    printf("%s | %d | %.2f | %.2f | %.2f | %.2f\n",
           tiletune_match_name(attention_choose(library, shape, ANY_ERROR).match), launch_count,
           median(whole, ROUNDS), median(raw, ROUNDS), median(added, ROUNDS),
           median(alone, ROUNDS));
}

int main(int argc, char **argv) {
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK(attention_open(&library));
    for (int i = 1; i < argc; i++) {
        prepare(atoi(argv[i]));
        measure();
    }
    attention_close(library);
    return 0;
}
