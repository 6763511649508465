#include "core/base/base64.h"
#include "core/package/package.h"
#include "tests/support/specs.h"
#include "workers/runner/preview.h"

static size_t copied_bytes;

static bool copy(void *to, const void *from, size_t bytes, Error *error) {
    (void)error;
    copied_bytes += bytes;
    return memcpy(to, from, bytes);
}

// Pictures an input `x` of this type and shape. NULL on a fault.
static json_t *try_drawing(const char *tensor, void *values, const char *preview, Error *error) {
    Spec *spec = try_saxpy(format("{`tensors`: {`x`: {%s}, `idle`: {`type`: `u8`, `shape`: 1, "
                                  "`role`: `scratch`}}, `previews`: {`p`: {%s}}}",
                                  tensor, preview),
                           error);
    if (!spec)
        return NULL;
    Variables variables = variables_make(spec, spec->variants[0].default_config,
                                         json_array_get(spec->shapes, 0), NULL);
    Plan plan;
    assert_true(plan_make(spec, PROGRAM_KERNEL, &variables, &plan, error));
    void *addresses[MOST_TENSORS] = {values};
    json_t *pictures = previews_draw(&(TensorSource){&plan, addresses, copy}, &variables, error);
    spec_free(spec);
    return json_array_get(keep_json(pictures), 0);
}

static json_t *drawing(const char *tensor, void *values, const char *preview) {
    Error error;
    json_t *picture = try_drawing(tensor, values, preview, &error);
    expect(picture, "%s", error.message);
    return picture;
}

TEST(a_slice_is_scaled_between_its_extremes) {
    float values[2][2][2] = {{{99, 99}, {99, 99}}, {{-1, NAN}, {4, 3}}};
    json_t *picture =
        drawing("`shape`: [2, 2, 2]", values, "`tensor`: `x`, `slice`: [`TILE // 64`]");
    AUTO_TEXT Text cells = base64_decode(json_object_get(picture, "cells"));
    assert_int_equal(cells.length, 4);
    assert_memory_equal(cells.bytes, ((unsigned char[]){0, 51, 255, 204}), 4);
    json_object_del(picture, "cells");
    assert_true(json_equal(
        picture, parse("{`name`: `p`, `title`: `p`, `rows`: 2, `columns`: 2, `row_label`: `row`,"
                       " `column_label`: `column`, `source_rows`: 2, `source_columns`: 2, "
                       "`legend`: null, `low`: -1.0, `high`: 4.0}")));
}

TEST(packed_words_are_read_from_their_lowest_bit) {
    uint16_t words[2][2] = {{0x8001, 0x0002}, {0x0006, 0xffff}};
    assert_string_equal(
        preview_cells(drawing("`type`: `u16`, `shape`: [2, 2]", words,
                              "`tensor`: `x`, `bits`: true, `columns`: 18, `legend`: [`a`, `b`]")),
        "100000000000000101\n011000000000000011\n");
}

TEST(names_read_numbers_and_lines_and_hide_the_specs) {
    int8_t bounds[2][2] = {{-1, 2}, {1, 4}};
    assert_string_equal(
        preview_cells(drawing("`type`: `i8`, `shape`: [2, 2]", bounds,
                              "`rows`: 2, `columns`: 4, `legend`: [`a`, `b`, `c`], `names`: "
                              "{`line`: {`tensor`: `x`, `at`: [`row`]},"
                              " `n`: {`tensor`: `x`, `at`: [`row`, 0]}, `inside`: `n <= column < "
                              "line[1]`}, `value`: `inside * (1 + row)`")),
        "1100\n0222\n");
}

TEST(a_large_tensor_is_shrunk_and_not_copied_whole) {
    enum { ROWS = 4096, COLUMNS = 32 << 10 };
    AUTO_FREE uint8_t(*values)[COLUMNS] = allocate(ROWS, COLUMNS);
    values[ROWS - 8][COLUMNS - 64] = 1;
    copied_bytes = 0;
    json_t *picture = drawing("`type`: `u8`, `shape`: [4096, 32768]", values,
                              "`tensor`: `x`, `legend`: [`a`, `b`]");
    assert_int_equal(copied_bytes, 512 * COLUMNS);
    assert_int_equal(json_integer_at(picture, "source_columns"), COLUMNS);
    const char *cells = preview_cells(picture);
    assert_int_equal(strlen(cells), LONGEST_PREVIEW_SIDE * (LONGEST_PREVIEW_SIDE + 1));
    assert_string_equal(strchr(cells, '1'), "1\n");
    // Without a legend, a cell is the mean of its samples.
    picture = drawing("`type`: `u8`, `shape`: [4096, 32768]", values, "`tensor`: `x`");
    assert_float_equal(json_number_at(picture, "high"), 1.0 / 16, 1e-9);
}

