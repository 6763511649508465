// Calls the exported attention_cpu library on a length that need not have been tuned.
//   tiletune export first --format library -o attention_tuned.h
//   cc -O3 -march=native -fopenmp-simd -fno-trapping-math -I. cpu.c attention_tuned.c -lm
#include <stdio.h>
#include <stdlib.h>

#include "attention_tuned.h"
#include "check.h"

enum { HEADS = 4, KV_HEADS = 2 };

static void *aligned(size_t bytes) {
    return aligned_alloc(256, (bytes / 256 + 1) * 256);
}

int main(int argc, char **argv) {
    int length = argc > 1 ? atoi(argv[1]) : 1000;
    attention_cpu_shape shape = {
        .batch = 1, .heads = HEADS, .kv_heads = KV_HEADS, .length = length, .causal = 1};
    double max_error = attention_cpu_default_budget(shape);
    attention_cpu_library *library;
    size_t workspace_bytes;
    int status = attention_cpu_open(&library);
    if (!status)
        status = attention_cpu_workspace_size(library, shape, max_error, &workspace_bytes);
    if (status) {
        fprintf(stderr, "The library gave status %d.\n", status);
        return 1;
    }

    size_t head = (size_t)length * HEAD_DIM;
    float *q = aligned(HEADS * head * sizeof *q), *o = aligned(HEADS * head * sizeof *o);
    float *k = aligned(KV_HEADS * head * sizeof *k), *v = aligned(KV_HEADS * head * sizeof *v);
    void *workspace = aligned(workspace_bytes);
    if (!q || !k || !v || !o || !workspace)
        return 1;
    draw(q, HEADS * head);
    draw(k, KV_HEADS * head);
    draw(v, KV_HEADS * head);
    attention_cpu_tensors tensors = {.q = q, .k = k, .v = v, .o = o};
    status =
        attention_cpu_launch(library, &tensors, shape, max_error, workspace, workspace_bytes, NULL);

    double error = status ? NAN : causal_error(o, q, k, v, HEADS, KV_HEADS, length);
    printf("%d tokens, %s: the error is %.1e\n", length,
           tiletune_match_name(attention_cpu_choose(library, shape, max_error).match), error);
    attention_cpu_close(library);
    free(q), free(k), free(v), free(o), free(workspace);
    return error <= max_error ? 0 : 1;
}
