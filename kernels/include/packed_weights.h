// The layout that pack_weights writes and quantised_gemm reads, in C and CUDA. It depends on the
// format alone, so one copy of the weights serves every batch and configuration.
//
//   matrix   a strip for each 64 outputs
//   strip    a block for each 128 input channels, then 64 FP32 scales if there are no groups
//   block    the codes, then 16-bit scales [groups, 64], then zero points as bytes [groups, 64]
//
// The codes lie as a warpgroup's 128 threads need them for the matrix instructions' first operand.
// Each thread has a list of words, and the threads' lists are interleaved 16 bytes at a time.
#pragma once

#ifdef __CUDACC__
#define LAYOUT static constexpr __device__
#else
#define LAYOUT static inline
#endif

enum { STRIP_OUTPUTS = 64, STEP_CHANNELS = 128, BLOCK_THREADS = 128 };

// Integer codes are unsigned. WIDE is the activations' own type, which only routing stores.
typedef enum { INT4, INT8, FP8, TABLE, WIDE } Kind;

typedef struct {
    Kind kind;
    int channels;   // in a block
    int group_size; // 0 for one scale an output
    int zero_points;
} Format;

LAYOUT int code_bits(Format format) {
    return format.kind == WIDE ? 16 : format.kind == INT8 || format.kind == FP8 ? 8 : 4;
}

// A group that is longer than a block is repeated in each of its blocks.
LAYOUT int stored_group_size(Format format) {
    return format.group_size && format.group_size < format.channels ? format.group_size
                                                                    : format.channels;
}

LAYOUT int block_groups(Format format) {
    return format.channels / stored_group_size(format);
}

LAYOUT int has_group_scales(Format format) {
    return format.kind != WIDE && format.group_size;
}

LAYOUT int has_channel_scales(Format format) {
    return format.kind != WIDE && !format.group_size;
}

LAYOUT int scales_offset(Format format) {
    return STRIP_OUTPUTS * format.channels * code_bits(format) / 8;
}

LAYOUT int zeros_offset(Format format) {
    return scales_offset(format) +
           (has_group_scales(format) ? 2 * STRIP_OUTPUTS * block_groups(format) : 0);
}

LAYOUT int block_bytes(Format format) {
    return zeros_offset(format) + (format.zero_points ? STRIP_OUTPUTS * block_groups(format) : 0);
}

LAYOUT long long strip_bytes(Format format, int blocks) {
    return (long long)blocks * block_bytes(format) +
           (has_channel_scales(format) ? 4 * STRIP_OUTPUTS : 0);
}

// A thread's codes come in pairs of neighbouring channels, and a pair becomes one register. The
// thread has two neighbouring outputs, so that it can store its sums in pairs too.
LAYOUT int pair_output(int thread, int pair) {
    return thread / 4 * 2 + pair % 2;
}

LAYOUT int pair_channel(int thread, int pair) {
    return pair / 2 * 8 + thread % 4 * 2;
}

// Where one of a pair's codes starts in its word. One mask takes a pair from the word's two halves.
// A table is indexed by four neighbouring nibbles at a time instead.
LAYOUT int code_shift(Format format, int pair_in_word, int second) {
    return format.kind == TABLE ? 8 * pair_in_word + 4 * second
                                : code_bits(format) * pair_in_word + 16 * second;
}
