// Comparing an output with its reference, and summing memory, one element at a time. Each back end
// wraps these in its own loop. Compiled by NVRTC too, after core/device/element.h and
// core/device/random.h.
#pragma once

#ifndef __CUDACC__
#include "core/device/random.h"
#endif

enum { TALLY_DIMENSIONS = 6, ROW_ERROR_BINS = 64, ROW_ERROR_BIN_OF_ONE = 48 };

// An element whose error is under this is never far worse than the rest.
#define MILD_ERROR 0.05

// How far a result's elements are compared with the reference's.
typedef enum {
    MATCH_CLOSELY,
    MATCH_EXACTLY,
    MATCH_NOTHING, // only padding is checked
} Matching;

// What errors are measured against.
typedef struct {
    double typical;  // the root mean square of the reference's other finite values
    double sentinel; // a reference this large or larger is a sentinel, and is compared by itself
} Scale;

typedef struct {
    const void *output, *reference;
    const void *before; // what the output held before the run; null if that was the poison
    ElementType type, reference_type;
    bool is_complex; // so the types are those of parts, and an element here is one part
    Bits poison, reference_poison;
    Bits elements, row_length; // the last row may be short
    Matching matching;
    Scale scale;
    bool sampled;    // the poison in the reference marks an element that it left out
    int padded_rank; // 0 unless part of the shape is padding
    Bits shape[TALLY_DIMENSIONS], written[TALLY_DIMENSIONS];
} Comparison;

typedef enum {
    FLAW_UNWRITTEN,
    FLAW_NOT_FINITE,
    FLAW_UNEQUAL,
    FLAW_PADDING,
    FLAW_GUARD_IN_REFERENCE,
    FLAW_KINDS
} Flaw;

// Of squares, in units of the typical value, so that none overflows or vanishes.
typedef struct {
    double difference, reference;
    double count;
} Sums;

// A zeroed Tally has seen nothing.
typedef struct {
    Sums sums;
    double mild_squares, mild_count; // of the elements' errors that are mild
    double element_error, row_error, sentinel_error;
    double largest; // of the reference's values that are finite and no sentinels
    Bits worst_row, worst_element;
    Bits flaw_count[FLAW_KINDS], first_flaw[FLAW_KINDS];
    bool varies; // the reference has more than one value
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
    index >>= comparison->is_complex;
    for (int axis = comparison->padded_rank - 1; axis >= 0; axis--) {
        if (index % comparison->shape[axis] >= comparison->written[axis])
            return true;
        index /= comparison->shape[axis];
    }
    return false;
}

// The most that storing a value changes it, as a share of the value.
PORTABLE double type_rounding(ElementType type) {
    return type_is_float(type) ? power_of_two(-1 - type_mantissa(type)) : 0;
}

PORTABLE bool same_value(double a, double b) {
    return a == b || (isnan(a) && isnan(b));
}

// The guards of inputs hold NaNs whose bits are all set, which no arithmetic makes by itself.
// Widening one keeps at least its leading bits.
PORTABLE bool is_from_guard(ElementType type, Bits bits) {
    return (type == TYPE_F64 && bits >> 45 == 0x7ffff) ||
           (type == TYPE_F32 && bits >> 16 == 0xffff);
}

// A row takes two passes. The first finds how large the reference is there.
PORTABLE void tally_reference(const Comparison *comparison, Bits index, Tally *tally, Sums *row) {
    ElementType type = comparison->reference_type;
    Bits bits = element_bits(comparison->reference, type, index);
    if (is_padding(comparison, index) ||
        (comparison->sampled && bits == comparison->reference_poison))
        return;
    double expected = element_decode(type, bits);
    if (is_from_guard(type, bits) && bits != comparison->reference_poison)
        tally_flaws(tally, FLAW_GUARD_IN_REFERENCE, 1, index);
    if (!tally->varies)
        tally->varies = !same_value(
            expected, element_load(comparison->reference, type, index & comparison->is_complex));
    if (!(fabs(expected) < comparison->scale.sentinel))
        return;
    double relative = expected / comparison->scale.typical;
    row->reference += relative * relative;
    row->count++;
    tally->largest = fmax(tally->largest, fabs(expected));
}

// The root mean square of a row's reference, or the typical value if that is more.
PORTABLE double row_size(const Comparison *comparison, Sums row) {
    return comparison->scale.typical * sqrt(fmax(row.count ? row.reference / row.count : 0.0, 1.0));
}

PORTABLE void tally_worst_element(Tally *tally, double error, Bits index) {
    if (error > tally->element_error) {
        tally->element_error = error;
        tally->worst_element = index;
    }
}

