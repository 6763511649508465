#include "workers/runner/candidate.h"

#include "workers/runner/judge.h"
#include "workers/runner/preview.h"
#include "workers/runner/setup_outputs.h"

bool candidate_fail(Candidate *candidate, const Error *error) {
    bool refused = error->kind == ERROR_INPUT;
    candidate->runner->tainted |= !refused;
    trial_fail(candidate->trial, refused ? STATUS_LAUNCH_ERROR : STATUS_CRASH, "%s",
               error->message);
    return false;
}

const Buffer *candidate_buffer(const Candidate *candidate, size_t tensor) {
    return candidate->own[tensor].data ? &candidate->own[tensor]
                                       : &candidate->problem->tensors[tensor];
}

const Buffer *candidate_initial(const Candidate *candidate, size_t tensor) {
    return candidate->own_initial[tensor].data ? &candidate->own_initial[tensor]
                                               : &candidate->problem->current->initial[tensor];
}

void candidate_close(Candidate *candidate) {
    chain_close(&candidate->chain);
    loaded_close(&candidate->loaded);
    for (size_t i = 0; i < MOST_TENSORS; i++) {
        buffer_release(candidate->runner, &candidate->own[i]);
        buffer_release(candidate->runner, &candidate->own_initial[i]);
    }
    recipe_free(&candidate->recipe);
}

static bool check_damage(Candidate *candidate, Phase phase, size_t index, const Region *regions,
                         const Bits *sums) {
    const Tensor *tensor = &candidate->runner->project.spec->tensors[index];
    const Buffer *buffer = candidate_buffer(candidate, index);
    const char *damage = NULL;
    if (sums[REGION_AFTER] != buffer_guard_sum(buffer, regions[REGION_AFTER]))
        damage = "out of bounds, past the end of";
    else if (sums[REGION_BEFORE] != buffer_guard_sum(buffer, regions[REGION_BEFORE]))
        damage = "out of bounds, before the start of";
    else if (tensor->role == ROLE_INPUT && candidate->problem->current &&
             sums[REGION_DATA] != (candidate->own[index].data
                                       ? candidate->own_sums[index]
                                       : candidate->problem->current->input_sums[index]))
        damage = "into the input";
    else if (tensor_is_from_setup(tensor) && phase == PHASE_RUN &&
             sums[REGION_DATA] != candidate->own_sums[index])
        damage = tensor->role == ROLE_PREPARED ? "into the prepared tensor" : "into the table";
    if (!damage)
        return true;
    candidate->runner->tainted = true;
    trial_fail(candidate->trial, STATUS_WRONG, "wrote %s \"%s\"", damage, tensor->name);
    return false;
}

static bool check_repeat(Candidate *candidate, const Bits *sums, bool *changed) {
    const Spec *spec = candidate->runner->project.spec;
    *changed = !candidate->judged;
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Tensor *tensor = &spec->tensors[i];
        Bits sum = sums[REGIONS_PER_BUFFER * i + REGION_DATA];
        if (!tensor_is_result(tensor) || (candidate->judged && sum == candidate->result_sums[i]))
            continue;
        *changed = true;
        candidate->result_sums[i] = sum;
        // A compare program may accept several answers, so its outputs may differ between runs.
        if (candidate->judged && !candidate->may_vary && tensor->compare != COMPARE_NONE &&
            tensor->compare != COMPARE_PROGRAM) {
            trial_fail(candidate->trial, STATUS_WRONG,
                       "\"%s\" differs between runs on the same inputs: a race, or else set "
                       "\"unordered_sums\" in the spec",
                       tensor->name);
            return false;
        }
    }
    return true;
}

static bool check_workspace(Candidate *candidate) {
    bool intact;
    Error error;
    if (!buffer_check_guards(candidate->runner, &candidate->loaded.workspace, &intact, &error))
        return candidate_fail(candidate, &error);
    if (!intact) {
        candidate->runner->tainted = true;
        trial_fail(candidate->trial, STATUS_WRONG, "wrote outside its workspace");
    }
    return intact;
}

