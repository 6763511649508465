// Reads one code, scale or zero point from each kind of checkpoint.
#pragma once

#include "packed_weights.h"
#include "scalars.h"

typedef enum { AWQ, GPTQ, GPTQ_V2, COMPRESSED_TENSORS, PLAIN, BITSANDBYTES, DENSE } Source;
typedef enum { F16, BF16, F32 } FloatType;

typedef struct {
    Source source;
    FloatType scale_type;
    const void *codes, *scales;
    const unsigned *zeros;
    const int *g_idx;
    int n, k, groups;
} Checkpoint;

// Element `index` of a row of words that are filled from the low end.
SCALAR unsigned field(unsigned word, int index, int bits) {
    return word >> index % (32 / bits) * bits & ((1U << bits) - 1);
}

SCALAR long long words_for(int count, int bits) {
    return ((long long)count * bits + 31) / 32;
}

// AWQ's nibbles hold columns 0, 2, 4, 6, 1, 3, 5, 7.
SCALAR unsigned awq_field(const unsigned *words, int row, int output, int n) {
    return field(words[row * words_for(n, 4) + output / 8], output % 8 / 2 + output % 2 * 4, 4);
}

SCALAR unsigned checkpoint_code(const Checkpoint *from, Format format, int output, int channel) {
    const unsigned *words = (const unsigned *)from->codes;
    const unsigned char *bytes = (const unsigned char *)from->codes;
    int bits = code_bits(format);
    long long word = channel / (32 / bits);
    switch (from->source) {
    case AWQ: return awq_field(words, channel, output, from->n);
    case GPTQ:
    case GPTQ_V2: return field(words[word * from->n + output], channel, bits);
    case COMPRESSED_TENSORS:
        return field(words[output * words_for(from->k, bits) + word], channel, bits);
    default:
        if (bits == 8)
            return bytes[(long long)output * from->k + channel] ^ (format.kind == INT8 ? 128U : 0);
        return field(bytes[(long long)output * ((from->k + 1) / 2) + channel / 2],
                     channel % 2 ^ (from->source == BITSANDBYTES), 4);
    }
}

SCALAR float checkpoint_scale(const Checkpoint *from, int output, int group) {
    int by_group = from->source == AWQ || from->source == GPTQ || from->source == GPTQ_V2;
    long long index =
        by_group ? (long long)group * from->n + output : (long long)output * from->groups + group;
    return from->scale_type == F32
               ? ((const float *)from->scales)[index]
               : from_half(((const unsigned short *)from->scales)[index], from->scale_type == BF16);
}

SCALAR unsigned checkpoint_zero(const Checkpoint *from, Format format, int output, int group) {
    int bits = code_bits(format);
    long long word = output / (32 / bits);
    if (from->source == AWQ)
        return awq_field(from->zeros, group, output, from->n);
    if (from->source == COMPRESSED_TENSORS)
        return field(from->zeros[word * from->groups + group], output, bits);
    // Version 1 stores one less. GPTQModel subtracts from the whole word, so a 0 borrows.
    unsigned ones = from->source == GPTQ_V2 ? 0 : bits == 4 ? 0x11111111 : 0x01010101;
    return field(from->zeros[group * words_for(from->n, bits) + word] + ones, output, bits);
}
