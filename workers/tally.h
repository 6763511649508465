// Comparing an output with its reference, and summing memory, one element at a time. Each back end
// wraps these in its own loop. Compiled by NVRTC too, after core/element.h and core/random.h.
#pragma once

#ifndef __CUDACC__
#include "core/random.h"
#endif

enum { TALLY_DIMENSIONS = 6, ROW_ERROR_BINS = 64, ROW_ERROR_BIN_OF_ONE = 48 };

typedef struct {
    const void *output, *reference;
    const void *before; // what the output held before the run; null if that was the poison
    ElementType type, reference_type;
    Bits poison;
    Bits elements, row_length; // the last row may be short
    double typical;            // a reference smaller than this counts as this in relative errors
    bool sampled;              // a NaN in the reference marks an element that it left out
    int padded_rank;           // 0 unless part of the shape is padding
    Bits shape[TALLY_DIMENSIONS], written[TALLY_DIMENSIONS];
} Comparison;

typedef enum { FLAW_UNWRITTEN, FLAW_NOT_FINITE, FLAW_PADDING, FLAW_KINDS } Flaw;

typedef struct {
    double difference, reference; // sums of squares
    double count;
} Sums;

// A zeroed Tally has seen nothing.
typedef struct {
    Sums sums;
    double element_error, row_error;
    Bits worst_row;
    Bits flaw_count[FLAW_KINDS], first_flaw[FLAW_KINDS];
} Tally;

PORTABLE void sums_add(Sums *total, Sums part) {
    total->difference += part.difference;
    total->reference += part.reference;
    total->count += part.count;
}

PORTABLE void tally_flaws(Tally *tally, int flaw, Bits count, Bits first) {
    if (count && (!tally->flaw_count[flaw] || first < tally->first_flaw[flaw]))
        tally->first_flaw[flaw] = first;
    tally->flaw_count[flaw] += count;
}

PORTABLE bool is_padding(const Comparison *comparison, Bits index) {
    for (int axis = comparison->padded_rank - 1; axis >= 0; axis--) {
        if (index % comparison->shape[axis] >= comparison->written[axis])
            return true;
        index /= comparison->shape[axis];
    }
    return false;
}

PORTABLE void tally_element(const Comparison *comparison, Bits index, Tally *tally, Sums *row) {
    ElementType type = comparison->type;
    Bits bits = element_bits(comparison->output, type, index);
    if (is_padding(comparison, index)) {
        const void *before = comparison->before;
        Bits original = before ? element_bits(before, type, index) : comparison->poison;
        tally_flaws(tally, FLAW_PADDING, bits != original, index);
        return;
    }
    double value = element_decode(type, bits);
    Bits expected_bits = element_bits(comparison->reference, comparison->reference_type, index);
    double expected = element_decode(comparison->reference_type, expected_bits);
    bool left_out = comparison->sampled && isnan(expected);
    // An integer's poison is a number too, so it convicts only where it is not the answer.
    if (!comparison->before && bits == comparison->poison &&
        (type_is_float(type) || fabs(value - expected) > 1)) {
        tally_flaws(tally, FLAW_UNWRITTEN, 1, index);
    } else if (!isfinite(value)) {
        tally_flaws(tally, FLAW_NOT_FINITE, 1, index);
    } else if (!left_out) {
        double difference = fabs(value - expected);
        if (!type_is_float(type) && type == comparison->reference_type && bits != expected_bits)
            difference = fmax(difference, 1); // doubles cannot tell large integers apart
        Sums one = {difference * difference, expected * expected, 1};
        sums_add(row, one);
        double scale = fmax(fabs(expected), comparison->typical);
        if (difference > tally->element_error * scale)
            tally->element_error = difference / scale;
    }
}

PORTABLE void tally_worst_row(Tally *tally, double error, Bits row) {
    if (error > tally->row_error) {
        tally->row_error = error;
        tally->worst_row = row;
    }
}

// Returns the row's bin in a histogram with one bin for each power of two, or -1 for an empty row.
PORTABLE int tally_row(const Comparison *comparison, Bits row, Sums sums, Tally *tally) {
    if (sums.count == 0)
        return -1;
    double least = comparison->typical * comparison->typical * sums.count;
    double error = sqrt(sums.difference / fmax(sums.reference, least));
    sums_add(&tally->sums, sums);
    tally_worst_row(tally, error, row);
    double highest = power_of_two(ROW_ERROR_BINS - 1 - ROW_ERROR_BIN_OF_ONE);
    return ilogb(fmin(fmax(error, power_of_two(-ROW_ERROR_BIN_OF_ONE)), highest)) +
           ROW_ERROR_BIN_OF_ONE;
}

PORTABLE void tally_merge(Tally *total, const Tally *part) {
    sums_add(&total->sums, part->sums);
    total->element_error = fmax(total->element_error, part->element_error);
    tally_worst_row(total, part->row_error, part->worst_row);
    for (int flaw = 0; flaw < FLAW_KINDS; flaw++)
        tally_flaws(total, flaw, part->flaw_count[flaw], part->first_flaw[flaw]);
}

typedef struct {
    const void *start;
    Bits bytes;
} Region;

enum { MOST_REGIONS = 96 };

// Every `stride`-th term of a region's checksum, from `first`. The terms add in any order.
PORTABLE Bits checksum_terms(Region region, Bits first, Bits stride) {
    Bits words = (Bits)region.start % 8 ? 0 : region.bytes / 8, sum = 0;
    const Bits golden = 0x9e3779b97f4a7c15ULL;
    for (Bits i = first; i < words; i += stride)
        sum += random_mix(((const Bits *)region.start)[i] + i * golden);
    for (Bits i = 8 * words + first; i < region.bytes; i += stride)
        sum += random_mix(((const unsigned char *)region.start)[i] + i * golden);
    return sum;
}
