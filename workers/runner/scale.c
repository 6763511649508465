// Finds the typical size of a reference's result. It gets the statistics by comparing the result
// with itself.
#include "workers/runner/judge.h"
#include "workers/runner/problem.h"
#include "workers/runner/verdict.h"
#include "workers/runner/views.h"

// Sentinels, such as -1e30 for a masked score, are large values with a gap below them. They are
// within `width` of the largest value, and all other values are under `gap` times that.
static const struct {
    double width, gap;
    size_t fewest_elements; // with fewer, such a gap can come by chance
    bool needs_other_values;
} sentinel_rules[] = {
    {0x1p-2, 0x1p-7, 16, false}, {0x1p-2, 0x1p-20, 2, false}, {0x1p-24, 0x1p-44, 2, true}};
static const double SMALLEST_SENTINEL = 512;

enum { FEWEST_EQUAL_INTEGERS = 8 }; // fewer can be equal by chance

typedef struct {
    Runner *runner;
    Comparison comparison;
    Tally tally;
} Scan;

static bool scan_with(Scan *scan, Scale scale, Error *error) {
    Bits histogram[ROW_ERROR_BINS] = {0};
    scan->comparison.scale = scale;
    scan->tally = (Tally){0};
    return scan->runner->backend->compare(&scan->comparison, &scan->tally, histogram, error);
}

// Lowers `sentinel` past each kind of sentinel, and `largest` to the largest value that is left.
static bool find_sentinels(Scan *scan, double *sentinel, double *largest, Error *error) {
    for (size_t i = 0; i < COUNT_OF(sentinel_rules) && *largest >= SMALLEST_SENTINEL;) {
        double bound = *largest * sentinel_rules[i].width;
        if (!scan_with(scan, (Scale){1, bound}, error))
            return false;
        double rest = scan->tally.largest;
        bool found = scan->tally.sums.count > 0 && rest <= *largest * sentinel_rules[i].gap &&
                     scan->comparison.elements >= sentinel_rules[i].fewest_elements &&
                     (rest > 0 || !sentinel_rules[i].needs_other_values);
        i = found ? 0 : i + 1;
        if (found) {
            *sentinel = bound;
            *largest = rest;
        }
    }
    return true;
}

static bool check_written(const Scan *scan, const Problem *problem, size_t index, Error *error) {
    const Spec *spec = problem->plan.spec;
    const TensorPlan *plan = &problem->plan.tensors[index];
    const char *name = spec->tensors[index].name;
    Bits unwritten = scan->tally.flaw_count[FLAW_UNWRITTEN];
    Bits sampled = spec->sampling.rows * (Bits)plan->shape.sizes[plan->shape.rank - 1] *
                   (Bits)type_parts(plan->type);
    if (scan->tally.flaw_count[FLAW_GUARD_IN_REFERENCE]) {
        AUTO_FREE char *first = comparison_describe_index(
            &scan->comparison, &plan->shape, scan->tally.first_flaw[FLAW_GUARD_IN_REFERENCE]);
        return fail(error, ERROR_INPUT,
                    "the reference left %s%s with a NaN that it read outside an input", name,
                    first);
    }
    if (scan->comparison.sampled)
        return !unwritten || scan->comparison.elements - unwritten >= sampled ||
               fail(error, ERROR_INPUT, "the reference left %s's sampled rows partly unwritten",
                    name);
    AUTO_FREE char *place = comparison_describe_index(&scan->comparison, &plan->shape,
                                                      scan->tally.first_flaw[FLAW_UNWRITTEN]);
    AUTO_FREE char *hint = views_gap_hint(&problem->plan);
    const char *launch =
        problem->plan.spec->checks_against_default
            ? "it is the kernel itself, so check the launch's grid and arguments, or "
            : "";
    return !unwritten || fail(error, ERROR_INPUT,
                              "the reference left %s%s unwritten%s; %sif only some elements are "
                              "meant to be written, give \"%s\" the role \"inout\"",
                              name, place, hint, launch, name);
}

static bool is_only_result(const Plan *plan, size_t index) {
    for (size_t i = 0; i < plan->spec->tensor_count; i++)
        if (i != index && tensor_is_result(&plan->spec->tensors[i]) &&
            !plan->tensors[i].is_unused && plan->tensors[i].elements)
            return false;
    return true;
}

static bool has_inputs(const Spec *spec) {
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (tensor_is_filled(&spec->tensors[i]))
            return true;
    return false;
}

// A kernel that ignored its inputs would match a constant result.
static bool check_varies(const Scan *scan, const Problem *problem, size_t index, Error *error) {
    const Spec *spec = problem->plan.spec;
    const Tensor *tensor = &spec->tensors[index];
    const TensorPlan *plan = &problem->plan.tensors[index];
    Draw campaigns = {scan->runner->settings.seed, VALUES_OF_SPEC};
    if (scan->tally.varies || !has_inputs(spec) ||
        !draws_are_equal(problem->current->draw, campaigns))
        return true;
    size_t written = 1;
    for (size_t axis = 0; axis < plan->written.rank; axis++)
        written *= (size_t)plan->written.sizes[axis];
    bool is_float = type_is_float(plan->kernel_type);
    bool is_lone_zero =
        is_float && scan->tally.largest == 0 && is_only_result(&problem->plan, index);
    bool is_meant = written < (is_float ? 2 : FEWEST_EQUAL_INTEGERS) && !is_lone_zero;
    Variables variables = variables_make(spec, NULL, problem->shape, NULL);
    if (!is_meant && tensor->constant.tree &&
        !formula_truth(&tensor->constant, &variables, &is_meant, error))
        return false;
    return is_meant ||
           fail(
               error, ERROR_INPUT,
               "the reference's \"%s\" is constant, which proves nothing about a kernel; check the "
               "fills and the reference, or give the tensor \"constant\": true if it is meant",
               tensor->name);
}

bool problem_find_scale(Runner *runner, Problem *problem, size_t index, Error *error) {
    const Tensor *tensor = &runner->project.spec->tensors[index];
    InputSet *set = problem->current;
    Scale *scale = &set->scales[index];
    *scale = (Scale){1, INFINITY};
    if (tensor->compare == COMPARE_NONE || problem->plan.tensors[index].is_unused ||
        !problem->plan.tensors[index].elements)
        return true;
    Scan scan = {runner, .comparison = comparison_of(problem, index, set->expected[index].data,
                                                     problem->plan.tensors[index].type)};
    scan.comparison.matching = MATCH_CLOSELY;
    scan.comparison.before = tensor->role == ROLE_INOUT ? set->expected[index].data : NULL;
    if (!scan_with(&scan, *scale, error) || !check_written(&scan, problem, index, error) ||
        !check_varies(&scan, problem, index, error))
        return false;
    set->varies |= scan.tally.varies;
    double largest = scan.tally.largest;
    scan.comparison.matching = MATCH_NOTHING;
    if (!find_sentinels(&scan, &scale->sentinel, &largest, error))
        return false;
    if (largest == 0) {
        scale->typical = isfinite(scale->sentinel) ? 1 : 0;
        return true;
    }
    if (!scan_with(&scan, (Scale){largest, scale->sentinel}, error))
        return false;
    scale->typical = largest * sqrt(scan.tally.sums.reference / scan.tally.sums.count);
    return true;
}
