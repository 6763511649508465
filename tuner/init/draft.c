#include "tuner/init/draft.h"

#include "core/formats/spec/gaps.h"
#include "core/spec/spec.h"
#include "tuner/init/draft_parts.h"
#include "tuner/init/read_unit.h"

json_t *gap(const char *format, ...) {
    AUTO_TEXT Text text = {0};
    text_add(&text, GAP_MARK);
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    return json_printable(text.bytes);
}

static bool is_candidate(const Unit *unit, const Global *global) {
    if (!global->body || global->name->in_library)
        return false;
    return unit->options->is_cuda ? global->is_kernel : !token_is(global->name, "main");
}

// Helpers and reference kernels are chosen only if named, or if there is no other function.
static bool is_likely(const Global *function) {
    const char *name = function->name->text;
    return !(function->is_static && !function->is_kernel) && !strcasestr(name, "reference") &&
           !strcasestr(name, "naive");
}

static const Global *choose_function(const Unit *unit, const char *wanted, Error *error) {
    json_auto_t *names = json_array();
    const Global *last = NULL, *likely = NULL;
    size_t likely_count = 0;
    for (size_t i = 0; i < unit->global_count; i++) {
        const Global *global = &unit->globals[i];
        if (!is_candidate(unit, global))
            continue;
        if (wanted && (token_is(global->name, wanted) || string_equal(global->qualified, wanted)))
            return global;
        json_array_intern(names, json_printable(global->qualified));
        last = global;
        likely = is_likely(global) ? global : likely;
        likely_count += is_likely(global);
    }
    if (!wanted && (likely_count == 1 || json_array_size(names) == 1))
        return likely ? likely : last;
    AUTO_FREE const char **known = json_names(names);
    AUTO_TEXT Text list = {0};
    text_add_strings(&list, names, ", ");
    if (!last)
        error_set(error, ERROR_INPUT, "it defines no %s",
                  unit->options->is_cuda ? "__global__ function" : "function to tune");
    else if (wanted)
        error_unknown_choice(error, "function", wanted, known);
    else
        error_set(error, ERROR_INPUT, "choose one of these with --function: %s", list.bytes);
    error_prefix(error, "%s", unit->options->path);
    return NULL;
}

// Reads the source as #if would with these values, and finds the function in it.
static const Global *read_function(Unit *unit, const SourceOptions *options, const json_t *assumed,
                                   const char *wanted, Error *error) {
    const Global *function =
        unit_read(unit, options, assumed, error) ? choose_function(unit, wanted, error) : NULL;
    if (function)
        unit_mark_use(unit, function);
    return function;
}

// An #if hides the macros of the branch that it does not take, so this reads the other one too.
static void draft_hidden_macros(SpecDraft *draft) {
    json_auto_t *assumed = json_object();
    for (size_t i = 0; i < draft->unit->macro_count; i++) {
        const Macro *macro = draft->unit->macros[i];
        if (macro->is_tested && json_object_get(draft->parameters, macro->name))
            json_object_set_new(assumed, macro->name,
                                json_integer(!json_integer_at(draft->default_config, macro->name)));
    }
    AUTO_UNIT Unit other = {0};
    Error ignored;
    if (json_object_size(assumed) &&
        read_function(&other, draft->unit->options, assumed, draft->function->qualified, &ignored))
        draft_macros(draft, &other);
}

static json_t *draft_flags(const SourceOptions *options) {
    json_t *flags = NULL, *value;
    const char *name;
    json_object_foreach ((json_t *)options->defines, name, value) {
        flags = flags ? flags : json_array();
        json_array_append_new(flags, json_sprintf("-D%s=%s", name, json_string_value(value)));
    }
    return flags;
}

static json_t *draft_include_dirs(const SpecDraft *draft) {
    json_auto_t *folders = json_array();
    for (const char *const *folder = draft->unit->options->include_dirs; *folder; folder++)
        json_array_append_new(folders, json_printable(*folder));
    if (draft->lost_file)
        json_array_append_new(folders, gap("the folder of %s", draft->lost_file));
    return json_array_size(folders) ? json_incref(folders) : NULL;
}

// Roughly what a long sum loses in a result's type when its order changes.
static double usual_error(const json_t *tensor) {
    const char *type = json_text_at(tensor, "type");
    if (string_equal(json_text_at(tensor, "role"), "input") ||
        word_among(type, "i8 i16 i32 i64 u8 u16 u32 u64"))
        return 0;
    return word_among(type, "f64")             ? 1e-10
           : word_among(type, "f16 bf16")      ? 1e-2
           : word_among(type, "f8e4m3 f8e5m2") ? 1e-1
                                               : 1e-4;
}

