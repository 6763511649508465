#include "workers/supervisor/task.h"

#include <stdlib.h>

#include "core/base/clock.h"
#include "core/plan/accuracy.h"
#include "core/plan/check_shapes.h"

static bool request(Task *task, const Project *project, Pool *pool, Need need, const json_t *shape,
                    Error *error) {
    Recipe recipe;
    if (!recipe_make(&recipe, project, need.kind, json_array_get(task->job.configs, need.candidate),
                     shape, 0, error))
        return false;
    need.build = pool_request(pool, &recipe);
    *APPEND(task->needs, task->need_count) = need;
    recipe_free(&recipe);
    return true;
}

static bool request_for_shape(Task *task, const Project *project, Pool *pool, const json_t *shape,
                              Error *error) {
    bool is_own = shape == task->job.shape,
         is_optional = !is_own && check_shapes_are_made_up(project->spec);
    for (int kind = PROGRAM_REFERENCE; kind < PROGRAM_COUNT; kind++)
        if (project->spec->programs[kind].source &&
            !(kind == PROGRAM_REFERENCE && project->spec->shortlist_votes) && // its election has it
            !request(task, project, pool,
                     (Need){.kind = (ProgramKind)kind, .is_optional = is_optional}, shape, error))
            return is_optional;
    for (size_t i = 0; i < json_array_size(task->job.configs) && !task->refusal; i++) {
        Need need = {.kind = PROGRAM_KERNEL,
                     .candidate = i,
                     .for_own_shape = is_own,
                     .is_optional = is_optional};
        Error refusal;
        if (!request(task, project, pool, need, shape, &refusal) && !is_optional) {
            task->refusal = string_copy(refusal.message);
            task->refused = i;
        }
    }
    return true;
}

// The reference and the fill may be compiled for each shape too.
static size_t count_other_builds(const Task *task, const Project *project, const json_t *shape) {
    size_t count = 0;
    for (size_t i = 0; i < task->need_count; i++) {
        Recipe recipe;
        Error ignored;
        if (task->needs[i].kind == PROGRAM_KERNEL ||
            !recipe_make(&recipe, project, task->needs[i].kind,
                         json_array_get(task->job.configs, 0), shape, 0, &ignored))
            continue;
        count += !string_equal(recipe.key.hex, task->needs[i].build->key.hex);
        recipe_free(&recipe);
    }
    return count;
}

static void note_plan(Task *task, const Project *project, const json_t *shape, bool is_built) {
    Recipe recipe;
    Error error;
    if (!recipe_make(&recipe, project, PROGRAM_KERNEL, json_array_get(task->job.configs, 0), shape,
                     0, &error)) {
        json_array_append_new(task->plans, json_printable(error.message));
        return;
    }
    json_array_append_new(task->plans, json_pack("[Oo]", shape, plan_to_json(&recipe.plan)));
    // A check shape that needs a binary of its own has none yet, so its recipe stands in for it.
    if (!is_built && task->need_count &&
        !string_equal(recipe.key.hex, task->needs[task->need_count - 1].build->key.hex)) {
        json_array_append_new(task->plans, json_string(recipe.key.hex));
        task->check_builds += 1 + count_other_builds(task, project, shape);
    }
    recipe_free(&recipe);
}

bool task_open(Task *task, Job job, const Project *project, Pool *pool, Error *error) {
    *task = (Task){.job = job,
                   .plans = json_array(),
                   .checked_against = spec_checked_against(project->spec),
                   .opened_at = clock_now()};
    if (!request_for_shape(task, project, pool, job.shape, error))
        return false;
    note_plan(task, project, job.shape, true);
    if (config_is_approximate(project->spec, json_array_get(job.configs, 0), job.shape,
                              &project->device))
        json_array_append_new(task->plans, json_string("approximate"));
    json_auto_t *checks = project_check_shapes(project, json_array_get(job.configs, 0), job.shape);
    task->check_shapes = json_array_size(checks);
    task->checks = job.stage == STAGE_CHECK ? json_incref(checks) : NULL;
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *shape = json_array_get(checks, i);
        if (job.stage == STAGE_SEARCH)
            note_plan(task, project, shape, false);
        if (job.stage == STAGE_CHECK && !request_for_shape(task, project, pool, shape, error))
            return false;
    }
    return true;
}

void task_close(Task *task, Pool *pool) {
    for (size_t i = 0; i < task->need_count; i++)
        pool_release(pool, task->needs[i].build);
    free(task->needs);
    free(task->refusal);
    json_decref(task->plans);
    json_decref(task->checks);
    trial_list_free(&task->doubted);
    job_free(&task->job);
}

bool task_is_built(const Task *task) {
    for (size_t i = 0; i < task->need_count; i++)
        if (!task->needs[i].build->finished)
            return false;
    return true;
}

bool task_check_shared_builds(const Task *task, Error *error) {
    for (size_t i = 0; i < task->need_count; i++) {
        const Need *need = &task->needs[i];
        if (need->kind != PROGRAM_KERNEL && !need->is_optional &&
            need->build->outcome.status != STATUS_OK)
            return fail(error, ERROR_INPUT, "the %s does not compile:\n%s",
                        need->kind == PROGRAM_REFERENCE && task->checked_against
                            ? "default configuration, which is the reference,"
                            : program_names[need->kind],
                        need->build->outcome.message);
    }
    return true;
}

TrialList task_early_failure(const Task *task) {
    Trial trial = trial_make();
    size_t failed = task->refused;
    if (task->refusal)
        trial_fail(&trial, STATUS_LAUNCH_ERROR, "%s", task->refusal);
    for (size_t i = 0; i < task->need_count && trial.status == STATUS_OK; i++) {
        const Trial *outcome = &task->needs[i].build->outcome;
        failed = task->needs[i].candidate;
        if (outcome->status != STATUS_OK && !task->needs[i].is_optional)
            trial_fail(&trial, outcome->status, "%s", outcome->message);
    }
    if (trial.status == STATUS_OK) {
        trial_free(&trial);
        return (TrialList){0};
    }
    TrialList trials = trial_list_make(json_array_size(task->job.configs));
    trial_list_set(&trials, failed, trial);
    return trials;
}

static const Build *own_build(const Task *task, size_t candidate) {
    for (size_t i = 0; i < task->need_count; i++)
        if (task->needs[i].for_own_shape && task->needs[i].candidate == candidate)
            return task->needs[i].build;
    return NULL;
}

Digest task_program(const Task *task) {
    const Build *build = own_build(task, 0);
    json_auto_t *parts = json_pack("[sO]", build ? build->binary.hex : "", task->plans);
    return hash_json(parts);
}

void task_annotate(const Task *task, size_t candidate, Trial *trial) {
    const Build *build = own_build(task, candidate);
    json_auto_t *reported = build ? trial_details_to_json(&build->outcome) : NULL;
    trial_note_all(trial, reported);
    if (task->checked_against && status_is_sound(trial->status))
        trial_note(trial, "checked_against", json_string(task->checked_against));
    if (task->job.stage == STAGE_SEARCH && status_is_sound(trial->status)) {
        Digest program = task_program(task);
        free(trial->program);
        trial->program = string_copy(program.hex);
    }
}
