#include "runtime/call.h"

#include <stdlib.h>

#include "core/base/base64.h"
#include "core/plan/empty_tensors.h"
#include "core/spec/types.h"
#include "export/c/same_program.h"
#include "export/formats/operators.h"
#include "runtime/host_code.h"
#include "runtime/layouts.h"

enum { SCRATCH_ALIGNMENT = 256 };

const Launcher *kernel_launcher(const Kernel *kernel) {
    return kernel->spec->traits->on_host ? &cpu_launcher : &cuda_launcher;
}

static const Launcher *code_launcher(const Kernel *kernel) {
    return spec_is_native(kernel->spec) ? kernel_launcher(kernel) : &host_code_launcher;
}

typedef struct {
    Variables tuned, asked;
    const Formula *changed;
} Change;

static void compare_formula(void *context, const Formula *formula, bool only_truth) {
    Change *change = context;
    AUTO_ARENA Arena arena = {0};
    Value tuned, asked;
    Error ignored;
    if (formula->tree &&
        !(formula_evaluate(formula, &change->tuned, &arena, &tuned, &ignored) &&
          formula_evaluate(formula, &change->asked, &arena, &asked, &ignored) &&
          (only_truth ? value_truth(tuned) == value_truth(asked) : value_equal(tuned, asked))))
        change->changed = formula;
}

static bool check_empty_tensors(const Line *line, const Plan *asked, Error *error) {
    const Target *tuned = &line->entry->target;
    TensorSet unchecked = asked->has_no_results ? 0 : asked->empty_tensors;
    if (unchecked)
        unchecked &=
            ~checked_empty_tensors(asked->spec, line->config, tuned->shape, &tuned->device);
    return !unchecked || fail(error, ERROR_INPUT,
                              "%s is empty, and was not in any of the spec's \"check_shapes\"",
                              asked->spec->tensor_names[__builtin_ctzll(unchecked)]);
}

static bool line_serves(const Kernel *kernel, const Line *line, const CallTarget *target,
                        Error *error) {
    const Spec *spec = kernel->spec;
    const Target *tuned = &line->entry->target;
    if (!spec->arrays && spec->traits->on_host &&
        !string_equal(tuned->device.driver, target->device.driver))
        return fail(error, ERROR_INPUT, "it was compiled for the instruction sets of another CPU");
    if (tuned->device.capability != target->device.capability)
        return fail(error, ERROR_INPUT, "it was compiled for %s", tuned->device.arch);
    Change change = {variables_make(spec, line->config, tuned->shape, &tuned->device),
                     variables_make(spec, line->config, target->shape, &target->device), NULL};
    for (size_t i = 0; i < kernel->key_count; i++)
        if (spec_key_is_exact(spec, i) &&
            !value_equal(change.tuned.slots[SLOT_SHAPE + i], change.asked.slots[SLOT_SHAPE + i]))
            return fail(error, ERROR_INPUT, "it was tuned with another %s", kernel->keys[i]);
    AUTO_FREE Plan *plan = allocate(1, sizeof *plan);
    if (!plan_make(spec, PROGRAM_KERNEL, &change.tuned, plan, error))
        return false;
    same_program_visit(plan, compare_formula, &change);
    if (change.changed)
        return fail(error, ERROR_INPUT, "it was compiled for another value of \"%.200s\"",
                    change.changed->text);
    return plan_make(spec, PROGRAM_KERNEL, &change.asked, plan, error) &&
           check_empty_tensors(line, plan, error);
}

const Line *call_find_line(const Kernel *kernel, const CallTarget *target, Error *error) {
    const Listing *listing = &kernel->listing;
    size_t first = target->row < 0 ? listing->row_count : (size_t)target->row;
    size_t end = target->row < 0 || first >= listing->row_count ? listing->line_count : first + 1;
    error_set(error, ERROR_INPUT, "%s", "");
    for (size_t i = first; i < end; i++)
        if (line_serves(kernel, &listing->lines[i], target, error))
            return &listing->lines[i];
    return NULL;
}

