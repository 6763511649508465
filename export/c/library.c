// The tuned table with its kernels: a header, and a source that launches them.
#include "core/base/base64.h"
#include "core/base/embed.h"
#include "core/base/files.h"
#include "core/base/version.h"
#include "core/device/cubin.h"
#include "core/spec/types.h"
#include "export/c/device_variables.h"
#include "export/c/header.h"
#include "export/c/inline_source.h"
#include "export/c/planner.h"
#include "export/c/tuned_flags.h"
#include "export/formats.h"
#include "export/text/template.h"

EMBED_TEXT(library_header_template, "export/templates/library.h.in");
EMBED_TEXT(library_template, "export/templates/library.c.in");
EMBED_TEXT(views_source, "export/templates/views.h");
EMBED_TEXT(library_cpu_template, "export/templates/library_cpu.c.in");
EMBED_TEXT(library_cuda_template, "export/templates/library_cuda.c.in");

typedef struct {
    Listing listing;
    const Launches *launches; // of each phase
    json_t *binaries;         // {"name", "arch", "recipe"}
    json_t *planners;         // their statements
    Linkage linkage;
    json_t *holes;
} Library;

static size_t find_binary(Library *library, const Recipe *recipe, const Device *device) {
    Digest name = recipe_binary_name(recipe, device);
    size_t index = 0, count = json_array_size(library->binaries);
    while (index < count &&
           !string_equal(name.hex, json_text_at(json_array_get(library->binaries, index), "name")))
        index++;
    if (index == count)
        json_array_append_new(library->binaries,
                              json_pack("{ss si si sO}", "name", name.hex, "arch",
                                        device->capability, "cuda",
                                        device_least_cuda_version(device), "recipe", recipe->json));
    return index;
}

static bool plan_line(Library *library, const Project *project, const Line *line, Text *list,
                      Error *error) {
    const Target *target = &line->entry->target;
    Recipe recipe;
    AUTO_TEXT Text statements = {0};
    bool planned =
        recipe_make(&recipe, project, PROGRAM_KERNEL, line->config, target->shape, 0, error) &&
        planner_write(&library->listing, line, &recipe.plan,
                      find_binary(library, &recipe, &target->device), &library->linkage,
                      &statements, error);
    recipe_free(&recipe);
    c_add_item(list, "tiletune_plan_%zu",
               json_array_intern(library->planners, json_string(text_string(&statements))));
    return planned;
}

static bool fill_planners(Library *library, Error *error) {
    const Listing *listing = &library->listing;
    Text list = {0}, planners = {0};
    Project project = {0};
    bool planned = true;
    for (size_t i = 0; planned && i < listing->line_count; i++) {
        const Line *line = &listing->lines[i];
        planned = project_move(&project, listing->selection->package, &line->entry->target.device,
                               error) &&
                  plan_line(library, &project, line, &list, error);
    }
    project_close(&project);
    for (size_t i = 0; i < json_array_size(library->planners); i++)
        text_printf(&planners,
                    "static void tiletune_plan_%zu(tiletune_plan *plan, int *ok, const %s_shape "
                    "*shape, const tiletune_limits *limits) {\n"
                    "    (void)plan, (void)ok, (void)shape, (void)limits;\n%s}\n\n",
                    i, listing->prefix, json_string_value(json_array_get(library->planners, i)));
    template_take(library->holes, "planner_list", &list);
    template_take(library->holes, "planners", &planners);
    return planned;
}

static const Launch *launch_of(const Library *library, const json_t *function) {
    return &library->launches[json_integer_at(function, "phase")]
                .items[json_integer_at(function, "launch")];
}

// As 64-bit words, for their alignment; CUDA runs only on little-endian hosts.
static void add_cubin(Text *text, size_t index, Text cubin) {
    text_printf(text, "static const unsigned long long tiletune_binary_%zu[] = {", index);
    for (size_t start = 0; start < cubin.length; start += sizeof(Bits)) {
        Bits word = 0;
        memcpy(&word, cubin.bytes + start,
               cubin.length - start < sizeof word ? cubin.length - start : sizeof word);
        c_add_item(text, "%#llx", word);
    }
    text_add(text, "\n};\n\n");
}

