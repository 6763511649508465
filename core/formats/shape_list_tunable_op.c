// The matrix products that PyTorch's TunableOp records, tuned or not. Each row begins as
//
//     GemmAndBiasTunableOp_BFloat16_TN,tn_4096_16_1024_ld_1024_1024_4096
//
// BLAS has column-major matrices, so PyTorch's m × n result is recorded as n × m.
#include <stdlib.h>
#include <string.h>

#include "core/formats/csv_reader.h"
#include "core/formats/shape_list.h"
#include "core/spec/variables.h"

#define OPERATION_END "TunableOp_"

enum { LAST_FIRST_LINE = 100 };

typedef struct {
    ShapeList *list;
    const char *m, *n, *k, *dtype, *bias, *batch; // the spec's keys; the last three may be NULL
    json_t *set_aside;                            // a cause → the lines that have it
    size_t other_layouts;
} Products;

// Any title or comment comes before.
bool is_tunable_op_file(const char *text) {
    for (int line = 0; *text && line < LAST_FIRST_LINE; line++) {
        text += strspn(text, " \t\"");
        size_t length = strcspn(text, "_\n") + 1;
        if (length > strlen(OPERATION_END) && !memchr(text, ' ', length - 1) &&
            string_starts_with(text + length - strlen(OPERATION_END), OPERATION_END) &&
            !memchr(text, ',', length))
            return true;
        text += strcspn(text, "\n");
        text += *text == '\n';
    }
    return false;
}

// Reads "_123". Gives 0 if there is no such size.
static json_int_t read_size(const char **next) {
    size_t digits = **next == '_' ? strspn(*next + 1, "0123456789") : 0;
    json_int_t size = digits && digits < 19 ? strtoll(*next + 1, NULL, 10) : 0;
    *next += digits ? digits + 1 : 0;
    return size;
}

