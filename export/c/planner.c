#include "export/c/planner.h"

#include <stdlib.h>

#include "core/device/tensor_map.h"
#include "core/plan/empty_tensors.h"
#include "core/spec/types.h"

enum { LARGEST_PORTABLE_CLUSTER = 8 };

typedef struct {
    Listing *listing;
    const Line *line;
    const Plan *plan;
    Translator translator;
    Linkage *linkage;
    size_t maps[MOST_TENSORS], map_count; // the spec's, in the order that they were planned
    Text *text;
    Error *error;
    Phase phase;
} Planner;

// An absent formula stands for `usual`.
static bool add_integer(Planner *planner, const char *before, const Formula *formula,
                        const char *usual) {
    const char *text =
        formula->tree ? translate_integer(&planner->translator, formula, planner->error) : usual;
    if (text)
        text_printf(planner->text, "%s%s", before, text);
    return text;
}

// Lists `count` sizes, of which those that the spec leaves out are one.
static bool add_sizes(Planner *planner, const char *before, const Formulas *sizes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!add_integer(planner, i ? ", " : before, &sizes->items[i], "1"))
            return false;
    return true;
}

static void place_setup_output(Planner *planner, size_t index) {
    const Tensor *tensor = &planner->plan->spec->tensors[index];
    const json_t *stored = row_setup_output(planner->line->row, tensor);
    size_t bytes = planner->plan->tensors[index].bytes;
    Listing *listing = planner->listing;
    json_t *item = stored ? json_sprintf("{%s_table_%zu, %zu}", listing->prefix,
                                         setup_array(&listing->arrays, tensor, stored), bytes)
                          : json_sprintf("{NULL, %zu}", bytes);
    text_printf(planner->text, "    plan->tensors[%zu] = plan->tables[%zu];\n", index,
                json_array_intern(planner->linkage->tables, item));
}

static bool add_layout(Planner *planner, size_t index) {
    const LayoutSpec *layout = &planner->plan->spec->tensors[index].layout;
    Text *text = planner->text;
    if (layout->is_split) {
        text_printf(text, "    tiletune_plan_split(plan, %zu, %d", index,
                    layout_split_is_free(layout));
        if (!add_integer(planner, ", ", &layout->split, "1"))
            return false;
        text_add(text, ");\n");
    }
    if (layout->strides.count) {
        text_printf(text, "    tiletune_plan_strides(plan, %zu", index);
        if (!add_sizes(planner, ", (const long long[]){", &layout->strides, layout->strides.count))
            return false;
        text_add(text, "});\n");
    }
    if (layout->offset.tree || layout->alignment.tree) {
        text_printf(text, "    tiletune_plan_start(plan, %zu", index);
        if (!add_integer(planner, ", ", &layout->offset, "0") ||
            !add_integer(planner, ", ", &layout->alignment, "256"))
            return false;
        text_add(text, ");\n");
    }
    if (layout->free_strides)
        text_printf(text, "    tiletune_take_strides(plan, %zu, %#x, %d);\n", index,
                    layout->free_strides, tensor_is_result(&planner->plan->spec->tensors[index]));
    return true;
}

// The caller may name the type as the spec's expression does, or by its short name.
static bool require_type(Planner *planner, size_t index) {
    const Formula *formula = &planner->plan->spec->tensors[index].type.formula;
    Value written;
    if (!formula_evaluate(formula, &planner->translator.variables, planner->translator.arena,
                          &written, planner->error))
        return false;
    text_printf(planner->text, "    tiletune_require_type(plan, %zu, \"%s\", ", index,
                type_names[planner->plan->tensors[index].type]);
    c_add_value(planner->text, written);
    text_add(planner->text, ");\n");
    return true;
}

static bool add_tensor(Planner *planner, size_t index) {
    const Tensor *tensor = &planner->plan->spec->tensors[index];
    bool is_unused = planner->plan->tensors[index].is_unused;
    bool is_in_workspace = plan_workspace_holds(planner->plan, index);
    if (is_unused && !is_in_workspace)
        return true; // the caller's pointer is passed on as it is, and may overlap anything
    if (tensor->role == ROLE_SETUP_OUTPUT && is_in_workspace)
        return fail(
            planner->error, ERROR_INPUT,
            "%s: a table of over %d KiB is not stored; for a library to compute it, give it "
            "the role \"prepared\"",
            tensor->place, LARGEST_SETUP_OUTPUT >> 10);
    if (type_is_tuned(&tensor->type) && !tensor_is_private(tensor) && !require_type(planner, index))
        return false;
    if (tensor->role == ROLE_SETUP_OUTPUT)
        place_setup_output(planner, index);
    text_printf(planner->text, "    tiletune_plan_%s(plan, %zu /* %s */, %d, %zu",
                is_in_workspace ? "scratch" : "tensor", index, tensor->name,
                type_size(planner->plan->tensors[index].type), tensor->shape.count);
    if (!add_sizes(planner, ", (const long long[]){", is_unused ? &(Formulas){0} : &tensor->shape,
                   tensor->shape.count))
        return false;
    text_add(planner->text, "});\n");
    return is_unused || add_layout(planner, index);
}

