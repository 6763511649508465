#include "core/device/random.h"
#include "tests/support/harness.h"

TEST(the_canonical_form_never_changes) {
    json_t *json = parse("{`b`: [0.1, 1e30, -2.5e-7, 3.0, -9223372036854775808, null], `a`: "
                         "`\\u0001\\u001f\\n/\\u00e9\\\\`, `B`: {}}");
    assert_string_equal(
        keep(json_to_canonical_line(json)),
        "{\"B\":{},\"a\":\"\\u0001\\u001F\\n/\xc3\xa9\\\\\",\"b\":[0.10000000000000001,1e30,"
        "-2.4999999999999999e-7,3.0,-9223372036854775808,null]}");
}

TEST(every_form_reads_back_the_same) {
    json_t *json = keep_json(json_object());
    for (Bits i = 0; i < 2000; i++) {
        Bits bits = random_bits(1, i);
        double real;
        memcpy(&real, &bits, sizeof real);
        char key[] = {(char)(1 + i % 127), (char)(1 + i / 127), '\0'};
        json_object_set_new(
            json, key,
            json_pack("[oIsb]", json_number_or_null(real), (json_int_t)bits, key, i % 2 == 0));
    }
    char *(*const forms[])(const json_t *) = {json_to_line, json_to_dense_line,
                                              json_to_storable_line, json_to_canonical_line};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        assert_true(json_equal(keep_json(json_loads(keep(forms[i](json)), 0, NULL)), json));
}

RUN_TESTS(T(the_canonical_form_never_changes), T(every_form_reads_back_the_same))
