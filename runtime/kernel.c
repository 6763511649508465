#include "runtime/kernel.h"

#include <stdlib.h>

#include "core/spec/types.h"
#include "export/formats.h"

Kernel *kernel_open(Selection *selection, Error *error) {
    Kernel *kernel = allocate(1, sizeof *kernel);
    kernel->selection = *selection;
    *selection = (Selection){0};
    kernel->spec = kernel->selection.package->spec;
    kernel->keys = json_names(json_array_get(kernel->spec->shapes, 0));
    kernel->key_count = json_object_size(json_array_get(kernel->spec->shapes, 0));
    if (listing_open(&kernel->listing, &kernel->selection, "", true, error))
        return kernel;
    listing_close(&kernel->listing);
    selection_free(&kernel->selection);
    free(kernel->keys);
    free(kernel);
    return NULL;
}

bool tensor_is_public(const Spec *spec, size_t index) {
    const Tensor *tensor = &spec->tensors[index];
    return !tensor_is_private(tensor) && !tensor->is_answer &&
           !(spec->sampling.rows && spec->sampling.row_list == index);
}

uint32_t keys_read_by(const Expr *tree) {
    if (!tree || !(tree->needs & NEEDS_SHAPE))
        return 0;
    uint32_t keys = tree->kind == EXPR_VARIABLE ? 1U << (tree->slot - SLOT_SHAPE) : 0;
    for (size_t i = 0; i < tree->operand_count; i++)
        keys |= keys_read_by(tree->operands[i]);
    return keys;
}

static json_t *describe_size(const Kernel *kernel, const Formula *size) {
    json_t *keys = json_array();
    uint32_t read = keys_read_by(size->tree);
    for (size_t i = 0; i < kernel->key_count; i++)
        if (read >> i & 1)
            json_array_append_new(keys, json_string(kernel->keys[i]));
    return json_pack("{ss so}", "text", size->text, "keys", keys);
}

static json_t *describe_tensors(const Kernel *kernel) {
    static const char *const roles[] = {
        [ROLE_INPUT] = "input", [ROLE_OUTPUT] = "output", [ROLE_INOUT] = "inout"};
    json_t *tensors = json_object();
    for (size_t i = 0; i < kernel->spec->tensor_count; i++) {
        const Tensor *tensor = &kernel->spec->tensors[i];
        if (!tensor_is_public(kernel->spec, i))
            continue;
        json_t *sizes = json_array();
        for (size_t j = 0; j < tensor->shape.count; j++)
            json_array_append_new(sizes, describe_size(kernel, &tensor->shape.items[j]));
        json_object_set_new(tensors, tensor->name,
                            json_pack("{ss so sb sb}", "role", roles[tensor->role], "sizes", sizes,
                                      "has_padding", tensor->written.count > 0, "type_is_tuned",
                                      type_is_tuned(&tensor->type)));
    }
    return tensors;
}

json_t *kernel_describe(const Kernel *kernel, Error *error) {
    const Spec *spec = kernel->spec;
    Files lookup = {0};
    json_t *description = NULL, *backward = json_object_get(spec->document, "backward");
    if (python_format.write(&(Export){&kernel->selection, .prefix = spec->name}, &lookup, error))
        description = json_pack(
            "{ss ss ss ss* sO* sO* so sO ss}", "name", spec->name, "description", spec->description,
            "device", spec->traits->python_device, "arrays", spec->arrays, "backward",
            json_is_object(backward) ? json_object_get(backward, "kernel") : backward, "saved",
            json_object_get(backward, "saved"), "tensors", describe_tensors(kernel),
            "example_shape", json_array_get(spec->shapes, 0), "lookup",
            text_string(&lookup.items->content));
    files_free(&lookup);
    return description;
}

void **kernel_resident(Kernel *kernel, const char *format, ...) {
    AUTO_TEXT Text name = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&name, format, arguments);
    va_end(arguments);
    for (Resident *resident = kernel->residents; resident; resident = resident->next)
        if (string_equal(resident->name, name.bytes))
            return &resident->value;
    Resident *resident = allocate(1, sizeof *resident);
    *resident = (Resident){text_take(&name), .next = kernel->residents};
    kernel->residents = resident;
    return &resident->value;
}
