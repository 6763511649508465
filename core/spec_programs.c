// The programs of a spec: sources, flags, macros and launches.
#include <limits.h>
#include <stdlib.h>

#include "core/spec_reader.h"
#include "core/spec_rules.h"

static bool read_named_argument(Reader *reader, Node node, Argument *argument) {
    const Spec *spec = reader->spec;
    const char *known[2 * MOST_TENSORS + 1] = {0};
    for (size_t i = 0; i < spec->tensor_count; i++)
        known[i] = spec->tensors[i].name;
    for (size_t i = 0; i < spec->tensor_map_count; i++)
        known[spec->tensor_count + i] = spec->tensor_maps[i].name;
    int choice;
    if (!node_choice(node, "tensor", known, &choice))
        return false;
    size_t index = (size_t)choice;
    *argument = index < spec->tensor_count
                    ? (Argument){ARGUMENT_TENSOR, .tensor = {index, {.place = node_place(node)}}}
                    : (Argument){ARGUMENT_TENSOR_MAP, .map = index - spec->tensor_count};
    return true;
}

static bool check_tensor_argument(Reader *reader, Node node, ProgramKind kind,
                                  const Argument *argument) {
    if (argument->kind == ARGUMENT_TENSOR_MAP)
        return kind == PROGRAM_KERNEL ||
               node_fail(node, "only the kernel's launches take tensor maps");
    return argument->tensor.formula.tree ||
           rule_on_argument(kind, &reader->spec->tensors[argument->tensor.index], reader->error) ||
           node_fail_within(node);
}

static unsigned allowed_in(ProgramKind kind) {
    if (kind == PROGRAM_KERNEL)
        return MAY_USE_ALL;
    return NEEDS_SHAPE | NEEDS_DEVICE | (kind == PROGRAM_FILL ? NEEDS_SEED : 0);
}

static bool read_argument(Reader *reader, Node node, ProgramKind kind, Argument *argument) {
    if (json_is_string(node.json))
        return read_named_argument(reader, node, argument) &&
               check_tensor_argument(reader, node, kind, argument);
    if (json_object_size(node.json) != 1)
        return node_fail(node, "expected a tensor's name, or a scalar such as {\"i32\": \"n\"}");
    Node value = node_member_at(node, 0);
    if (string_equal(value.key, "tensor")) {
        argument->kind = ARGUMENT_TENSOR;
        return read_choice(reader, value, allowed_in(kind), "tensor", reader->spec->tensor_names,
                           &argument->tensor) &&
               check_tensor_argument(reader, value, kind, argument);
    }
    if (!node_is_object(node, type_names))
        return false;
    argument->kind = ARGUMENT_SCALAR;
    argument->type = (ElementType)names_find(type_names, value.key);
    if (type_is_float(argument->type) && type_size(argument->type) < 4)
        return node_fail(value, "a scalar is f32, f64 or an integer");
    return read_formula(reader, value, allowed_in(kind), &argument->value);
}

static bool read_geometry(Reader *reader, Node node, unsigned allowed, Launch *launch) {
    Node cluster = node_member(node, "cluster");
    return read_formulas(reader, node_member(node, "grid"), allowed, 3, &launch->grid) &&
           read_formulas(reader, node_member(node, "block"), allowed, 3, &launch->block) &&
           (!cluster.json || read_formulas(reader, cluster, allowed, 3, &launch->cluster)) &&
           read_optional_formula(reader, node_member(node, "shared"), allowed, &launch->shared);
}

static bool read_launch(Reader *reader, Node node, ProgramKind kind, Launch *launch) {
    bool cuda = reader->spec->language == LANGUAGE_CUDA;
    Node function = node_member(node, "function"), arguments = node_member(node, "arguments");
    if (!node_is_object(node, cuda ? NAMES("function", "arguments", "when", "grid", "block",
                                           "shared", "cluster")
                                   : NAMES("function", "arguments", "when")) ||
        !node_string(function, &launch->function) || !read_identifier(function, launch->function) ||
        !node_is_array(arguments))
        return false;
    launch->argument_count = json_array_size(arguments.json);
    if (launch->argument_count > MOST_ARGUMENTS)
        return node_fail(arguments, "there are more than %d arguments", MOST_ARGUMENTS);
    READER_ARRAY(reader, launch->arguments, launch->argument_count);
    for (size_t i = 0; i < launch->argument_count; i++)
        if (!read_argument(reader, node_item(arguments, i), kind, &launch->arguments[i]))
            return false;
    return read_optional_formula(reader, node_member(node, "when"), allowed_in(kind),
                                 &launch->when) &&
           (!cuda || read_geometry(reader, node, allowed_in(kind), launch));
}

static bool read_source(Node object, const char **source, const char **place) {
    Node node = node_member(object, "source");
    *place = node_place(node);
    return node_string(node, source);
}

