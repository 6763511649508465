// A shape list's bytes, decoded and read. Its shapes have the model's kinds, and read back from
// JSON.
#include "core/formats/shape_list.h"
#include "core/formats/text_file.h"
#include "tests/fuzz/shapes_model.h"
#include "tests/fuzz/target.h"

static void require_like(const json_t *shape, json_t *model) {
    require(json_object_size(shape) == json_object_size(model), "a shape has the model's keys");
    const char *key;
    json_t *usual;
    json_object_foreach (model, key, usual) {
        const json_t *value = json_object_get(shape, key);
        require(json_is_number(value) == json_is_number(usual) &&
                    json_is_boolean(value) == json_is_boolean(usual) &&
                    !json_string_length(value) == !json_is_string(usual),
                "a value has the model's kind");
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
    json_auto_t *model = json_loads(SHAPES_MODEL, 0, NULL);
    AUTO_SHAPE_LIST ShapeList list = shape_list_make(model);
    AUTO_TEXT Text text = {0};
    text_append(&text, bytes, length);
    Error error;
    if (!text_decode("list", &text, &error) ||
        !shape_list_parse(&list, "list", text_string(&text), &error)) {
        require_refusal(&error);
        require(string_starts_with(error.message, "list:"), "a message starts with its place");
        return 0;
    }
    for (size_t i = 0; i < json_array_size(list.shapes); i++)
        require_like(json_array_get(list.shapes, i), model);
    AUTO_FREE char *written = json_to_line(list.shapes);
    AUTO_SHAPE_LIST ShapeList again = shape_list_make(model);
    require(shape_list_parse(&again, "list", written, &error) &&
                json_equal(list.shapes, again.shapes),
            "the shapes read back the same");
    return 0;
}
