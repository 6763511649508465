// The tuned table as a Python module. Expressions are printed from their trees, never copied.
#include <limits.h>

#include "core/base/embed.h"
#include "core/base/version.h"
#include "core/expr/builtins.h"
#include "export/c/setup_outputs.h"
#include "export/formats.h"
#include "export/table/manifest.h"
#include "export/text/template.h"

EMBED_TEXT(module_template, "export/templates/module.py.in");

// Derived names are written out wherever they are used. Python's parser limits the nesting.
enum { LONGEST_EXPRESSION = 256 << 10, DEEPEST_EXPRESSION = 150 };

typedef struct {
    const Spec *spec;
    const char **shape_keys;
    Text text;
} Printer;

static void print_string(Text *text, const char *string) {
    text_add(text, "b\"");
    for (const unsigned char *next = (const unsigned char *)string; *next; next++)
        text_printf(text, is_identifier_character((char)*next) ? "%c" : "\\x%02x", *next);
    text_add(text, "\".decode()");
}

static void print_constant(Text *text, Value value) {
    if (value.kind == VALUE_STRING && string_is_identifier(value.string)) {
        text_printf(text, "\"%s\"", value.string);
    } else if (value.kind == VALUE_STRING) {
        print_string(text, value.string);
    } else if (value.kind == VALUE_BOOL) {
        text_add(text, value.integer ? "True" : "False");
    } else if (value.kind == VALUE_NONE) {
        text_add(text, "None");
    } else if (value.kind == VALUE_LIST) {
        text_add(text, "[");
        for (size_t i = 0; i < value.count; i++) {
            text_add(text, i ? ", " : "");
            print_constant(text, value.items[i]);
        }
        text_add(text, "]");
    } else {
        text_add(text, value_as_real(value) < 0 ? "(" : "");
        text_add_value(text, value);
        text_add(text, value_as_real(value) < 0 ? ")" : "");
    }
}

static void print_variable(Printer *printer, size_t slot) {
    static const char *const limits[] = {"sm_count", "max_shared", "arch"};
    if (slot >= SLOT_SM_COUNT)
        text_printf(&printer->text, "device[\"%s\"]", limits[slot - SLOT_SM_COUNT]);
    else if (slot >= SLOT_SHAPE)
        text_printf(&printer->text, "shape[\"%s\"]", printer->shape_keys[slot - SLOT_SHAPE]);
    else
        text_printf(&printer->text, "config[\"%s\"]", printer->spec->parameters[slot].name);
}

static void print(Printer *printer, const Expr *expr, size_t loops);

// Each digit of the pattern stands for that operand, '*' for all, and '#' for the loop's variable.
static void print_as(Printer *printer, const char *pattern, const Expr *expr, size_t loops) {
    for (const char *next = pattern; *next; next++) {
        if (*next == '#') {
            text_printf(&printer->text, "item%zu", loops);
        } else if (*next == '*') {
            for (size_t i = 0; i < expr->operand_count; i++) {
                text_add(&printer->text, i ? ", " : "");
                print(printer, expr->operands[i], loops);
            }
        } else if (*next >= '0' && *next <= '2') {
            bool in_loop = expr->kind == EXPR_COMPREHENSION && *next != '1';
            print(printer, expr->operands[*next - '0'], loops + in_loop);
        } else {
            text_append(&printer->text, next, 1);
        }
    }
}

static void print_operation(Printer *printer, const Expr *expr, size_t loops) {
    if (expr->operation == OP_INDEX) {
        print_as(printer, "(0)[1]", expr, loops);
        return;
    }
    print_as(printer, "(0 ", expr, loops);
    text_add(&printer->text, operation_symbols[expr->operation]);
    print_as(printer, " 1)", expr, loops);
}

static void print_call(Printer *printer, const Expr *expr, size_t loops) {
    const char *name = expr->function->name;
    text_printf(&printer->text, "%s%s",
                names_find(NAMES("ceil", "floor", "log2", "sqrt"), name) >= 0 ? "math."
                : names_find(NAMES("ceil_div", "range"), name) >= 0           ? "_"
                                                                              : "",
                name);
    print_as(printer, "(*)", expr, loops);
}

static void print(Printer *printer, const Expr *expr, size_t loops) {
    if (printer->text.length > LONGEST_EXPRESSION)
        return;
    switch (expr->kind) {
    case EXPR_CONSTANT: print_constant(&printer->text, expr->constant); break;
    case EXPR_VARIABLE: print_variable(printer, expr->slot); break;
    case EXPR_LOOP_VARIABLE: print_as(printer, "#", expr, loops - 1 - expr->slot); break;
    case EXPR_LIST: print_as(printer, "[*]", expr, loops); break;
    case EXPR_COMPREHENSION:
        print_as(printer, expr->operand_count > 2 ? "[0 for # in 1 if 2]" : "[0 for # in 1]", expr,
                 loops);
        break;
    case EXPR_CONDITIONAL: print_as(printer, "(1 if 0 else 2)", expr, loops); break;
    case EXPR_AND: print_as(printer, "(0 and 1)", expr, loops); break;
    case EXPR_OR: print_as(printer, "(0 or 1)", expr, loops); break;
    case EXPR_NOT: print_as(printer, "(not 0)", expr, loops); break;
    case EXPR_OPERATION: print_operation(printer, expr, loops); break;
    case EXPR_CALL: print_call(printer, expr, loops); break;
    }
}