static bool read_launches(Reader *reader, Node program, ProgramKind kind, Phase phase) {
    Launches *launches = &reader->spec->programs[kind].launches[phase];
    Node list = node_member(program, phase_keys[phase]);
    size_t fewest = phase == PHASE_RUN;
    if ((list.json || fewest) && !node_is_array(list))
        return false;
    launches->count = json_array_size(list.json);
    if (launches->count < fewest || launches->count > MOST_LAUNCHES)
        return node_fail(list, "expected %zu to %d launches", fewest, MOST_LAUNCHES);
    READER_ARRAY(reader, launches->items, launches->count);
    for (size_t i = 0; i < launches->count; i++)
        if (!read_launch(reader, node_item(list, i), kind, &launches->items[i]))
            return false;
    return true;
}

static bool read_program(Reader *reader, Node node, ProgramKind kind) {
    Program *program = &reader->spec->programs[kind];
    return read_source(node, &program->source, &program->source_place) &&
           node_strings(node_member(node, "flags"), &program->flags) &&
           read_launches(reader, node, kind, PHASE_SETUP) &&
           read_launches(reader, node, kind, PHASE_RUN);
}

static bool read_defines(Reader *reader, Node defines) {
    Spec *spec = reader->spec;
    if (defines.json && !node_is_object(defines, NULL))
        return false;
    spec->define_count = json_object_size(defines.json);
    READER_ARRAY(reader, spec->defines, spec->define_count);
    for (size_t i = 0; i < spec->define_count; i++) {
        Node member = node_member_at(defines, i);
        spec->defines[i].name = member.key;
        if (json_object_get(json_object_get(spec->document, "parameters"), member.key))
            return node_fail(member, "a parameter has the same name, and is a macro already");
        if (!read_identifier(member, member.key) ||
            !read_formula(reader, member, MAY_USE_ALL, &spec->defines[i].value))
            return false;
    }
    return true;
}

static bool read_variant(Reader *reader, Node node, Node root, Variant *variant) {
    AUTO_FREE char *arch = string_printf("%.*s", (int)strcspn(node.key, "+"), node.key);
    const char *suffix = node.key + strlen(arch);
    Device device;
    if (reader->spec->language != LANGUAGE_CUDA)
        return node_fail(node, "only CUDA kernels have architectures");
    if (!device_for_arch(strlen(suffix) > 1 ? node.key : arch, &device, reader->error))
        return node_fail_within(node);
    variant->name = node.key;
    variant->lowest = device.capability;
    variant->highest = *suffix ? INT_MAX : device.capability;
    return node_is_object(node, NAMES("source", "default")) &&
           read_source(json_object_get(node.json, "source") ? node : root, &variant->source,
                       &variant->source_place) &&
           read_default(reader,
                        node_member(json_object_get(node.json, "default") ? node : root, "default"),
                        &variant->default_config);
}

static bool read_variants(Reader *reader, Node root) {
    Spec *spec = reader->spec;
    Node architectures = node_member(root, "architectures");
    if (architectures.json && !node_is_object(architectures, NULL))
        return false;
    size_t count = json_object_size(architectures.json);
    spec->variant_count = count ? count : 1;
    READER_ARRAY(reader, spec->variants, spec->variant_count);
    for (size_t i = 0; i < count; i++)
        if (!read_variant(reader, node_member_at(architectures, i), root, &spec->variants[i]))
            return false;
    if (count)
        return true;
    const Program *kernel = &spec->programs[PROGRAM_KERNEL];
    spec->variants[0] = (Variant){"any", 0, INT_MAX, kernel->source, kernel->source_place, NULL};
    return read_default(reader, node_member(root, "default"), &spec->variants[0].default_config);
}

// A relative -I among the flags needs its files copied just as much, so it joins the list.
static bool read_include_dirs(Reader *reader, Node node) {
    Spec *spec = reader->spec;
    const char **listed;
    if (!node_strings(node, &listed))
        return false;
    AUTO_FREE const char **all = NULL;
    size_t count = 0;
    for (; *listed; listed++)
        *APPEND(all, count) = *listed;
    for (int kind = 0; kind < PROGRAM_COUNT; kind++) {
        for (const char **flag = spec->programs[kind].flags; flag && *flag; flag++) {
            const char *folder = !string_starts_with(*flag, "-I") ? NULL
                                 : (*flag)[2]                     ? *flag + 2
                                                                  : flag[1];
            if (folder && *folder != '/')
                *APPEND(all, count) = folder;
        }
    }
    READER_ARRAY(reader, spec->include_dirs, count + 1);
    for (size_t i = 0; i < count; i++)
        spec->include_dirs[i] = all[i];
    return true;
}

bool read_programs(Reader *reader, Node root) {
    Node reference = node_member(root, "reference"), fill = node_member(root, "fill");
    return read_program(reader, root, PROGRAM_KERNEL) && read_variants(reader, root) &&
           read_defines(reader, node_member(root, "defines")) &&

           node_is_object(reference, NAMES("source", "flags", "launches", "types", "sample")) &&
           read_program(reader, reference, PROGRAM_REFERENCE) &&
           (!fill.json || (node_is_object(fill, NAMES("source", "flags", "launches")) &&
                           read_program(reader, fill, PROGRAM_FILL))) &&
           read_include_dirs(reader, node_member(root, "include_dirs"));
}