// PyTorch's name for the type of the first factor, with which `types` begins. NULL if it is
// unknown.
static const char *input_type(const char *types) {
    static const char *const names[][2] = {
        {"BFloat16_", "torch.bfloat16"},      {"Half_", "torch.float16"},
        {"float_", "torch.float32"},          {"tf32_", "torch.float32"},
        {"double_", "torch.float64"},         {"Float8_e4m3fn_", "torch.float8_e4m3fn"},
        {"Float8_e5m2_", "torch.float8_e5m2"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (string_starts_with(types, names[i][0]))
            return names[i][1];
    return NULL;
}

static bool set_number(const Products *products, json_t *given, const char *key, json_int_t value) {
    return !key || shape_list_set(products->list, given, key, json_integer(value));
}

// Returns why the row cannot be a shape, or NULL.
static const char *read_product(const Products *products, const CsvRow *row, json_t *given) {
    const char *types = strstr(row->cells[0], OPERATION_END);
    const char *sizes = row->count > 1 ? row->cells[1] : "", *next = sizes + strspn(sizes, "tnc");
    json_int_t n = read_size(&next), m = read_size(&next), k = read_size(&next), batch = 1;
    if (string_starts_with(next, "_B_")) {
        next += strlen("_B");
        batch = read_size(&next);
    }
    if (!types || !m || !n || !k || !batch || (*next && *next != '_'))
        return "not a product with three sizes";
    if (batch > 1 && !products->batch)
        return "batched, and the kernel has no key \"batch\"";
    const char *type = input_type(types + strlen(OPERATION_END));
    if (products->dtype &&
        !shape_list_set(products->list, given, products->dtype, json_string(type)))
        return "of a type that the kernel cannot name";
    bool has_bias = string_starts_with(row->cells[0], "GemmAndBias") ||
                    (strstr(next, "_bias_") && !strstr(next, "_bias_None"));
    return set_number(products, given, products->m, m) &&
                   set_number(products, given, products->n, n) &&
                   set_number(products, given, products->k, k) &&
                   set_number(products, given, products->batch, batch) &&
                   set_number(products, given, products->bias, has_bias)
               ? NULL
               : "numbers, where the kernel's keys are not";
}

// A constraint on the shape alone that it breaks, or NULL. A program calls many products that the
// kernel is not for.
static const Formula *broken_constraint(const ShapeList *list, json_t *given) {
    const Spec *spec = list->spec;
    shape_list_rename_types(list, given);
    json_auto_t *shape = json_copy((json_t *)list->defaults);
    json_object_update(shape, given);
    for (size_t i = 0; spec && i < spec->constraint_count; i++) {
        const Formula *constraint = &spec->constraints[i];
        if (constraint->tree->parameters || constraint->tree->needs != NEEDS_SHAPE)
            continue;
        Variables variables = variables_make(spec, NULL, shape, NULL);
        bool holds;
        Error later; // reported when the shape is used
        if (formula_truth(constraint, &variables, &holds, &later) && !holds)
            return constraint;
    }
    return NULL;
}

static bool read_row(Products *products, const char *name, const CsvRow *row, Error *error) {
    json_auto_t *given = json_object();
    const char *fault = read_product(products, row, given);
    const Formula *broken = fault ? NULL : broken_constraint(products->list, given);
    if (fault || broken) {
        AUTO_FREE char *cause =
            fault ? string_copy(fault) : string_printf("ruled out by \"%s\"", broken->text);
        json_array_append_new(json_member_made(products->set_aside, cause, json_array),
                              json_integer(row->line));
        return true;
    }
    products->other_layouts += !string_starts_with(row->cells[1], "tn");
    AUTO_FREE char *place = string_printf("%s:%d", name, row->line);
    // TunableOp records a product once, however often it is called.
    return shape_list_add(products->list, given, UNCOUNTED, place, error);
}

static void note_omissions(const Products *products, const char *name, json_t *notes) {
    const char *cause;
    json_t *lines;
    json_object_foreach (products->set_aside, cause, lines)
        json_add_note(notes, "%s:%lld: set aside, %zu row%s in all: %s", name,
                      json_integer_value(json_array_get(lines, 0)), json_array_size(lines),
                      plural(json_array_size(lines)), cause);
    if (products->other_layouts)
        json_add_note(notes,
                      "%s: only the sizes are taken of the %zu row%s whose layout is not a linear "
                      "layer's, TN",
                      name, products->other_layouts, plural(products->other_layouts));
}

bool shape_list_parse_tunable_op(ShapeList *list, const char *name, const char *text,
                                 Error *error) {
    json_auto_t *set_aside = json_object(), *notes = json_array();
    Products products = {list,
                         shape_list_key(list, "m"),
                         shape_list_key(list, "n"),
                         shape_list_key(list, "k"),
                         shape_list_key(list, "dtype"),
                         shape_list_key(list, "bias"),
                         shape_list_key(list, "batch"),
                         .set_aside = set_aside};
    if (!products.m || !products.n || !products.k)
        return fail(error, ERROR_INPUT,
                    "%s: TunableOp's rows are for a kernel with the shape keys m, n and k", name);
    const char *first = strstr(text, OPERATION_END);
    first += strcspn(first, ",;\t|\n");
    CsvReader reader = {text, 1, *(*first && *first != '\n' ? first : ",")};
    AUTO_CSV_ROW CsvRow row = {0};
    size_t before = list->row_count;
    while (*reader.next) {
        if (!csv_read_row(&reader, &row, error))
            return fail_within(error, "%s:%d", name, row.line);
        if (row.count && !string_equal(row.cells[0], "Validator") &&
            !read_row(&products, name, &row, error))
            return false;
    }
    note_omissions(&products, name, notes);
    json_array_extend(list->notes, notes);
    return list->row_count > before || !json_array_size(notes) ||
           fail(error, ERROR_INPUT, "%s; no row is left",
                json_string_value(json_array_get(notes, 0)));
}
