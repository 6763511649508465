#include "search/value_tallies.h"

#include <stdlib.h>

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
    if (!tallies->by_value) {
        size_t values = 0;
        for (size_t i = 0; i < spec->parameter_count; i++)
            values += spec->parameters[i].count;
        tallies->by_value = allocate(values, sizeof(ValueTally));
    }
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

void value_tallies_free(ValueTallies *tallies) {
    free(tallies->by_value);
}
