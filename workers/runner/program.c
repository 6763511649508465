// Runs the reference or the fill.
#include "workers/runner/loaded.h"
#include "workers/runner/problem.h"

static bool check_guards(Runner *runner, const Buffer *buffer, const char *name, Error *error) {
    bool intact;
    return buffer_check_guards(runner, buffer, &intact, error) &&
           (intact || fail(error, ERROR_INPUT, "wrote outside \"%s\"", name));
}

static bool collect_results(const Loaded *loaded, Error *error) {
    AUTO_FREE char *damage = NULL;
    return views_collect(&loaded->views, &damage, error) &&
           (!damage || fail(error, ERROR_INPUT, "wrote %s", damage));
}

// A default configuration that is the reference runs on the reference's tensors.
static bool check_reference_types(const Problem *problem, const Plan *plan, Error *error) {
    for (size_t i = 0; i < plan->spec->tensor_count; i++) {
        ElementType own = plan->tensors[i].type, wide = problem->plan.tensors[i].type;
        if (!tensor_is_private(&plan->spec->tensors[i]) && own != wide)
            return fail(error, ERROR_INPUT,
                        "the default configuration stores \"%s\" as %s, but a reference needs %s; "
                        "change the default, or write a reference",
                        plan->spec->tensor_names[i], type_names[own], type_names[wide]);
    }
    return true;
}

bool problem_run_program(Runner *runner, const Problem *problem, ProgramKind kind, Phase phase,
                         const Buffer *tensors, Error *error) {
    const Spec *spec = runner->project.spec;
    runner_enter_program(runner, kind);
    Recipe recipe;
    Buffer scratch[MOST_TENSORS] = {0};
    void *addresses[MOST_TENSORS] = {0};
    bool good = recipe_make(&recipe, &runner->project, kind, NULL, problem->shape,
                            problem->current->draw.seed, error) &&
                (kind != PROGRAM_REFERENCE || check_reference_types(problem, &recipe.plan, error));
    for (size_t i = 0; good && i < spec->tensor_count; i++) {
        size_t bytes = recipe.plan.tensors[i].bytes;
        if (spec->tensors[i].role == ROLE_SCRATCH && tensor_is_planned(&recipe.plan.tensors[i]))
            good = buffer_allocate(runner, &scratch[i], bytes, false, error);
        addresses[i] = scratch[i].data ? scratch[i].data : tensors[i].data;
    }
    Loaded loaded = {0};
    good = good && loaded_open(&loaded, runner, &recipe, phase, addresses, error) &&
           loaded_run(&loaded, (TimingMode){0}, NULL, error) && collect_results(&loaded, error) &&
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
