#include "export/c/same_program.h"

static void visit_phase(const Plan *tuned, Phase phase, FormulaVisitor *visit, void *context) {
    const Spec *spec = tuned->spec;
    const Launches *launches = &spec->programs[PROGRAM_KERNEL].launches[phase];
    for (size_t i = 0; i < launches->count; i++)
        visit(context, &launches->items[i].when, true);
    for (size_t i = 0; i < spec->tensor_count; i++) {
        if (!plan_phase_takes(tuned, phase, i))
            continue;
        visit(context, &spec->tensors[i].type.formula, false);
        visit(context, &spec->tensors[i].when, true);
    }
    for (size_t i = 0; i < tuned->launches[phase].count; i++) {
        const Launch *launch = tuned->launches[phase].items[i].launch;
        for (size_t j = 0; j < launch->template_count; j++)
            visit(context, &launch->template_arguments[j], false);
        for (size_t axis = 0; spec->kernel_tuner_macros && axis < 3; axis++) {
            visit(context, &launch->grid.items[axis], false);
            visit(context, &launch->block.items[axis], false);
        }
        for (size_t j = 0; j < launch->argument_count; j++) {
            const Argument *argument = &launch->arguments[j];
            visit(context,
                  argument->kind == ARGUMENT_TENSOR_MAP
                      ? &spec->tensor_maps[argument->map].tensor.formula
                      : &argument->tensor.formula,
                  false);
        }
    }
}

void same_program_visit(const Plan *tuned, FormulaVisitor *visit, void *context) {
    const Spec *spec = tuned->spec;
    for (size_t i = 0; i < spec->define_count; i++)
        visit(context, &spec->defines[i].value, false);
    if (tuned->prepares || spec_has_role(spec, ROLE_PREPARED))
        visit_phase(tuned, PHASE_SETUP, visit, context);
    visit_phase(tuned, PHASE_RUN, visit, context);
}