// For two finite values. A sentinel's own rounding is no error, and it adds nothing to the sums.
PORTABLE void tally_difference(const Comparison *comparison, Bits index, double difference,
                               double expected, double size, Tally *tally, Sums *row) {
    double error = difference / fmax(fabs(expected), size);
    if (fabs(expected) >= comparison->scale.sentinel) {
        error = fmax(error - type_rounding(comparison->type), 0.0);
        tally->sentinel_error = fmax(tally->sentinel_error, error);
    } else {
        double relative = difference / comparison->scale.typical;
        row->difference += relative * relative;
    }
    tally_worst_element(tally, error, index);
    if (error < MILD_ERROR) {
        tally->mild_squares += error * error;
        tally->mild_count++;
    }
}

// Whether the output's type can only hold the reference's value as this infinity.
PORTABLE bool overflows_to(ElementType type, double expected, double value) {
    double largest = type == TYPE_F64   ? double_from_bits(0x7fefffffffffffffULL)
                     : type == TYPE_F32 ? element_decode(type, 0x7f7fffff)
                                        : small_float_decode(type, small_float_largest(type));
    return isinf(value) && (value > 0 ? expected > largest : expected < -largest);
}

// The second pass. `size` is the row's.
PORTABLE void tally_element(const Comparison *comparison, Bits index, double size, Tally *tally,
                            Sums *row) {
    ElementType type = comparison->type, reference_type = comparison->reference_type;
    Bits bits = element_bits(comparison->output, type, index);
    if (is_padding(comparison, index)) {
        const void *before = comparison->before;
        Bits original = before ? element_bits(before, type, index) : comparison->poison;
        tally_flaws(tally, FLAW_PADDING, bits != original, index);
        return;
    }
    if (comparison->matching == MATCH_NOTHING)
        return;
    Bits expected_bits = element_bits(comparison->reference, reference_type, index);
    double value = element_decode(type, bits);
    double expected = element_decode(reference_type, expected_bits);
    // Doubles cannot tell large integers apart.
    bool large_and_unequal = !type_is_float(type) && type_size(type) == 8 &&
                             !type_is_float(reference_type) && type_size(reference_type) == 8 &&
                             bits != expected_bits;
    // An integer's poison is a number too, so it convicts only where it is not the answer.
    if (!comparison->before && bits == comparison->poison &&
        (type_is_float(type) || fabs(value - expected) > 1)) {
        tally_flaws(tally, FLAW_UNWRITTEN, 1, index);
    } else if (comparison->sampled && expected_bits == comparison->reference_poison) {
        tally_flaws(tally, FLAW_NOT_FINITE, !isfinite(value), index);
    } else if (!isfinite(expected)) {
        tally_flaws(tally, FLAW_UNEQUAL, !same_value(value, expected), index);
    } else if (!isfinite(value)) {
        tally_flaws(tally, FLAW_NOT_FINITE, !overflows_to(type, expected, value), index);
    } else if (comparison->matching == MATCH_EXACTLY) {
        double stored = element_decode(type, element_encode(type, expected));
        tally_flaws(tally, FLAW_UNEQUAL, value != stored || large_and_unequal, index);
    } else {
        double difference = fmax(fabs(value - expected), large_and_unequal ? 1.0 : 0.0);
        tally_difference(comparison, index, difference, expected, size, tally, row);
    }
}

PORTABLE void tally_worst_row(Tally *tally, double error, Bits row) {
    if (error > tally->row_error) {
        tally->row_error = error;
        tally->worst_row = row;
    }
}

// Returns the row's bin in a histogram with one bin for each power of two, or -1 for an empty row.
PORTABLE int tally_row(Bits row, Sums sums, Tally *tally) {
    if (sums.count == 0)
        return -1;
    double error = sqrt(sums.difference / fmax(sums.reference, sums.count));
    sums_add(&tally->sums, sums);
    tally_worst_row(tally, error, row);
    double highest = power_of_two(ROW_ERROR_BINS - 1 - ROW_ERROR_BIN_OF_ONE);
    return ilogb(fmin(fmax(error, power_of_two(-ROW_ERROR_BIN_OF_ONE)), highest)) +
           ROW_ERROR_BIN_OF_ONE;
}

PORTABLE void tally_merge(Tally *total, const Tally *part) {
    sums_add(&total->sums, part->sums);
    total->mild_squares += part->mild_squares;
    total->mild_count += part->mild_count;
    total->sentinel_error = fmax(total->sentinel_error, part->sentinel_error);
    total->largest = fmax(total->largest, part->largest);
    total->varies |= part->varies;
    tally_worst_element(total, part->element_error, part->worst_element);
    tally_worst_row(total, part->row_error, part->worst_row);
    for (int flaw = 0; flaw < FLAW_KINDS; flaw++)
        tally_flaws(total, flaw, part->flaw_count[flaw], part->first_flaw[flaw]);
}

typedef struct {
    const void *start;
    Bits bytes;
} Region;

enum { MOST_REGIONS = 144 };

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
