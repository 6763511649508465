#include "workers/candidate.h"

#include "core/files.h"
#include "workers/verdict.h"

bool candidate_fail(Candidate *candidate, const Error *error) {
    bool refused = error->kind == ERROR_INPUT;
    candidate->runner->tainted |= !refused;
    trial_fail(candidate->trial, refused ? STATUS_LAUNCH_ERROR : STATUS_CRASH, "%s",
               error->message);
    return false;
}

static const Buffer *buffer_of(const Candidate *candidate, size_t tensor) {
    return candidate->scratch[tensor].data ? &candidate->scratch[tensor]
                                           : &candidate->problem->tensors[tensor];
}

bool candidate_open(Candidate *candidate, Runner *runner, Problem *problem, const json_t *config,
                    Trial *trial) {
    const Spec *spec = runner->project.spec;
    *candidate = (Candidate){.runner = runner, .problem = problem, .trial = trial};
    Recipe *recipe = &candidate->recipe;
    Error error;
    if (!recipe_make(recipe, &runner->project, PROGRAM_KERNEL, config, problem->shape, 0, &error))
        return candidate_fail(candidate, &error);
    void *addresses[MOST_TENSORS] = {0};
    for (size_t i = 0; i < spec->tensor_count; i++) {
        size_t bytes = recipe->plan.tensors[i].bytes;
        if (spec->tensors[i].role == ROLE_SCRATCH && bytes &&
            !buffer_allocate(runner, &candidate->scratch[i], bytes, false, &error)) {
            error_prefix(&error, "tensor \"%s\"", spec->tensors[i].name);
            return candidate_fail(candidate, &error);
        }
        addresses[i] = buffer_of(candidate, i)->data;
    }
    AUTO_FREE char *binary = path_join(runner->folder, recipe->key.hex);
    candidate->executable = runner->backend->bind(binary, &recipe->plan, addresses, &error);
    return candidate->executable || candidate_fail(candidate, &error);
}

void candidate_close(Candidate *candidate) {
    if (candidate->executable)
        candidate->runner->backend->unbind(candidate->executable);
    for (size_t i = 0; i < MOST_TENSORS; i++)
        buffer_release(candidate->runner, &candidate->scratch[i]);
    recipe_free(&candidate->recipe);
}

bool candidate_run(Candidate *candidate, TimingMode mode, double *ms, Error *error) {
    Runner *runner = candidate->runner;
    const Problem *problem = candidate->problem;
    for (size_t i = 0; i < runner->project.spec->tensor_count; i++)
        if (problem->initial[i].data &&
            !runner->backend->copy(problem->tensors[i].data, problem->initial[i].data,
                                   problem->initial[i].bytes, error))
            return false;
    if (!runner->backend->run(candidate->executable, mode, ms, error))
        return false;
    runner->busy_ms += *ms;
    return true;
}

bool candidate_run_checked(Candidate *candidate, TimingMode mode, double *ms) {
    const Spec *spec = candidate->runner->project.spec;
    Error error;
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Buffer *buffer = buffer_of(candidate, i);
        if (buffer->data && !tensor_is_filled(&spec->tensors[i]) &&
            !candidate->runner->backend->set(buffer->data, poison_byte(spec->tensors[i].type),
                                             buffer->bytes, &error))
            return candidate_fail(candidate, &error);
    }
    if (!candidate_run(candidate, mode, ms, &error))
        return candidate_fail(candidate, &error);
    return candidate_inspect(candidate);
}

static bool check_damage(Candidate *candidate, size_t index, const Region *regions,
                         const Bits *sums) {
    const Tensor *tensor = &candidate->runner->project.spec->tensors[index];
    const Buffer *buffer = buffer_of(candidate, index);
    const char *damage = NULL;
    if (sums[REGION_AFTER] != buffer_guard_sum(buffer, regions[REGION_AFTER]))
        damage = "out of bounds, past the end of";
    else if (sums[REGION_BEFORE] != buffer_guard_sum(buffer, regions[REGION_BEFORE]))
        damage = "out of bounds, before the start of";
    else if (tensor->role == ROLE_INPUT &&
             sums[REGION_DATA] != candidate->problem->input_sums[index])
        damage = "into the input";
    if (!damage)
        return true;
    candidate->runner->tainted = true;
    trial_fail(candidate->trial, STATUS_WRONG, "wrote %s \"%s\"", damage, tensor->name);
    return false;
}

static bool judge(Candidate *candidate, size_t index, Bits sum) {
    const Spec *spec = candidate->runner->project.spec;
    const Tensor *tensor = &spec->tensors[index];
    if (candidate->judged && sum == candidate->result_sums[index])
        return true;
    if (candidate->judged && !spec->unordered_sums) {
        trial_fail(candidate->trial, STATUS_WRONG,
                   "\"%s\" differs between runs on the same inputs: a race, or else set "
                   "\"unordered_sums\" in the spec",
                   tensor->name);
        return false;
    }
    candidate->result_sums[index] = sum;
    Comparison comparison = problem_comparison(candidate->problem, index,
                                               buffer_of(candidate, index)->data, tensor->type);
    Tally tally = {0};
    Bits histogram[ROW_ERROR_BINS] = {0};
    Error error;
    if (!candidate->runner->backend->compare(&comparison, &tally, histogram, &error))
        return candidate_fail(candidate, &error);
    return verdict_on_output(tensor, &candidate->problem->plan.tensors[index].shape, &comparison,
                             &tally, histogram, candidate->recipe.plan.row_tolerance,
                             candidate->trial);
}

bool candidate_inspect(Candidate *candidate) {
    Runner *runner = candidate->runner;
    const Spec *spec = runner->project.spec;
    Region regions[MOST_REGIONS] = {0};
    Bits sums[MOST_REGIONS];
    for (size_t i = 0; i < spec->tensor_count; i++) {
        if (buffer_of(candidate, i)->data)
            buffer_regions(runner, buffer_of(candidate, i), &regions[REGIONS_PER_BUFFER * i]);
        if (spec->tensors[i].role == ROLE_SCRATCH)
            regions[REGIONS_PER_BUFFER * i + REGION_DATA].bytes = 0;
    }
    Error error;
    if (!runner->backend->checksum(regions, REGIONS_PER_BUFFER * spec->tensor_count, sums, &error))
        return candidate_fail(candidate, &error);
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (buffer_of(candidate, i)->data &&
            !check_damage(candidate, i, &regions[REGIONS_PER_BUFFER * i],
                          &sums[REGIONS_PER_BUFFER * i]))
            return false;
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (tensor_is_result(&spec->tensors[i]) &&
            !judge(candidate, i, sums[REGIONS_PER_BUFFER * i + REGION_DATA]))
            return false;
    candidate->judged = true;
    return true;
}