static bool check_views(Candidate *candidate) {
    AUTO_FREE char *damage = NULL;
    Error error;
    if (!views_collect(&candidate->loaded.views, &damage, &error))
        return candidate_fail(candidate, &error);
    if (damage) {
        candidate->runner->tainted = true;
        trial_fail(candidate->trial, STATUS_WRONG, "wrote %s", damage);
    }
    return !damage;
}

// Sets the checksums of each tensor's regions.
static bool check_memory(Candidate *candidate, Phase phase, Bits sums[MOST_REGIONS]) {
    Runner *runner = candidate->runner;
    const Spec *spec = runner->project.spec;
    if (!check_views(candidate))
        return false;
    Region regions[MOST_REGIONS] = {0};
    for (size_t i = 0; i < spec->tensor_count; i++) {
        if (candidate_buffer(candidate, i)->data)
            buffer_regions(runner, candidate_buffer(candidate, i),
                           &regions[REGIONS_PER_BUFFER * i]);
        if (spec->tensors[i].role == ROLE_SCRATCH)
            regions[REGIONS_PER_BUFFER * i + REGION_DATA].bytes = 0;
    }
    Error error;
    if (!runner->backend->checksum(regions, REGIONS_PER_BUFFER * spec->tensor_count, sums, &error))
        return candidate_fail(candidate, &error);
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (candidate_buffer(candidate, i)->data &&
            !check_damage(candidate, phase, i, &regions[REGIONS_PER_BUFFER * i],
                          &sums[REGIONS_PER_BUFFER * i]))
            return false;
    return check_workspace(candidate);
}

bool candidate_inspect(Candidate *candidate) {
    Bits sums[MOST_REGIONS];
    bool changed;
    Error error;
    if (!check_memory(candidate, PHASE_RUN, sums) || !check_repeat(candidate, sums, &changed))
        return false;
    Outcome outcome = {0};
    for (size_t i = 0; i < candidate->recipe.plan.spec->tensor_count; i++) {
        outcome.after[i] = candidate_buffer(candidate, i);
        outcome.before[i] = candidate_initial(candidate, i);
    }
    if (changed &&
        !judge_results(candidate->runner, candidate->problem, &candidate->recipe.plan, &outcome,
                       candidate->budget_slack, candidate->trial, candidate->errors, &error))
        return candidate_fail(candidate, &error);
    candidate->judged = true;
    return candidate->trial->status == STATUS_OK;
}

static bool allocate_own(Candidate *candidate, Error *error) {
    Runner *runner = candidate->runner;
    const Spec *spec = runner->project.spec;
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Tensor *tensor = &spec->tensors[i];
        const TensorPlan *plan = &candidate->recipe.plan.tensors[i];
        if (tensor_is_private(tensor)
                ? !tensor_is_planned(plan)
                : plan->type == candidate->problem->plan.tensors[i].kernel_type)
            continue;
        if (!buffer_allocate(runner, &candidate->own[i], plan->bytes, tensor->role == ROLE_INPUT,
                             error) ||
            (tensor->role == ROLE_INOUT &&
             !buffer_allocate(runner, &candidate->own_initial[i], plan->bytes, false, error)))
            return fail_within(error, "tensor \"%s\"", tensor->name);
    }
    return true;
}

static bool sum_own(Candidate *candidate, size_t tensor, Error *error) {
    const Buffer *buffer = &candidate->own[tensor];
    return candidate->runner->backend->checksum(&(Region){buffer->data, buffer->bytes}, 1,
                                                &candidate->own_sums[tensor], error);
}

// Rounds the problem's inputs to the types that this configuration stores them in.
static bool convert_inputs(Candidate *candidate, Error *error) {
    const Backend *backend = candidate->runner->backend;
    const Problem *problem = candidate->problem;
    const Plan *plan = &candidate->recipe.plan;
    for (size_t i = 0; i < plan->spec->tensor_count; i++) {
        const Buffer *own = &candidate->own[i], *initial = &candidate->own_initial[i];
        if (!own->data || !tensor_is_filled(&plan->spec->tensors[i]))
            continue;
        const Buffer *wide = initial->data && problem->current ? &problem->current->initial[i]
                                                               : &problem->tensors[i];
        if (!backend->convert(own->data, plan->tensors[i].type, wide->data,
                              problem->plan.tensors[i].kernel_type, plan->tensors[i].elements,
                              error) ||
            !(initial->data ? backend->copy(initial->data, own->data, own->bytes, error)
                            : sum_own(candidate, i, error)))
            return false;
    }
    return true;
}