// An absent formula is true. One too large to print is a fault, as it is in a header.
static void add_formula(const Spec *spec, const Formula *formula, json_t *holes, const char *hole) {
    AUTO_FREE const char **shape_keys = json_names(json_array_get(spec->shapes, 0));
    Printer printer = {spec, .shape_keys = shape_keys};
    if (formula->tree)
        print(&printer, formula->tree, 0);
    bool too_large = formula->tree && (printer.text.length > LONGEST_EXPRESSION ||
                                       formula->tree->depth > DEEPEST_EXPRESSION);
    template_add(holes, hole, "%s",
                 too_large       ? "1 // 0"
                 : formula->tree ? printer.text.bytes
                                 : "True");
    text_free(&printer.text);
}

#define LAMBDA "lambda config, shape, device: "

static void add_lambda(const Spec *spec, const Formula *formula, json_t *holes, const char *hole) {
    template_add(holes, hole, "    " LAMBDA);
    add_formula(spec, formula, holes, hole);
    template_add(holes, hole, ",\n");
}

static void add_setup_inputs(const Spec *spec, const Launch *launch, json_t *holes) {
    AUTO_FREE const Formula **inputs = setup_inputs(spec, launch);
    template_add(holes, "setup_inputs", "    " LAMBDA "[");
    for (size_t i = 0; inputs[i]; i++) {
        template_add(holes, "setup_inputs", "%s", i ? ", " : "");
        add_formula(spec, inputs[i], holes, "setup_inputs");
    }
    template_add(holes, "setup_inputs", "],\n");
}

static void fill_formulas(const Spec *spec, json_t *holes) {
    const Launches *setup = &spec->programs[PROGRAM_KERNEL].launches[PHASE_SETUP];
    for (size_t i = 0; i < spec->constraint_count; i++)
        add_lambda(spec, &spec->constraints[i], holes, "constraints");
    for (size_t i = 0; spec_has_setup_outputs(spec) && i < setup->count; i++) {
        add_lambda(spec, &setup->items[i].when, holes, "setup");
        add_setup_inputs(spec, &setup->items[i], holes);
    }
    if (spec->approximate.tree)
        add_formula(spec, &spec->approximate, holes, "approximate");
    else
        template_add(holes, "approximate", "False");
    if (isnan(spec->max_error))
        add_formula(spec, &spec->shape_max_error, holes, "spec_budget");
    else
        template_add(holes, "spec_budget", "%.17g", spec->max_error);
    for (size_t i = 0; i < spec->tensor_count; i++) {
        const Tensor *tensor = &spec->tensors[i];
        if (tensor->role != ROLE_SETUP_OUTPUT)
            continue;
        template_add(holes, "table_shapes", "    \"%s\": " LAMBDA "[", tensor->name);
        for (size_t j = 0; j < tensor->shape.count; j++) {
            template_add(holes, "table_shapes", "%s", j ? ", " : "");
            add_formula(spec, &tensor->shape.items[j], holes, "table_shapes");
        }
        template_add(holes, "table_shapes", "],\n");
    }
}

static json_t *list_defaults(const Selection *selection) {
    const Spec *spec = selection->package->spec;
    json_t *defaults = json_array();
    for (size_t i = 0; spec->traits->runs_kernels && i < spec->variant_count; i++) {
        const Variant *variant = &spec->variants[i];
        json_array_append_new(
            defaults,
            json_pack("{si si sb sO so}", "lowest", variant->lowest, "highest", variant->highest,
                      "everywhere", !variant->lowest && variant->highest == INT_MAX, "config",
                      variant->default_config, "scaled_error",
                      json_number_or_null(selection_default_error(selection, variant).scaled)));
    }
    return defaults;
}

static void note_shared_limit(json_t *limits, const Device *device) {
    AUTO_FREE char *arch = string_printf("%d", device->capability);
    json_object_set_new(limits, arch, json_integer(device->max_shared));
}

static json_t *gather_facts(const Selection *selection) {
    const Spec *spec = selection->package->spec;
    json_t *exact = json_array(), *real = json_array(), *limits = json_object();
    AUTO_FREE const char **keys = json_names(json_array_get(spec->shapes, 0));
    for (size_t i = 0; keys[i]; i++) {
        if (spec_key_is_exact(spec, i))
            json_array_append_new(exact, json_string(keys[i]));
        if (selection_key_is_real(selection, keys[i]))
            json_array_append_new(real, json_string(keys[i]));
    }
    for (const char *const *arch = known_architectures; *arch; arch++) {
        Device typical;
        Error ignored;
        device_for_arch(*arch, &typical, &ignored);
        note_shared_limit(limits, &typical);
    }
    for (size_t i = 0; i < selection->entry_count; i++)
        note_shared_limit(limits, &selection->entries[i].target.device);
    return json_pack("{sb so so so so}", "scaled", isnan(spec->max_error), "exact_keys", exact,
                     "real_keys", real, "max_shared", limits, "defaults", list_defaults(selection));
}

static bool write_export(const Export *export, Files *files, Error *error) {
    (void)error;
    const Spec *spec = export->selection->package->spec;
    json_auto_t *holes = json_pack("{ss ss}", "kernel", spec->name, "version", TILETUNE_VERSION);
    json_auto_t *manifest = manifest_make(export->selection);
    json_auto_t *facts = gather_facts(export->selection);
    Text text = {0};
    manifest_add_safely(&text, manifest);
    template_take(holes, "manifest", &text);
    manifest_add_safely(&text, facts);
    template_take(holes, "facts", &text);
    fill_formulas(spec, holes);
    template_fill(files_add(files, export->path), module_template, export->prefix, holes);
    return true;
}

const ExportFormat python_format = {
    .description = "A module with the same lookup",
    .write = write_export,
    .suffix = "_tuned.py",
    .media_type = "text/x-python; charset=utf-8",
};
