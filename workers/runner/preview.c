#include "workers/runner/preview.h"

#include <stdlib.h>

#include "core/base/base64.h"
#include "core/base/json.h"

// When a picture is scaled down, each cell uses at most this many samples along each axis.
enum { MOST_SAMPLES_A_SIDE = 4, WINDOW_BYTES = 32 << 10, LONGEST_LINE = 1 << 16 };

// The part of a tensor that was last copied to the host. A large tensor is never copied whole.
typedef struct {
    char *bytes;
    size_t start;
} Window;

typedef struct {
    int64_t source, cells, samples; // along one side
} Side;

typedef struct {
    const TensorSource *source;
    const Preview *preview;
    Variables variables;
    Window windows[MOST_PREVIEW_NAMES];
    Side rows, columns;
    double *cells;
    int *counts; // of each cell's samples
    Error *error;
} Drawing;

static const TensorPlan *tensor_of(const Drawing *drawing, size_t name) {
    return &drawing->source->plan->tensors[drawing->preview->names[name].tensor];
}

static int64_t items_in_element(const Drawing *drawing, size_t name) {
    return drawing->preview->names[name].bits ? 8 * type_size(tensor_of(drawing, name)->type) : 1;
}

// With `bits`, the last dimension counts bits.
static int64_t size_along(const Drawing *drawing, size_t name, size_t dimension) {
    const Extent *shape = &tensor_of(drawing, name)->shape;
    return shape->sizes[dimension] *
           (dimension + 1 == shape->rank ? items_in_element(drawing, name) : 1);
}

static bool read_item(Drawing *drawing, size_t name, int64_t item, Value *value) {
    const PreviewName *read = &drawing->preview->names[name];
    const TensorPlan *tensor = tensor_of(drawing, name);
    Window *window = &drawing->windows[name];
    size_t size = (size_t)type_size(tensor->type);
    size_t offset = (size_t)(item / items_in_element(drawing, name)) * size;
    size_t start = offset - offset % WINDOW_BYTES, left = tensor->bytes - start;
    if (!window->bytes || window->start != start) {
        *window = (Window){reallocate(window->bytes, WINDOW_BYTES, 1), start};
        if (!drawing->source->copy(window->bytes,
                                   (char *)drawing->source->addresses[read->tensor] + start,
                                   left < WINDOW_BYTES ? left : WINDOW_BYTES, drawing->error))
            return false;
    }
    const char *element = (const char *)window->bytes + (offset - start);
    Bits bits = element_bits(element, type_of_part(tensor->type), 0);
    double number = element_load(element, tensor->type, 0);
    if (type_is_complex(tensor->type))
        number = hypot(number, element_load_imaginary(element, tensor->type, 0));
    if (read->bits)
        *value = value_integer((int64_t)(bits >> item % items_in_element(drawing, name) % 64 & 1));
    else if (type_is_float(tensor->type))
        *value = value_real(isfinite(number) ? number : 0);
    else
        *value = value_integer(size == 8 ? (int64_t)bits : (int64_t)number);
    return true;
}

static bool evaluate_name(Drawing *drawing, size_t name, Arena *arena) {
    const PreviewName *read = &drawing->preview->names[name];
    Value *value = &drawing->variables.slots[SLOT_PREVIEW_NAMES + name];
    if (read->formula.tree)
        return formula_evaluate(&read->formula, &drawing->variables, arena, value, drawing->error);
    int64_t item = 0;
    for (size_t i = 0; i < read->at.count; i++) {
        int64_t size = size_along(drawing, name, i), index;
        if (!formula_integer(&read->at.items[i], &drawing->variables, 0, size - 1, &index,
                             drawing->error))
            return false;
        item = item * size + index;
    }
    if (read->at.count == tensor_of(drawing, name)->shape.rank)
        return read_item(drawing, name, item, value);
    int64_t length = size_along(drawing, name, read->at.count);
    if (length > LONGEST_LINE)
        return fail(drawing->error, ERROR_INPUT, "%s: a name would be a list of over %d items",
                    drawing->preview->place, LONGEST_LINE);
    Value *items = arena_allocate(arena, (size_t)length, sizeof *items);
    *value = (Value){VALUE_LIST, .items = items, .count = (size_t)length};
    for (int64_t i = 0; i < length; i++)
        if (!read_item(drawing, name, item * length + i, &items[i]))
            return false;
    return true;
}

static bool evaluate_names(Drawing *drawing, bool along_row, Arena *arena) {
    for (size_t i = 0; i < drawing->preview->name_count; i++)
        if (drawing->preview->names[i].varies_along_row == along_row &&
            !evaluate_name(drawing, i, arena))
            return false;
    return true;
}

// With a legend, a cell shows its highest sample, so that a thin line survives scaling down.
static bool take_sample(Drawing *drawing, size_t cell) {
    const Preview *preview = drawing->preview;
    AUTO_ARENA Arena arena = {0};
    double value = 0;
    if (!evaluate_names(drawing, true, &arena) ||
        (preview->value.tree &&
         !formula_number(&preview->value, &drawing->variables, &value, drawing->error)))
        return false;
    if (!preview->value.tree)
        value = value_as_real(drawing->variables.slots[SLOT_PREVIEW_NAMES]);
    if (preview->legend_count &&
        (value != floor(value) || value < 0 || value >= (double)preview->legend_count))
        return fail(drawing->error, ERROR_INPUT, "%s: the legend has no item for the value %g",
                    preview->place, value);
    double *shown = &drawing->cells[cell], count = ++drawing->counts[cell];
    *shown = preview->legend_count ? fmax(*shown, value) : *shown - *shown / count + value / count;
    return true;
}

