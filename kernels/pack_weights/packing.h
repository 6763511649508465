// Packs one matrix in two passes: its scales and zero points, and then its codes. A pass is a
// function of one index, and does nothing for an index past the end.
#pragma once

#include "checkpoints.h"

typedef struct {
    unsigned char *packed;
    Format format;
    int blocks; // in a strip
    int is_bf16;
    Checkpoint from;
    const float *table; // to quantise to

    // Packed channel i is the one at place `first` + i of `order`, which lists runs of `run`
    // channels. With no `order` it is channel i.
    const int *order;
    int first, run;
} Packing;

// The place of element `index` when the elements are sorted by key. Equal ones keep their order.
SCALAR int sorted_place(const int *keys, int count, int index) {
    int place = 0;
    for (int other = 0; other < count; other++)
        place += keys[other] < keys[index] || (keys[other] == keys[index] && other < index);
    return place;
}

// k or more where there is only padding.
SCALAR int source_channel(const Packing *job, int channel) {
    int place = job->first + channel, run = place / job->run;
    if (!job->order || run * job->run >= job->from.k)
        return place;
    return job->order[run] * job->run + place % job->run;
}

SCALAR float dense_weight(const Packing *job, int output, int channel) {
    const unsigned short *weights = (const unsigned short *)job->from.codes;
    return from_half(weights[(long long)output * job->from.k + channel], job->is_bf16);
}

SCALAR unsigned char *block_of(const Packing *job, int output, int channel) {
    return job->packed + output / STRIP_OUTPUTS * strip_bytes(job->format, job->blocks) +
           (long long)(channel / job->format.channels) * block_bytes(job->format);
}

SCALAR int place_in_block(Format format, int output, int channel) {
    return channel % format.channels / stored_group_size(format) * STRIP_OUTPUTS +
           output % STRIP_OUTPUTS;
}

SCALAR unsigned short *group_scale_of(const Packing *job, int output, int channel) {
    return (unsigned short *)(block_of(job, output, channel) + scales_offset(job->format)) +
           place_in_block(job->format, output, channel);
}

SCALAR float *channel_scale_of(const Packing *job, int output) {
    return (float *)block_of(job, output, job->blocks * job->format.channels) +
           output % STRIP_OUTPUTS;
}

SCALAR unsigned char *zero_of(const Packing *job, int output, int channel) {
    return block_of(job, output, channel) + zeros_offset(job->format) +
           place_in_block(job->format, output, channel);
}

SCALAR unsigned clamped_code(float value, Format format) {
    return (unsigned)fminf(fmaxf(value, 0), (float)((1 << code_bits(format)) - 1));
}

typedef struct {
    float scale;
    unsigned zero;
} Scaling;

// The scale that just covers the weights of the packed channels from `first` up to `end`.
SCALAR Scaling fit_scaling(const Packing *job, int output, int first, int end) {
    Format format = job->format;
    float low = 0, high = 0, steps = (float)((1 << code_bits(format)) - 1);
    Scaling fit = {not_a_number(), 0};
    for (int i = first; i < end; i++) {
        int channel = source_channel(job, i);
        float weight = channel < job->from.k ? dense_weight(job, output, channel) : 0;
        if (!isfinite(weight))
            return fit;
        low = fminf(low, weight);
        high = fmaxf(high, weight);
    }
    float largest_code = format.kind == FP8 ? 448 : format.kind == TABLE ? 0 : steps / 2;
    for (int code = 0; format.kind == TABLE && code < 16; code++)
        largest_code = fmaxf(largest_code, fabsf(job->table[code]));
    fit.scale = format.zero_points ? (high - low) / steps : fmaxf(high, -low) / largest_code;
    if (format.zero_points && fit.scale > 0)
        fit.zero = clamped_code(rintf(-low / fit.scale), format);
    return fit;
}

