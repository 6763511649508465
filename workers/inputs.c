#include "core/tensor_file.h"
#include "workers/problem_setup.h"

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

static bool compute_elements(Runner *runner, const Problem *problem, size_t index, Error *error) {
    const Spec *spec = runner->project.spec;
    const TensorPlan *plan = &problem->plan.tensors[index];
    const Buffer *buffer = &problem->tensors[index];
    Variables variables = variables_make(spec, NULL, problem->shape, NULL);
    AUTO_FREE void *elements = allocate(buffer->bytes, 1);
    for (size_t i = 0; i < plan->elements; i++) {
        double value;
        variables.slots[SLOT_INDEX] = value_integer((int64_t)i);
        if (!formula_number(&spec->tensors[index].fill.formula, &variables, &value, error))
            return fail(error, error->kind, "%s (for i=%zu)", error->message, i);
        element_store(elements, plan->kernel_type, i, value);
    }
    return runner->backend->copy(buffer->data, elements, buffer->bytes, error);
}

// One row from each of as many equal stretches, and always the first and the last, where tile
// bugs gather. An output with fewer rows than asked for has some listed twice.
static bool draw_sample_rows(Runner *runner, Problem *problem, Error *error) {
    const Sampling *sampling = &runner->project.spec->sampling;
    const TensorPlan *output = &problem->plan.tensors[sampling->output];
    size_t total = output->elements / (size_t)output->shape.sizes[output->shape.rank - 1];
    AUTO_FREE Bits *rows = allocate(sampling->rows, sizeof *rows);
    for (size_t i = 0; i < sampling->rows; i++) {
        Bits first = (Bits)((long double)total * i / sampling->rows);
        Bits end = (Bits)((long double)total * (i + 1) / sampling->rows);
        rows[i] = first + (end > first ? random_bits((Bits)problem->seed, i) % (end - first) : 0);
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
    ElementType type = problem->plan.tensors[index].kernel_type;
    if (tensor->fill.file)
        return load_file(runner, tensor, &problem->plan.tensors[index], &problem->tensors[index],
                         error);
    if (tensor->fill.formula.tree)
        return compute_elements(runner, problem, index, error);
    Distribution distribution = fill_distribution(&tensor->fill, type);
    return runner->backend->fill(problem->tensors[index].data, type,
                                 problem->plan.tensors[index].elements, &distribution,
                                 hash_seed((uint64_t)problem->seed, tensor->name), error);
}

bool problem_fill_inputs(Runner *runner, Problem *problem, Error *error) {
    const Spec *spec = runner->project.spec;
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (tensor_is_filled(&spec->tensors[i]) && !fill_tensor(runner, problem, i, error))
            return false;
    if (spec->programs[PROGRAM_FILL].source) {
        Buffer filled[MOST_TENSORS] = {0};
        for (size_t i = 0; i < spec->tensor_count; i++)
            if (tensor_is_filled(&spec->tensors[i]))
                filled[i] = problem->tensors[i];
        if (!problem_run_program(runner, problem, PROGRAM_FILL, filled, error))
            return false;
    }
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (problem->initial[i].data &&
            !runner->backend->copy(problem->initial[i].data, problem->tensors[i].data,
                                   problem->initial[i].bytes, error))
            return false;
    return problem_sum_inputs(runner, problem, problem->input_sums, error);
}
