// One thread for each row, from the formats' definitions. Packed codes can only be compared
// exactly, so it computes in FP32 and rounds where the definitions do.
#include "plain_numbers.cuh"

enum class Format { wide, fp8, int8, int4 };
constexpr Format FORMAT = Format::CACHE_FORMAT;

struct Problem {
    HALF *turned_q, *k, *v;
    unsigned char *narrow_k, *narrow_v;
    void *token_scales;
    const HALF *q, *new_k, *new_v;
    const long long *positions, *slots, *narrow_slots;
    const float *cos_sin, *head_scales;
    long long q_stride, new_k_stride, new_v_stride, page_stride, head_stride, token_stride;
    int heads, kv_heads, rotary_dim;
};

__device__ void apply_rope(float *x, const float *cosines, int pairs) {
    const float *sines = cosines + pairs;
    for (int pair = 0; pair < pairs; pair++) {
        int first = INTERLEAVED ? 2 * pair : pair, second = first + (INTERLEAVED ? 1 : pairs);
        float real = x[first], imaginary = x[second];
        x[first] = HALF(fmaf(real, cosines[pair], -__fmul_rn(imaginary, sines[pair])));
        x[second] = HALF(fmaf(imaginary, cosines[pair], __fmul_rn(real, sines[pair])));
    }
}

__device__ void apply_hadamard(float *x) {
    for (int distance = 1; distance < ROTATION; distance *= 2)
        for (int i = 0; i < HEAD_DIM; i++)
            if (!(i & distance)) {
                float low = x[i], high = x[i + distance];
                x[i] = low + high;
                x[i + distance] = low - high;
            }
    for (int i = 0; ROTATION && i < HEAD_DIM; i++)
        x[i] = __fmul_rn(x[i], 1 / sqrtf(ROTATION));
}

// The nearest of all codes, and the even one of two that are as near.
__device__ int nearest_e4m3(float x) {
    auto value = [](int code) {
        return (code < 8 ? code : (8 + code % 8) << (code / 8 - 1)) / 512.0f;
    };
    int code = 0;
    for (; code < 126; code++) {
        float middle = (value(code) + value(code + 1)) / 2;
        if (fabsf(x) < middle || (fabsf(x) == middle && code % 2 == 0))
            break;
    }
    return code | (signbit(x) ? 128 : 0);
}

__device__ void to_eight_bits(const float *x, unsigned char *codes, float *token_scale,
                              float head_scale) {
    float largest = 1e-8f, scale = head_scale;
    for (int i = 0; i < HEAD_DIM; i++)
        largest = fmaxf(largest, fabsf(x[i]));
    if (!HEAD_SCALES)
        *token_scale = scale = largest * (FORMAT == Format::fp8 ? 1 / 448.0f : 1 / 127.0f);
    for (int i = 0; i < HEAD_DIM; i++)
        codes[i] = FORMAT == Format::fp8 ? nearest_e4m3(x[i] / scale)
                                         : int(fminf(fmaxf(rintf(x[i] / scale), -127), 127));
}

__device__ void to_four_bits(const float *x, unsigned char *codes, HALF *scale_and_offset) {
    float low = x[0], high = x[0];
    for (int i = 0; i < SCALE_GROUP; i++) {
        low = fminf(low, x[i]);
        high = fmaxf(high, x[i]);
    }
    float scale = scale_and_offset[0] = HALF(fmaxf((high - low) / 15, 0x1p-24f));
    float offset = scale_and_offset[1] = HALF(low + 8 * scale);
    auto code = [&](int i) { return int(fminf(fmaxf(rintf((x[i] - offset) / scale), -8), 7)) + 8; };
    for (int i = 0; i < SCALE_GROUP; i += 2)
        codes[i / 2] = code(i) + 16 * code(i + 1);
}

// The grid is tokens by rows: the query heads, then the keys, then the values.
extern "C" __global__ void append_exactly(Problem p) {
    long long token = blockIdx.x;
    int row = blockIdx.y, head = (row - p.heads) % p.kv_heads;
    bool is_query = row < p.heads, is_value = row >= p.heads + p.kv_heads;
    const HALF *from = is_query   ? p.q + token * p.q_stride + row * HEAD_DIM
                       : is_value ? p.new_v + token * p.new_v_stride + head * HEAD_DIM
                                  : p.new_k + token * p.new_k_stride + head * HEAD_DIM;
    float x[HEAD_DIM];
    for (int i = 0; i < HEAD_DIM; i++)
        x[i] = from[i];
    if (!is_value)
        apply_rope(x, p.cos_sin + p.positions[token] * p.rotary_dim, p.rotary_dim / 2);

    auto place = [&](long long slot) {
        return slot / PAGE * p.page_stride + head * p.head_stride + slot % PAGE * p.token_stride;
    };
    if (is_query || ((FORMAT == Format::wide || ROUTED) && p.slots[token] >= 0)) {
        HALF *to = is_query ? p.turned_q + (token * p.heads + row) * HEAD_DIM
                            : (is_value ? p.v : p.k) + place(p.slots[token]);
        for (int i = 0; i < HEAD_DIM; i++)
            to[i] = HALF(x[i]);
    }

    long long slot = is_query || FORMAT == Format::wide ? -1 : p.narrow_slots[token];
    if (slot < 0)
        return;
    if (!is_value)
        apply_hadamard(x);
    unsigned char *codes = is_value ? p.narrow_v : p.narrow_k;
    long long scale_row = ((slot / PAGE * p.kv_heads + head) * PAGE + slot % PAGE) * 2 + is_value;
    if (FORMAT == Format::int4)
        for (int i = 0; i < HEAD_DIM; i += SCALE_GROUP)
            to_four_bits(x + i, codes + (place(slot) + i) / 2,
                         static_cast<HALF *>(p.token_scales) +
                             (scale_row * HEAD_DIM + i) / SCALE_GROUP * 2);
    else
        to_eight_bits(x, codes + place(slot), static_cast<float *>(p.token_scales) + scale_row,
                      HEAD_SCALES ? p.head_scales[2 * head + is_value] : 0);
}