// Sorting must have brought each group's channels together. Otherwise the scale is NaN, so that
// the products show the fault.
SCALAR Scaling read_scaling(const Packing *job, int output, int group, int first, int end) {
    Scaling read = {checkpoint_scale(&job->from, output, group), 0};
    if (job->format.zero_points)
        read.zero = checkpoint_zero(&job->from, job->format, output, group);
    for (int i = first; job->order && i < end && i < job->from.k; i++)
        if (job->from.g_idx[job->order[i]] != group)
            read.scale = not_a_number();
    return read;
}

SCALAR int padded_outputs(const Packing *job) {
    return (job->from.n + STRIP_OUTPUTS - 1) / STRIP_OUTPUTS * STRIP_OUTPUTS;
}

// An index for each group of each output, padding included. False past the end.
SCALAR int pack_group(const Packing *job, long long index) {
    Format format = job->format;
    int channels = job->blocks * format.channels;
    int size = format.group_size ? format.group_size : channels;
    int output = (int)(index % padded_outputs(job)), group = (int)(index / padded_outputs(job));
    int first = group * size, end = first + size < channels ? first + size : channels;
    if (first >= channels)
        return 0;

    Scaling scaling = {0, 0};
    if (output < job->from.n && first < job->from.k)
        scaling = job->from.source == DENSE ? fit_scaling(job, output, first, end)
                                            : read_scaling(job, output, group, first, end);
    if (has_channel_scales(format))
        *channel_scale_of(job, output) = scaling.scale;
    for (int channel = first; channel < end; channel += stored_group_size(format)) {
        if (has_group_scales(format))
            *group_scale_of(job, output, channel) = to_half(scaling.scale, job->is_bf16);
        if (format.zero_points)
            *zero_of(job, output, channel) = (unsigned char)scaling.zero;
    }
    return 1;
}

// The nearest code under the scale as it is stored, which is rounded.
SCALAR unsigned quantise(const Packing *job, int output, int channel, float weight) {
    Format format = job->format;
    if (format.kind == WIDE)
        return to_half(weight, job->is_bf16);
    float scale = has_group_scales(format)
                      ? from_half(*group_scale_of(job, output, channel), job->is_bf16)
                      : *channel_scale_of(job, output);
    float value = scale > 0 ? weight / scale : 0;
    if (format.kind == FP8)
        return to_e4m3(value);
    if (format.kind == TABLE) {
        unsigned nearest = 0;
        for (unsigned code = 1; code < 16; code++)
            if (fabsf(job->table[code] - value) < fabsf(job->table[nearest] - value))
                nearest = code;
        return nearest;
    }
    int zero = format.zero_points ? *zero_of(job, output, channel) : 1 << (code_bits(format) - 1);
    return clamped_code(rintf(value) + (float)zero, format);
}

SCALAR unsigned code_at(const Packing *job, int output, int channel) {
    int source = source_channel(job, channel);
    if (output >= job->from.n || source >= job->from.k)
        return 0;
    return job->from.source == DENSE
               ? quantise(job, output, channel, dense_weight(job, output, source))
               : checkpoint_code(&job->from, job->format, output, source);
}

// An index for each word of codes. False past the end.
SCALAR int pack_word(const Packing *job, long long index) {
    Format format = job->format;
    int words = scales_offset(format) / 4, word_pairs = 16 / code_bits(format);
    int word = (int)(index % words);
    int first_channel = (int)(index / words % job->blocks) * format.channels;
    int first_output = (int)(index / words / job->blocks) * STRIP_OUTPUTS;
    if (first_output >= job->from.n)
        return 0;

    int thread = word / 4 % BLOCK_THREADS, own_word = word / (4 * BLOCK_THREADS) * 4 + word % 4;
    unsigned bits = 0;
    for (int i = 0; i < 2 * word_pairs; i++) {
        int pair = own_word * word_pairs + i / 2;
        bits |= code_at(job, first_output + pair_output(thread, pair),
                        first_channel + pair_channel(thread, pair) + i % 2)
                << code_shift(format, i / 2, i % 2);
    }
    ((unsigned *)block_of(job, first_output, first_channel))[word] = bits;
    return 1;
}