static bool list_tensors(Call *call, const json_t *names, Error *error) {
    const Plan *plan = &call->plan;
    const Spec *spec = plan->spec;
    for (size_t i = 0; i < json_array_size(names) && i < MOST_TENSORS; i++) {
        const char *name = json_string_value(json_array_get(names, i));
        int index = names_find(spec->tensor_names, name);
        if (index < 0)
            return fail_unknown(error, "tensor", name, spec->tensor_names);
        call->passed[call->passed_count++] = (size_t)index;
    }
    size_t offset = 0;
    for (size_t i = 0; i < spec->tensor_count; i++) {
        json_auto_t *name = json_string(spec->tensor_names[i]);
        if (!plan_export_takes(plan, i))
            continue;
        if (plan_workspace_holds(plan, i)) {
            call->scratch[call->scratch_count] = i;
            call->scratch_offsets[call->scratch_count++] = offset;
            offset += (plan->tensors[i].bytes + SCRATCH_ALIGNMENT - 1) & -(size_t)SCRATCH_ALIGNMENT;
        } else if (spec->tensors[i].role != ROLE_SETUP_OUTPUT && !plan->tensors[i].is_unused &&
                   json_array_find(names, name) < 0) {
            return fail(error, ERROR_INPUT, "the tensor %s is missing", spec->tensor_names[i]);
        }
    }
    return true;
}

static Placement placement_of(const Call *call, size_t place) {
    const TensorPlan *tensor = &call->plan.tensors[call->passed[place]];
    const Layout *layout = &tensor->layout;
    size_t most = call->launcher->alignment;
    Placement placement = {
        {.rank = (int)layout->shape.rank, .element_size = type_size(tensor->type)},
        .alignment = 1,
        .buffer = place};
    if (tensor->is_unused || !tensor->elements)
        return placement;
    for (size_t i = 0; i < layout->shape.rank; i++) {
        placement.view.sizes[i] = layout->shape.sizes[i];
        placement.view.strides[i] = layout->strides[i];
    }
    placement.span = tiletune_span(&placement.view, 0);
    placement.offset = (size_t)(layout->offset * type_size(tensor->type));
    placement.alignment = (size_t)layout->alignment < most ? (size_t)layout->alignment : most;
    TensorSet sharing = plan_buffer_tensors(&call->plan, call->passed[place]);
    for (placement.buffer = 0; !(sharing >> call->passed[placement.buffer] & 1);)
        placement.buffer++;
    return placement;
}

static bool take_layouts(Call *call, const json_t *tensors, Error *error) {
    for (size_t i = 0; i < call->passed_count; i++) {
        size_t index = call->passed[i];
        const json_t *given = json_object_get(tensors, call->plan.spec->tensor_names[index]);
        if (!layout_accept(&call->plan, index, given, error))
            return false;
        call->placements[i] = placement_of(call, i);
    }
    return true;
}

// A table that set-up did not write is zero.
static void *upload_table(const Call *call, const Line *line, size_t index, int ordinal,
                          Error *error) {
    const TensorPlan *table = &call->plan.tensors[index];
    const json_t *values =
        json_object_get(row_setup_output(line->row, &call->plan.spec->tensors[index]), "values");
    AUTO_FREE char *bytes = allocate(table->bytes, 1);
    size_t size = (size_t)type_size(table->type);
    for (size_t i = 0; i < json_array_size(values) && i < table->elements; i++) {
        const json_t *value = json_array_get(values, i);
        Bits bits = type_is_float(table->type)
                        ? element_encode(table->type, json_number_value(value))
                        : (Bits)json_integer_value(value);
        memcpy(bytes + i * size, &bits, size);
    }
    return call->launcher->upload(bytes, table->bytes, ordinal, error);
}

static bool place_tables(Kernel *kernel, Call *call, const Line *line, int ordinal, Error *error) {
    for (size_t i = 0; i < kernel->spec->tensor_count; i++) {
        if (kernel->spec->tensors[i].role != ROLE_SETUP_OUTPUT || !plan_runs_take(&call->plan, i) ||
            call->plan.prepares)
            continue;
        void **table =
            kernel_resident(kernel, "table %zu of %zu bytes, line %td, device %d", i,
                            call->plan.tensors[i].bytes, line - kernel->listing.lines, ordinal);
        if (!*table && !(*table = upload_table(call, line, i, ordinal, error)))
            return false;
        call->tables[i] = *table;
    }
    return true;
}

