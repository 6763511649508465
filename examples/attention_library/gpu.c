// Calls the exported attention library, directly and then through a CUDA graph.
//   tiletune export first --format library -o attention_tuned.h
//   cc -O2 -I. -I/usr/local/cuda/include gpu.c attention_tuned.c -lcuda -lm
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#include "attention_tuned.h"
#include "check.h"

enum { HEADS = 32, KV_HEADS = 8 };

#define TRY(call)                                                                                  \
    do {                                                                                           \
        int status = (int)(call);                                                                  \
        if (status) {                                                                              \
            fprintf(stderr, "%s gave status %d.\n", #call, status);                                \
            return 1;                                                                              \
        }                                                                                          \
    } while (0)

typedef struct {
    size_t count;
    float *values;
    _Float16 *halves;
    CUdeviceptr device;
} Array;

static int make(Array *array, size_t count) {
    *array = (Array){count, malloc(count * sizeof(float)), malloc(count * sizeof(_Float16)), 0};
    TRY(!array->values || !array->halves);
    draw(array->values, count);
    for (size_t i = 0; i < count; i++)
        array->halves[i] = (_Float16)array->values[i];
    TRY(cuMemAlloc(&array->device, count * sizeof(_Float16)));
    TRY(cuMemcpyHtoD(array->device, array->halves, count * sizeof(_Float16)));
    return cuCtxSynchronize();
}

// Leaves NaN behind, so that the next run must write every element again.
static int take(Array *array) {
    TRY(cuCtxSynchronize());
    TRY(cuMemcpyDtoH(array->halves, array->device, array->count * sizeof(_Float16)));
    for (size_t i = 0; i < array->count; i++)
        array->values[i] = array->halves[i];
    TRY(cuMemsetD8(array->device, 0xff, array->count * sizeof(_Float16)));
    return cuCtxSynchronize();
}

int main(int argc, char **argv) {
    int length = argc > 1 ? atoi(argv[1]) : 8192;
    attention_shape shape = {.batch = 1,
                             .heads = HEADS,
                             .kv_heads = KV_HEADS,
                             .length = length,
                             .causal = 1,
                             .head_dim = HEAD_DIM,
                             .dtype = "f16",
                             .sequences = 1,
                             .score_mod = "none",
                             .mask_mod = "none"};
    double max_error = argc > 2 ? atof(argv[2]) : attention_default_budget(shape);
    CUdevice gpu;
    CUcontext context;
    CUstream stream;
    TRY(cuInit(0));
    TRY(cuDeviceGet(&gpu, 0));
    TRY(cuDevicePrimaryCtxRetain(&context, gpu));
    TRY(cuCtxSetCurrent(context));
    TRY(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));

    attention_library *library;
    size_t bytes, head = (size_t)length * HEAD_DIM;
    CUdeviceptr workspace = 0;
    Array q, k, v, o;
    TRY(attention_open(&library));
    TRY(attention_workspace_size(library, shape, max_error, &bytes));
    TRY(cuMemAlloc(&workspace, bytes + 1));
    TRY(make(&q, HEADS * head) || make(&k, KV_HEADS * head) || make(&v, KV_HEADS * head) ||
        make(&o, HEADS * head));
    // The other tensors serve packed sequences, an INT8 cache and calibration.
    attention_tensors tensors = {
        .q = (void *)q.device, .k = (void *)k.device, .v = (void *)v.device, .o = (void *)o.device};

    TRY(attention_launch(library, &tensors, shape, max_error, (void *)workspace, bytes, stream));
    TRY(take(&o));
    double direct = causal_error(o.values, q.values, k.values, v.values, HEADS, KV_HEADS, length);

    CUgraph graph;
    CUgraphExec replay;
    TRY(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    TRY(attention_launch(library, &tensors, shape, max_error, (void *)workspace, bytes, stream));
    TRY(cuStreamEndCapture(stream, &graph));
    TRY(cuGraphInstantiate(&replay, graph, 0));
    TRY(cuGraphLaunch(replay, stream));
    TRY(take(&o));
    double captured = causal_error(o.values, q.values, k.values, v.values, HEADS, KV_HEADS, length);

    printf("%d tokens, %s: the error is %.1e, and %.1e in a graph\n", length,
           tiletune_match_name(attention_choose(library, shape, max_error).match), direct,
           captured);
    attention_close(library);
    return direct <= max_error && captured <= max_error ? 0 : 1;
}