static bool pass_map(Planner *planner, size_t index) {
    size_t place = 0;
    while (place < planner->map_count && planner->maps[place] != index)
        place++;
    if (place == planner->map_count) {
        const TensorMap *map = &planner->plan->spec->tensor_maps[index];
        size_t tensor = planner->plan->tensor_maps[index].tensor;
        planner->maps[planner->map_count++] = index;
        text_printf(planner->text, "    tiletune_plan_map(plan, %zu, %d", tensor,
                    tensor_map_type(planner->plan->tensors[tensor].type));
        if (!add_integer(planner, ", ", &map->swizzle, "0") ||
            !add_sizes(planner, ", (const long long[]){", &map->box, map->box.count))
            return false;
        text_add(planner->text, "});\n");
    }
    text_printf(planner->text, "    tiletune_pass(plan, %zu);\n", place);
    return true;
}

static bool pass_scalar(Planner *planner, const Argument *argument) {
    bool is_float = type_is_float(argument->type);
    const char *value = (is_float ? translate_real : translate_integer)(
        &planner->translator, &argument->value, planner->error);
    if (!value)
        return false;
    int bits = 8 * type_size(argument->type);
    if (is_float)
        text_printf(planner->text, "    tiletune_pass_f%d(plan, %s);\n", bits, value);
    else if (argument->type == TYPE_BOOL)
        text_printf(planner->text, "    tiletune_pass_integer(plan, 0, 1, %s);\n", value);
    else if (argument->type < TYPE_U8)
        text_printf(planner->text, "    tiletune_pass_integer(plan, INT%d_MIN, INT%d_MAX, %s);\n",
                    bits, bits, value);
    else
        text_printf(planner->text, "    tiletune_pass_integer(plan, 0, %sINT%d_MAX, %s);\n",
                    bits < 64 ? "U" : "", bits, value);
    return true;
}

static void pass_layout(Planner *planner, const LaunchPlan *planned, size_t position) {
    const Argument *argument = &planned->launch->arguments[position];
    size_t tensor = planned->tensors[position];
    text_add(planner->text, "    tiletune_pass_integer(plan, 0, INT64_MAX, ");
    if (planner->plan->tensors[tensor].is_unused)
        text_printf(planner->text, "%llu);\n", planned->scalars[position]);
    else if (argument->form == SCALAR_STRIDE)
        text_printf(planner->text, "plan->views[%zu].strides[%zu]);\n", tensor,
                    argument->dimension);
    else
        text_printf(planner->text, "plan->views[%zu].sizes[1]);\n", tensor);
}

static bool varies(Planner *planner, const Formula *formula) {
    const char *text =
        formula->tree ? translate_integer(&planner->translator, formula, planner->error) : "1";
    return !text || text[strspn(text, "0123456789")];
}

static size_t link_function(Planner *planner, const LaunchPlan *planned, size_t binary) {
    const Launch *launch = planned->launch;
    const Launch *first =
        planner->plan->spec->programs[PROGRAM_KERNEL].launches[planner->phase].items;
    Linkage *linkage = planner->linkage;
    size_t index = json_array_intern(
        linkage->functions,
        json_pack("{sI si sI so}", "binary", (json_int_t)binary, "phase", planner->phase, "launch",
                  (json_int_t)(launch - first), "name", json_printable(planned->function)));
    if (index == json_array_size(linkage->needs))
        json_array_append_new(linkage->needs, json_object());
    json_t *needs = json_array_get(linkage->needs, index);
    json_int_t shared = json_integer_at(needs, "shared");
    if (shared < 0 || varies(planner, &launch->shared))
        shared = -1;
    else if (planned->shared > shared)
        shared = planned->shared;
    json_object_set_new(needs, "shared", json_integer(shared));
    bool large =
        planned->cluster[0] * planned->cluster[1] * planned->cluster[2] > LARGEST_PORTABLE_CLUSTER;
    for (size_t i = 0; i < launch->cluster.count; i++)
        large |= varies(planner, &launch->cluster.items[i]);
    if (large)
        json_object_set_new(needs, "large_clusters", json_true());
    return index;
}