static void *load_binary(Kernel *kernel, const Line *line, int ordinal, Error *error) {
    const Target *tuned = &line->entry->target;
    AUTO_FREE Recipe *recipe = allocate(1, sizeof *recipe);
    if (!project_move(&kernel->project, kernel->selection.package, &tuned->device, error) ||
        !recipe_make(recipe, &kernel->project, PROGRAM_KERNEL, line->config, tuned->shape, 0,
                     error))
        return NULL;
    Digest name = selection_binary_name(recipe, &tuned->device);
    recipe_free(recipe);
    void **loaded = kernel_resident(kernel, "binary %s, device %d", name.hex, ordinal);
    if (*loaded)
        return *loaded;
    AUTO_TEXT Text binary = base64_decode(json_object_get(kernel->selection.binaries, name.hex));
    if (binary.length)
        *loaded = code_launcher(kernel)->load(kernel, &tuned->device, &binary, ordinal, error);
    else
        error_set(error, ERROR_INPUT, "the file lacks a binary; export it again");
    return *loaded;
}

static bool bind_line(Kernel *kernel, Call *call, const Line *line, const CallTarget *target,
                      Error *error) {
    int ordinal = target->ordinal;
    void **loaded =
        kernel_resident(kernel, "line %td, device %d", line - kernel->listing.lines, ordinal);
    if (!(*loaded || (*loaded = load_binary(kernel, line, ordinal, error))) ||
        !place_tables(kernel, call, line, ordinal, error))
        return false;
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        if (call->plan.launches[phase].count && !target->skips[phase] &&
            !(call->bound[phase] = call->code->bind(*loaded, &call->plan, (Phase)phase, error)))
            return false;
    return true;
}

// The row has set-up's tables, so what only set-up takes need not exist.
static void forget_setup(Plan *plan) {
    uint64_t maps = 0;
    const LaunchPlans *runs = &plan->launches[PHASE_RUN];
    for (size_t i = 0; i < runs->count; i++)
        for (size_t j = 0; j < runs->items[i].launch->argument_count; j++)
            if (runs->items[i].launch->arguments[j].kind == ARGUMENT_TENSOR_MAP)
                maps |= UINT64_C(1) << runs->items[i].launch->arguments[j].map;
    for (size_t i = 0; i < plan->spec->tensor_map_count; i++)
        if (!(maps >> i & 1))
            plan->tensor_maps[i].box.rank = 0;
    plan->launches[PHASE_SETUP].count = 0;
}

// A table that was too large to store is missing for every shape, even one for which it is small.
static bool plan_call(const Kernel *kernel, const Line *line, const CallTarget *target, Plan *plan,
                      Error *error) {
    const Spec *spec = kernel->spec;
    const Target *tuned = &line->entry->target;
    Variables own = variables_make(spec, line->config, tuned->shape, &tuned->device);
    Variables asked = variables_make(spec, line->config, target->shape, &target->device);
    if (!plan_make(spec, PROGRAM_KERNEL, &own, plan, error))
        return false;
    bool prepares = plan->prepares;
    if (!plan_make(spec, PROGRAM_KERNEL, &asked, plan, error))
        return false;
    plan->prepares |= prepares;
    if (!plan->prepares)
        forget_setup(plan);
    return plan_check_preparing(plan, error);
}

json_t *call_tuned_types(const Kernel *kernel, const Line *line, const CallTarget *target,
                         Error *error) {
    const Spec *spec = kernel->spec;
    Variables variables = variables_make(spec, line->config, target->shape, &target->device);
    json_auto_t *types = json_object();
    for (size_t i = 0; i < spec->tensor_count; i++) {
        ElementType type;
        if (!tensor_is_public(spec, i) || !type_is_tuned(&spec->tensors[i].type))
            continue;
        if (!type_evaluate(&spec->tensors[i].type, &variables, &type, error))
            return NULL;
        json_object_set_new(types, spec->tensor_names[i], json_string(type_names[type]));
    }
    return json_incref(types);
}

