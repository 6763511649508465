#include "search/features.h"

#include <stdlib.h>

enum { MANY_VALUES = 9 };
// A choice has two values, or values without an order. All products share one weight.
static const double CHOICE_WEIGHT = 0.22, ORDER_WEIGHT = 0.2, IDENTITY_WEIGHT = 0.04,
                    POWER_WEIGHT = 0.12, ALIGNMENT_WEIGHT = 0.07, PRODUCTS_WEIGHT = 0.25;

struct Axis {
    size_t *rank, *digit_of_rank;
    bool is_size, has_order;
    size_t powers; // how many values of a size are powers of two
    int least_zeros, most_zeros;
    double least_log, log_span;
};
typedef struct Axis Axis;

static int compare_digits(const void *a, const void *b, void *parameter) {
    const Value *values = ((const Parameter *)parameter)->values;
    return value_compare(values[*(const size_t *)a], values[*(const size_t *)b]);
}

static uint64_t size_at(const Parameter *parameter, size_t digit) {
    int64_t size;
    return value_as_integer(parameter->values[digit], &size) && size > 0 ? (uint64_t)size : 0;
}

static bool is_power(uint64_t size) {
    return !(size & (size - 1));
}

static Axis axis_make(const Parameter *parameter) {
    size_t count = parameter->count;
    Axis axis = {allocate(count, sizeof(size_t)), allocate(count, sizeof(size_t)), count > 2,
                 .least_zeros = 64};
    bool numbers = true;
    for (size_t i = 0; i < count; i++) {
        axis.digit_of_rank[i] = i;
        axis.is_size &= size_at(parameter, i) != 0;
        numbers &= value_is_number(parameter->values[i]);
    }
    axis.has_order = numbers;
    if (numbers)
        qsort_r(axis.digit_of_rank, count, sizeof(size_t), compare_digits, (void *)parameter);
    for (size_t i = 0; i < count; i++)
        axis.rank[axis.digit_of_rank[i]] = i;
    if (!axis.is_size)
        return axis;
    for (size_t i = 0; i < count; i++) {
        int zeros = __builtin_ctzll(size_at(parameter, i));
        axis.powers += is_power(size_at(parameter, i));
        axis.least_zeros = zeros < axis.least_zeros ? zeros : axis.least_zeros;
        axis.most_zeros = zeros > axis.most_zeros ? zeros : axis.most_zeros;
    }
    axis.least_log = log2((double)size_at(parameter, axis.digit_of_rank[0]));
    axis.log_span =
        log2((double)size_at(parameter, axis.digit_of_rank[count - 1])) - axis.least_log;
    return axis;
}

static void add(Features *features, FeatureKind kind, size_t first, size_t second, double weight) {
    features->items[features->count++] = (Feature){kind, first, second, (float)weight};
}

static void add_singles(Features *features, size_t index) {
    const Parameter *parameter = &features->spec->parameters[index];
    const Axis *axis = &features->axes[index];
    if (parameter->count == 1)
        return;
    if (parameter->count == 2 || !axis->has_order) {
        add(features, FEATURE_IDENTITY, index, index, CHOICE_WEIGHT);
        return;
    }
    add(features, FEATURE_ORDER, index, index, ORDER_WEIGHT);
    add(features, FEATURE_IDENTITY, index, index, IDENTITY_WEIGHT);
    if (axis->powers && axis->powers < parameter->count) {
        add(features, FEATURE_POWER, index, index, POWER_WEIGHT);
        if (axis->most_zeros > axis->least_zeros)
            add(features, FEATURE_ALIGNMENT, index, index, ALIGNMENT_WEIGHT);
    }
}

