#include "tests/support/gpu_kernels.h"

#include "tests/support/specs.h"

bool is_hopper(void) {
    static const char *compiled;
    compiled = compiled ? compiled : succeed("compile", "attention", "--program", "reference").out;
    return strstr(compiled, "sm_90a");
}

void need_hopper(void) {
    if (!is_hopper())
        skip_test("the GPU is not a Hopper");
}

const char *built_in_where(const char *name, const char *constraints, const char *settings,
                           const char *changes) {
    const char *folder = format("kernels/%s", name);
    json_t *spec = spec_json_in(folder);
    json_object_set(spec, "shortlist", json_null()); // it need not meet the constraints
    AUTO_FREE char *list = string_copy(constraints);
    for (char *rest = list; rest;)
        json_array_append_new(json_object_get(spec, "constraints"),
                              json_string(strsep(&rest, ";")));
    size_t index;
    json_t *included;
    json_array_foreach (json_object_get(spec, "include_dirs"), index, included)
        json_string_set(included,
                        keep(realpath(format("%s/%s", folder, json_string_value(included)), NULL)));
    json_t *portable = json_object_get(json_object_get(spec, "architectures"), "sm_80+");
    if (!is_hopper())
        json_object_update(spec, portable);
    merge_patch(spec, parse(format("{`default`: {%s}}", settings)));
    // These tests know what routing does to the spec's own inputs, and not to the worst kind.
    const char *key;
    json_t *tensor;
    json_object_foreach (json_object_get(spec, "tensors"), key, tensor)
        if (string_starts_with(json_text_at(tensor, "role"), "in"))
            json_object_set(tensor, "varied", json_false());
    json_object_set(spec, "architectures", parse("{`sm_90a`: null, `sm_80+`: {`default`: null}}"));
    return variant_of(variant_of(folder, keep(json_to_line(spec))), changes);
}

json_t *results_within(const char *campaign, size_t fewest, double (*error_limit)(const json_t *)) {
    size_t index, failures = 0;
    json_t *rows = results_of(campaign), *row;
    json_array_foreach (rows, index, row) {
        if (json_number_at(row, "ms") > 0 && json_number_at(row, "error") < error_limit(row))
            continue;
        json_object_del(row, "details");
        print_message("%s\n", keep(json_to_line(row)));
        failures++;
    }
    assert_int_equal(failures, 0);
    assert_in_range(json_array_size(rows), fewest, SIZE_MAX);
    return rows;
}

void expect_sanitized(const char *campaign, const json_t *row, const char *tool) {
    succeed("rerun", campaign, format("%lld", json_integer_at(row, "id")), "--sanitizer", tool);
}
