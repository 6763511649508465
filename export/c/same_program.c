#include "export/c/same_program.h"

void same_program_visit(const Plan *tuned, FormulaVisitor *visit, void *context) {
    const Spec *spec = tuned->spec;
    for (size_t i = 0; i < spec->define_count; i++)
        visit(context, &spec->defines[i].value, false);
    const Launches *runs = &spec->programs[PROGRAM_KERNEL].launches[PHASE_RUN];
    for (size_t i = 0; i < runs->count; i++)
        visit(context, &runs->items[i].when, true);
    for (size_t i = 0; i < spec->tensor_count; i++) {
        if (!plan_runs_take(tuned, i))
            continue;
        visit(context, &spec->tensors[i].type.formula, false);
        visit(context, &spec->tensors[i].when, true);
    }
    for (size_t i = 0; i < tuned->launches[PHASE_RUN].count; i++) {
        const Launch *launch = tuned->launches[PHASE_RUN].items[i].launch;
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
