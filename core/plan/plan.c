#include "core/plan/plan.h"

#include "core/spec/rules.h"
#include "core/spec/types.h"

static const int64_t LARGEST_TENSOR = INT64_C(1) << 46;

static bool evaluate_sizes(const Formulas *formulas, const Variables *variables, int64_t lowest,
                           int64_t highest, int64_t *sizes, Error *error) {
    for (size_t i = 0; i < formulas->count; i++)
        if (!formula_integer(&formulas->items[i], variables, lowest, highest, &sizes[i], error))
            return false;
    return true;
}

static bool plan_types(const Spec *spec, size_t index, ProgramKind kind, const Variables *variables,
                       TensorPlan *plan, Error *error) {
    const Tensor *tensor = &spec->tensors[index];
    ElementType own, reference;
    if (!type_evaluate_widest(spec, &tensor->reference_type, variables, &reference, error))
        return false;
    // Only the kernel sees a type that is tuned. All other programs share the reference's.
    if (kind != PROGRAM_KERNEL && type_is_tuned(&tensor->type))
        own = reference;
    else if (!type_evaluate(&tensor->type, variables, &own, error))
        return false;
    plan->kernel_type = own;
    plan->type = kind == PROGRAM_REFERENCE ? reference : own;
    return rule_on_types(spec, index, own, reference, error) ||
           fail_within(error, "%s", tensor->place);
}

// The sizes of an unused tensor are not evaluated, since they may divide by zero.
static bool plan_sizes(const Tensor *tensor, const Variables *variables, TensorPlan *plan,
                       Error *error) {
    bool is_used = true;
    if (tensor->when.tree && !formula_truth(&tensor->when, variables, &is_used, error))
        return false;
    plan->is_unused = !is_used;
    plan->shape.rank = tensor->shape.count;
    for (size_t i = 0; i < plan->shape.rank; i++)
        plan->shape.sizes[i] = 1;
    if (is_used &&
        !evaluate_sizes(&tensor->shape, variables, 0, INT64_MAX, plan->shape.sizes, error))
        return false;
    plan->written = plan->shape;
    for (size_t i = 0; is_used && i < tensor->written.count; i++)
        if (!formula_integer(&tensor->written.items[i], variables, plan->shape.sizes[i] > 0,
                             plan->shape.sizes[i], &plan->written.sizes[i], error))
            return false;
    return true;
}

static bool plan_tensor(const Spec *spec, size_t index, ProgramKind kind,
                        const Variables *variables, TensorPlan *plan, Error *error) {
    const Tensor *tensor = &spec->tensors[index];
    if (!plan_types(spec, index, kind, variables, plan, error) ||
        !plan_sizes(tensor, variables, plan, error))
        return false;
    int64_t bytes = type_size(plan->type);
    for (size_t i = 0; i < plan->shape.rank; i++)
        if (__builtin_mul_overflow(bytes, plan->shape.sizes[i], &bytes) || bytes > LARGEST_TENSOR)
            return fail(error, ERROR_INPUT, "%s: the tensor would be larger than 64 TiB",
                        tensor->place);
    plan->bytes = (size_t)bytes;
    plan->elements = plan->bytes / (size_t)type_size(plan->type);
    plan->max_error = NAN;
    if (!layout_plan(tensor, variables, &plan->shape, plan->kernel_type, plan->is_unused,
                     &plan->layout, error))
        return false;
    return !tensor->max_error.tree ||
           formula_number(&tensor->max_error, variables, &plan->max_error, error);
}

static bool choose_tensor(const Spec *spec, const Choice *choice, const Variables *variables,
                          size_t *tensor, Error *error) {
    return choice_evaluate(choice, variables, "tensor", spec->tensor_names, tensor, error);
}

static bool plan_tensor_map(const Spec *spec, const TensorMap *map, const Variables *variables,
                            TensorMapPlan *plan, Error *error) {
    if (!choose_tensor(spec, &map->tensor, variables, &plan->tensor, error))
        return false;
    if (!rule_on_box(map, &spec->tensors[plan->tensor], error))
        return fail_within(error, "%s", map->tensor.formula.place);
    plan->box.rank = map->box.count;
    if (!evaluate_sizes(&map->box, variables, 1, 256, plan->box.sizes, error) ||
        (map->swizzle.tree &&
         !formula_integer(&map->swizzle, variables, 0, 128, &plan->swizzle, error)))
        return false;
    return (plan->swizzle % 32 == 0 && plan->swizzle != 96) ||
           fail(error, ERROR_INPUT, "%s: must be 0, 32, 64 or 128", map->swizzle.place);
}

