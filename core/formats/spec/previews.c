// The pictures that a spec asks for. Each has names of its own, on top of the spec's.
#include <stdlib.h>

#include "core/formats/spec/reader.h"

enum { IN_A_CELL = MAY_USE_ALL | NEEDS_COLUMN, MOST_LEGEND_ITEMS = 256 };

static bool bind_name(Reader *reader, Node node, const char *spelling, Preview *preview) {
    PreviewName *name = &preview->names[preview->name_count];
    unsigned needs = name->formula.tree ? name->formula.tree->needs : 0;
    for (size_t i = 0; i < name->at.count; i++)
        needs |= name->at.items[i].tree->needs;
    name->varies_along_row = needs & NEEDS_COLUMN;
    return reader_bind_local(reader, node, spelling, SLOT_PREVIEW_NAMES + preview->name_count++,
                             needs & NEEDS_COLUMN);
}

static bool read_source(Reader *reader, Node node, PreviewName *name) {
    Node bits = node_member(node, "bits");
    int tensor;
    if (!node_choice(node_member(node, "tensor"), "tensor", reader->spec->tensor_names, &tensor))
        return false;
    name->tensor = (size_t)tensor;
    return !bits.json || node_bool(bits, &name->bits);
}

// Reads indices that leave from `fewest` to `fewest + 1` of the tensor's last dimensions.
static bool read_indices(Reader *reader, Node node, unsigned allowed, size_t fewest,
                         PreviewName *name) {
    const Tensor *tensor = &reader->spec->tensors[name->tensor];
    if (node.json && !(json_is_array(node.json) && !json_array_size(node.json)) &&
        !read_formulas(reader, node, allowed, MOST_DIMENSIONS, &name->at))
        return false;
    size_t rank = tensor->shape.count, taken = name->at.count + fewest;
    return taken == rank || taken + 1 == rank ||
           node_fail(node, "\"%s\" has %zu dimensions; the indices must leave %s of them",
                     tensor->name, rank, fewest ? "one or two" : "none or one");
}

static bool add_index(Reader *reader, Node node, const char *variable, Formulas *at) {
    json_auto_t *text = json_string(variable);
    node.json = text;
    return read_formula(reader, node, IN_A_CELL, &at->items[at->count++]);
}

// The preview's own tensor is the name `element`.
static bool read_element(Reader *reader, Node node, Preview *preview) {
    PreviewName *element = &preview->names[0];
    if (!read_source(reader, node, element) ||
        !read_indices(reader, node_member(node, "slice"), MAY_USE_ALL, 1, element))
        return false;
    preview->has_tensor = true;
    preview->tensor_has_rows =
        element->at.count + 2 == reader->spec->tensors[element->tensor].shape.count;
    return (!preview->tensor_has_rows || add_index(reader, node, "row", &element->at)) &&
           add_index(reader, node, "column", &element->at) &&
           bind_name(reader, node, "element", preview);
}

static bool read_names(Reader *reader, Node names, Preview *preview) {
    if (names.json && !node_is_object(names, NULL))
        return false;
    for (size_t i = 0; i < json_object_size(names.json); i++) {
        Node node = node_member_at(names, i);
        if (preview->name_count == MOST_PREVIEW_NAMES)
            return node_fail(node, "a preview may have at most %d names", MOST_PREVIEW_NAMES);
        PreviewName *name = &preview->names[preview->name_count];
        bool read = json_is_object(node.json)
                        ? node_is_object(node, NAMES("tensor", "at", "bits")) &&
                              read_source(reader, node, name) &&
                              read_indices(reader, node_member(node, "at"), IN_A_CELL, 0, name)
                        : read_formula(reader, node, IN_A_CELL, &name->formula);
        if (!read || !bind_name(reader, node, node.key, preview))
            return false;
    }
    return true;
}

static bool read_label(Node preview, const char *key, const char *standard, const char **label) {
    Node node = node_member(preview, key);
    *label = standard;
    return !node.json || node_string(node, label);
}

static bool read_labels(Node node, Preview *preview) {
    Node legend = node_member(node, "legend");
    preview->legend_count = json_array_size(legend.json);
    if (preview->legend_count > MOST_LEGEND_ITEMS)
        return node_fail(legend, "there may be at most %d items", MOST_LEGEND_ITEMS);
    return read_label(node, "title", node.key, &preview->title) &&
           read_label(node, "row_label", "row", &preview->row_label) &&
           read_label(node, "column_label", "column", &preview->column_label) &&
           node_strings(legend, &preview->legend);
}

static bool read_preview(Reader *reader, Node node, Preview *preview) {
    preview->name = node.key;
    preview->place = node_place(node);
    if (!node_is_object(node, NAMES("title", "when", "tensor", "slice", "bits", "rows", "columns",
                                    "names", "value", "legend", "row_label", "column_label")) ||
        !read_labels(node, preview))
        return false;
    bool has_tensor = node_member(node, "tensor").json;
    for (const char *const *key = has_tensor ? NAMES(NULL) : NAMES("slice", "bits"); *key; key++)
        if (node_member(node, *key).json)
            return node_fail(node_member(node, *key), "needs \"tensor\" beside it");
    for (const char *const *key = has_tensor ? NAMES(NULL) : NAMES("rows", "columns", "value");
         *key; key++)
        if (!node_member(node, *key).json)
            return node_fail(node,
                             "needs either \"tensor\", or \"rows\", \"columns\" and \"value\"");
    return read_optional_formula(reader, node_member(node, "when"), MAY_USE_ALL, &preview->when) &&
           read_optional_formula(reader, node_member(node, "rows"), MAY_USE_ALL, &preview->rows) &&
           read_optional_formula(reader, node_member(node, "columns"), MAY_USE_ALL,
                                 &preview->columns) &&
           reader_bind_local(reader, node, "row", SLOT_ROW, 0) &&
           reader_bind_local(reader, node, "column", SLOT_COLUMN, NEEDS_COLUMN) &&
           (!has_tensor || read_element(reader, node, preview)) &&
           read_names(reader, node_member(node, "names"), preview) &&
           read_optional_formula(reader, node_member(node, "value"), IN_A_CELL, &preview->value);
}

bool read_previews(Reader *reader, Node root) {
    Spec *spec = reader->spec;
    Node previews = node_member(root, "previews");
    if (previews.json && !node_is_object(previews, NULL))
        return false;
    spec->preview_count = json_object_size(previews.json);
    if (spec->preview_count > MOST_PREVIEWS)
        return node_fail(previews, "there may be at most %d", MOST_PREVIEWS);
    READER_ARRAY(reader, spec->previews, spec->preview_count);
    bool read = true;
    for (size_t i = 0; read && i < spec->preview_count; i++) {
        Reader own = reader_fork(reader);
        read = read_preview(&own, node_member_at(previews, i), &spec->previews[i]);
        free(own.bindings);
    }
    return read;
}
