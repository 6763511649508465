// The programs of a spec: sources, flags and macros.
#include <limits.h>
#include <stdlib.h>

#include "core/formats/spec/reader.h"

static bool read_source(Node object, const char **source, const char **place) {
    Node node = node_member(object, "source");
    *place = node_place(node);
    return node_string(node, source);
}

static bool read_program(Reader *reader, Node node, ProgramKind kind) {
    Program *program = &reader->spec->programs[kind];
    // One module usually holds all of a Python kernel's functions.
    bool shares_module = reader->spec->arrays && !json_object_get(node.json, "source");
    return read_source(shares_module ? document_root(node.document) : node, &program->source,
                       &program->source_place) &&
           read_toolchain(reader->spec, node, program) &&
           node_strings(node_member(node, "flags"), &program->flags) &&
           read_launches(reader, node_member(node, kind == PROGRAM_FILL ? "derive" : "setup"), kind,
                         PHASE_SETUP) &&
           read_launches(reader, node_member(node, "launches"), kind, PHASE_RUN);
}

static bool same_words(const char *const *a, const char *const *b) {
    for (; a && b && *a && *b && string_equal(*a, *b); a++, b++)
        continue;
    return (!a || !*a) && (!b || !*b);
}

bool read_compare_program(Reader *reader, Node node) {
    const Program *program = &reader->spec->programs[PROGRAM_COMPARE], first = *program;
    if (!node_is_object(node, NAMES("source", "flags", "build", "launches")) ||
        !read_program(reader, node, PROGRAM_COMPARE))
        return false;
    return !first.source ||
           (string_equal(first.source, program->source) && first.toolchain == program->toolchain &&
            same_words(first.flags, program->flags) &&
            same_words(first.command, program->command)) ||
           node_fail(
               node,
               "the compare programs of all tensors must have the same source, flags and build");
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
    if (!reader->spec->traits->has_architectures)
        return node_fail(node, "only CUDA kernels have architectures");
    if (!device_for_arch(strlen(suffix) > 1 ? node.key : arch, &device, reader->error))
        return node_fail_within(node);
    variant->name = node.key;
    variant->lowest = device.capability;
    variant->highest = *suffix ? INT_MAX : device.capability;
    return node_is_object(node, NAMES("source", "default")) &&
           read_source(json_object_get(node.json, "source") ? node : root, &variant->source,
                       &variant->source_place) &&
           read_default(reader, node_member(root, "default"), node_member(node, "default"),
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
    return read_default(reader, node_member(root, "default"), (Node){0},
                        &spec->variants[0].default_config);
}

// A relative -I among the flags needs its files copied just as much, so it joins the list.
bool read_include_dirs(Reader *reader, Node node) {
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

static bool read_reference(Reader *reader, Node node) {
    Spec *spec = reader->spec;
    const Program *kernel = &spec->programs[PROGRAM_KERNEL];
    if (!node.json)
        return node_fail(node, "missing; expected an object, or \"default\" to check against the "
                               "default configuration");
    if (!json_is_string(node.json))
        return node_is_object(node,
                              NAMES("source", "flags", "build", "launches", "types", "sample")) &&
               read_program(reader, node, PROGRAM_REFERENCE);
    int choice;
    if (!node_choice(node, "reference", NAMES("default", "shortlist"), &choice))
        return false;
    spec->shortlist_votes = choice == 1;
    bool has_setup = kernel->launches[PHASE_SETUP].count;
    for (size_t i = 0; i < spec->tensor_count; i++)
        has_setup |= tensor_is_from_setup(&spec->tensors[i]);
    spec->checks_against_default = true;
    spec->programs[PROGRAM_REFERENCE] = (Program){.toolchain = kernel->toolchain,
                                                  .command = kernel->command,
                                                  .source = spec->variants[0].source,
                                                  .source_place = spec->variants[0].source_place,
                                                  .flags = kernel->flags};
    return !has_setup || node_fail(node, "a kernel with set-up or tables needs a real reference");
}

static bool read_conventions(Spec *spec, Node node) {
    return !node.json || (node_bool(node, &spec->kernel_tuner_macros) &&
                          ((spec->traits->has_grid && spec_is_native(spec)) ||
                           node_fail(node, "is only for CUDA kernels without host code")));
}

bool read_programs(Reader *reader, Node root) {
    Node fill = node_member(root, "fill"), files = node_member(root, "files");
    reader->spec->files_place = node_place(files);
    return read_program(reader, root, PROGRAM_KERNEL) && read_variants(reader, root) &&
           read_defines(reader, node_member(root, "defines")) &&
           read_conventions(reader->spec, node_member(root, "kernel_tuner_macros")) &&
           read_reference(reader, node_member(root, "reference")) &&
           (!fill.json ||
            (node_is_object(fill, NAMES("source", "flags", "build", "launches", "derive")) &&
             read_program(reader, fill, PROGRAM_FILL))) &&
           node_strings(files, &reader->spec->files);
}
