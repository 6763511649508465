#include <stdlib.h>

#include "workers/runner/problem.h"

const char *const values_names[VALUES_COUNT] = {"the spec's", "Gaussian", "heavy-tailed"};

_Static_assert(MOST_REGIONS >= REGIONS_PER_BUFFER * MOST_TENSORS,
               "one checksum covers all tensors");

// Small shapes never fill the memory, but each slows every lookup and holds mappings.
enum { MOST_PROBLEMS = 256 };

bool problem_sum_inputs(Runner *runner, const Problem *problem, Bits *sums, Error *error) {
    const Spec *spec = runner->project.spec;
    Region regions[MOST_TENSORS] = {0};
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (tensor_is_filled(&spec->tensors[i]))
            regions[i] = (Region){problem->tensors[i].data, problem->tensors[i].bytes};
    return runner->backend->checksum(regions, spec->tensor_count, sums, error);
}

static size_t buffers_bytes(const Buffer *buffers) {
    size_t bytes = 0;
    for (size_t i = 0; i < MOST_TENSORS; i++)
        bytes += buffers[i].bytes;
    return bytes;
}

static size_t bytes_held(const Runner *runner) {
    size_t bytes = 0;
    for (const Problem *problem = runner->problems; problem; problem = problem->next) {
        bytes += buffers_bytes(problem->tensors);
        for (const InputSet *set = problem->sets; set; set = set->next)
            bytes += buffers_bytes(set->initial) + buffers_bytes(set->expected);
    }
    return bytes;
}

static void drop_set(Runner *runner, InputSet **link) {
    InputSet *set = *link;
    *link = set->next;
    for (size_t i = 0; i < MOST_TENSORS; i++) {
        buffer_release(runner, &set->initial[i]);
        buffer_release(runner, &set->expected[i]);
    }
    free(set);
}

static void drop_problem(Runner *runner, Problem **link) {
    Problem *problem = *link;
    *link = problem->next;
    while (problem->sets)
        drop_set(runner, &problem->sets);
    for (size_t i = 0; i < MOST_TENSORS; i++)
        buffer_release(runner, &problem->tensors[i]);
    json_decref(problem->shape);
    free(problem);
}

void problems_close(Runner *runner) {
    while (runner->problems)
        drop_problem(runner, &runner->problems);
}

// Frees the least recently used problems and input sets, but never the first problem or its current
// set. Returns whether that many more bytes now fit.
static bool make_room(Runner *runner, size_t bytes) {
    Problem *first = runner->problems;
    while (bytes_held(runner) + bytes > runner->memory / 2) {
        Problem **problem = &first->next;
        InputSet **set = first->current ? &first->current->next : &first->sets;
        while (*problem && (*problem)->next)
            problem = &(*problem)->next;
        while (*set && (*set)->next)
            set = &(*set)->next;
        if (*problem)
            drop_problem(runner, problem);
        else if (*set)
            drop_set(runner, set);
        else
            return false;
    }
    return true;
}

// An empty tensor still gets a buffer, for its guards.
static const size_t NO_BUFFER = SIZE_MAX;

// The size in bytes of each buffer, by its kind.
typedef struct {
    size_t tensors[MOST_TENSORS], inouts[MOST_TENSORS], inputs[MOST_TENSORS],
        expected[MOST_TENSORS];
} Sizes;

static Sizes sizes_of(const Plan *plan) {
    Sizes sizes = {0};
    for (size_t i = 0; i < plan->spec->tensor_count; i++) {
        const Tensor *tensor = &plan->spec->tensors[i];
        size_t own = plan->tensors[i].elements * (size_t)type_size(plan->tensors[i].kernel_type);
        sizes.tensors[i] = tensor_is_private(tensor) ? NO_BUFFER : own;
        sizes.inouts[i] = tensor->role == ROLE_INOUT ? own : NO_BUFFER;
        sizes.inputs[i] = tensor->role == ROLE_INPUT ? own : NO_BUFFER;
        sizes.expected[i] = tensor_is_result(tensor) ? plan->tensors[i].bytes : NO_BUFFER;
    }
    return sizes;
}

static size_t total(const size_t *sizes) {
    size_t bytes = 0;
    for (size_t i = 0; i < MOST_TENSORS; i++)
        bytes += sizes[i] == NO_BUFFER ? 0 : sizes[i];
    return bytes;
}

