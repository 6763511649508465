#include <stdlib.h>

#include "workers/loaded.h"
#include "workers/problem_setup.h"

// Rows shorter than this say little, and longer ones hide a bad stretch.
enum { SHORTEST_ROW = 16, LONGEST_ROW = 16384, STAND_IN_ROW = 64 };
_Static_assert((int)TALLY_DIMENSIONS == (int)MOST_DIMENSIONS, "a comparison holds any shape");
_Static_assert(MOST_REGIONS >= REGIONS_PER_BUFFER * MOST_TENSORS,
               "one checksum covers all tensors");

Comparison problem_comparison(const Problem *problem, size_t tensor, const void *output,
                              ElementType type) {
    const Spec *spec = problem->plan.spec;
    const TensorPlan *plan = &problem->plan.tensors[tensor];
    int64_t last = plan->shape.sizes[plan->shape.rank - 1];
    bool has_rows = plan->shape.rank > 1 && last >= SHORTEST_ROW && last <= LONGEST_ROW;
    Comparison comparison = {.output = output,
                             .reference = problem->expected[tensor].data,
                             .before = problem->initial[tensor].data,
                             .type = type,
                             .reference_type = plan->type,
                             .elements = plan->elements,
                             .row_length = has_rows ? (Bits)last : STAND_IN_ROW,
                             .typical = problem->typical[tensor],
                             .sampled = spec->sampling.rows && spec->sampling.output == tensor,
                             .padded_rank =
                                 spec->tensors[tensor].written.count ? (int)plan->shape.rank : 0};
    memset(&comparison.poison, poison_byte(type), (size_t)type_size(type));
    for (size_t axis = 0; axis < plan->shape.rank; axis++) {
        comparison.shape[axis] = (Bits)plan->shape.sizes[axis];
        comparison.written[axis] = (Bits)plan->written.sizes[axis];
    }
    return comparison;
}

bool problem_sum_inputs(Runner *runner, const Problem *problem, Bits *sums, Error *error) {
    const Spec *spec = runner->project.spec;
    Region regions[MOST_TENSORS] = {0};
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (tensor_is_filled(&spec->tensors[i]))
            regions[i] = (Region){problem->tensors[i].data, problem->tensors[i].bytes};
    return runner->backend->checksum(regions, spec->tensor_count, sums, error);
}

static bool check_guards(Runner *runner, const Buffer *buffer, const char *name, Error *error) {
    bool intact;
    return buffer_check_guards(runner, buffer, &intact, error) &&
           (intact || fail(error, ERROR_INPUT, "wrote outside \"%s\"", name));
}

bool problem_run_program(Runner *runner, const Problem *problem, ProgramKind kind,
                         const Buffer *tensors, Error *error) {
    const Spec *spec = runner->project.spec;
    runner_enter_program(runner, kind);
    Recipe recipe;
    Buffer scratch[MOST_TENSORS] = {0};
    void *addresses[MOST_TENSORS] = {0};
    bool good =
        recipe_make(&recipe, &runner->project, kind, NULL, problem->shape, problem->seed, error);
    for (size_t i = 0; good && i < spec->tensor_count; i++) {
        size_t bytes = recipe.plan.tensors[i].bytes;
        if (spec->tensors[i].role == ROLE_SCRATCH && bytes)
            good = buffer_allocate(runner, &scratch[i], bytes, false, error);
        addresses[i] = scratch[i].data ? scratch[i].data : tensors[i].data;
    }
    Loaded loaded = {0};
    good = good && loaded_open(&loaded, runner, &recipe, PHASE_RUN, addresses, error) &&
           loaded_run(&loaded, error) &&
           check_guards(runner, &loaded.workspace, "workspace", error);
    loaded_close(&loaded);
    for (size_t i = 0; i < spec->tensor_count; i++) {
        good = good && check_guards(runner, &tensors[i], spec->tensors[i].name, error);
        buffer_release(runner, &scratch[i]);
    }
    recipe_free(&recipe);
    return good ||
           fail(error, ERROR_INPUT, "the %s failed: %s", program_names[kind], error->message);
}