static bool plan_scalar(const Argument *argument, const Variables *variables, Bits *bits,
                        Error *error) {
    if (type_is_float(argument->type)) {
        double number;
        if (!formula_number(&argument->value, variables, &number, error))
            return false;
        *bits = element_encode(argument->type, number);
        return isfinite(element_decode(argument->type, *bits)) ||
               fail(error, ERROR_INPUT, "%s: %g is too large for f32", argument->value.place,
                    number);
    }
    bool is_signed = argument->type < TYPE_U8;
    int width = argument->type == TYPE_BOOL ? 1 : 8 * type_size(argument->type) - is_signed;
    int64_t highest = width >= 63 ? INT64_MAX : (INT64_C(1) << width) - 1, integer;
    if (!formula_integer(&argument->value, variables, is_signed ? -highest - 1 : 0, highest,
                         &integer, error))
        return false;
    *bits = (Bits)integer;
    return true;
}

static bool plan_python_value(Plan *plan, const Formula *formula, const Variables *variables,
                              Bits *offset, Error *error) {
    AUTO_ARENA Arena arena = {0};
    Value value;
    if (!formula_evaluate(formula, variables, &arena, &value, error))
        return false;
    json_auto_t *json = value_to_json(value);
    AUTO_FREE char *text = json_to_dense_line(json);
    size_t bytes = strlen(text) + 1;
    if (bytes > PYTHON_VALUE_BYTES - plan->python_values_length)
        return fail(error, ERROR_INPUT,
                    "%s: the launches' values take more than %d bytes; pass a tensor instead",
                    formula->place, PYTHON_VALUE_BYTES);
    *offset = plan->python_values_length;
    memcpy(plan->python_values + *offset, text, bytes);
    plan->python_values_length += bytes;
    return true;
}

// An older GPU starts each kernel after the last has ended, which is always right.
static bool plan_dependence(const Variables *variables, LaunchPlan *plan, Error *error) {
    enum { FIRST_WITH_DEPENDENT_LAUNCH = 90 };
    const Formula *formula = &plan->launch->dependent;
    return !formula->tree || variables->slots[SLOT_ARCH].integer < FIRST_WITH_DEPENDENT_LAUNCH ||
           formula_truth(formula, variables, &plan->is_dependent, error);
}

// Unless some tensor is empty, a grid without blocks is a mistake in the spec.
static bool plan_geometry(const Launch *launch, const Variables *variables, bool may_be_empty,
                          LaunchPlan *plan, Error *error) {
    *plan = (LaunchPlan){launch, .grid = {1, 1, 1}, .block = {1, 1, 1}, .cluster = {1, 1, 1}};
    return evaluate_sizes(&launch->grid, variables, !may_be_empty, INT32_MAX, plan->grid, error) &&
           evaluate_sizes(&launch->block, variables, 1, 1 << 20, plan->block, error) &&
           evaluate_sizes(&launch->cluster, variables, 1, 1 << 10, plan->cluster, error) &&
           (!launch->shared.tree ||
            formula_integer(&launch->shared, variables, 0, INT32_MAX, &plan->shared, error));
}

static bool plan_function(const Variables *variables, LaunchPlan *plan, Error *error) {
    const Launch *launch = plan->launch;
    AUTO_TEXT Text name = {0};
    text_add(&name, launch->function);
    for (size_t i = 0; i < launch->template_count; i++) {
        AUTO_ARENA Arena arena = {0};
        Value value;
        if (!formula_evaluate(&launch->template_arguments[i], variables, &arena, &value, error))
            return false;
        text_add(&name, i ? ", " : "<");
        if (value.kind == VALUE_BOOL)
            text_add(&name, value.integer ? "true" : "false");
        else
            text_add_value(&name, value);
    }
    text_add(&name, launch->template_count ? ">" : "");
    string_copy_into(plan->function, sizeof plan->function, name.bytes);
    return name.length <= LONGEST_FUNCTION_NAME ||
           fail(error, ERROR_INPUT, "the name \"%.60s...\" is longer than %d characters",
                name.bytes, LONGEST_FUNCTION_NAME);
}