// A function's limit is the module's, whichever launch set it, so all that share it must agree.
static json_int_t most_shared(const Library *library, const json_t *function) {
    json_int_t most = 0;
    size_t index;
    json_t *other;
    json_array_foreach (library->linkage.functions, index, other) {
        json_int_t own = json_integer_at(json_array_get(library->linkage.needs, index), "shared");
        if (json_integer_at(other, "binary") == json_integer_at(function, "binary") &&
            string_equal(json_text_at(other, "name"), json_text_at(function, "name")))
            most = own < 0 || most < 0 ? -1 : own > most ? own : most;
    }
    return most;
}

// Adds the symbol of a function or a constant, as a C string.
static bool add_symbol(Text *text, const Library *library, const json_t *item, bool is_function,
                       Error *error) {
    const json_t *binary =
        json_array_get(library->binaries, (size_t)json_integer_at(item, "binary"));
    AUTO_TEXT Text cubin = base64_decode(
        json_object_get(library->listing.selection->binaries, json_text_at(binary, "name")));
    AUTO_FREE char *symbol = (is_function ? cubin_find_kernel : cubin_find_variable)(
        &cubin, json_text_at(item, "name"), error);
    if (symbol)
        c_add_string(text, symbol);
    return symbol || fail_within(error, "%s", json_text_at(item, "name"));
}

static bool fill_symbols(Library *library, Error *error) {
    AUTO_TEXT Text functions = {0};
    size_t index;
    json_t *item;
    json_array_foreach (library->linkage.functions, index, item) {
        AUTO_TEXT Text name = {0};
        if (!add_symbol(&name, library, item, true, error))
            return false;
        c_add_item(&functions, "{%lld, %s, %lld, %d}", json_integer_at(item, "binary"), name.bytes,
                   most_shared(library, item),
                   json_is_true(json_object_get(json_array_get(library->linkage.needs, index),
                                                "large_clusters")));
    }
    template_take(library->holes, "functions", &functions);
    json_array_foreach (library->linkage.constants, index, item) {
        AUTO_TEXT Text name = {0};
        if (!add_symbol(&name, library, item, false, error))
            return false;
        template_add(library->holes, "constants", "    {%lld, %s},\n",
                     json_integer_at(item, "binary"), name.bytes);
    }
    return true;
}

static void fill_driver(Library *library) {
    static const struct {
        json_int_t cuda;
        int release;
    } first_drivers[] = {{12000, 525}, {13000, 580}};
    json_int_t needed = 0;
    for (size_t i = 0; i < json_array_size(library->binaries); i++) {
        json_int_t own = json_integer_at(json_array_get(library->binaries, i), "cuda");
        needed = own > needed ? own : needed;
    }
    template_add(library->holes, "cuda_version", "%lld", needed);
    template_add(library->holes, "driver", "a driver for CUDA %lld", needed / 1000);
    for (size_t i = 0; i < COUNT_OF(first_drivers); i++)
        if (first_drivers[i].cuda == needed)
            template_add(library->holes, "driver", " (release %d)", first_drivers[i].release);
}

static bool fill_cuda(Library *library, Error *error) {
    Text binaries = {0}, modules = {0};
    size_t index;
    json_t *item;
    json_array_foreach (library->binaries, index, item)
        if (!json_object_get(library->listing.selection->binaries, json_text_at(item, "name")))
            return fail(error, ERROR_ENVIRONMENT, "a binary of the table is missing");
    json_array_foreach (library->binaries, index, item) {
        AUTO_TEXT Text cubin = base64_decode(
            json_object_get(library->listing.selection->binaries, json_text_at(item, "name")));
        add_cubin(&binaries, index, cubin);
        c_add_item(&modules, "{tiletune_binary_%zu, %lld, %lld, %d}", index,
                   json_integer_at(item, "arch"), json_integer_at(item, "cuda"),
                   has_device_variables(library->listing.selection->package, &cubin));
    }
    template_take(library->holes, "binaries", &binaries);
    template_take(library->holes, "modules", &modules);
    fill_driver(library);
    template_add(library->holes, "advice", "Compile it as C, and link with -lcuda.");
    return fill_symbols(library, error);
}

