#include "runtime/inference.h"

#include <stdlib.h>

#include "core/spec/types.h"
#include "runtime/equations.h"

enum { MOST_CHANGES = 8, MOST_ATTEMPTS = 20000 };
static const int64_t LARGEST_KEY = INT64_C(1) << 40;

typedef struct {
    const Equations *equations;
    uint32_t open;      // the keys that the equations read, and that are not known
    Variables *starts;  // the known keys, with each distinct set of tuned values for the others
    Variables *answers; // distinct
    size_t start_count, answer_count, attempts;
    bool has_found;
    Variables closest; // of all that were tried, the first that breaks the fewest equations
    size_t fewest_broken;
} Search;

static uint32_t differing_keys(const Variables *a, const Variables *b, uint32_t among) {
    uint32_t differing = 0;
    for (size_t i = 0; i < MOST_SHAPE_KEYS; i++)
        if (among >> i & 1 && !value_equal(a->slots[SLOT_SHAPE + i], b->slots[SLOT_SHAPE + i]))
            differing |= 1U << i;
    return differing;
}

static void copy_keys(Variables *to, const Variables *from, uint32_t keys) {
    for (size_t i = 0; i < MOST_SHAPE_KEYS; i++)
        if (keys >> i & 1)
            to->slots[SLOT_SHAPE + i] = from->slots[SLOT_SHAPE + i];
}

static bool is_among(const Variables *list, size_t count, const Variables *one, uint32_t keys) {
    for (size_t i = 0; i < count; i++)
        if (!differing_keys(&list[i], one, keys))
            return true;
    return false;
}

static Variables tuned_shape(const Kernel *kernel, size_t entry) {
    return variables_make(kernel->spec, NULL, kernel->selection.entries[entry].target.shape, NULL);
}

static uint32_t exact_keys(const Kernel *kernel) {
    uint32_t keys = 0;
    for (size_t i = 0; i < kernel->key_count; i++)
        keys |= (uint32_t)spec_key_is_exact(kernel->spec, i) << i;
    return keys;
}

static bool holds_with(const Equation *equation, Variables *variables, size_t slot, Value value) {
    variables->slots[slot] = value;
    return equation_holds(equation, variables);
}

// NaN if the formula fails.
static double size_with(const Equation *equation, Variables *variables, size_t slot, int64_t key) {
    AUTO_ARENA Arena arena = {0};
    Value size;
    variables->slots[slot] = value_integer(key);
    return equation_evaluate(equation, variables, &arena, &size) && value_is_number(size)
               ? value_as_real(size)
               : NAN;
}

// By bisection. A size such as ceil_div(n, 8) has several answers, and so gives none.
static bool solve_size(const Equation *equation, Variables *variables, size_t slot) {
    bool falls =
        size_with(equation, variables, slot, 1) > size_with(equation, variables, slot, LARGEST_KEY);
    double wanted = value_as_real(equation->wanted);
    int64_t low = 1, high = LARGEST_KEY;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        double size = size_with(equation, variables, slot, middle);
        if (falls ? size > wanted : size < wanted)
            low = middle + 1;
        else
            high = middle;
    }
    return !holds_with(equation, variables, slot, value_integer(low + 1)) &&
           holds_with(equation, variables, slot, value_integer(low));
}

static bool solve_string(const Kernel *kernel, const Equation *equation, Variables *variables,
                         size_t slot) {
    if (equation->kind == EQUATION_TYPE && holds_with(equation, variables, slot, equation->wanted))
        return true;
    for (size_t i = 0; i < kernel->selection.entry_count; i++)
        if (holds_with(equation, variables, slot, tuned_shape(kernel, i).slots[slot]))
            return true;
    return false;
}

static bool was_tuned_with(const Kernel *kernel, size_t slot, int value) {
    for (size_t i = 0; i < kernel->selection.entry_count; i++)
        if (value_as_real(tuned_shape(kernel, i).slots[slot]) == value)
            return true;
    return false;
}

// Gives one key the value that makes the equation hold.
static bool solve(const Kernel *kernel, const Equation *equation, Variables *variables,
                  size_t key) {
    size_t slot = SLOT_SHAPE + key;
    if (variables->slots[slot].kind == VALUE_STRING)
        return solve_string(kernel, equation, variables, slot);
    bool is_size = equation->kind >= EQUATION_SIZE;
    // In "stride or n", both 0 and n give n. They must not count as two answers.
    if (is_size && holds_with(equation, variables, slot, value_integer(0)) &&
        was_tuned_with(kernel, slot, 0))
        return true;
    if (is_size && solve_size(equation, variables, slot))
        return true;
    // If ceil_div(n, 8) is 1, that does not show that n is 1.
    if (is_size && holds_with(equation, variables, slot, value_integer(2)) &&
        !was_tuned_with(kernel, slot, 0) && !was_tuned_with(kernel, slot, 1))
        return false;
    // Otherwise it can only be a switch.
    bool off = holds_with(equation, variables, slot, value_integer(0));
    bool on = holds_with(equation, variables, slot, value_integer(1));
    variables->slots[slot] = value_integer(on);
    return on || off;
}