// Sets the variable in `slot` to the sample's place in the source, and returns its cell.
static int64_t go_to_sample(Drawing *drawing, const Side *side, size_t slot, int64_t sample) {
    drawing->variables.slots[slot] = value_integer(sample * side->source / side->samples);
    return sample * side->cells / side->samples;
}

static bool sample_row(Drawing *drawing, int64_t sample) {
    AUTO_ARENA Arena arena = {0};
    int64_t row = go_to_sample(drawing, &drawing->rows, SLOT_ROW, sample);
    bool drawn = evaluate_names(drawing, false, &arena);
    for (int64_t i = 0; drawn && i < drawing->columns.samples; i++)
        drawn = take_sample(drawing,
                            (size_t)(row * drawing->columns.cells +
                                     go_to_sample(drawing, &drawing->columns, SLOT_COLUMN, i)));
    return drawn;
}

static bool measure_side(Drawing *drawing, const Formula *formula, int64_t size, Side *side) {
    if (formula->tree &&
        !formula_integer(formula, &drawing->variables, 1, INT64_C(1) << 50, &size, drawing->error))
        return false;
    int64_t most_samples = (int64_t)MOST_SAMPLES_A_SIDE * LONGEST_PREVIEW_SIDE;
    *side = (Side){size, size < LONGEST_PREVIEW_SIDE ? size : LONGEST_PREVIEW_SIDE,
                   size < most_samples ? size : most_samples};
    return true;
}

static bool measure(Drawing *drawing) {
    const Preview *preview = drawing->preview;
    for (size_t i = 0; i < preview->name_count; i++)
        if (!preview->names[i].formula.tree && !tensor_of(drawing, i)->bytes)
            return fail(drawing->error, ERROR_INPUT, "%s: no launch takes the tensor \"%s\"",
                        preview->place,
                        drawing->source->plan->spec->tensor_names[preview->names[i].tensor]);
    size_t rank = preview->has_tensor ? tensor_of(drawing, 0)->shape.rank : 0;
    return measure_side(drawing, &preview->rows,
                        preview->tensor_has_rows ? size_along(drawing, 0, rank - 2) : 1,
                        &drawing->rows) &&
           measure_side(drawing, &preview->columns, rank ? size_along(drawing, 0, rank - 1) : 1,
                        &drawing->columns);
}

static json_t *drawing_to_json(const Drawing *drawing) {
    const Preview *preview = drawing->preview;
    size_t count = (size_t)(drawing->rows.cells * drawing->columns.cells);
    json_t *legend = preview->legend_count ? json_array() : NULL;
    for (size_t i = 0; i < preview->legend_count; i++)
        json_array_append_new(legend, json_string(preview->legend[i]));
    double low = legend ? 0 : INFINITY;
    double high = legend ? (double)preview->legend_count - 1 : -INFINITY;
    for (size_t i = 0; i < count; i++) {
        low = fmin(low, drawing->cells[i]);
        high = fmax(high, drawing->cells[i]);
    }
    AUTO_TEXT Text cells = {0};
    for (size_t i = 0; i < count; i++) {
        // The values are halved first, since the difference of two f64 values can overflow.
        double share = high > low ? (drawing->cells[i] / 2 - low / 2) / (high / 2 - low / 2) : 0;
        unsigned char byte = (unsigned char)lround(legend ? drawing->cells[i] : 255 * share);
        text_append(&cells, &byte, 1);
    }
    return json_pack(
        "{ss ss sI sI ss ss sI sI so? so so so}", "name", preview->name, "title", preview->title,
        "rows", (json_int_t)drawing->rows.cells, "columns", (json_int_t)drawing->columns.cells,
        "row_label", preview->row_label, "column_label", preview->column_label, "source_rows",
        (json_int_t)drawing->rows.source, "source_columns", (json_int_t)drawing->columns.source,
        "legend", legend, "low", json_number_or_null(low), "high", json_number_or_null(high),
        "cells", base64_encode(&cells));
}

static json_t *draw(Drawing *drawing) {
    if (!measure(drawing))
        return NULL;
    size_t count = (size_t)(drawing->rows.cells * drawing->columns.cells);
    AUTO_FREE double *cells = drawing->cells = allocate(count, sizeof *cells);
    AUTO_FREE int *counts = drawing->counts = allocate(count, sizeof *counts);
    bool drawn = true;
    for (int64_t i = 0; drawn && i < drawing->rows.samples; i++)
        drawn = sample_row(drawing, i);
    for (size_t i = 0; i < MOST_PREVIEW_NAMES; i++)
        free(drawing->windows[i].bytes);
    return drawn ? drawing_to_json(drawing) : NULL;
}

json_t *previews_draw(const TensorSource *source, const Variables *variables, Error *error) {
    const Spec *spec = source->plan->spec;
    json_auto_t *pictures = json_array();
    for (size_t i = 0; i < spec->preview_count; i++) {
        const Preview *preview = &spec->previews[i];
        Drawing drawing = {source, preview, *variables, .error = error};
        bool wanted = true;
        if ((preview->when.tree && !formula_truth(&preview->when, variables, &wanted, error)) ||
            (wanted && json_array_append_new(pictures, draw(&drawing)) != 0))
            return NULL;
    }
    return json_incref(pictures);
}