// The error budget of the narrowest output. Each wider output gets its own.
static double draft_max_error(json_t *tensors) {
    double largest = 0;
    const char *name;
    json_t *tensor;
    json_object_foreach (tensors, name, tensor)
        largest = fmax(largest, usual_error(tensor));
    json_object_foreach (tensors, name, tensor)
        if (usual_error(tensor) > 0 && usual_error(tensor) < largest)
            json_object_set_new(tensor, "max_error", json_real(usual_error(tensor)));
    return largest;
}

static bool draft_parts(SpecDraft *draft, Error *error) {
    Unit *unit = draft->unit;
    bool is_cuda = unit->options->is_cuda;
    json_object_set_new(draft->launch, "function", json_printable(draft->function->qualified));
    unit->parameters = draft->parameters;
    draft->host = host_launch_read(unit, draft->function);
    mark_sizes(draft);
    draft_macros(draft, unit);
    draft_hidden_macros(draft);
    if (!draft_fixed_constants(draft, error))
        return false;
    draft_template(draft);
    draft_block_parameters(draft);
    confirm_with_compilers(draft);
    draft_arguments(draft);
    finish_template(draft);
    draft_constraints(draft);
    if (is_cuda)
        draft_geometry(draft);
    if (draft->needs_nvcc)
        json_add_note(unit->remarks, "NVRTC would refuse this source, so nvcc will compile it.");
    return true;
}

static bool has_atomics(const Unit *unit) {
    for (const Token *token = unit->tokens; token->kind != TOKEN_END; token++)
        if ((token->is_live || (!token->is_dead && !token->in_library)) &&
            token_is(token, "atomicAdd... atomicSub..."))
            return true;
    return false;
}

static json_t *assemble(SpecDraft *draft) {
    const Unit *unit = draft->unit;
    bool is_kernel_tuners =
        unit->options->is_cuda && (json_object_get(draft->parameters, "block_size_x") ||
                                   json_object_get(unit->macro_numbers, "kernel_tuner"));
    return json_pack("{si so ss so ss* so* so* so* s[O] sO sO* sO sO s[O] ss sf so*}", "format",
                     SPEC_FORMAT, "name", json_printable(draft->function->name->text), "language",
                     unit->options->is_cuda ? "cuda" : "c", "source",
                     json_printable(unit->options->path), "build",
                     draft->needs_nvcc ? toolchain_names[TOOLCHAIN_CUBIN] : NULL, "flags",
                     draft_flags(unit->options), "include_dirs", draft_include_dirs(draft),
                     "kernel_tuner_macros", is_kernel_tuners ? json_true() : NULL, "shapes",
                     draft->shape, "parameters", draft->parameters, "constraints",
                     json_array_size(draft->constraints) ? draft->constraints : NULL, "default",
                     draft->default_config, "tensors", draft->tensors, "launches", draft->launch,
                     "reference", "default", "max_error", draft_max_error(draft->tensors),
                     "unordered_sums", has_atomics(unit) ? json_true() : NULL);
}

json_t *spec_draft(const SourceOptions *options, const char *function, json_t *remarks,
                   Error *error) {
    AUTO_UNIT Unit unit = {0};
    const Global *chosen = read_function(&unit, options, NULL, function, error);
    json_auto_t *assumed = first_compared_values(&unit);
    if (json_object_size(assumed)) { // without a value, such a macro may leave no code at all
        unit_free(&unit);
        chosen = read_function(&unit, options, assumed, function, error);
    }
    if (!chosen)
        return NULL;
    Global kept = *chosen; // reading a body's declarations can move the globals
    json_auto_t *parts = json_pack("[{}{}{}{}{}[]]");
    SpecDraft draft = {&unit,
                       &kept,
                       .shape = json_array_get(parts, 0),
                       .parameters = json_array_get(parts, 1),
                       .default_config = json_array_get(parts, 2),
                       .tensors = json_array_get(parts, 3),
                       .launch = json_array_get(parts, 4),
                       .constraints = json_array_get(parts, 5)};
    json_t *spec = draft_parts(&draft, error) ? assemble(&draft) : NULL;
    text_free(&draft.instance);
    json_array_extend(remarks, unit.remarks);
    return spec;
}
