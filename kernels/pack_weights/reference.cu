// Packing the other way round: each weight is read from the checkpoint and put in its place.
#include "plain_numbers.cuh"
#include "plain_packed_weights.cuh"

enum { AWQ, GPTQ, GPTQ_V2, COMPRESSED_TENSORS, PLAIN, BITSANDBYTES, DENSE };
enum { INT4, INT8, FP8, TABLE };
enum { F16, BF16, F32 };

constexpr int EACH = 32 / CODE_BITS, LARGEST = (1 << CODE_BITS) - 1;
constexpr bool IS_GPTQ = SOURCE == GPTQ || SOURCE == GPTQ_V2;

// One thread.
extern "C" __global__ void list_channels(int *order, const int *g_idx, int k) {
    for (int group = 0; group * GROUP_SIZE < k; group++)
        for (int channel = 0; channel < k; channel++)
            if (g_idx[channel] == group)
                *order++ = channel;
}

extern "C" __global__ void clear(unsigned *b, int strip_words) {
    for (int word = threadIdx.x; word < strip_words; word += blockDim.x)
        b[size_t(blockIdx.x) * strip_words + word] = 0;
}

__device__ int part(unsigned word, int index) {
    constexpr unsigned AWQ_PLACES = 0x73625140;
    int place = SOURCE == AWQ ? AWQ_PLACES >> index % 8 * 4 & 7 : index % EACH;
    return word >> place * CODE_BITS & LARGEST;
}

__device__ int read_code(const unsigned *words, size_t row, size_t channel, int n, int k) {
    auto bytes = (const unsigned char *)words;
    if (SOURCE == AWQ)
        return part(words[channel * ((n + 7) / 8) + row / 8], row);
    if (IS_GPTQ)
        return part(words[channel / EACH * n + row], channel);
    if (SOURCE == COMPRESSED_TENSORS)
        return part(words[row * ((k + EACH - 1) / EACH) + channel / EACH], channel);
    if (CODE_BITS == 8)
        return (bytes[row * k + channel] + (KIND == INT8 ? 128 : 0)) % 256;
    int byte = bytes[row * ((k + 1) / 2) + channel / 2];
    return channel % 2 == (SOURCE == BITSANDBYTES) ? byte % 16 : byte / 16;
}

// Ties go to the even code in FP8, and to the first in a table.
__device__ int nearest_code(float value, int zero, const float *table) {
    if (KIND == INT4 || KIND == INT8)
        return min(max(int(rintf(value)) + zero, 0), LARGEST);
    auto distance = [&](int code) {
        return fabsf(KIND == TABLE ? table[code] - value : from_e4m3_code(code) - fabsf(value));
    };
    int best = 0;
    for (int code = 1; code < (KIND == TABLE ? 16 : 127); code++)
        if (distance(code) < distance(best) ||
            (KIND == FP8 && distance(code) == distance(best) && code % 2 == 0))
            best = code;
    return best + (KIND == FP8 && value < 0 ? 128 : 0);
}

// A thread for each group of each row.
extern "C" __global__ void pack_reference(unsigned char *b, const int *order, const unsigned *codes,
                                          const void *scales, const unsigned *zeros,
                                          const int *g_idx, const float *table, int n, int k) {
    int row = blockIdx.x * blockDim.x + threadIdx.x, group = blockIdx.y, groups = gridDim.y;
    int size = GROUP_SIZE ? GROUP_SIZE : k, first = group * size, end = min(first + size, k);
    if (row >= n)
        return;
    const HALF *dense = (const HALF *)codes + size_t(row) * k;

    float scale;
    int zero = (LARGEST + 1) / 2;
    if (SOURCE == DENSE) {
        float low = 0, high = 0, largest = KIND == FP8 ? 448 : KIND == TABLE ? 0 : LARGEST / 2.f;
        for (int channel = first; channel < end; channel++)
            low = fminf(low, dense[channel]), high = fmaxf(high, dense[channel]);
        for (int code = 0; KIND == TABLE && code < 16; code++)
            largest = fmaxf(largest, fabsf(table[code]));
        scale = ZERO_POINTS ? (high - low) / LARGEST : fmaxf(high, -low) / largest;
        if (ZERO_POINTS)
            zero = scale > 0 ? min(int(rintf(-low / scale)), LARGEST) : 0;
    } else {
        size_t at =
            SOURCE == AWQ || IS_GPTQ ? size_t(group) * n + row : size_t(row) * groups + group;
        scale = SCALE_TYPE == F32    ? ((const float *)scales)[at]
                : SCALE_TYPE == BF16 ? float(((const bf16 *)scales)[at])
                                     : float(((const f16 *)scales)[at]);
        at = SOURCE == COMPRESSED_TENSORS ? size_t(row / EACH) * groups + group
                                          : size_t(group) * ((n + EACH - 1) / EACH) + row / EACH;
        if (ZERO_POINTS)
            zero = part(zeros[at] + (SOURCE == GPTQ ? ~0U / LARGEST : 0), row);
    }
    if (GROUP_SIZE)
        scale = HALF(scale);

    for (int channel = first; channel < end; channel++) {
        PackedPlace place(row, channel, k);
        unsigned code = SOURCE == DENSE
                            ? nearest_code(scale > 0 ? dense[channel] / scale : 0, zero, table)
                            : read_code(codes, row, ACT_ORDER ? order[channel] : channel, n, k);
        atomicOr((unsigned *)(b + place.word), code << place.shift);
        if (GROUP_SIZE)
            *(HALF *)(b + place.scale) = HALF(scale);
        else
            *(float *)(b + place.scale) = scale;
        if (ZERO_POINTS)
            b[place.zero] = zero;
    }
}
