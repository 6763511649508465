// One query for each head of each sequence attends to that sequence's pages. A few long sequences
// would leave the GPU idle, so each may be cut into parts, whose results a second kernel merges.
#include <cuda_fp16.h>
#include <tiletune_host.h>

namespace {

constexpr int HEAD_DIM = 128, LANES = 32, PER_LANE = HEAD_DIM / LANES;
constexpr float NO_SCORE = -1e30f; // finite, so that two empty parts can be merged

struct alignas(8) Slice {
    half values[PER_LANE];
};

// A softmax-weighted sum that is not yet divided by its total. Scores are in powers of two.
struct Partial {
    float highest, total, sum[HEAD_DIM];
};

struct Problem {
    half *o;
    const Slice *q, *k, *v;
    const int *page_table, *lengths;
    int batch, heads, kv_heads, pages, page, parts;
    Partial *partials;
};

// One element of the sum of several, with its own highest score and total.
struct Merged {
    float highest = NO_SCORE, total = 0, sum = 0;

    __device__ Merged(const Partial *partials, int count, int element) {
        for (int i = 0; i < count; i++)
            highest = fmaxf(highest, partials[i].highest);
        for (int i = 0; i < count; i++) {
            float scale = exp2f(partials[i].highest - highest);
            total += scale * partials[i].total;
            sum += scale * partials[i].sum[element];
        }
    }
};

__device__ float warp_dot(const Slice &a, const Slice &b) {
    float dot = 0;
    for (int i = 0; i < PER_LANE; i++)
        dot += float(a.values[i]) * float(b.values[i]);
    for (int distance = LANES / 2; distance; distance /= 2)
        dot += __shfl_xor_sync(~0u, dot, distance);
    return dot;
}

__global__ void __launch_bounds__(WARPS *LANES) attend(Problem p) {
    int head = blockIdx.x, sequence = blockIdx.y, part = blockIdx.z;
    int warp = threadIdx.x / LANES, lane = threadIdx.x % LANES;
    int row = sequence * p.heads + head, kv_head = head / (p.heads / p.kv_heads);
    int length = p.lengths[sequence], share = (length + p.parts - 1) / p.parts;
    int end = min(length, (part + 1) * share);

    const float to_powers_of_two = 1.44269504f * rsqrtf(HEAD_DIM);
    Slice query = p.q[row * LANES + lane];
    float highest = NO_SCORE, total = 0, sum[PER_LANE] = {};
    for (int first = part * share + warp * TOKENS_IN_FLIGHT; first < end;
         first += WARPS * TOKENS_IN_FLIGHT) {
        Slice keys[TOKENS_IN_FLIGHT], values[TOKENS_IN_FLIGHT];
#pragma unroll
        for (int i = 0; i < TOKENS_IN_FLIGHT; i++) {
            int token = min(first + i, end - 1);
            size_t slot =
                size_t(p.page_table[sequence * p.pages + token / p.page]) * p.page + token % p.page;
            size_t slice = (slot * p.kv_heads + kv_head) * LANES + lane;
            keys[i] = p.k[slice];
            values[i] = p.v[slice];
        }
#pragma unroll
        for (int i = 0; i < TOKENS_IN_FLIGHT; i++) {
            if (first + i >= end)
                break;
            float score = warp_dot(query, keys[i]) * to_powers_of_two;
            float fade = exp2f(fminf(highest - score, 0)),
                  weight = exp2f(fminf(score - highest, 0));
            highest = fmaxf(highest, score);
            total = fade * total + weight;
            for (int j = 0; j < PER_LANE; j++)
                sum[j] = fade * sum[j] + weight * float(values[i].values[j]);
        }
    }

    __shared__ Partial of_warps[WARPS];
    if (lane == 0) {
        of_warps[warp].highest = highest;
        of_warps[warp].total = total;
    }
    for (int j = 0; j < PER_LANE; j++)
        of_warps[warp].sum[lane * PER_LANE + j] = sum[j];
    __syncthreads();

    for (int element = threadIdx.x; element < HEAD_DIM; element += WARPS * LANES) {
        Merged merged(of_warps, WARPS, element);
        if (p.parts == 1) {
            p.o[row * HEAD_DIM + element] = half(merged.sum / merged.total);
            continue;
        }
        Partial &own = p.partials[row * p.parts + part];
        own.sum[element] = merged.sum;
        if (element == 0) {
            own.highest = merged.highest;
            own.total = merged.total;
        }
    }
}

__global__ void merge_parts(Problem p) {
    int row = blockIdx.x, element = threadIdx.x;
    Merged merged(p.partials + row * p.parts, p.parts, element);
    p.o[row * HEAD_DIM + element] = half(merged.sum / merged.total);
}

Problem problem_of(const tiletune_call *call) {
    const tiletune_argument *given = call->arguments;
    const tiletune_argument &q = given[1], &k = given[2], &page_table = given[4];
    return {static_cast<half *>(given[0].data),
            static_cast<const Slice *>(q.data),
            static_cast<const Slice *>(k.data),
            static_cast<const Slice *>(given[3].data),
            static_cast<const int *>(page_table.data),
            static_cast<const int *>(given[5].data),
            int(q.sizes[0]),
            int(q.sizes[1]),
            int(k.sizes[2]),
            int(page_table.sizes[1]),
            int(k.sizes[1]),
            int(given[6].integer),
            static_cast<Partial *>(call->workspace)};
}

} // namespace

TILETUNE_EXPORT size_t decode_workspace(tiletune_call *call) {
    Problem p = problem_of(call);
    return p.parts > 1 ? sizeof(Partial) * p.batch * p.heads * p.parts : 0;
}

TILETUNE_EXPORT int decode_prepare(tiletune_call *call) {
    Problem p = problem_of(call);
    if (p.heads % p.kv_heads)
        return tiletune_refuse(call, "the query heads are not a multiple of the cache's");
    return p.parts > p.pages ? tiletune_refuse(call, "there are more parts than pages") : 0;
}

TILETUNE_EXPORT int decode(tiletune_call *call) {
    Problem p = problem_of(call);
    cudaStream_t stream = cudaStream_t(call->stream);
    attend<<<dim3(p.heads, p.batch, p.parts), WARPS * LANES, 0, stream>>>(p);
    if (p.parts > 1)
        merge_parts<<<p.batch * p.heads, HEAD_DIM, 0, stream>>>(p);
    cudaError_t result = cudaGetLastError();
    return result == cudaSuccess ? 0 : tiletune_refuse(call, cudaGetErrorString(result));
}