static bool plan_argument(Plan *plan, ProgramKind kind, const Variables *variables,
                          LaunchPlan *planned, size_t position, Error *error) {
    const Spec *spec = plan->spec;
    const Argument *argument = &planned->launch->arguments[position];
    size_t *tensor = &planned->tensors[position];
    if (argument_is_layout(argument)) // its value follows once its tensor is planned
        return choose_tensor(spec, &argument->tensor, variables, tensor, error);
    if (argument->form != SCALAR_TYPED)
        return plan_python_value(plan, &argument->value, variables, &planned->scalars[position],
                                 error);
    if (argument->kind == ARGUMENT_SCALAR)
        return plan_scalar(argument, variables, &planned->scalars[position], error);
    if (argument->kind == ARGUMENT_TENSOR_MAP) {
        TensorMapPlan *map = &plan->tensor_maps[argument->map];
        if (!plan_tensor_map(spec, &spec->tensor_maps[argument->map], variables, map, error))
            return false;
        *tensor = map->tensor;
    } else if (!choose_tensor(spec, &argument->tensor, variables, tensor, error)) {
        return false;
    } else if (!rule_on_argument(kind, &spec->tensors[*tensor], error)) {
        return fail_within(error, "%s", argument->tensor.formula.place);
    }
    if (!plan_tensor(spec, *tensor, kind, variables, &plan->tensors[*tensor], error))
        return false;
    // A tensor map or a constant reads its tensor before the kernel starts. A library's caller may
    // pass null for an unused tensor.
    bool needs_contents = argument->kind == ARGUMENT_TENSOR_MAP || argument->symbol;
    return !needs_contents || !plan->tensors[*tensor].is_unused ||
           fail(error, ERROR_INPUT, "%s: is false, but %s takes \"%s\" as a %s",
                spec->tensors[*tensor].when.place, planned->function, spec->tensor_names[*tensor],
                argument->symbol ? "constant" : "tensor map");
}

static bool launch_takes(const LaunchPlan *planned, size_t tensor) {
    for (size_t i = 0; i < planned->launch->argument_count; i++)
        if (planned->launch->arguments[i].kind != ARGUMENT_SCALAR && planned->tensors[i] == tensor)
            return true;
    return false;
}

static void pass_layouts(const Plan *plan, LaunchPlan *planned) {
    for (size_t i = 0; i < planned->launch->argument_count; i++) {
        const Argument *argument = &planned->launch->arguments[i];
        if (!argument_is_layout(argument))
            continue;
        const Layout *layout = &plan->tensors[planned->tensors[i]].layout;
        planned->scalars[i] =
            (Bits)(argument->form == SCALAR_STRIDE ? layout->strides[argument->dimension]
                                                   : layout->shape.sizes[1]);
    }
}

static bool plan_layout_arguments(const Plan *plan, LaunchPlan *planned, Error *error) {
    for (size_t i = 0; i < planned->launch->argument_count; i++) {
        const Argument *argument = &planned->launch->arguments[i];
        if (!argument_is_layout(argument))
            continue;
        size_t index = planned->tensors[i];
        const Tensor *tensor = &plan->spec->tensors[index];
        if (!launch_takes(planned, index))
            return fail(error, ERROR_INPUT, "%s: the launch must take \"%s\" too",
                        argument->tensor.formula.place, tensor->name);
        if (argument->form == SCALAR_SPLIT
                ? !tensor->layout.is_split
                : argument->dimension >= plan->tensors[index].layout.shape.rank)
            return fail(error, ERROR_INPUT, "%s: \"%s\" has no such %s",
                        argument->tensor.formula.place, tensor->name,
                        argument->form == SCALAR_SPLIT ? "split" : "dimension");
    }
    pass_layouts(plan, planned);
    return true;
}

// Whether this launch of the fill program takes only tensors that came from --inputs. It must not
// overwrite those.
static bool is_superseded(const Spec *spec, const LaunchPlan *planned) {
    bool takes_tensor = false;
    for (size_t i = 0; i < planned->launch->argument_count; i++) {
        if (planned->launch->arguments[i].kind == ARGUMENT_SCALAR)
            continue;
        if (!spec->tensors[planned->tensors[i]].fill.from_inputs)
            return false;
        takes_tensor = true;
    }
    return takes_tensor;
}

