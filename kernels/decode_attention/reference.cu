// Attention in FP64 from the definition. A block takes one head of one query, and its warps take
// keys in turn. It decodes the cache by itself, in the format that the shape names; if the format
// is tuned, it reads the 16-bit cache that the others were quantised from.
#include "plain_numbers.cuh"

enum class Format { wide, fp8, int8, int4 };
constexpr Format STORED = Format::STORED_FORMAT;
constexpr int OWN = HEAD_DIM / 32, WARPS_A_BLOCK = 8;

struct Cache {
    const HALF *k, *v;
    const int *table;
    const unsigned char *narrow_k, *narrow_v;
    const int *narrow_table;
    const void *token_scales;
    const float *head_scales;
    long long page_stride, head_stride, token_stride;
    int kv_heads, table_width;

    __device__ double element(bool narrow, bool of_value, int request, int head, int key,
                              int channel) const {
        long long page = (narrow ? narrow_table : table)[1LL * request * table_width + key / PAGE];
        long long at =
            page * page_stride + head * head_stride + key % PAGE * token_stride + channel;
        if (!narrow)
            return (of_value ? v : k)[at];
        const unsigned char *codes = of_value ? narrow_v : narrow_k;
        long long row = ((page * kv_heads + head) * PAGE + key % PAGE) * 2 + of_value;
        if (STORED == Format::int4) {
            const HALF *pair = static_cast<const HALF *>(token_scales) +
                               (row * HEAD_DIM + channel) / SCALE_GROUP * 2;
            return ((codes[at / 2] >> at % 2 * 4 & 15) - 8) * double(pair[0]) + pair[1];
        }
        double scale = HEAD_SCALES ? head_scales[2 * head + of_value]
                                   : static_cast<const float *>(token_scales)[row];
        if (STORED == Format::int8)
            return static_cast<signed char>(codes[at]) * scale;
        int exponent = codes[at] >> 3 & 15, fraction = codes[at] & 7;
        int eighths = exponent ? (8 + fraction) << (exponent - 1) : fraction;
        return (codes[at] & 128 ? -eighths : eighths) / 512.0 * scale;
    }
};

struct Masks {
    const int *lengths, *tree_mask, *selected_pages;
    int selected, window, sink_pages, recent_pages;
};

// The grid is heads by queries by requests.
extern "C" __global__ void decode_exactly(float *o, float *lse, const HALF *q, const float *sinks,
                                          Cache cache, Masks masks, double scale, double soft_cap) {
    int head = blockIdx.x, query = blockIdx.y, queries = gridDim.y, request = blockIdx.z;
    int kv_head = head / (gridDim.x / cache.kv_heads), first = threadIdx.x % 32 * OWN;
    long long place = (1LL * request * queries + query) * gridDim.x + head;
    int length = masks.lengths[request], old_keys = length - queries;
    int pages = (length + PAGE - 1) / PAGE;
    int tree = TREE ? masks.tree_mask[request * queries + query] : 0;
    int position = old_keys + (TREE ? __popc(tree) - 1 : query);

    auto sees = [&](int key) {
        if (key >= old_keys && (TREE ? !(tree >> (key - old_keys) & 1) : key > position))
            return false;
        if (masks.window && position - key >= masks.window)
            return false;
        bool listed = !SPARSE;
        for (int i = 0; i < masks.selected; i++)
            listed |=
                masks.selected_pages[(1LL * request * cache.kv_heads + kv_head) * masks.selected +
                                     i] == key / PAGE;
        return listed;
    };

    // Narrow keys are stored rotated, so their query is rotated too.
    double plain[OWN], rotated[OWN];
    for (int i = 0; i < OWN; i++) {
        constexpr int BLOCK = ROTATION ? ROTATION : 1;
        int channel = first + i;
        plain[i] = q[place * HEAD_DIM + channel];
        rotated[i] = 0;
        for (int j = 0; j < BLOCK; j++)
            rotated[i] += (__popc(channel & j) % 2 ? -1 : 1) / sqrt(double(BLOCK)) *
                          q[place * HEAD_DIM + channel / BLOCK * BLOCK + j];
    }

    constexpr double NONE = -1e300;
    double top = NONE, total = 0, output[OWN] = {};
    for (int key = threadIdx.x / 32; key < length; key += WARPS_A_BLOCK) {
        if (!sees(key))
            continue;
        bool narrow = STORED != Format::wide && key / PAGE >= masks.sink_pages &&
                      key / PAGE < pages - masks.recent_pages;
        double score = 0;
        for (int i = 0; i < OWN; i++)
            score += (narrow ? rotated[i] : plain[i]) *
                     cache.element(narrow, false, request, kv_head, key, first + i);
        score = warp_sum(score) * scale;
        if (SOFT_CAP)
            score = soft_cap * tanh(score / soft_cap);
        double shrink = score > top ? exp(top - score) : 1;
        top = fmax(top, score);
        double weight = exp(score - top);
        total = total * shrink + weight;
        for (int i = 0; i < OWN; i++)
            output[i] = output[i] * shrink +
                        weight * cache.element(narrow, true, request, kv_head, key, first + i);
    }

    __shared__ double tops[WARPS_A_BLOCK], totals[WARPS_A_BLOCK], outputs[WARPS_A_BLOCK][HEAD_DIM];
    for (int i = 0; i < OWN; i++)
        outputs[threadIdx.x / 32][first + i] = output[i];
    tops[threadIdx.x / 32] = top;
    totals[threadIdx.x / 32] = total;
    __syncthreads();
    if (threadIdx.x >= HEAD_DIM)
        return;
    top = SINKS ? sinks[head] : NONE;
    for (double own : tops)
        top = fmax(top, own);
    total = SINKS ? exp(sinks[head] - top) : 0;
    double sum = 0;
    for (int warp = 0; warp < WARPS_A_BLOCK; warp++) {
        total += totals[warp] * exp(tops[warp] - top);
        sum += outputs[warp][threadIdx.x] * exp(tops[warp] - top);
    }
    o[place * HEAD_DIM + threadIdx.x] = total == 0 ? 0 : sum / total;
    if (LSE && threadIdx.x == 0)
        lse[place] = top + log(total);
}
