// A block for each head of each sequence, and a thread for each element of its output.
#include <cuda_fp16.h>

constexpr int HEAD_DIM = 128;

extern "C" __global__ void decode_exactly(float *o, const half *q, const half *k, const half *v,
                                          const int *page_table, const int *lengths, int kv_heads,
                                          int pages, int page) {
    int heads = gridDim.x, head = blockIdx.x, sequence = blockIdx.y;
    size_t query = (size_t(sequence) * heads + head) * HEAD_DIM;
    double total = 0, weighted = 0;
    for (int token = 0; token < lengths[sequence]; token++) {
        size_t slot = size_t(page_table[sequence * pages + token / page]) * page + token % page;
        size_t cached = (slot * kv_heads + head / (heads / kv_heads)) * HEAD_DIM;
        float score = 0;
        for (int i = 0; i < HEAD_DIM; i++)
            score += float(q[query + i]) * float(k[cached + i]);
        double weight = exp(score / sqrt(double(HEAD_DIM)));
        total += weight;
        weighted += weight * float(v[cached + threadIdx.x]);
    }
    o[query + threadIdx.x] = float(weighted / total);
}
