#include "core/plan/main_launch.h"

#include <math.h>

#include "core/formats/recording/recording.h"

static double evaluate(const Formula *formula, const Variables *variables) {
    double number;
    Error ignored; // the trial will report it
    if (!formula->tree || !formula_number(formula, variables, &number, &ignored))
        return 0;
    return fmin(fmax(number, 0), INT32_MAX);
}

static double product(const Formulas *sizes, size_t first, const Variables *variables) {
    double result = 1;
    for (size_t i = first; i < sizes->count; i++)
        result *= evaluate(&sizes->items[i], variables);
    return result;
}

static LaunchFacts facts_of(const Launch *launch, const Variables *variables) {
    bool is_wanted = true;
    Error ignored;
    if (launch->when.tree &&
        (!formula_truth(&launch->when, variables, &is_wanted, &ignored) || !is_wanted))
        return (LaunchFacts){0};
    double width = evaluate(&launch->block.items[0], variables);
    double sm_count = (double)variables->slots[SLOT_SM_COUNT].integer,
           max_shared = (double)variables->slots[SLOT_MAX_SHARED].integer;
    if (sm_count <= 0 || max_shared <= 0)
        return (LaunchFacts){0};
    return (LaunchFacts){(float)(width * product(&launch->block, 1, variables)), (float)width,
                         (float)(product(&launch->grid, 0, variables) / sm_count),
                         .shared_share =
                             (float)(evaluate(&launch->shared, variables) / max_shared)};
}

static bool is_larger(LaunchFacts a, LaunchFacts b) {
    return a.shared_share != b.shared_share
               ? a.shared_share > b.shared_share
               : (double)a.threads * a.blocks_per_sm > (double)b.threads * b.blocks_per_sm;
}

LaunchFacts main_launch_facts(const Space *space, Point point) {
    const Spec *spec = space->spec;
    LaunchFacts largest = {0};
    if (spec->recording) {
        const Record *record = recording_find(spec, point);
        largest = record ? record->launch : largest;
        largest.registers = largest.spill_bytes = 0; // a campaign would have to compile it first
        return largest;
    }
    if (!spec->traits->has_grid || !spec_is_native(spec))
        return largest;
    Variables variables = space->variables;
    size_t digits[MOST_PARAMETERS];
    space_split(spec, point, digits);
    for (size_t i = 0; i < spec->parameter_count; i++)
        variables.slots[SLOT_PARAMETERS + i] = spec->parameters[i].values[digits[i]];
    const Launches *launches = &spec->programs[PROGRAM_KERNEL].launches[PHASE_RUN];
    for (size_t i = 0; i < launches->count; i++) {
        LaunchFacts facts = facts_of(&launches->items[i], &variables);
        if (facts.threads > 0 && facts.blocks_per_sm > 0 && is_larger(facts, largest))
            largest = facts;
    }
    return largest;
}