static bool plan_launches(Plan *plan, ProgramKind kind, Phase phase, const Variables *variables,
                          Error *error) {
    const Launches *launches = &plan->spec->programs[kind].launches[phase];
    LaunchPlans *plans = &plan->launches[phase];
    for (size_t i = 0; i < launches->count; i++) {
        const Launch *launch = &launches->items[i];
        bool wanted = true;
        if (launch->when.tree && !formula_truth(&launch->when, variables, &wanted, error))
            return false;
        if (!wanted)
            continue;
        LaunchPlan *planned = &plans->items[plans->count];
        if (!plan_geometry(launch, variables, plan->empty_tensors, planned, error) ||
            !plan_dependence(variables, planned, error) ||
            !plan_function(variables, planned, error))
            return false;
        for (size_t j = 0; j < launch->argument_count; j++) {
            if (!plan_argument(plan, kind, variables, planned, j, error))
                return false;
            if (phase == PHASE_SETUP && launch->arguments[j].kind != ARGUMENT_SCALAR)
                plan->tensors[planned->tensors[j]].taken_by_setup = true;
        }
        if (!plan_layout_arguments(plan, planned, error))
            return false;
        plans->count += kind != PROGRAM_FILL || !is_superseded(plan->spec, planned);
    }
    return true;
}

static void note_empty_tensors(Plan *plan) {
    plan->has_no_results = plan->spec->tensor_count > 0;
    for (size_t i = 0; i < plan->spec->tensor_count; i++) {
        const TensorPlan *tensor = &plan->tensors[i];
        if (tensor_is_planned(tensor) && !tensor->elements)
            plan->empty_tensors |= tensor_bit(i);
        else if (tensor_is_result(&plan->spec->tensors[i]) && !tensor->is_unused)
            plan->has_no_results = false;
    }
}

// A table that is too large to store is prepared instead.
static bool plan_setup_outputs(Plan *plan, Error *error) {
    for (size_t i = 0; i < plan->spec->tensor_count; i++) {
        const Tensor *tensor = &plan->spec->tensors[i];
        const TensorPlan *planned = &plan->tensors[i];
        if (!tensor_is_from_setup(tensor) || !tensor_is_planned(planned))
            continue;
        plan->prepares |= tensor->role == ROLE_PREPARED || planned->bytes > LARGEST_SETUP_OUTPUT;
        if (tensor->role == ROLE_SETUP_OUTPUT && !planned->bytes && !plan->has_no_results)
            return fail(error, ERROR_INPUT, "%s: a table cannot be empty", tensor->place);
    }
    return true;
}

bool plan_make(const Spec *spec, ProgramKind kind, const Variables *variables, Plan *plan,
               Error *error) {
    *plan = (Plan){.spec = spec, .kind = kind, .row_tolerance = NAN};
    if (kind == PROGRAM_KERNEL && spec->row_tolerance.tree &&
        !formula_number(&spec->row_tolerance, variables, &plan->row_tolerance, error))
        return false;
    bool has_result = spec->tensor_count == 0; // a recording has no tensors
    for (size_t i = 0; i < spec->tensor_count; i++) {
        if (!tensor_is_private(&spec->tensors[i]) &&
            !plan_tensor(spec, i, kind, variables, &plan->tensors[i], error))
            return false;
        has_result |= tensor_is_result(&spec->tensors[i]) && !plan->tensors[i].is_unused;
    }
    if (!has_result)
        return fail(
            error, ERROR_INPUT,
            "%s: \"when\" is false for every output and inout tensor, so there is nothing to check",
            spec->path);
    note_empty_tensors(plan);
    if (spec->sampling.rows && plan->empty_tensors >> spec->sampling.output & 1 &&
        !plan->has_no_results)
        return fail(error, ERROR_INPUT, "%s: a sampled output can be empty only if all results are",
                    spec->tensors[spec->sampling.output].place);
    return plan_launches(plan, kind, PHASE_SETUP, variables, error) &&
           plan_launches(plan, kind, PHASE_RUN, variables, error) &&
           plan_setup_outputs(plan, error);
}

void plan_set_layout(Plan *plan, size_t tensor, const Layout *layout) {
    plan->tensors[tensor].layout = *layout;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        for (size_t i = 0; i < plan->launches[phase].count; i++)
            pass_layouts(plan, &plan->launches[phase].items[i]);
}

void plan_loosen(Plan *plan) {
    plan->is_loosened = true;
    int variant = 0;
    for (size_t i = 0; i < plan->spec->tensor_count; i++) {
        const Tensor *tensor = &plan->spec->tensors[i];
        const TensorPlan *own = &plan->tensors[i];
        if (!tensor->layout.free_strides || own->is_unused)
            continue;
        Layout loose = layout_loosened(&own->layout, tensor, own->type, variant++);
        plan_set_layout(plan, i, &loose);
    }
}

// A reference's result of a wider type would not fit its place, and so has a buffer of its own.
static bool can_share(const TensorPlan *tensor) {
    return tensor->elements && !tensor->is_unused && tensor->type == tensor->kernel_type;
}