Call *call_prepare(Kernel *kernel, const Line *line, const CallTarget *target, const json_t *names,
                   Error *error) {
    Call *call = allocate(1, sizeof *call);
    call->launcher = kernel_launcher(kernel);
    call->code = code_launcher(kernel);
    if (plan_call(kernel, line, target, &call->plan, error) && list_tensors(call, names, error) &&
        take_layouts(call, target->tensors, error) &&
        (kernel->spec->arrays || bind_line(kernel, call, line, target, error)))
        return call;
    call_free(call);
    return NULL;
}

void call_free(Call *call) {
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        free(call->bound[phase]);
    free(call);
}

size_t call_workspace_bytes(const Call *call) {
    size_t bytes = plan_workspace_bytes(&call->plan);
    return bytes ? bytes + SCRATCH_ALIGNMENT : 0;
}

static uintptr_t buffer_start(const Call *call, void *const *addresses, size_t place) {
    return (uintptr_t)addresses[place] - call->placements[place].offset;
}

static bool may_overlap(const Placement *a, uintptr_t a_start, const Placement *b,
                        uintptr_t b_start) {
    if (!a->span || !b->span || (b_start - a_start >= a->span && a_start - b_start >= b->span))
        return false;
    tiletune_view first = a->view, second = b->view;
    first.start = a_start;
    second.start = b_start;
    return !tiletune_interleave(&first, &second);
}

// Tensors overlap during tuning only as their buffer lays them out, so no other way was checked.
static bool check_pair(const Call *call, void *const *addresses, size_t i, size_t j, Error *error) {
    const Tensor *one = &call->plan.spec->tensors[call->passed[i]];
    const Tensor *other = &call->plan.spec->tensors[call->passed[j]];
    const Placement *a = &call->placements[i], *b = &call->placements[j];
    if (a->buffer == b->buffer && tensor_is_filled(one) && tensor_is_filled(other)) {
        if (buffer_start(call, addresses, i) == buffer_start(call, addresses, j))
            return true;
        if (may_overlap(a, a->offset, b, b->offset))
            return fail(error, ERROR_INPUT,
                        "%s and %s overlap in the spec's buffer \"%s\", so %s must start %td bytes "
                        "after %s",
                        one->name, other->name, one->layout.buffer, other->name,
                        (ptrdiff_t)(b->offset - a->offset), one->name);
    }
    if ((one->role != ROLE_INOUT && other->role != ROLE_INOUT) || !tensor_is_filled(other) ||
        !may_overlap(a, (uintptr_t)addresses[i], b, (uintptr_t)addresses[j]))
        return true;
    return fail(error, ERROR_INPUT, "%s overlaps %s, which the kernel writes",
                (one->role == ROLE_INOUT ? other : one)->name,
                (one->role == ROLE_INOUT ? one : other)->name);
}

static bool check_overlap(const Call *call, void *const *addresses, Error *error) {
    for (size_t i = 0; i < call->passed_count; i++)
        for (size_t j = i + 1; j < call->passed_count; j++)
            if (!check_pair(call, addresses, i, j, error))
                return false;
    return true;
}

LaunchOutcome call_launch(const Call *call, void *stream, char *workspace, void *const *addresses,
                          Error *error) {
    void *tensors[MOST_TENSORS];
    memcpy(tensors, call->tables, sizeof tensors);
    bool is_placed = true;
    for (size_t i = 0; i < call->passed_count; i++) {
        tensors[call->passed[i]] = addresses[i];
        const Placement *placement = &call->placements[i];
        is_placed &=
            !(buffer_start(call, addresses, i) & (placement->alignment - 1)) &&
            buffer_start(call, addresses, i) == buffer_start(call, addresses, placement->buffer);
    }
    if (!check_overlap(call, addresses, error))
        return LAUNCH_FAILED;
    if (!is_placed)
        return LAUNCH_MISALIGNED;
    for (size_t i = 0; i < call->scratch_count; i++)
        tensors[call->scratch[i]] =
            workspace + -(uintptr_t)workspace % SCRATCH_ALIGNMENT + call->scratch_offsets[i];
    for (int phase = 0; phase < PHASE_COUNT; phase++)
        if (call->bound[phase] &&
            !call->code->launch(call->bound[phase], &call->plan, tensors, stream, error))
            return LAUNCH_FAILED;
    return LAUNCH_DONE;
}