static bool pass_argument(Planner *planner, const LaunchPlan *planned, size_t position) {
    const Argument *argument = &planned->launch->arguments[position];
    if (argument_is_layout(argument)) {
        pass_layout(planner, planned, position);
        return true;
    }
    if (argument->kind == ARGUMENT_SCALAR)
        return pass_scalar(planner, argument);
    if (argument->kind == ARGUMENT_TENSOR_MAP)
        return pass_map(planner, argument->map);
    text_printf(planner->text, "    tiletune_pass_tensor(plan, %zu);\n",
                planned->tensors[position]);
    return true;
}

// A C function's call makes its own structs.
static bool pass_operand(Planner *planner, const LaunchPlan *planned, const Operand *operand) {
    AUTO_TEXT Text fields = {0};
    for (size_t i = operand->first; i < operand->first + operand->count; i++) {
        const Argument *argument = &planned->launch->arguments[i];
        if (!pass_argument(planner, planned, i))
            return false;
        text_separate(&fields, ", ");
        text_printf(&fields, "%zu, %zu", argument->offset, argument_bytes(argument));
    }
    if (operand->is_struct && !operand->c_type)
        text_printf(planner->text, "    tiletune_pack(plan, %zu, %zu, (const size_t[]){%s});\n",
                    operand->bytes, operand->count, fields.bytes);
    return true;
}

static void add_constants(Planner *planner, const LaunchPlan *planned, size_t binary) {
    for (size_t i = 0; i < planned->launch->argument_count; i++) {
        const char *name = planned->launch->arguments[i].symbol;
        if (name)
            text_printf(
                planner->text, "    tiletune_plan_copy(plan, %zu, %zu);\n",
                json_array_intern(planner->linkage->constants,
                                  json_pack("{sI ss}", "binary", (json_int_t)binary, "name", name)),
                planned->tensors[i]);
    }
}

static bool add_dependence(Planner *planner, const Formula *formula) {
    const char *truth = translate_truth(&planner->translator, formula, planner->error);
    if (truth)
        text_printf(planner->text, "    plan->steps[plan->step_count - 1].is_dependent = %s;\n",
                    truth);
    return truth;
}

static bool add_launch(Planner *planner, const LaunchPlan *planned, size_t binary) {
    const Launch *launch = planned->launch;
    text_printf(planner->text, "    tiletune_plan_step(plan, %zu",
                link_function(planner, planned, binary));
    if (!add_integer(planner, ", ", &launch->shared, "0") ||
        !add_sizes(planner, ", (const long long[]){", &launch->grid, 3) ||
        !add_sizes(planner, ", ", &launch->block, 3) ||
        !add_sizes(planner, ", ", &launch->cluster, 3))
        return false;
    text_add(planner->text, "});\n");
    if (launch->dependent.tree && !add_dependence(planner, &launch->dependent))
        return false;
    for (size_t i = 0; i < launch->operand_count; i++)
        if (!pass_operand(planner, planned, &launch->operands[i]))
            return false;
    add_constants(planner, planned, binary);
    return true;
}

static bool add_phase(Planner *planner, Phase phase, size_t binary) {
    planner->phase = phase;
    planner->map_count = 0;
    const LaunchPlans *launches = &planner->plan->launches[phase];
    for (size_t i = 0; i < launches->count; i++)
        if (!add_launch(planner, &launches->items[i], binary))
            return false;
    return true;
}

bool planner_write(Listing *listing, const Line *line, const Plan *plan, size_t binary,
                   Linkage *linkage, Text *text, Error *error) {
    Planner planner = {listing, line,         plan,          listing_translator(listing, line),
                       linkage, .text = text, .error = error};
    if (!plan_check_preparing(plan, error))
        return false;
    for (size_t i = 0; i < plan->spec->tensor_count; i++)
        if (plan_export_takes(plan, i) && !add_tensor(&planner, i))
            return false;
    const Target *tuned = &line->entry->target;
    text_printf(text, "    if (!tiletune_has_work(plan, %#llxu))\n        return;\n",
                (unsigned long long)checked_empty_tensors(plan->spec, line->config, tuned->shape,
                                                          &tuned->device));
    if (spec_has_role(plan->spec, ROLE_PREPARED)) {
        text_add(text, "    if (plan->is_preparing) {\n");
        if (plan->prepares && !add_phase(&planner, PHASE_SETUP, binary))
            return false;
        text_add(text, "    return;\n    }\n");
    }
    return add_phase(&planner, PHASE_RUN, binary);
}
