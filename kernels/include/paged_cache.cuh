// The formats of a paged key/value cache, and how a warp quantises one row: a token's key or value
// in one head. decode_attention's README describes the layout.
//
// Macros: HALF, HEAD_DIM, PAGE (tokens), ROTATION (channels in a Hadamard block, or 0), SCALE_GROUP
// (channels that share an INT4 scale), HEAD_SCALES (8-bit scales are per head, not per token).
#pragma once

#include "vectors.cuh"

static_assert(HEAD_DIM == 64 || HEAD_DIM == 128 || HEAD_DIM == 256);
static_assert(ROTATION == 0 || (ROTATION >= 16 && HEAD_DIM % (ROTATION ? ROTATION : 1) == 0));
static_assert(SCALE_GROUP >= 32 && HEAD_DIM % SCALE_GROUP == 0);

enum class Format { wide, fp8, int8, int4 };

template <Format F> struct Layout {
    static constexpr bool NARROW = F != Format::wide;
    static constexpr int BITS = F == Format::int4 ? 4 : NARROW ? 8 : 16;
    static constexpr int ROW_BYTES = HEAD_DIM * BITS / 8;
    static constexpr int GROUPS = F == Format::int4 ? HEAD_DIM / SCALE_GROUP : 1;
    static constexpr bool TOKEN_SCALES = F == Format::int4 || (NARROW && !HEAD_SCALES);
    // A token has a word for each group of its key, then for each of its value. The word is an FP32
    // scale in 8 bits, and a 16-bit scale and offset in 4.
    static constexpr int SCALE_WORDS = 2 * GROUPS;
};

// In elements. Keys and values have the same strides, in every format.
struct Strides {
    i64 page, head, token;

    DEVICE i64 row(int page_number, int head_number, int token_number) const {
        return page_number * page + head_number * head + token_number * token;
    }
};

// Token scales are dense: [pages, kv_heads, PAGE, SCALE_WORDS].
DEVICE i64 scale_row(int page, int head, int token, int kv_heads) {
    return (i64(page) * kv_heads + head) * PAGE + token;
}

// A warp's row. Each lane has adjacent channels.
constexpr int LANE_CHANNELS = HEAD_DIM / 32;
using LaneHalves = Halves<HALF, LANE_CHANNELS>;

struct Row {
    float values[LANE_CHANNELS];

    DEVICE explicit Row(LaneHalves halves) {
#pragma unroll
        for (int i = 0; i < LANE_CHANNELS; i++)
            values[i] = halves[i];
    }

    // Multiplies each block of ROTATION channels by the orthonormal Hadamard matrix. That spreads
    // a loud channel over its block, and keeps the dot product of two rotated rows.
    DEVICE void rotate() {
#pragma unroll
        for (int distance = 1; distance < ROTATION; distance *= 2) {
            Row before = *this;
#pragma unroll
            for (int i = 0; i < LANE_CHANNELS; i++) {
                float own = before.values[i];
                float other = distance < LANE_CHANNELS
                                  ? before.values[(i ^ distance) % LANE_CHANNELS]
                                  : __shfl_xor_sync(ALL_LANES, own, distance / LANE_CHANNELS);
                values[i] = other + ((lane() * LANE_CHANNELS + i) & distance ? -own : own);
            }
        }
        if constexpr (ROTATION > 0)
#pragma unroll
            for (float &value : values)
                value = __fmul_rn(value, 1 / sqrtf(ROTATION));
    }

    // The maximum of `measure` over each aligned group of CHANNELS channels.
    template <int CHANNELS, class Function> DEVICE float largest(Function measure) const {
        float found = measure(values[0]);
#pragma unroll
        for (int i = 1; i < LANE_CHANNELS; i++)
            found = fmaxf(found, measure(values[i]));
        return lanes_max<CHANNELS / LANE_CHANNELS>(found);
    }

    DEVICE float largest_magnitude() const {
        return largest<HEAD_DIM>([](float value) { return fabsf(value); });
    }
};

template <Format F> DEVICE u32 encode(float steps) {
    if constexpr (F == Format::fp8)
        return to_e4m3x4({steps, 0, 0, 0});
    else if constexpr (F == Format::int8)
        return min(max(__float2int_rn(steps), -127), 127) & 0xff;
    else
        return min(max(__float2int_rn(steps), -8), 7) + 8;
}

// Writes the row's codes and, unless scales are per head, its GROUPS words of scales.
template <Format F> DEVICE void quantise(Row row, u8 *codes, u32 *scales, float head_scale) {
    using L = Layout<F>;
    float scale = head_scale, offset = 0;
    if constexpr (F == Format::int4) {
        constexpr int GROUP_LANES = SCALE_GROUP / LANE_CHANNELS;
        float high = row.largest<SCALE_GROUP>([](float value) { return value; });
        float low = -row.largest<SCALE_GROUP>([](float value) { return -value; });
        // Codes are chosen for the scale and the offset as they are stored, after rounding.
        scale = HALF::unpack(HALF::pack(fmaxf((high - low) / 15, 0x1p-24f), 0)).x;
        u32 word = HALF::pack(scale, fmaf(8, scale, low));
        offset = HALF::unpack(word).y;
        if (lane() % GROUP_LANES == 0)
            scales[lane() / GROUP_LANES] = word;
    } else if constexpr (L::TOKEN_SCALES) {
        scale = scale_for(row.largest_magnitude(), F == Format::fp8 ? LARGEST_E4M3 : LARGEST_I8);
        if (lane() == 0)
            scales[0] = __float_as_uint(scale);
    }
    u64 packed = 0;
#pragma unroll
    for (int i = 0; i < LANE_CHANNELS; i++)
        packed |= u64(encode<F>((row.values[i] - offset) / scale)) << i * L::BITS;
    using Bits = typename Access<L::ROW_BYTES / 32>::Bits;
    reinterpret_cast<Bits *>(codes)[lane()] = reinterpret_cast<const Bits &>(packed);
}