TensorSet plan_buffer_tensors(const Plan *plan, size_t tensor) {
    const Spec *spec = plan->spec;
    TensorSet tensors = tensor_bit(tensor);
    for (size_t i = 0; can_share(&plan->tensors[tensor]) && i < spec->tensor_count; i++)
        if (tensors_share_buffer(&spec->tensors[i], &spec->tensors[tensor]) &&
            can_share(&plan->tensors[i]))
            tensors |= tensor_bit(i);
    return tensors;
}

size_t plan_buffer_alignment(const Plan *plan, size_t tensor) {
    TensorSet tensors = plan_buffer_tensors(plan, tensor);
    int64_t most = 1;
    for (size_t i = 0; i < plan->spec->tensor_count; i++)
        if (tensors >> i & 1 && plan->tensors[i].layout.alignment > most)
            most = plan->tensors[i].layout.alignment;
    return (size_t)most;
}

void plan_pack_struct(const LaunchPlan *planned, const Operand *operand, void *const *addresses,
                      void *bytes) {
    memset(bytes, 0, operand->bytes);
    for (size_t i = operand->first; i < operand->first + operand->count; i++) {
        const Argument *field = &planned->launch->arguments[i];
        memcpy((char *)bytes + field->offset,
               field->kind == ARGUMENT_SCALAR ? (const void *)&planned->scalars[i]
                                              : (const void *)&addresses[planned->tensors[i]],
               argument_bytes(field));
    }
}

bool plan_phase_takes(const Plan *plan, Phase phase, size_t tensor) {
    for (size_t i = 0; i < plan->launches[phase].count; i++)
        if (launch_takes(&plan->launches[phase].items[i], tensor))
            return true;
    return false;
}

bool plan_runs_take(const Plan *plan, size_t tensor) {
    return plan_phase_takes(plan, PHASE_RUN, tensor);
}

bool plan_check_fills(const Spec *spec, const Variables *variables, Error *error) {
    Plan plan;
    if (!plan_make(spec, PROGRAM_FILL, variables, &plan, error))
        return false;
    if (plan.has_no_results)
        return fail(error, ERROR_INPUT,
                    "%s: every result is empty, so there is nothing to tune; such a shape belongs "
                    "in \"check_shapes\"",
                    spec->path);
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Tensor *tensor = &spec->tensors[i];
        ElementType type = plan.tensors[i].type;
        if (tensor_is_filled(tensor) && !plan.tensors[i].is_unused && plan.tensors[i].elements &&
            !type_is_float(type) && type_size(type) >= 4 && !tensor->fill.is_given &&
            !tensor->fill.from_inputs && !plan_phase_takes(&plan, PHASE_RUN, i) &&
            !plan_phase_takes(&plan, PHASE_DERIVE, i))
            return fail(
                error, ERROR_INPUT,
                "%s: an input of %s is usually an index or a length, so it needs a \"fill\", "
                "such as {\"distribution\": \"uniform\", \"low\": 0, \"high\": 512} or "
                "{\"formula\": \"i %% 512\"}",
                tensor->place, type_names[type]);
    }
    return true;
}

bool plan_export_takes(const Plan *plan, size_t tensor) {
    return plan_runs_take(plan, tensor) || (plan->prepares && plan->tensors[tensor].taken_by_setup);
}

bool plan_check_preparing(const Plan *plan, Error *error) {
    for (size_t i = 0; plan->prepares && i < plan->spec->tensor_count; i++)
        if (plan->spec->tensors[i].role == ROLE_INOUT && plan->tensors[i].taken_by_setup)
            return fail(error, ERROR_INPUT,
                        "set-up takes the inout tensor \"%s\", and only the tuner would undo its "
                        "writes; pass set-up an input instead",
                        plan->spec->tensor_names[i]);
    return true;
}

bool plan_workspace_holds(const Plan *plan, size_t tensor) {
    const Tensor *own = &plan->spec->tensors[tensor];
    return plan->prepares ? tensor_is_private(own) && tensor_is_planned(&plan->tensors[tensor])
                          : own->role == ROLE_SCRATCH && plan_runs_take(plan, tensor);
}

size_t plan_workspace_bytes(const Plan *plan) {
    size_t bytes = 0;
    for (size_t i = 0; i < plan->spec->tensor_count; i++)
        if (plan_workspace_holds(plan, i))
            bytes += (plan->tensors[i].bytes + 255) / 256 * 256;
    return bytes;
}
