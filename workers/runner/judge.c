#include "workers/runner/judge.h"

#include "workers/runner/loaded.h"
#include "workers/runner/verdict.h"
#include "workers/runner/views.h"

// Errors are also measured by row. A very short row's error is noisy, and a very long row's hides a
// few bad elements. Such a tensor is cut into rows of STAND_IN_ROW elements instead.
enum { SHORTEST_ROW = 16, LONGEST_ROW = 16384, STAND_IN_ROW = 64 };
_Static_assert((int)TALLY_DIMENSIONS == (int)MOST_DIMENSIONS, "a comparison holds any shape");

static Matching matching_of(const Tensor *tensor, ElementType type, Scale scale) {
    if (tensor->compare == COMPARE_NONE || tensor->compare == COMPARE_PROGRAM)
        return MATCH_NOTHING;
    bool exact =
        tensor->compare == COMPARE_EXACT ||
        (tensor->compare == COMPARE_BY_TYPE && !type_is_float(type) && !tensor->max_error.tree);
    // A relative error has no meaning if the reference is all zeros.
    return exact || scale.typical == 0 ? MATCH_EXACTLY : MATCH_CLOSELY;
}

Comparison comparison_of(const Problem *problem, size_t index, const void *output,
                         ElementType type) {
    const Spec *spec = problem->plan.spec;
    const Tensor *tensor = &spec->tensors[index];
    const TensorPlan *plan = &problem->plan.tensors[index];
    const InputSet *set = problem->current;
    Scale scale = set->scales[index];
    int64_t last = plan->shape.sizes[plan->shape.rank - 1];
    bool has_rows = plan->shape.rank > 1 && last >= SHORTEST_ROW && last <= LONGEST_ROW;
    Bits parts = (Bits)type_parts(type);
    Comparison comparison = {.output = output,
                             .reference = set->expected[index].data,
                             .before = set->initial[index].data,
                             .type = type_of_part(type),
                             .reference_type = type_of_part(plan->type),
                             .is_complex = type_is_complex(type),
                             .elements = plan->elements * parts,
                             .row_length = (has_rows ? (Bits)last : STAND_IN_ROW) * parts,
                             .matching = matching_of(tensor, type, scale),
                             .scale = {scale.typical ? scale.typical : 1, scale.sentinel},
                             .sampled = spec->sampling.rows && spec->sampling.output == index,
                             .padded_rank = tensor->written.count ? (int)plan->shape.rank : 0};
    memset(&comparison.poison, poison_byte(type), (size_t)type_size(comparison.type));
    memset(&comparison.reference_poison, poison_byte(plan->type),
           (size_t)type_size(comparison.reference_type));
    for (size_t axis = 0; axis < plan->shape.rank; axis++) {
        comparison.shape[axis] = (Bits)plan->shape.sizes[axis];
        comparison.written[axis] = (Bits)plan->written.sizes[axis];
    }
    return comparison;
}

// The compare program gets copies, so that it cannot change the inputs or the reference's answer.
static bool give_compare_tensors(Runner *runner, const Problem *problem, const Plan *plan,
                                 Buffer *own, Error *error) {
    const Spec *spec = plan->spec;
    const Buffer *sources[MOST_TENSORS] = {0};
    for (size_t i = 0; i < spec->tensor_count; i++) {
        if (spec->tensors[i].compare == COMPARE_PROGRAM)
            sources[spec->tensors[i].compare_tensors] = &problem->current->expected[i];
        if (problem->tensors[i].data)
            sources[i] = &problem->tensors[i];
    }
    for (size_t i = 0; i < spec->tensor_count; i++) {
        size_t bytes = plan->tensors[i].bytes;
        if (plan_runs_take(plan, i) &&
            !(buffer_allocate(runner, &own[i], bytes, false, error) &&
              (sources[i]
                   ? runner->backend->copy(own[i].data, sources[i]->data, bytes, error)
                   : runner->backend->set(own[i].data, poison_byte(TYPE_F64), bytes, error))))
            return false;
    }
    return true;
}

// Sets the error of each result that has a compare program. It stays NaN if the program wrote none.
static bool run_compare_program(Runner *runner, const Problem *problem, double *errors,
                                Error *error) {
    const Spec *spec = runner->project.spec;
    Recipe recipe;
    Buffer own[MOST_TENSORS] = {0};
    void *addresses[MOST_TENSORS] = {0};
    Loaded loaded = {0};
    bool ran =
        recipe_make(&recipe, &runner->project, PROGRAM_COMPARE, NULL, problem->shape, 0, error) &&
        give_compare_tensors(runner, problem, &recipe.plan, own, error);
    for (size_t i = 0; i < spec->tensor_count; i++)
        addresses[i] = own[i].data;
    ran = ran && loaded_open(&loaded, runner, &recipe, PHASE_RUN, addresses, error) &&
          loaded_run(&loaded, (TimingMode){0}, NULL, error);
    loaded_close(&loaded);
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Tensor *tensor = &spec->tensors[i];
        const void *answer =
            tensor->compare == COMPARE_PROGRAM ? addresses[tensor->compare_tensors + 1] : NULL;
        errors[i] = NAN;
        ran = ran && (!answer || runner->backend->copy(&errors[i], answer, sizeof *errors, error));
    }
    for (size_t i = 0; i < spec->tensor_count; i++)
        buffer_release(runner, &own[i]);
    recipe_free(&recipe);
    return ran || fail_within(error, "the compare program");
}