static void add_value(Text *text, const Argument *argument, size_t position) {
    bool is_scalar = argument->kind == ARGUMENT_SCALAR, is_float = type_is_float(argument->type);
    if (is_scalar && !is_float)
        text_printf(text, "(__%sINT%d_TYPE__)", argument->type < TYPE_U8 ? "" : "U",
                    8 * type_size(argument->type));
    text_printf(text, "tiletune_values[%zu].tiletune_%s", position,
                !is_scalar ? "pointer"
                : is_float ? type_names[argument->type]
                           : "integer");
}

static void add_call(Text *text, size_t index, const Launch *launch) {
    text_printf(text,
                "static void tiletune_call_%zu(const tiletune_value *tiletune_values) {\n"
                "    (void)tiletune_values;\n    %s(",
                index, launch->function);
    for (size_t i = 0; i < launch->operand_count; i++) {
        const Operand *operand = &launch->operands[i];
        text_add(text, i ? ",\n        " : "");
        if (operand->is_struct)
            text_printf(text, "%s(%s){", operand->by_pointer ? "&" : "", operand->c_type);
        for (size_t j = operand->first; j < operand->first + operand->count; j++) {
            text_add(text, j > operand->first ? ",\n            " : "");
            add_value(text, &launch->arguments[j], j);
        }
        text_add(text, operand->is_struct ? "}" : "");
    }
    text_add(text, ");\n}\n");
}

// The kernel comes before any include of ours, so that its feature macros take effect.
static void fill_cpu(Library *library) {
    const Listing *listing = &library->listing;
    Text binaries = {0}, functions = {0}, advice = {0};
    size_t index, place;
    json_t *binary, *function;
    static const char boundary[] = "#ifdef TILETUNE_TRIAL\n" COPY_BOUNDARY "\n#endif\n";
    AUTO_TEXT Text copies = {0};
    text_add(&copies, boundary);
    json_array_foreach (library->binaries, index, binary) {
        AUTO_TEXT Text calls = {0};
        json_array_foreach (library->linkage.functions, place, function)
            if (json_integer_at(function, "binary") == (json_int_t)index)
                add_call(&calls, place, launch_of(library, function));
        AUTO_FREE char *prefix = string_printf("tiletune_%s_%zu_", listing->prefix, index);
        inline_source(listing->selection, json_object_get(binary, "recipe"), prefix,
                      text_string(&calls), &copies);
        text_add(&copies, boundary);
    }
    tuned_flags_enclose(listing->selection, copies.bytes, &binaries);
    json_array_foreach (library->linkage.functions, place, function)
        c_add_item(&functions, "tiletune_call_%zu", place);
    AUTO_TEXT Text flags = {0};
    text_add(&flags, C_KERNEL_OPTIMISATION " " C_KERNEL_TARGET);
    json_auto_t *tuned = tuned_flags(listing->selection);
    text_add(&flags, json_array_size(tuned) ? " " : "");
    text_add_strings(&flags, tuned, " ");
    text_add(&advice, "It was tuned as C with ");
    c_add_string(&advice, flags.bytes);
    text_add(&advice, ", and linked with -lm.");
    template_take(library->holes, "binaries", &binaries);
    template_take(library->holes, "functions", &functions);
    template_take(library->holes, "advice", &advice);
    if (json_is_true(json_object_get(listing->selection->source_facts, "has_variables")))
        template_add(library->holes, "variables", "yes");
}

static void add_stride_fields(Library *library, size_t index, const char *field) {
    const Tensor *tensor = &library->listing.spec->tensors[index];
    template_add(library->holes, "stride_fields", "    const int64_t *%s; /* %zu strides */\n",
                 field, tensor->shape.count + tensor->layout.is_split);
    template_add(library->holes, "take_tensors",
                 "    plan->given_strides[%zu] = strides ? strides->%s : NULL;\n", index, field);
    if (!layout_split_is_free(&tensor->layout))
        return;
    template_add(
        library->holes, "stride_fields",
        "    int64_t %s_split; /* the size of its second dimension; 0 for the whole first */\n",
        field);
    template_add(library->holes, "take_tensors",
                 "    plan->given_splits[%zu] = strides && strides->%s ? strides->%s_split : 0;\n",
                 index, field, field);
}

