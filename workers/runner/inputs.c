#include "core/formats/tensor_file.h"
#include "workers/runner/problem.h"
#include "workers/runner/views.h"

enum { HEAVY_TAIL_DEGREES = 3 }; // of Student's t

static bool load_file(Runner *runner, const Tensor *tensor, const TensorPlan *plan, Buffer *buffer,
                      Error *error) {
    const Package *package = runner->project.package;
    AUTO_FREE char *path = package_tensor_path(package, tensor);
    TensorFile file;
    if (!tensor_file_open_fill(&file, path, &tensor->fill, error))
        return false;
    Digest digest = tensor_file_digest(&file);
    AUTO_FREE void *elements = allocate(buffer->bytes, 1);
    tensor_file_convert(&file, plan->kernel_type, elements, &plan->shape);
    tensor_file_close(&file);
    if (!string_equal(digest.hex, json_text_at(package->tensor_files, tensor->name)))
        return fail(error, ERROR_INPUT, "tensor file \"%s\" has changed since the campaign began",
                    path);
    return runner->backend->copy(buffer->data, elements, buffer->bytes, error);
}

// A complex element may be given as (real, imaginary).
static bool compute_element(const Formula *formula, const Variables *variables, void *elements,
                            ElementType type, size_t index, Error *error) {
    AUTO_ARENA Arena arena = {0};
    Value pair = {0};
    double real = 0, imaginary = 0;
    if (type_is_complex(type) && !formula_evaluate(formula, variables, &arena, &pair, error))
        return false;
    if (pair.kind == VALUE_LIST && pair.count == 2 && value_is_number(pair.items[0]) &&
        value_is_number(pair.items[1])) {
        real = value_as_real(pair.items[0]);
        imaginary = value_as_real(pair.items[1]);
    } else if (!formula_number(formula, variables, &real, error)) {
        return false;
    }
    element_store_complex(elements, type, index, real, imaginary);
    return true;
}

static bool compute_elements(Runner *runner, const Problem *problem, size_t index, Error *error) {
    const Spec *spec = runner->project.spec;
    const TensorPlan *plan = &problem->plan.tensors[index];
    const Buffer *buffer = &problem->tensors[index];
    Variables variables = variables_make(spec, NULL, problem->shape, NULL);
    AUTO_FREE void *elements = allocate(buffer->bytes, 1);
    for (size_t i = 0; i < plan->elements; i++) {
        variables.slots[SLOT_INDEX] = value_integer((int64_t)i);
        if (!compute_element(&spec->tensors[index].fill.formula, &variables, elements,
                             plan->kernel_type, i, error))
            return fail(error, error->kind, "%s (for i=%zu)", error->message, i);
    }
    return runner->backend->copy(buffer->data, elements, buffer->bytes, error);
}

// Splits the rows into equal ranges, and picks one from each. The first and last rows are always
// picked, since tile bugs are common there. If the output has too few rows, some are listed twice.
static bool draw_sample_rows(Runner *runner, Problem *problem, Error *error) {
    const Sampling *sampling = &runner->project.spec->sampling;
    const TensorPlan *output = &problem->plan.tensors[sampling->output];
    if (!output->elements)
        return true;
    size_t total = output->elements / (size_t)output->shape.sizes[output->shape.rank - 1];
    AUTO_FREE Bits *rows = allocate(sampling->rows, sizeof *rows);
    for (size_t i = 0; i < sampling->rows; i++) {
        Bits first = (Bits)((long double)total * i / sampling->rows);
        Bits end = (Bits)((long double)total * (i + 1) / sampling->rows);
        rows[i] =
            first +
            (end > first ? random_bits((Bits)problem->current->draw.seed, i) % (end - first) : 0);
    }
    rows[0] = 0;
    rows[sampling->rows - 1] = total - 1;
    Buffer *list = &problem->tensors[sampling->row_list];
    return runner->backend->copy(list->data, rows, list->bytes, error);
}

static bool fill_tensor(Runner *runner, Problem *problem, size_t index, Error *error) {
    const Spec *spec = runner->project.spec;
    const Tensor *tensor = &spec->tensors[index];
    if (spec->sampling.rows && spec->sampling.row_list == index)
        return draw_sample_rows(runner, problem, error);
    if (!problem->plan.tensors[index].elements)
        return true;
    ElementType type = problem->plan.tensors[index].kernel_type;
    bool is_used = !problem->plan.tensors[index].is_unused;
    if (is_used && tensor->fill.file)
        return load_file(runner, tensor, &problem->plan.tensors[index], &problem->tensors[index],
                         error);
    if (is_used && tensor->fill.formula.tree)
        return compute_elements(runner, problem, index, error);
    Distribution distribution = fill_distribution(&tensor->fill, type);
    return runner->backend->fill(
        problem->tensors[index].data, type, problem->plan.tensors[index].elements, &distribution,
        hash_seed((uint64_t)problem->current->draw.seed, tensor->name), error);
}

