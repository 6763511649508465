#include "search/features.h"

#include <stdlib.h>

enum { MANY_VALUES = 9, WARP = 32, SCHEDULERS = 4 };
// Launches that are this many doublings apart have nothing in common.
static const float DOUBLINGS = 6;

struct Axis {
    size_t *rank, *digit_of_rank;
    bool is_size, has_order;
    bool favours_powers; // it has some, and the default is not a size that says otherwise
    uint64_t *sizes;     // by digit; 1 if it is no size
    double *logs;        // of those, over the least
    size_t powers;       // how many values of a size are powers of two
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
    Axis axis = {allocate(count, sizeof(size_t)),
                 allocate(count, sizeof(size_t)),
                 count > 2,
                 .sizes = allocate(count, sizeof(uint64_t)),
                 .logs = allocate(count, sizeof(double)),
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
    for (size_t i = 0; i < count; i++) {
        axis.rank[axis.digit_of_rank[i]] = i;
        axis.sizes[i] = axis.is_size ? size_at(parameter, i) : 1;
    }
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
    for (size_t i = 0; i < count; i++)
        axis.logs[i] = log2((double)axis.sizes[i]) - axis.least_log;
    return axis;
}

static void add(Features *features, FeatureKind kind, size_t first, size_t second, double weight) {
    features->items[features->count++] = (Feature){kind, first, second, (float)weight};
}

static void add_singles(Features *features, const SearchConstants *constants, size_t index) {
    const Parameter *parameter = &features->spec->parameters[index];
    const Axis *axis = &features->axes[index];
    if (parameter->count == 1)
        return;
    if (parameter->count == 2 || !axis->has_order) {
        add(features, FEATURE_IDENTITY, index, index, constants->choice_weight);
        return;
    }
    add(features, FEATURE_ORDER, index, index, constants->order_weight);
    add(features, FEATURE_IDENTITY, index, index, constants->identity_weight);
    if (axis->powers && axis->powers < parameter->count) {
        add(features, FEATURE_POWER, index, index, constants->power_weight);
        if (axis->most_zeros > axis->least_zeros)
            add(features, FEATURE_ALIGNMENT, index, index, constants->alignment_weight);
    }
}

// If there are too many pairs, keep those that are close together in the spec, which are more
// likely to be related.
static void add_products(Features *features, const SearchConstants *constants) {
    size_t parameters = features->spec->parameter_count, start = features->count;
    for (size_t gap = 1; gap < parameters; gap++)
        for (size_t i = 0; i + gap < parameters && features->count < start + MOST_PRODUCTS; i++)
            if (features->axes[i].is_size && features->axes[i + gap].is_size)
                add(features, FEATURE_PRODUCT, i, i + gap, constants->products_weight);
    for (size_t i = start; i < features->count; i++)
        features->items[i].weight /= fmaxf((float)(features->count - start), 2);
}

static void add_launch(Features *features, const SearchConstants *constants) {
    add(features, FEATURE_THREADS, 0, 0, constants->threads_weight);
    add(features, FEATURE_WORK, 0, 0, constants->work_weight);
    add(features, FEATURE_SHARED, 0, 0, constants->shared_weight);
    add(features, FEATURE_OCCUPANCY, 0, 0, constants->occupancy_weight);
    add(features, FEATURE_WAVES, 0, 0, constants->waves_weight);
    add(features, FEATURE_REGISTERS, 0, 0, constants->registers_weight);
}

void features_open(Features *features, const Evidence *evidence) {
    const Spec *spec = evidence->space->spec;
    const SearchConstants *constants = evidence->settings.constants;
    *features = (Features){spec, evidence, .axes = allocate(spec->parameter_count, sizeof(Axis))};
    size_t first[MOST_PARAMETERS];
    space_split(spec, evidence->settings.first, first);
    for (size_t i = 0; i < spec->parameter_count; i++) {
        Axis *axis = &features->axes[i];
        *axis = axis_make(&spec->parameters[i]);
        axis->favours_powers = axis->powers > 1 && (evidence->settings.first == NO_POINT ||
                                                    is_power(axis->sizes[first[i]]));
        add_singles(features, constants, i);
    }
    add_products(features, constants);
    add_launch(features, constants);
}

void features_refresh(Features *features) {
    compiler_reports_copy(&features->reports, &features->evidence->reports, features->spec);
}

void features_close(Features *features) {
    for (size_t i = 0; features->axes && i < features->spec->parameter_count; i++) {
        free(features->axes[i].rank);
        free(features->axes[i].digit_of_rank);
        free(features->axes[i].sizes);
        free(features->axes[i].logs);
    }
    free(features->axes);
    compiler_reports_free(&features->reports);
}

static LaunchFacts with_likely_report(const Features *features, Point point, LaunchFacts facts) {
    compiler_reports_predict(&features->reports, features->spec,
                             features->evidence->settings.compiled, point, &facts);
    return facts;
}

static float doublings(double number) {
    return number > 0 ? log2f((float)number) / DOUBLINGS : 0;
}

static float launch_feature(FeatureKind kind, LaunchFacts launch) {
    switch (kind) {
    case FEATURE_THREADS: return doublings(launch.threads);
    case FEATURE_WORK: return -doublings(launch.threads) - doublings(launch.blocks_per_sm);
    case FEATURE_SHARED: return sqrtf(launch.shared_share);
    case FEATURE_OCCUPANCY: return launch.threads > 0 ? (float)launch_occupancy(launch) : 0;
    case FEATURE_WAVES: return doublings(launch_waves(launch));
    default: return 2 * doublings(launch.registers);
    }
}

void features_encode(const Features *features, Point point, LaunchFacts planned, float *vector) {
    const Spec *spec = features->spec;
    size_t digits[MOST_PARAMETERS];
    space_split(spec, point, digits);
    LaunchFacts launch = with_likely_report(features, point, planned);
    for (size_t i = 0; i < features->count; i++) {
        const Feature *feature = &features->items[i];
        if (feature_is_of_launch(feature)) {
            vector[i] = launch_feature(feature->kind, launch);
            continue;
        }
        const Axis *axis = &features->axes[feature->first],
                   *other = &features->axes[feature->second];
        size_t digit = digits[feature->first];
        double value = (double)digit;
        switch (feature->kind) {
        case FEATURE_ORDER:
            value =
                (double)axis->rank[digit] / (double)(spec->parameters[feature->first].count - 1);
            break;
        case FEATURE_POWER: value = is_power(axis->sizes[digit]); break;
        case FEATURE_ALIGNMENT:
            value = (double)(__builtin_ctzll(axis->sizes[digit]) - axis->least_zeros) /
                    (axis->most_zeros - axis->least_zeros);
            break;
        case FEATURE_PRODUCT:
            value = (axis->logs[digit] + other->logs[digits[feature->second]]) /
                    fmax(axis->log_span + other->log_span, 1);
            break;
        default: break;
        }
        vector[i] = (float)value;
    }
}

// In a short list, a value such as 192 is there for a reason.
static bool is_odd(const Features *features, size_t index, size_t digit) {
    const Axis *axis = &features->axes[index];
    return features->spec->parameters[index].count >= MANY_VALUES && axis->favours_powers &&
           !is_power(axis->sizes[digit]);
}

size_t features_oddness(const Features *features, Point point) {
    size_t digits[MOST_PARAMETERS], odd = 0;
    space_split(features->spec, point, digits);
    for (size_t i = 0; i < features->spec->parameter_count; i++)
        odd += is_odd(features, i, digits[i]);
    return odd;
}

void features_drawbacks(const Features *features, Point point, LaunchFacts planned,
                        float *drawbacks) {
    memset(drawbacks, 0, DRAWBACKS * sizeof *drawbacks);
    drawbacks[DRAWBACK_ODD_SIZES] = (float)features_oddness(features, point);
    LaunchFacts launch = with_likely_report(features, point, planned);
    drawbacks[DRAWBACK_SPILLS] = fminf(doublings(1 + launch.spill_bytes), 1);
    if (launch.threads == 0)
        return;
    drawbacks[DRAWBACK_MANY_WAVES] = fmaxf(doublings(launch_waves(launch)), 0);
    drawbacks[DRAWBACK_PARTIAL_WARP] = fmodf(launch.threads, WARP) > 0 ? 1 : 0;
    drawbacks[DRAWBACK_UNEVEN_WARPS] = fmodf(launch.threads, SCHEDULERS * WARP) > 0 ? 1 : 0;
    drawbacks[DRAWBACK_NARROW_BLOCK] = launch.width < WARP && launch.width < launch.threads ? 1 : 0;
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