// The first tensor of its buffer.
static size_t buffer_number(const Spec *spec, size_t index) {
    size_t first = 0;
    while (first < index && !tensors_share_buffer(&spec->tensors[first], &spec->tensors[index]))
        first++;
    return first;
}

static bool add_type_field(Library *library, CFields *fields, size_t index, Error *error) {
    AUTO_FREE char *name = string_printf("%s_type", library->listing.spec->tensor_names[index]);
    Arena *arena = &library->listing.arena;
    if (!c_fields_add(fields, arena, arena_copy(arena, name, strlen(name)), C_STRING, error))
        return false;
    const char *field = fields->items[fields->count - 1].spelling;
    template_add(library->holes, "type_fields", "    const char *%s; /* such as \"f16\" */\n",
                 field);
    template_add(library->holes, "take_tensors", "    plan->given_types[%zu] = tensors->%s;\n",
                 index, field);
    return true;
}

static bool fill_tensors(Library *library, Error *error) {
    const Spec *spec = library->listing.spec;
    CFields fields = {0};
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Tensor *tensor = &spec->tensors[i];
        if (tensor_is_private(tensor) || tensor->is_answer ||
            (spec->sampling.rows && spec->sampling.row_list == i))
            continue;
        if (!c_fields_add(&fields, &library->listing.arena, tensor->name, C_INT, error))
            return false;
        const char *field = fields.items[fields.count - 1].spelling;
        template_add(library->holes, "tensor_fields", "    %svoid *%s;\n",
                     tensor->role == ROLE_INPUT ? "const " : "", field);
        template_add(library->holes, "take_tensors",
                     "    plan->tensors[%zu] = (void *)(uintptr_t)tensors->%s;\n", i, field);
        template_add(library->holes, "callers", "{%zu, %d, %zu}, ", i, tensor->role != ROLE_INPUT,
                     buffer_number(spec, i));
        if (type_is_tuned(&tensor->type) && !add_type_field(library, &fields, i, error))
            return false;
        if (tensor->layout.free_strides)
            add_stride_fields(library, i, field);
    }
    template_add(library->holes,
                 json_object_get(library->holes, "stride_fields") ? "free" : "fixed", "yes");
    template_add(library->holes, "views", "%s", views_source);
    return true;
}

// C has no empty arrays, so most have one spare element.
static void fill_counts(Library *library) {
    const Listing *listing = &library->listing;
    json_t *holes = library->holes, *initialiser;
    size_t values = 1, struct_bytes = 1, steps = 0, index;
    bool prepares = spec_has_role(listing->spec, ROLE_PREPARED);
    for (int phase = prepares ? PHASE_SETUP : PHASE_RUN; phase < PHASE_COUNT; phase++) {
        for (size_t i = 0; i < library->launches[phase].count; i++, steps++) {
            const Launch *launch = &library->launches[phase].items[i];
            values += launch->argument_count;
            for (size_t j = 0; j < launch->operand_count; j++)
                struct_bytes += launch->operands[j].is_struct ? launch->operands[j].bytes : 0;
        }
    }
    if (prepares)
        template_add(holes, "prepares", "yes");
    template_add(holes, "struct_bytes", "%zu", struct_bytes);
    template_add(holes, "constant_count", "%zu", json_array_size(library->linkage.constants) + 1);
    json_array_foreach (library->linkage.tables, index, initialiser)
        template_add(holes, "tables", "    %s,\n", json_string_value(initialiser));
    template_add(holes, "table_count", "%zu", json_array_size(library->linkage.tables) + 1);
    template_add(holes, "value_count", "%zu", values);
    template_add(holes, "step_count", "%zu", steps);
    template_add(holes, "map_count", "%zu", listing->spec->tensor_map_count + 1);
    template_add(holes, "tensor_count", "%zu", listing->spec->tensor_count);
    template_add(holes, "module_count", "%zu", json_array_size(library->binaries));
    template_add(holes, "function_count", "%zu", json_array_size(library->linkage.functions));
    template_add(holes, "row_count", "%zu", listing->row_count);
    if (listing->line_count > listing->row_count)
        template_add(holes, "defaults", "yes");
}