TEST(faulty_previews_are_refused_with_their_place) {
    static const char *const cases[][2] = {
        {"", "previews.p: needs either \"tensor\", or"},
        {"`tensor`: `z`", "previews.p.tensor: unknown tensor \"z\""},
        {"`tensor`: `x`", "\"x\" has 3 dimensions; the indices must leave one or two"},
        {"`tensor`: `x`, `slice`: [0, 0, 0]", "previews.p.slice: \"x\" has 3"},
        {"`tensor`: `x`, `slice`: [`column`]", "cannot depend on the column"},
        {"`tensor`: `x`, `slice`: [2]",
         "slice[0]: \"2\" gives 2, but must give an integer from 0 to 1"},
        {"`tensor`: `x`, `slice`: [0], `columns`: 3", "\"column\" gives 2"},
        {"`tensor`: `x`, `slice`: [0], `value`: `'a'`", "must give a number"},
        {"`tensor`: `x`, `slice`: [0], `legend`: [`a`], `value`: 0.5", "no item for the value 0.5"},
        {"`tensor`: `y`, `when`: `row`", "unknown name \"row\""},
        {"`tensor`: `y`, `names`: {`a`: {`tensor`: `x`, `at`: [0]}}", "must leave none or one"},
        {"`tensor`: `y`, `legend`: `a`", "previews.p.legend: expected a list"},
        {"`tensor`: `idle`", "no launch takes the tensor \"idle\""},
        {"`rows`: 1, `columns`: 1, `value`: 0, `bits`: true", "bits: needs \"tensor\""},
        {"`rows`: 1, `columns`: 1, `value`: 0, `names`: {`a`: {`tensor`: `y`}}", "a list of over"}};
    float values[8] = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Error error;
        expect(!try_drawing("`shape`: [2, 2, 2]", values, cases[i][0], &error), "%s", cases[i][0]);
        expect_text(error.message, cases[i][1]);
    }
}

static const char *attention_mask(const char *changes, uint8_t survey[4][6]) {
    Error error;
    Device device;
    Spec *spec = spec_load("kernels/attention/kernel.json", spec_parse, &error);
    assert_true(spec && device_for_arch("sm_90a", &device, &error));
    json_t *shape = keep_json(json_copy(json_array_get(spec->shapes, 0)));
    json_t *config = keep_json(json_copy(spec->variants[0].default_config));
    merge_patch(shape, parse("{`length`: 500, `kv_length`: 700}"));
    merge_patch(shape, parse(changes));
    merge_patch(config, parse("{`LOW`: `int8`, `GROUP`: 2}"));
    Variables variables = variables_make(spec, config, shape, &device);
    Plan plan;
    assert_true(plan_make(spec, PROGRAM_KERNEL, &variables, &plan, &error));
    void *addresses[MOST_TENSORS] = {0};
    addresses[names_find(spec->tensor_names, "query_starts")] = (int32_t[]){0, 200, 500};
    addresses[names_find(spec->tensor_names, "key_starts")] = (int32_t[]){0, 400, 700};
    addresses[names_find(spec->tensor_names, "routes")] = (uint32_t[]){1, 2, 4, 5};
    addresses[names_find(spec->tensor_names, "survey")] = survey;
    json_t *pictures = previews_draw(&(TensorSource){&plan, addresses, copy}, &variables, &error);
    expect(pictures, "%s", error.message);
    spec_free(spec);
    return preview_cells(json_array_get(keep_json(pictures), 0));
}

// Stripes and tiles have 128 tokens, and query q is level with key q + 200.
TEST(attentions_picture_hides_the_tiles_that_its_masks_do) {
    uint8_t survey[4][6] = {{0, 1, 2, 1, 1, 1}, {1, 1, 1, 1, 1, 0}, {0}, {2, 2, 2, 2, 2, 2}};
    assert_string_equal(attention_mask("{`causal`: 0}", survey),
                        "221111\n112211\n111122\n221122\n");
    assert_string_equal(attention_mask("{}", survey), "221000\n112200\n111120\n221122\n");
    assert_string_equal(attention_mask("{`window`: 73}", survey),
                        "021000\n002200\n000120\n000022\n");
    assert_string_equal(attention_mask("{`sequences`: 2, `causal`: 0}", survey),
                        "221100\n112211\n000122\n000122\n");
    assert_string_equal(attention_mask("{`mask_mod`: `prefix`, `causal`: 0}", survey),
                        "021111\n112210\n000000\n221122\n");
}

RUN_TESTS(T(attentions_picture_hides_the_tiles_that_its_masks_do),
          T(a_slice_is_scaled_between_its_extremes), T(packed_words_are_read_from_their_lowest_bit),
          T(names_read_numbers_and_lines_and_hide_the_specs),
          T(a_large_tensor_is_shrunk_and_not_copied_whole),
          T(faulty_previews_are_refused_with_their_place))