// A prepared tensor lies in a caller's workspace, so it starts as garbage.
static bool clear_setup_outputs(Candidate *candidate, Error *error) {
    const Plan *plan = &candidate->recipe.plan;
    for (size_t i = 0; i < plan->spec->tensor_count; i++) {
        const Tensor *tensor = &plan->spec->tensors[i];
        const Buffer *buffer = &candidate->own[i];
        int byte = tensor->role == ROLE_PREPARED ? poison_byte(plan->tensors[i].type) : 0;
        if (tensor_is_from_setup(tensor) && buffer->data &&
            !candidate->runner->backend->set(buffer->data, byte, buffer->bytes, error))
            return false;
    }
    return true;
}

static void list_addresses(const Candidate *candidate, void *addresses[MOST_TENSORS]) {
    for (size_t i = 0; i < candidate->runner->project.spec->tensor_count; i++)
        addresses[i] = candidate_buffer(candidate, i)->data;
}

void candidate_note_previews(Candidate *candidate, const json_t *config) {
    const Project *project = &candidate->runner->project;
    if (!project->spec->preview_count)
        return;
    void *addresses[MOST_TENSORS] = {0};
    list_addresses(candidate, addresses);
    TensorSource source = {&candidate->recipe.plan, addresses, candidate->runner->backend->copy};
    Variables variables =
        variables_make(project->spec, config, candidate->problem->shape, &project->device);
    Error error;
    json_auto_t *pictures = previews_draw(&source, &variables, &error);
    if (json_array_size(pictures))
        trial_note(candidate->trial, "previews", json_incref(pictures));
    else if (!pictures && error.kind == ERROR_INPUT)
        trial_note(candidate->trial, "preview_error", json_printable(error.message));
    else if (!pictures)
        candidate_fail(candidate, &error);
}

static bool load_phase(Candidate *candidate, Phase phase) {
    void *addresses[MOST_TENSORS] = {0};
    list_addresses(candidate, addresses);
    Error error;
    return loaded_open(&candidate->loaded, candidate->runner, &candidate->recipe, phase, addresses,
                       &error) ||
           candidate_fail(candidate, &error);
}

// Set-up loads the binary separately, so the timed runs cannot see global variables that it wrote.
static bool run_setup(Candidate *candidate) {
    Bits sums[MOST_REGIONS];
    Loaded runs = candidate->loaded; // if they are loaded already
    candidate->loaded = (Loaded){0};
    bool sound = load_phase(candidate, PHASE_SETUP) && candidate_run_unchecked(candidate) &&
                 check_memory(candidate, PHASE_SETUP, sums);
    loaded_close(&candidate->loaded);
    candidate->loaded = runs;
    return sound;
}

// Saves the checksum of each set-up output, and adds the tables to the trial.
static bool keep_setup_outputs(Candidate *candidate) {
    const Plan *plan = &candidate->recipe.plan;
    for (size_t i = 0; i < plan->spec->tensor_count; i++) {
        const Tensor *tensor = &plan->spec->tensors[i];
        const Buffer *buffer = &candidate->own[i];
        Error error;
        if (!tensor_is_from_setup(tensor) || !buffer->data)
            continue;
        if (!sum_own(candidate, i, &error))
            return candidate_fail(candidate, &error);
        if (plan->prepares || !plan->tensors[i].taken_by_setup)
            continue;
        AUTO_FREE void *values = allocate(buffer->bytes, 1);
        if (!candidate->runner->backend->copy(values, buffer->data, buffer->bytes, &error))
            return candidate_fail(candidate, &error);
        if (!setup_output_note(candidate->trial, tensor->name, &plan->tensors[i], values))
            return false;
    }
    return true;
}