// If there are too many pairs, keep those that are close together in the spec, which are more
// likely to be related.
static void add_products(Features *features) {
    size_t parameters = features->spec->parameter_count, start = features->count;
    for (size_t gap = 1; gap < parameters; gap++)
        for (size_t i = 0; i + gap < parameters && features->count < start + MOST_PRODUCTS; i++)
            if (features->axes[i].is_size && features->axes[i + gap].is_size)
                add(features, FEATURE_PRODUCT, i, i + gap, PRODUCTS_WEIGHT);
    for (size_t i = start; i < features->count; i++)
        features->items[i].weight /= fmaxf((float)(features->count - start), 2);
}

void features_open(Features *features, const Spec *spec) {
    *features = (Features){spec, .axes = allocate(spec->parameter_count, sizeof(Axis))};
    for (size_t i = 0; i < spec->parameter_count; i++) {
        features->axes[i] = axis_make(&spec->parameters[i]);
        add_singles(features, i);
    }
    add_products(features);
}

void features_close(Features *features) {
    for (size_t i = 0; features->axes && i < features->spec->parameter_count; i++) {
        free(features->axes[i].rank);
        free(features->axes[i].digit_of_rank);
    }
    free(features->axes);
}

void features_encode(const Features *features, Point point, float *vector) {
    const Spec *spec = features->spec;
    size_t digits[MOST_PARAMETERS];
    uint64_t sizes[MOST_PARAMETERS];
    double logs[MOST_PARAMETERS];
    space_split(spec, point, digits);
    for (size_t i = 0; i < spec->parameter_count; i++) {
        sizes[i] = features->axes[i].is_size ? size_at(&spec->parameters[i], digits[i]) : 1;
        logs[i] = log2((double)sizes[i]) - features->axes[i].least_log;
    }
    for (size_t i = 0; i < features->count; i++) {
        size_t first = features->items[i].first, second = features->items[i].second;
        const Axis *axis = &features->axes[first];
        double value = (double)digits[first];
        switch (features->items[i].kind) {
        case FEATURE_ORDER:
            value = (double)axis->rank[digits[first]] / (double)(spec->parameters[first].count - 1);
            break;
        case FEATURE_POWER: value = is_power(sizes[first]); break;
        case FEATURE_ALIGNMENT:
            value = (double)(__builtin_ctzll(sizes[first]) - axis->least_zeros) /
                    (axis->most_zeros - axis->least_zeros);
            break;
        case FEATURE_PRODUCT:
            value = (logs[first] + logs[second]) /
                    fmax(axis->log_span + features->axes[second].log_span, 1);
            break;
        default: break;
        }
        vector[i] = (float)value;
    }
}

static bool is_odd(const Features *features, size_t index, size_t digit) {
    const Parameter *parameter = &features->spec->parameters[index];
    return parameter->count >= MANY_VALUES && features->axes[index].powers > 1 &&
           !is_power(size_at(parameter, digit));
}

size_t features_oddness(const Features *features, Point point) {
    size_t digits[MOST_PARAMETERS], odd = 0;
    space_split(features->spec, point, digits);
    for (size_t i = 0; i < features->spec->parameter_count; i++)
        odd += is_odd(features, i, digits[i]);
    return odd;
}

size_t features_step(const Features *features, size_t parameter, size_t digit, ptrdiff_t steps) {
    const Axis *axis = &features->axes[parameter];
    ptrdiff_t rank = (ptrdiff_t)axis->rank[digit] + steps,
              last = (ptrdiff_t)features->spec->parameters[parameter].count - 1;
    return axis->digit_of_rank[rank < 0 ? 0 : rank > last ? last : rank];
}

Point features_round(const Features *features, Point point, uint64_t seed) {
    size_t digits[MOST_PARAMETERS];
    space_split(features->spec, point, digits);
    for (size_t i = 0; i < features->spec->parameter_count; i++) {
        if (!is_odd(features, i, digits[i]))
            continue;
        size_t skipped = random_bits(seed, i) % features->axes[i].powers;
        for (digits[i] = 0; is_odd(features, i, digits[i]) || skipped--;)
            digits[i]++;
    }
    return space_join(features->spec, digits);
}