static bool allocate_buffers(Runner *runner, Buffer *buffers, const size_t *sizes, Error *error) {
    const Spec *spec = runner->project.spec;
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (sizes[i] != NO_BUFFER && !buffer_allocate(runner, &buffers[i], sizes[i],
                                                      spec->tensors[i].role == ROLE_INPUT, error))
            return fail(error, ERROR_ENVIRONMENT, "tensor \"%s\": %s", spec->tensors[i].name,
                        error->message);
    return true;
}

static bool sum_set(Runner *runner, const InputSet *set, Bits *sum, Error *error) {
    size_t count = runner->project.spec->tensor_count;
    Region regions[2 * MOST_TENSORS] = {0};
    Bits sums[2 * MOST_TENSORS];
    for (size_t i = 0; i < count; i++) {
        regions[2 * i] = (Region){set->initial[i].data, set->initial[i].bytes};
        regions[2 * i + 1] = (Region){set->expected[i].data, set->expected[i].bytes};
    }
    if (!runner->backend->checksum(regions, 2 * count, sums, error))
        return false;
    *sum = checksum_terms((Region){sums, 2 * count * sizeof *sums}, 0, 1);
    return true;
}

// Protects the set from stray writes. If the back end cannot make memory read-only, a checksum
// detects them instead.
static bool protect_set(Runner *runner, InputSet *set, Error *error) {
    for (size_t i = 0; i < MOST_TENSORS; i++) {
        buffer_seal(runner, &set->initial[i]);
        buffer_seal(runner, &set->expected[i]);
    }
    return runner->backend->seal || sum_set(runner, set, &set->own_sum, error);
}

// A kernel's stray write may have damaged any problem. The next kernel must not be blamed for it.
static bool check_intact(Runner *runner, const Problem *problem, bool *intact, Error *error) {
    const Spec *spec = runner->project.spec;
    Region regions[MOST_REGIONS] = {0};
    Bits sums[MOST_REGIONS], sum = 0;
    for (size_t i = 0; i < spec->tensor_count; i++) {
        if (problem->tensors[i].data)
            buffer_regions(runner, &problem->tensors[i], &regions[REGIONS_PER_BUFFER * i]);
        if (spec->tensors[i].role != ROLE_INPUT)
            regions[REGIONS_PER_BUFFER * i + REGION_DATA].bytes = 0;
    }
    if (!runner->backend->checksum(regions, REGIONS_PER_BUFFER * spec->tensor_count, sums, error))
        return false;
    *intact = problem->current;
    for (size_t i = 0; *intact && i < spec->tensor_count; i++) {
        const Buffer *buffer = &problem->tensors[i];
        size_t first = REGIONS_PER_BUFFER * i;
        *intact = !buffer->data || (buffer_guards_match(buffer, &regions[first], &sums[first]) &&
                                    (spec->tensors[i].role != ROLE_INPUT ||
                                     sums[first + REGION_DATA] == problem->current->input_sums[i]));
    }
    for (const InputSet *set = problem->sets; *intact && set && !runner->backend->seal;
         set = set->next) {
        if (!sum_set(runner, set, &sum, error))
            return false;
        *intact = sum == set->own_sum;
    }
    return true;
}

static bool copy_inputs(Runner *runner, const Buffer *to, const Buffer *from, Error *error) {
    const Spec *spec = runner->project.spec;
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (spec->tensors[i].role == ROLE_INPUT &&
            !runner->backend->copy(to[i].data, from[i].data, to[i].bytes, error))
            return false;
    return true;
}

// Keeps a copy of the current inputs, or drops their set if there is no room for one.
static bool set_aside(Runner *runner, Problem *problem, Error *error) {
    Sizes sizes = sizes_of(&problem->plan);
    bool needs_copy = problem->current && !problem->current->is_set_aside;
    bool has_room = needs_copy && make_room(runner, total(sizes.inputs));
    InputSet *set = problem->sets; // the current one is the first
    if (needs_copy && set) {
        set->is_set_aside = has_room;
        if (!set->is_set_aside)
            drop_set(runner, &problem->sets);
        else if (!allocate_buffers(runner, set->initial, sizes.inputs, error) ||
                 !copy_inputs(runner, set->initial, problem->tensors, error) ||
                 !protect_set(runner, set, error))
            return false;
    }
    problem->current = NULL;
    return true;
}