static bool set_up(Candidate *candidate) {
    Trial *trial = candidate->trial;
    Error error;
    if (!clear_setup_outputs(candidate, &error))
        return candidate_fail(candidate, &error);
    if ((!candidate->recipe.plan.launches[PHASE_SETUP].count || run_setup(candidate)) &&
        keep_setup_outputs(candidate))
        return true;
    trial_fail(trial, trial->status, "in set-up: %s", trial->message);
    return false;
}

bool candidate_follow_inputs(Candidate *candidate) {
    Error error;
    chain_close(&candidate->chain);
    return (convert_inputs(candidate, &error) || candidate_fail(candidate, &error)) &&
           (!candidate->recipe.plan.prepares || set_up(candidate));
}

static bool read_may_vary(Candidate *candidate, const json_t *config, Error *error) {
    const Project *project = &candidate->runner->project;
    const Formula *unordered = &project->spec->unordered_sums;
    Variables variables =
        variables_make(project->spec, config, candidate->problem->shape, &project->device);
    return !unordered->tree || formula_truth(unordered, &variables, &candidate->may_vary, error);
}

static bool load(Candidate *candidate, Runner *runner, Problem *problem, const json_t *config,
                 bool is_loosened, Trial *trial) {
    *candidate =
        (Candidate){.runner = runner, .problem = problem, .trial = trial, .budget_slack = 1};
    runner->may_hold_state |= kernel_may_leave_state(runner->project.spec);
    Recipe *recipe = &candidate->recipe;
    Error error;
    if (!recipe_make(recipe, &runner->project, PROGRAM_KERNEL, config, problem->shape, 0, &error) ||
        !read_may_vary(candidate, config, &error) || !allocate_own(candidate, &error) ||
        !convert_inputs(candidate, &error))
        return candidate_fail(candidate, &error);
    if (is_loosened)
        plan_loosen(&recipe->plan);
    if (!set_up(candidate) || !load_phase(candidate, PHASE_RUN))
        return false;
    size_t workspace = candidate->loaded.workspace.bytes;
    if (workspace)
        trial_note(trial, "workspace_bytes", json_integer((json_int_t)workspace));
    return true;
}

bool candidate_load(Candidate *candidate, Runner *runner, Problem *problem, const json_t *config,
                    Trial *trial) {
    return load(candidate, runner, problem, config, false, trial);
}

bool candidate_load_loosened(Candidate *candidate, Runner *runner, Problem *problem,
                             const json_t *config, Trial *trial) {
    return load(candidate, runner, problem, config, true, trial);
}

bool candidate_open(Candidate *candidate, Runner *runner, Problem *problem, const json_t *config,
                    Trial *trial) {
    // Host code loads its kernels at their first launch, which must not be a timed one.
    return candidate_load(candidate, runner, problem, config, trial) &&
           (spec_is_native(runner->project.spec) || candidate_run_unchecked(candidate));
}

bool candidate_switch(Candidate *candidate, Draw draw, Error *error) {
    const InputSet *before = candidate->problem->current;
    if (before && draws_are_equal(before->draw, draw))
        return true;
    if (!problem_switch(candidate->runner, candidate->problem, draw, error))
        return false;
    runner_enter_candidate(candidate->runner, 0);
    candidate->judged = false;
    Error own;
    if (candidate_follow_inputs(candidate) && !loaded_refresh(&candidate->loaded, &own))
        candidate_fail(candidate, &own);
    return true;
}

bool candidate_measure_varied(Candidate *candidate, int64_t seed, Error *error) {
    Trial *trial = candidate->trial;
    for (Draw draw = {seed, VALUES_OF_SPEC};
         trial->status == STATUS_OK && draw_next_varied(&draw);) {
        double ms;
        if (!candidate_switch(candidate, draw, error))
            return false;
        if (trial->status != STATUS_OK || !candidate_run_checked(candidate, (TimingMode){0}, &ms))
            trial_fail(trial, trial->status, "on %s inputs: %s", values_names[draw.values],
                       trial->message);
    }
    return true;
}
