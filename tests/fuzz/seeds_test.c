// A seed that the decoder refuses would leave the fuzzer outside the readers, and still passing.
#include "core/parcel.h"
#include "core/wire.h"
#include "tests/fuzz/input.h"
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
            parcel_unpack(json_object_get(body, "parcel"), input_read_file, &input, &error);
        expect(package, "%s: %s", name, error.message);
        package_free(package);
        parcels++;
    }
    assert_true(parcels > 0);
}

RUN_TESTS(T(every_seed_decodes_and_its_parcel_unpacks))
