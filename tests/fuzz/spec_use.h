// Does with a spec that was read what a campaign does before it opens any file.
#pragma once

#include "core/expr/builtins.h"
#include "core/plan/plan.h"
#include "core/space/count.h"
#include "tests/fuzz/target.h"

enum { MOST_LISTED = 256 };

// The others are bounded too, but at a cost that would leave the fuzzer few runs.
static inline bool is_cheap(const Expr *tree) {
    bool cheap = tree->terms < 300 && tree->kind != EXPR_COMPREHENSION &&
                 !(tree->kind == EXPR_CALL && string_equal(tree->function->name, "range"));
    for (size_t i = 0; cheap && i < tree->operand_count; i++)
        cheap = is_cheap(tree->operands[i]);
    return cheap;
}

static inline void check_count(const Space *space) {
    bool cheap = space->combinations <= MOST_LISTED;
    for (size_t i = 0; cheap && i < space->spec->constraint_count; i++)
        cheap = is_cheap(space->spec->constraints[i].tree);
    if (!cheap)
        return;
    Error error;
    uint64_t valid = 0;
    for (Point point = 0; point < space->combinations; point++) {
        const Formula *broken;
        if (!space_test(space, point, &broken, &error)) {
            require_refusal(&error);
            return;
        }
        valid += !broken;
    }
    SpaceSize size;
    require(space_count(space, 1, 100000, &size, &error) && size.exact && size.count == valid,
            "the count is that of the valid points");
}

static inline void use_spec(const Spec *spec) {
    const Device device = {.capability = 90, .sm_count = 132, .max_shared = 232448};
    const json_t *shape = json_array_get(spec->shapes, 0);
    Space space = space_make(spec, shape, &device);
    check_count(&space);
    json_auto_t *config = spec->variant_count ? space_default(&space, spec->variants) : NULL;
    Variables variables = variables_make(spec, config, shape, &device);
    for (int kind = 0; config && kind < PROGRAM_COUNT; kind++) {
        Plan plan;
        Error error;
        if (!spec->programs[kind].source)
            continue;
        if (plan_make(spec, (ProgramKind)kind, &variables, &plan, &error))
            json_decref(plan_to_json(&plan));
        else
            require_refusal(&error);
    }
}