static bool write_files(Library *library, const char *stem, Files *files, Error *error) {
    Listing *listing = &library->listing;
    bool cuda = listing->spec->traits->library == LIBRARY_OF_CUBINS;
    if (!fill_tensors(library, error) || !fill_planners(library, error) ||
        (cuda && !fill_cuda(library, error)))
        return false;
    if (!cuda)
        fill_cpu(library);
    fill_counts(library);
    AUTO_FREE char *header_path = string_printf("%s.h", stem);
    AUTO_FREE char *source_path = string_printf("%s.c", stem);
    template_add(library->holes, cuda ? "cuda" : "cpu", "yes");
    template_add(library->holes, "header", "%s", basename(header_path));

    AUTO_TEXT Text declarations = {0};
    Text backend = {0};
    template_fill(&declarations, library_header_template, listing->prefix, library->holes);
    header_write(listing, declarations.bytes, files_add(files, header_path));
    template_fill(&backend, cuda ? library_cuda_template : library_cpu_template, listing->prefix,
                  library->holes);
    template_take(library->holes, "backend", &backend);
    template_fill(files_add(files, source_path), library_template, listing->prefix, library->holes);
    return true;
}

// The path without ".h" or ".c". The caller frees it.
static char *stem_of(const char *path, Error *error) {
    const char *name = basename(path), *dot = strrchr(name, '.');
    for (const char *next = name; *next; next++) {
        if ((unsigned char)*next < ' ' || strchr("\"'\\?", *next)) {
            error_set(error, ERROR_INPUT, "an #include cannot name \"%s\"; choose a plainer name",
                      name);
            return NULL;
        }
    }
    if (!*name || is_folder(path)) {
        error_set(error, ERROR_INPUT, "\"%s\" is a folder; name the library's .h or .c", path);
        return NULL;
    }
    bool has_suffix = dot && names_find(NAMES(".h", ".c"), dot) >= 0;
    return string_printf("%.*s", (int)(has_suffix ? (size_t)(dot - path) : strlen(path)), path);
}

static bool write_export(const Export *export, Files *files, Error *error) {
    const Spec *spec = export->selection->package->spec;
    if (!spec->traits->runs_kernels)
        return fail(error, ERROR_INPUT, "a recording has no code to make a library of");
    if (spec->traits->library == LIBRARY_NONE)
        return fail(error, ERROR_INPUT, "kernels in \"%s\" cannot be exported as a library",
                    spec->traits->name);
    if (!spec_is_native(spec))
        return fail(error, ERROR_INPUT,
                    "\"%s\" has host code, which launches it; export its table as %s, and pass "
                    "that code the configuration",
                    spec->name, spec->arrays ? "\"python\"" : "a header");
    AUTO_FREE char *stem = stem_of(export->path, error);
    if (!stem)
        return false;
    Library library = {.launches = spec->programs[PROGRAM_KERNEL].launches,
                       .binaries = json_array(),
                       .planners = json_array(),
                       .linkage = {json_array(), json_array(), json_array(), json_array()},
                       .holes =
                           json_pack("{ss ss}", "kernel", spec->name, "version", TILETUNE_VERSION)};
    bool written = listing_open(&library.listing, export->selection, export->prefix, true, error) &&
                   write_files(&library, stem, files, error);
    listing_close(&library.listing);
    json_decref(library.binaries);
    json_decref(library.planners);
    json_decref(library.linkage.functions);
    json_decref(library.linkage.needs);
    json_decref(library.linkage.constants);
    json_decref(library.linkage.tables);
    json_decref(library.holes);
    return written;
}

const ExportFormat library_format = {
    .description = "The header, and a source that launches the kernels",
    .write = write_export,
    .output = OUTPUT_SEVERAL_FILES,
    .suffix = "_tuned.h",
    .takes_prefix = true,
    .needs_binaries = true,
};