static void note_if_closest(Search *search, const Variables *variables) {
    size_t broken = 0;
    for (size_t i = 0; i < search->equations->count && broken < search->fewest_broken; i++)
        broken += !equation_holds(&search->equations->items[i], variables);
    if (broken < search->fewest_broken) {
        search->closest = *variables;
        search->fewest_broken = broken;
    }
}

// Finds the answers that differ from `variables` in at most `changes` of the keys in `free`.
static void explore(Search *search, const Variables *variables, uint32_t free, int changes) {
    const Equations *equations = search->equations;
    bool all_hold = true;
    note_if_closest(search, variables);
    for (size_t i = 0; i < equations->count; i++) {
        const Equation *equation = &equations->items[i];
        if (equation_holds(equation, variables))
            continue;
        all_hold = false;
        bool branched = false;
        for (size_t key = 0; changes && key < MOST_SHAPE_KEYS; key++) {
            if (!((equation->keys & free) >> key & 1) || ++search->attempts > MOST_ATTEMPTS)
                continue;
            Variables changed = *variables;
            if (!solve(equations->kernel, equation, &changed, key))
                continue;
            branched = true;
            explore(search, &changed, free & ~(1U << key), changes - 1);
        }
        if (branched || !changes || !(equation->keys & free))
            return;
    }
    search->has_found |= all_hold;
    if (all_hold && !is_among(search->answers, search->answer_count, variables, search->open))
        *APPEND(search->answers, search->answer_count) = *variables;
}

static bool refuse_keys(const Kernel *kernel, uint32_t keys, const char *why, Error *error) {
    AUTO_TEXT Text names = {0};
    for (size_t i = 0; i < kernel->key_count; i++) {
        if (keys >> i & 1) {
            text_separate(&names, ", ");
            text_printf(&names, "%s=", kernel->keys[i]);
        }
    }
    return fail(error, ERROR_INPUT, "%s; pass %s", why, text_string(&names));
}

// An equation that reads only known keys explains best.
static bool refuse_tensors(const Search *search, Error *error) {
    const Variables *closest = &search->closest;
    const Equations *equations = search->equations;
    const Equation *broken = NULL;
    for (size_t i = 0; i < equations->count; i++) {
        const Equation *equation = &equations->items[i];
        if (!equation_holds(equation, closest) &&
            (!broken || (broken->keys & search->open && !(equation->keys & search->open))))
            broken = equation;
    }
    if (!broken)
        return fail(error, ERROR_INPUT, "no shape fits the tensors");
    equation_refuse(broken, closest, error);
    return broken->keys & search->open &&
           refuse_keys(equations->kernel, broken->keys & search->open, error->message, error);
}

static bool was_tuned(const Kernel *kernel, const Variables *answer, uint32_t keys) {
    for (size_t i = 0; i < kernel->selection.entry_count; i++) {
        Variables tuned = tuned_shape(kernel, i);
        if (!differing_keys(&tuned, answer, keys))
            return true;
    }
    return false;
}

// Keeps the answers whose values of these keys were tuned, unless there is none.
static void prefer_tuned(Search *search, uint32_t keys) {
    size_t kept = 0;
    for (size_t i = 0; search->answer_count > 1 && i < search->answer_count; i++)
        if (was_tuned(search->equations->kernel, &search->answers[i], keys))
            search->answers[kept++] = search->answers[i];
    search->answer_count = kept ? kept : search->answer_count;
}

static uint32_t disputed_keys(const Search *search) {
    uint32_t disputed = 0;
    for (size_t i = 1; i < search->answer_count; i++)
        disputed |= differing_keys(&search->answers[0], &search->answers[i], search->open);
    return disputed;
}

// An exact key, such as an activation, says what is computed. Which sizes were tuned never decides
// it.
static bool choose_answer(Search *search, Variables *answer, Error *error) {
    const Kernel *kernel = search->equations->kernel;
    uint32_t settled = search->open | search->equations->known, exact = exact_keys(kernel);
    prefer_tuned(search, settled & exact);
    prefer_tuned(search, search->open & exact);
    uint32_t disputed = disputed_keys(search) & exact;
    if (!disputed) {
        prefer_tuned(search, settled);
        disputed = disputed_keys(search);
    }
    *answer = search->answers[0];
    return !disputed || refuse_keys(kernel, disputed, "several shapes fit the tensors", error);
}

// Among the starts that have this one's values of the keys in `kept`, which it does not change.
static void find_fewest_changes(Search *search, const Variables *like, uint32_t kept) {
    search->has_found = false;
    for (int changes = 0; changes <= MOST_CHANGES && !search->has_found; changes++)
        for (size_t i = 0; i < search->start_count; i++)
            if (!differing_keys(&search->starts[i], like, kept))
                explore(search, &search->starts[i], search->open & ~kept, changes);
}

