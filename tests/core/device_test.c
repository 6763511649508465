#include "core/device/device.h"

#include "tests/support/harness.h"

TEST(a_text_that_is_too_long_is_cut_between_characters) {
    Device device = device_from_json(parse("{`name`: `GPU`, `arch`: `éééééééé`}"));
    assert_string_equal(device.arch, "ééééééé");
    assert_string_equal(json_text_at(keep_json(device_to_json(&device)), "name"), "GPU");
}

RUN_TESTS(T(a_text_that_is_too_long_is_cut_between_characters))
