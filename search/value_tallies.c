#include "search/value_tallies.h"

#include <math.h>
#include <stdlib.h>

// The mean of a value with few trials is pulled towards the overall mean.
static const double DOUBT = 2;

static size_t count_values(const Spec *spec) {
    size_t values = 0;
    for (size_t i = 0; i < spec->parameter_count; i++)
        values += spec->parameters[i].count;
    return values;
}

static void locate(const Spec *spec, Point point, size_t places[MOST_PARAMETERS]) {
    space_split(spec, point, places);
    for (size_t i = 0, offset = 0; i < spec->parameter_count; offset += spec->parameters[i++].count)
        places[i] += offset;
}

static void count(ValueTally *tally, double number) {
    tally->sum += number;
    tally->count++;
}

void value_tallies_add(ValueTallies *tallies, const Spec *spec, Point point, double number) {
    if (!tallies->by_value)
        tallies->by_value = allocate(count_values(spec), sizeof(ValueTally));
    size_t places[MOST_PARAMETERS];
    locate(spec, point, places);
    count(&tallies->all, number);
    for (size_t i = 0; i < spec->parameter_count; i++)
        count(&tallies->by_value[places[i]], number);
}

void value_tallies_find(const ValueTallies *tallies, const Spec *spec, Point point,
                        ValueTally found[MOST_PARAMETERS]) {
    size_t places[MOST_PARAMETERS];
    locate(spec, point, places);
    for (size_t i = 0; i < spec->parameter_count; i++)
        found[i] = tallies->by_value ? tallies->by_value[places[i]] : (ValueTally){0};
}

double value_tallies_mean(const ValueTallies *tallies) {
    return tallies->all.sum / fmax(tallies->all.count, 1);
}

double value_tallies_excess(const ValueTallies *tallies, const Spec *spec, uint64_t parameters,
                            Point point) {
    ValueTally found[MOST_PARAMETERS];
    value_tallies_find(tallies, spec, point, found);
    double usual = value_tallies_mean(tallies), excess = 0;
    for (size_t i = 0; i < spec->parameter_count; i++)
        if (parameters >> i & 1)
            excess += (found[i].sum - usual * found[i].count) / (found[i].count + DOUBT);
    return excess;
}

void value_tallies_copy(ValueTallies *copy, const ValueTallies *tallies, const Spec *spec) {
    value_tallies_free(copy);
    *copy = (ValueTallies){.all = tallies->all};
    if (!tallies->by_value)
        return;
    copy->by_value = allocate(count_values(spec), sizeof(ValueTally));
    memcpy(copy->by_value, tallies->by_value, count_values(spec) * sizeof(ValueTally));
}

void value_tallies_free(ValueTallies *tallies) {
    free(tallies->by_value);
}