static void problem_free(Runner *runner, Problem *problem) {
    for (size_t i = 0; i < MOST_TENSORS; i++) {
        buffer_release(runner, &problem->tensors[i]);
        buffer_release(runner, &problem->initial[i]);
        buffer_release(runner, &problem->expected[i]);
    }
    json_decref(problem->shape);
    free(problem);
}

static void keep_within(Runner *runner, size_t room) {
    size_t kept = 0;
    for (Problem **link = &runner->problems; *link;) {
        Problem *problem = *link;
        kept += problem->bytes;
        if (kept <= room) {
            link = &problem->next;
        } else {
            *link = problem->next;
            problem_free(runner, problem);
        }
    }
}

void problems_close(Runner *runner) {
    keep_within(runner, 0);
}

static bool allocate_tensors(Runner *runner, Problem *problem, Error *error) {
    const Spec *spec = runner->project.spec;
    size_t own[MOST_TENSORS] = {0};
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Tensor *tensor = &spec->tensors[i];
        const TensorPlan *plan = &problem->plan.tensors[i];
        if (!tensor_is_private(tensor))
            own[i] = plan->elements * (size_t)type_size(plan->kernel_type);
        problem->bytes += own[i] * (tensor->role == ROLE_INOUT ? 2 : 1) +
                          (tensor_is_result(tensor) ? plan->bytes : 0);
    }
    if (problem->bytes > runner->memory)
        return fail(error, ERROR_ENVIRONMENT,
                    "the tensors and their reference need %zu MiB, and there are %zu",
                    problem->bytes >> 20, runner->memory >> 20);
    keep_within(runner,
                problem->bytes < runner->memory / 2 ? runner->memory / 2 - problem->bytes : 0);

    for (size_t i = 0; i < spec->tensor_count; i++) {
        Role role = spec->tensors[i].role;
        if ((own[i] &&
             !buffer_allocate(runner, &problem->tensors[i], own[i], role == ROLE_INPUT, error)) ||
            (role == ROLE_INOUT &&
             !buffer_allocate(runner, &problem->initial[i], own[i], false, error)) ||
            (tensor_is_result(&spec->tensors[i]) &&
             !buffer_allocate(runner, &problem->expected[i], problem->plan.tensors[i].bytes, false,
                              error)))
            return fail(error, ERROR_ENVIRONMENT, "tensor \"%s\": %s", spec->tensors[i].name,
                        error->message);
    }
    return true;
}

static bool set_up(Runner *runner, Problem *problem, Error *error) {
    const Spec *spec = runner->project.spec;
    runner_enter_program(runner, PROGRAM_REFERENCE);
    Variables variables = variables_make(spec, NULL, problem->shape, &runner->project.device);
    if (!plan_make(spec, PROGRAM_REFERENCE, &variables, &problem->plan, error) ||
        !allocate_tensors(runner, problem, error) || !problem_fill_inputs(runner, problem, error) ||
        !problem_compute_expected(runner, problem, error))
        return false;
    for (size_t i = 0; i < spec->tensor_count; i++) {
        buffer_seal(runner, &problem->initial[i]);
        buffer_seal(runner, &problem->expected[i]);
    }
    return true;
}

Problem *problem_get(Runner *runner, json_t *shape, int64_t seed, Error *error) {
    Problem **link = &runner->problems;
    while (*link && !((*link)->seed == seed && json_equal((*link)->shape, shape)))
        link = &(*link)->next;
    Problem *problem = *link;
    if (problem) {
        *link = problem->next;
    } else {
        problem = allocate(1, sizeof *problem);
        problem->shape = json_incref(shape);
        problem->seed = seed;
        if (!set_up(runner, problem, error)) {
            AUTO_FREE char *text = settings_to_text(shape);
            error_prefix(error, "shape %s", text);
            problem_free(runner, problem);
            return NULL;
        }
    }
    problem->next = runner->problems;
    runner->problems = problem;
    return problem;
}