// Starts from each tuned shape whose keys in `kept` can stay as they are.
static void explore_tuned_shapes(Search *search, uint32_t kept) {
    const Equations *equations = search->equations;
    search->start_count = 0;
    for (size_t i = 0; i < equations->kernel->selection.entry_count; i++) {
        Variables start = tuned_shape(equations->kernel, i);
        if (differing_keys(&start, &equations->variables, equations->known & kept))
            continue;
        copy_keys(&start, &equations->variables, equations->known);
        if (!is_among(search->starts, search->start_count, &start, search->open))
            *APPEND(search->starts, search->start_count) = start;
    }
    for (size_t i = 0; i < search->start_count; i++)
        if (!is_among(search->starts, i, &search->starts[i], search->open & kept))
            find_fewest_changes(search, &search->starts[i], search->open & kept);
}

// Only a row with the call's exact keys can serve it. If none fits, the shape is still of use, to
// say what should be tuned.
static bool solve_open_keys(Search *search, Variables *answer, Error *error) {
    const Kernel *kernel = search->equations->kernel;
    explore_tuned_shapes(search, exact_keys(kernel));
    if (!search->answer_count)
        explore_tuned_shapes(search, 0);
    if (search->attempts > MOST_ATTEMPTS) // so other answers may have been missed
        return refuse_keys(kernel, search->open, "the shape could not be worked out", error);
    return search->answer_count ? choose_answer(search, answer, error)
                                : refuse_tensors(search, error);
}

// Keys such as an epsilon, which no tensor shows, come from the tuned shapes that could serve.
static bool take_hidden_keys(const Kernel *kernel, uint32_t settled, Variables *answer,
                             Error *error) {
    uint32_t hidden = (uint32_t)((UINT64_C(1) << kernel->key_count) - 1) & ~settled;
    uint32_t shared = settled & exact_keys(kernel), differing = 0;
    bool is_first = true;
    for (size_t i = 0; i < kernel->selection.entry_count; i++) {
        Variables tuned = tuned_shape(kernel, i);
        if (differing_keys(&tuned, answer, shared))
            continue;
        if (is_first)
            copy_keys(answer, &tuned, hidden);
        is_first = false;
        differing |= differing_keys(&tuned, answer, hidden);
    }
    return !differing ||
           refuse_keys(kernel, differing, "the tuned shapes differ in what the tensors do not show",
                       error);
}

// A type that is tuned is the widest, until a row is chosen.
static json_t *describe_output(const Spec *spec, const Tensor *tensor, const Variables *variables,
                               Error *error) {
    ElementType type;
    bool is_used = true;
    Extent shape = {.rank = tensor->shape.count};
    if (!type_evaluate_widest(spec, &tensor->type, variables, &type, error) ||
        (tensor->when.tree && !formula_truth(&tensor->when, variables, &is_used, error)))
        return NULL;
    for (size_t i = 0; is_used && i < tensor->shape.count; i++)
        if (!formula_integer(&tensor->shape.items[i], variables, 0, INT64_MAX, &shape.sizes[i],
                             error))
            return NULL;
    json_auto_t *output = json_pack("{ss so}", "type", type_names[type], "shape",
                                    is_used ? sizes_to_json(shape.sizes, shape.rank) : json_null());
    if (!is_used || !(tensor->layout.strides.count || tensor->layout.offset.tree))
        return json_incref(output);
    Layout layout;
    if (!layout_plan(tensor, variables, &shape, type, false, &layout, error))
        return NULL;
    json_object_set_new(output, "layout", layout_to_json(&layout));
    return json_incref(output);
}

static json_t *describe_answer(const Kernel *kernel, const Variables *answer, Error *error) {
    const Spec *spec = kernel->spec;
    json_auto_t *shape = json_object(), *outputs = json_object();
    for (size_t i = 0; i < kernel->key_count; i++)
        json_object_set_new(shape, kernel->keys[i], value_to_json(answer->slots[SLOT_SHAPE + i]));
    for (size_t i = 0; i < spec->tensor_count; i++)
        if (tensor_is_public(spec, i) && spec->tensors[i].role == ROLE_OUTPUT &&
            json_object_set_new(outputs, spec->tensor_names[i],
                                describe_output(spec, &spec->tensors[i], answer, error)) != 0)
            return NULL;
    return json_pack("{sO sO}", "shape", shape, "outputs", outputs);
}

json_t *infer_shape(const Kernel *kernel, const json_t *call, Error *error) {
    AUTO_FREE Equations *equations = allocate(1, sizeof *equations);
    if (!equations_read(equations, kernel, call, error))
        return NULL;
    Search search = {.equations = equations, .fewest_broken = SIZE_MAX};
    for (size_t i = 0; i < equations->count; i++)
        search.open |= equations->items[i].keys & ~equations->known;
    Variables answer = {0};
    bool found = solve_open_keys(&search, &answer, error) &&
                 take_hidden_keys(kernel, search.open | equations->known, &answer, error);
    free(search.starts);
    free(search.answers);
    return found ? describe_answer(kernel, &answer, error) : NULL;
}