static bool add_set(Runner *runner, Problem *problem, Draw draw, Error *error) {
    Sizes sizes = sizes_of(&problem->plan);
    runner_enter_program(runner, PROGRAM_REFERENCE);
    make_room(runner, total(sizes.inouts) + total(sizes.expected));
    InputSet *set = allocate(1, sizeof *set);
    set->draw = draw;
    set->next = problem->sets;
    problem->sets = problem->current = set;
    return allocate_buffers(runner, set->initial, sizes.inouts, error) &&
           allocate_buffers(runner, set->expected, sizes.expected, error) &&
           problem_fill_inputs(runner, problem, error) &&
           problem_compute_expected(runner, problem, error) && protect_set(runner, set, error);
}

static bool fail_on_shape(const json_t *shape, Error *error) {
    AUTO_FREE char *text = settings_to_text(shape);
    return fail_within(error, "shape %s", text);
}

bool problem_switch(Runner *runner, Problem *problem, Draw draw, Error *error) {
    if (problem->current && draws_are_equal(problem->current->draw, draw))
        return true;
    if (!set_aside(runner, problem, error))
        return false;
    InputSet **link = &problem->sets;
    while (*link && !draws_are_equal((*link)->draw, draw))
        link = &(*link)->next;
    InputSet *set = *link;
    if (!set)
        return add_set(runner, problem, draw, error) || fail_on_shape(problem->shape, error);
    *link = set->next;
    set->next = problem->sets;
    problem->sets = problem->current = set;
    return copy_inputs(runner, problem->tensors, set->initial, error);
}

bool problem_plant_decoys(Runner *runner, Problem *problem, TensorSet tensors, Error *error) {
    return set_aside(runner, problem, error) &&
           problem_fill_decoys(runner, problem, tensors, error);
}

static bool allocate_tensors(Runner *runner, Problem *problem, Error *error) {
    const Spec *spec = runner->project.spec;
    Variables variables = variables_make(spec, NULL, problem->shape, &runner->project.device);
    if (!plan_make(spec, PROGRAM_REFERENCE, &variables, &problem->plan, error))
        return false;
    Sizes sizes = sizes_of(&problem->plan);
    size_t bytes = total(sizes.tensors) + total(sizes.inouts) + total(sizes.expected);
    if (bytes > runner->memory)
        return fail(error, ERROR_ENVIRONMENT,
                    "the tensors and their reference need %zu MiB, and there are %zu", bytes >> 20,
                    runner->memory >> 20);
    make_room(runner, bytes);
    return allocate_buffers(runner, problem->tensors, sizes.tensors, error);
}

static void drop_surplus(Runner *runner) {
    Problem **link = &runner->problems;
    for (int kept = 1; *link && kept < MOST_PROBLEMS; kept++)
        link = &(*link)->next;
    if (*link)
        drop_problem(runner, link);
}

// Moves the shape's problem to the front of the runner's list.
static Problem *find_or_add(Runner *runner, json_t *shape, Error *error) {
    Problem **link = &runner->problems;
    while (*link && !json_equal((*link)->shape, shape))
        link = &(*link)->next;
    Problem *problem = *link;
    bool intact = false;
    if (problem && !check_intact(runner, problem, &intact, error))
        return NULL;
    if (problem && intact) {
        *link = problem->next;
        problem->next = runner->problems;
        return runner->problems = problem;
    }
    if (problem)
        drop_problem(runner, link);
    drop_surplus(runner);
    problem = allocate(1, sizeof *problem);
    problem->next = runner->problems;
    runner->problems = problem;
    problem->shape = json_incref(shape);
    runner_enter_program(runner, PROGRAM_REFERENCE);
    return allocate_tensors(runner, problem, error) || fail_on_shape(shape, error) ? problem : NULL;
}

Problem *problem_get(Runner *runner, json_t *shape, int64_t seed, Error *error) {
    Problem *problem = find_or_add(runner, shape, error);
    return problem && problem_switch(runner, problem, (Draw){seed, VALUES_OF_SPEC}, error) ? problem
                                                                                           : NULL;
}

bool problem_prepare_varied(Runner *runner, json_t *shape, int64_t seed, Error *error) {
    Problem *problem = find_or_add(runner, shape, error);
    for (Draw draw = {seed, VALUES_OF_SPEC}; problem && draw_next_varied(&draw);)
        if (!problem_switch(runner, problem, draw, error))
            return false;
    return problem;
}