// Also true if a formula chooses a launch's tensor, since that might be this one.
static bool is_rewritten_by_fill(const Spec *spec, size_t tensor) {
    const Launches *launches = &spec->programs[PROGRAM_FILL].launches[PHASE_RUN];
    for (size_t i = 0; i < launches->count; i++)
        for (size_t j = 0; j < launches->items[i].argument_count; j++) {
            const Argument *argument = &launches->items[i].arguments[j];
            if (argument->kind == ARGUMENT_TENSOR &&
                (argument->tensor.formula.tree || argument->tensor.index == tensor))
                return true;
        }
    return false;
}

// A tensor filled with a constant is a setting, such as a scale of 1, and not data. The exception
// is one that the fill program overwrites.
static bool holds_data(const Spec *spec, size_t index) {
    const Tensor *tensor = &spec->tensors[index];
    const Fill *fill = &tensor->fill;
    return tensor_is_filled(tensor) && !tensor->is_answer && fill->varied != VARIED_NEVER &&
           (fill->varied == VARIED_ALWAYS || is_rewritten_by_fill(spec, index) || fill->file ||
            fill->formula.tree || fill->distribution.kind != DISTRIBUTION_CONSTANT);
}

static bool vary_tensors(Runner *runner, Problem *problem, Error *error) {
    const Spec *spec = runner->project.spec;
    Draw draw = problem->current->draw;
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Tensor *tensor = &spec->tensors[i];
        const TensorPlan *plan = &problem->plan.tensors[i];
        Distribution from = {draw.values == VALUES_GAUSSIAN ? DISTRIBUTION_NORMAL
                                                            : DISTRIBUTION_STUDENT_T,
                             .scale = 1, .shape = HEAVY_TAIL_DEGREES};
        if ((type_is_float(plan->kernel_type) || tensor->fill.varied == VARIED_ALWAYS) &&
            holds_data(spec, i) &&
            !runner->backend->fill(problem->tensors[i].data, plan->kernel_type, plan->elements,
                                   &from, hash_seed(~(uint64_t)draw.seed, tensor->name), error))
            return false;
    }
    return true;
}

static bool run_fill(Runner *runner, Problem *problem, Phase phase, Error *error) {
    const Spec *spec = runner->project.spec;
    Buffer filled[MOST_TENSORS] = {0};
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (tensor_is_filled(&spec->tensors[i]))
            filled[i] = problem->tensors[i];
    return !spec->programs[PROGRAM_FILL].launches[phase].count ||
           problem_run_program(runner, problem, PROGRAM_FILL, phase, filled, error);
}

// The problem's own plan has the reference's types, so this makes the fill program's.
static bool reconcile_inputs(Runner *runner, const Problem *problem, Error *error) {
    const Project *project = &runner->project;
    Variables variables = variables_make(project->spec, NULL, problem->shape, &project->device);
    variables.slots[SLOT_SEED] = value_integer(runner->settings.seed);
    AUTO_FREE Plan *plan = allocate(1, sizeof *plan);
    return plan_make(project->spec, PROGRAM_FILL, &variables, plan, error) &&
           views_reconcile(runner, plan, problem->tensors, error);
}

bool problem_fill_inputs(Runner *runner, Problem *problem, Error *error) {
    const Spec *spec = runner->project.spec;
    InputSet *set = problem->current;
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (tensor_is_filled(&spec->tensors[i]) && !fill_tensor(runner, problem, i, error))
            return false;
    if (!reconcile_inputs(runner, problem, error) || !run_fill(runner, problem, PHASE_RUN, error) ||
        (set->draw.values != VALUES_OF_SPEC &&
         !(vary_tensors(runner, problem, error) && reconcile_inputs(runner, problem, error))) ||
        !run_fill(runner, problem, PHASE_DERIVE, error))
        return false;
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (set->initial[i].data &&
            !runner->backend->copy(set->initial[i].data, problem->tensors[i].data,
                                   set->initial[i].bytes, error))
            return false;
    return problem_sum_inputs(runner, problem, set->input_sums, error);
}

// The values are safe as divisors, as arguments of a logarithm, and as indices.
bool problem_fill_decoys(Runner *runner, Problem *problem, TensorSet tensors, Error *error) {
    static const Distribution fractions = {DISTRIBUTION_UNIFORM, .offset = 0.25, .scale = 0.5},
                              ones = {DISTRIBUTION_CONSTANT, .offset = 1};
    for (size_t i = 0; i < runner->project.spec->tensor_count; i++) {
        const TensorPlan *plan = &problem->plan.tensors[i];
        if (tensors >> i & 1 &&
            !runner->backend->fill(problem->tensors[i].data, plan->kernel_type, plan->elements,
                                   type_is_float(plan->kernel_type) ? &fractions : &ones, i, error))
            return false;
    }
    return reconcile_inputs(runner, problem, error);
}

TensorSet problem_unchanging_data(const Problem *problem, const Bits *other_sums) {
    const Spec *spec = problem->plan.spec;
    TensorSet tensors = 0;
    for (size_t i = 0; i < spec->tensor_count; i++) {
        ElementType type = problem->plan.tensors[i].kernel_type;
        bool may_be_index = !type_is_float(type) && type_size(type) >= 4;
        if (holds_data(spec, i) && !may_be_index &&
            problem->current->input_sums[i] == other_sums[i])
            tensors |= tensor_bit(i);
    }
    return tensors;
}