// A library's caller may pass null for a result whose "when" is false, so it must not be written.
static bool check_unwritten(Runner *runner, const Plan *plan, const Outcome *outcome, size_t index,
                            Trial *trial, Error *error) {
    const Tensor *tensor = &plan->spec->tensors[index];
    const Buffer *buffer = outcome->after[index];
    Bits before[2] = {0}, after[2] = {0}; // the placeholder has one element
    memset(before, poison_byte(plan->tensors[index].type), buffer->bytes);
    if ((tensor->role == ROLE_INOUT &&
         !runner->backend->copy(before, outcome->before[index]->data, buffer->bytes, error)) ||
        !runner->backend->copy(after, buffer->data, buffer->bytes, error))
        return false;
    if (memcmp(after, before, sizeof after) != 0)
        trial_fail(trial, STATUS_WRONG, "wrote into \"%s\", though its \"when\" is false",
                   tensor->name);
    return true;
}

// A compare program takes the problem's tensors, whose types are the same for every configuration.
static bool widen_results(Runner *runner, const Problem *problem, const Plan *plan,
                          const Outcome *outcome, Error *error) {
    for (size_t i = 0; i < plan->spec->tensor_count; i++)
        if (tensor_is_result(&plan->spec->tensors[i]) &&
            outcome->after[i] != &problem->tensors[i] &&
            !runner->backend->convert(problem->tensors[i].data,
                                      problem->plan.tensors[i].kernel_type, outcome->after[i]->data,
                                      plan->tensors[i].type, plan->tensors[i].elements, error))
            return false;
    return true;
}

bool judge_results(Runner *runner, const Problem *problem, const Plan *plan, const Outcome *outcome,
                   double slack, Trial *trial, double *errors, Error *error) {
    const Spec *spec = plan->spec;
    double answers[MOST_TENSORS] = {0};
    if (spec->programs[PROGRAM_COMPARE].source && !plan->has_no_results &&
        !(widen_results(runner, problem, plan, outcome, error) &&
          run_compare_program(runner, problem, answers, error)))
        return false;
    double shared = NAN, own = 0; // the worst errors under the campaign's budget and under others
    for (size_t i = 0; i < spec->tensor_count && trial->status == STATUS_OK; i++) {
        const Tensor *tensor = &spec->tensors[i];
        if (!tensor_is_result(tensor) || !plan->tensors[i].elements)
            continue;
        if (plan->tensors[i].is_unused) {
            if (!check_unwritten(runner, plan, outcome, i, trial, error))
                return false;
            continue;
        }
        Finding finding = {
            tensor->name, &plan->tensors[i].shape,
            comparison_of(problem, i, outcome->after[i]->data, plan->tensors[i].type),
            .row_tolerance = plan->row_tolerance,
            .may_be_uneven = problem->current->draw.values != VALUES_OF_SPEC};
        finding.comparison.before = outcome->before[i]->data;
        if (!runner->backend->compare(&finding.comparison, &finding.tally, finding.histogram,
                                      error))
            return false;
        double measured = verdict_on_output(&finding, trial), budget = plan->tensors[i].max_error;
        const Bits *flaws = finding.tally.flaw_count;
        if (trial->status != STATUS_OK && (flaws[FLAW_UNWRITTEN] || flaws[FLAW_NOT_FINITE])) {
            AUTO_FREE char *hint = views_gap_hint(plan);
            trial_fail(trial, trial->status, "%s%s", trial->message, hint);
        }
        if (tensor->compare == COMPARE_PROGRAM && trial->status == STATUS_OK)
            measured = verdict_on_answer(tensor->name, answers[i], trial);
        if (trial->status == STATUS_OK && measured > slack * budget)
            trial_fail(trial, STATUS_WRONG, "the error of %s is %.2g, over its own budget of %g",
                       tensor->name, measured, budget);
        errors[i] = fmax(errors[i], measured);
        bool is_measured =
            finding.comparison.matching == MATCH_CLOSELY || tensor->compare == COMPARE_PROGRAM;
        if (is_measured && (isnan(budget) || trial->status != STATUS_OK))
            shared = fmax(shared, measured);
        else
            own = fmax(own, measured);
    }
    if (trial->status == STATUS_OK || !isnan(shared))
        trial->error = fmax(trial->error, isnan(shared) ? own : shared);
    return true;
}
