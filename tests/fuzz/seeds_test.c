// A seed that the decoder refuses would leave the fuzzer outside the readers, and still passing.
#include "core/formats/shape_list.h"
#include "core/formats/spec_file.h"
#include "core/formats/tensor_file.h"
#include "core/package/descriptor.h"
#include "core/protocol/wire.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/shapes_model.h"
#include "tests/support/harness.h"

TEST(every_seed_decodes_and_its_parcel_unpacks) {
    json_t *names = keep_json(folder_list("tests/fuzz/seeds/messages"));
    size_t parcels = 0;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        const char *text = read_file(format("tests/fuzz/seeds/messages/%s", name));
        Input input = {text, strlen(text)}, frame = input_part(input, 0);
        MessageType type;
        Error error;
        json_t *body = keep_json(wire_decode(frame.bytes, frame.length, &type, &error));
        expect(body, "%s: %s", name, error.message);
        expect(type != MESSAGE_FOREIGN, "%s is of another protocol", name);
        if (!string_starts_with(name, "parcel"))
            continue;
        Package *package =
            descriptor_unpack(json_object_get(body, "parcel"), input_read_file, &input, &error);
        expect(package, "%s: %s", name, error.message);
        package_free(package);
        parcels++;
    }
    assert_true(parcels > 0);
}

static bool is_expression(const char *path, Error *error) {
    AUTO_ARENA Arena arena = {0};
    const Expr any = {.kind = EXPR_VARIABLE};
    const Binding names[] = {{"n", &any}, {"m", &any}, {"x", &any}, {"s", &any}};
    return expr_parse(&arena, read_file(path), names, COUNT_OF(names), error);
}

static bool is_spec(const char *path, Error *error) {
    Spec *spec = spec_load(path, spec_parse, error);
    bool read = spec;
    spec_free(spec);
    return read;
}

static bool is_tensor_file(const char *path, Error *error) {
    TensorFile file;
    bool read = tensor_file_open(&file, path, "q", error);
    tensor_file_close(&file);
    return read;
}

static bool is_shape_list(const char *path, Error *error) {
    AUTO_SHAPE_LIST ShapeList list = shape_list_make(parse(SHAPES_MODEL));
    return shape_list_load(&list, path, error);
}

TEST(every_seed_of_a_file_is_read) {
    static const struct {
        const char *target;
        bool (*read)(const char *path, Error *error);
    } kinds[] = {{"expressions", is_expression},
                 {"spec", is_spec},
                 {"tensors", is_tensor_file},
                 {"shapes", is_shape_list}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const char *folder = format("tests/fuzz/seeds/%s", kinds[i].target);
        AUTO_FREE const char **names = json_names(keep_json(folder_list(folder)));
        expect(*names, "%s is empty", folder);
        Error error;
        for (const char **name = names; *name; name++)
            expect(kinds[i].read(format("%s/%s", folder, *name), &error), "%s", error.message);
    }
}

RUN_TESTS(T(every_seed_of_a_file_is_read), T(every_seed_decodes_and_its_parcel_unpacks))
