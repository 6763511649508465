#include "core/formats/shape_list.h"
#include "core/formats/spec_file.h"
#include "tests/support/harness.h"
#include "tests/support/saved_text.h"

#define MODEL "{`n`: 1, `head_dim`: 64, `scale`: 0.5, `causal`: false, `dtype`: `f16`}"
#define HEADER "n,head_dim,scale,causal,dtype\n"
#define ROWS "4096,128,0.125,true,bf16\n1000000,64,2.0,false,f16\n"

static const char *const meant =
    "[{`n`: 4096, `head_dim`: 128, `scale`: 0.125, `causal`: true, `dtype`: `bf16`},"
    " {`n`: 1000000, `head_dim`: 64, `scale`: 2.0, `causal`: false, `dtype`: `f16`}]";

// The shapes on one line, or the message.
static const char *outcome_of(const char *path) {
    AUTO_SHAPE_LIST ShapeList list = shape_list_make(parse(MODEL));
    Error error;
    if (shape_list_load(&list, path, &error))
        return keep(json_to_line(list.shapes));
    assert_int_equal(error.kind, ERROR_INPUT);
    return format("%s", error.message);
}

static const char *outcome(const char *name, const char *text) {
    return outcome_of(write_file(name, with_quotes(text)));
}

static void expect_shapes(const char *name, const char *text, const char *shapes) {
    const char *read = outcome(name, text);
    expect(string_equal(read, keep(json_to_line(parse(shapes)))), "%s\ngave %s", text, read);
}

TEST(tables_read_the_same_however_they_are_typed) {
    for (const char *const *text = NAMES(
             HEADER ROWS, "N , Head Dim,SCALE,Causal,DType\n" ROWS,
             "Shapes for the caf\u00e9 model,,,,\n,,,,\n" HEADER "\n,,,,\n" ROWS "\n\n",
             "By n, causal, and the rest\n\n" HEADER ROWS, "[Draft] shapes\n" HEADER ROWS,
             "# sizes\n" HEADER "4096,128,0.125,true,bf16 # prefill\n// 1,2,3\n1e6,64,2,no,f16",
             "n,head_dim,scale,causal,dtype,\n4096,128,0.125,1,bf16,\n1000000,64,2,0,f16,,\n",
             "sep=;\nn;head_dim;scale;causal;dtype\n4.096;128;0,125;WAHR;bf16\n"
             "1.000.000;64;2,00;FALSCH;f16\n",
             "n\thead-dim\tscale\tcausal\tdtype\n4\u00a0096\t128\t.125\tTRUE\tbf16\n"
             "1E+06\t64.0\t2\tFALSE\tf16\n",
             HEADER "`4,096`,`128`,0.125,`true`,`bf16`\n`1,000,000`,64,2,false, f16 \n",
             ",dtype,causal,scale,head_dim,n\n0,bf16,True,0.125,128,4096\n1,f16,False,2,64,1000000",
             "n,head_dim,scale,causal,dtype,Owner\n4096,128,0.125,true,bf16,`a, ``b``\nc`\n"
             "1000000,64,2,false,f16\n",
             "# " HEADER ROWS,
             HEADER "4096,128,0.125,true,bf16\n" HEADER "1000000,64,2,false,f16\n");
         *text; text++)
        expect_shapes("s.csv", *text, meant);
}

TEST(json_reads_the_same_however_it_is_typed) {
    for (const char *const *name = NAMES("s.json", "pipe"); *name; name++) {
        expect_shapes(*name, meant, meant);
        expect_shapes(*name, format("/* a spec will do */ {`name`: `x`, `shapes`: %s,}", meant),
                      meant);
        expect_shapes(*name,
                      "// sizes\n[{`DTYPE`: `bf16`, `N`: `4096`, `Head Dim`: 128.0, `scale`: "
                      "`0.125`, `causal`: 1,}, # prefill\n {`n`: 1e6, `scale`: 2},]",
                      meant);
    }
}

TEST(encodings_and_line_ends_make_no_difference) {
    const char *texts[][2] = {{"s.csv", "Caf\u00e9 \U0001F680\n" HEADER ROWS},
                              {"s.json", format("// caf\u00e9\n%s\n", with_quotes(meant))}};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        for (size_t way = 0; way < WAYS_TO_SAVE; way++)
            assert_string_equal(outcome_of(save_text(texts[i][0], texts[i][1], way)),
                                keep(json_to_line(parse(meant))));
}

TEST(keys_that_are_left_out_come_from_the_model) {
    expect_shapes("s.csv", "n,note\n7,small\n",
                  "[{`n`: 7, `head_dim`: 64, `scale`: 0.5, `causal`: false, `dtype`: `f16`}]");
}

static ShapeList loaded;

static void load_for(const char *kernel, const char *name, const char *text) {
    Error error;
    Spec *spec = spec_load(kernel, spec_parse, &error);
    expect(spec, "%s", error.message);
    shape_list_free(&loaded);
    loaded = shape_list_for(spec);
    expect_done(shape_list_load(&loaded, write_file(name, with_quotes(text)), &error));
    spec_free(spec);
}

static void load_for_gemm(const char *name, const char *text) {
    load_for("kernels/gemm/kernel.json", name, text);
}

static void expect_json(const json_t *json, const char *wanted) {
    expect(json_equal(json, parse(wanted)), "got %s", keep(json_to_line(json)));
}

static const char *notes(void) {
    AUTO_TEXT Text text = {0};
    text_add_strings(&text, loaded.notes, "\n");
    return format("%s", text_string(&text));
}

TEST(other_columns_are_ignored_and_named) {
    load_for_gemm("s.csv", "M,N,K,bias,dtype,outdtype,us\n16,1024,512,False,f16,bf16,\n");
    expect_json(loaded.given, "[{`m`: 16, `n`: 1024, `k`: 512, `bias`: 0, `dtype`: `f16`}]");
    expect_text(notes(), "the column \"outdtype\" is no shape key");
    expect_text(notes(),
                "the keys without a column are as in the spec: activation=none residual=0");
    load_for_gemm("s.json", "[{`tflops`: null, `BlockScales`: 0, `m`: 2}]");
    expect_json(loaded.given, "[{`block_scales`: 0, `m`: 2}]");
    expect_text(notes(), "\"tflops\" is no shape key");
}

TEST(repeats_and_counts_add_up_to_calls) {
    const char *const lists[][2] = {{"s.csv", "m\n16\n32\n16.0\n16\n"},
                                    {"s.csv", "m,Call Count\n16,2\n32,1\n16,1\n"},
                                    {"s.json", "[{`m`: 16, `calls`: `2`}, {`m`: 32}, {`m`: 16}]"}};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        load_for_gemm(lists[i][0], lists[i][1]);
        expect_json(loaded.given, "[{`m`: 16}, {`m`: 32}]");
        expect_json(loaded.calls, "[3.0, 1.0]");
        assert_true(loaded.has_calls && !json_array_size(loaded.notes));
    }
    load_for_gemm("s.csv", format("m\n%s", repeated("1\n", 2 * MOST_LISTED_SHAPES)));
    expect_json(loaded.calls, "[20000.0]");
    load_for_gemm("s.csv", "m\n16\n32\n");
    assert_false(loaded.has_calls);
}

TEST(types_take_the_names_that_the_spec_has) {
    load_for_gemm(
        "s.csv",
        "dtype\ntorch.bfloat16\nbfloat16\nBF16\nfp16\ntorch.half\ntorch.float8_e4m3fn\nint4\n");
    expect_json(loaded.given,
                "[{`dtype`: `bf16`}, {`dtype`: `f16`}, {`dtype`: `f8e4m3`}, {`dtype`: `int4`}]");
    expect_json(loaded.calls, "[3.0, 2.0, 1.0, 1.0]");
    static const char *const styles[][3] = {
        {"float16", "True", "[{`t`: `float16`}, {`t`: `bfloat16`}, {`t`: `half2`}]"},
        {"f16", "t != 'half'", "[{`t`: `half`}, {`t`: `bf16`}, {`t`: `half2`}]"},
        {"rows", "True", "[{`t`: `half`}, {`t`: `torch.bfloat16`}, {`t`: `half2`}]"}};
    for (size_t i = 0; i < COUNT_OF(styles); i++) {
        json_t *spec =
            parse(format("{`format`: 1, `name`: `k`, `language`: `c`, `source`: `k.c`, `shapes`: "
                         "[{`t`: `%s`}], `constraints`: [`%s`],"
                         " `parameters`: {`A`: [1]}, `default`: {`A`: 1}, `reference`: `default`, "
                         "`max_error`: 0,"
                         " `tensors`: {`y`: {`type`: `f32`, `shape`: [1], `role`: `output`}},"
                         " `launches`: [{`function`: `k`, `arguments`: [`y`]}]}",
                         styles[i][0], styles[i][1]));
        load_for(write_file("k.json", keep(json_to_line(spec))), "s.csv",
                 "t\nhalf\ntorch.bfloat16\nhalf2\n");
        expect_json(loaded.given, styles[i][2]);
    }
}

TEST(tunable_ops_products_are_read_as_pytorch_called_them) {
    load_for_gemm("tunableop_results0.csv",
                  "Validator,PT_VERSION,2.9.0\n"
                  "GemmTunableOp_BFloat16_TN,tn_4096_16_1024_ld_1024_1024_4096,Default,0.01\n"
                  "GemmAndBiasTunableOp_Half_TN,tn_768_128_3072_ld_3072_3072_768\n"
                  "GemmTunableOp_float_TN,tn_8_8_8\n"
                  "GemmStridedBatchedTunableOp_Half_NN,nn_64_128_128_B_96_ld_64_128_64\n"
                  "GemmTunableOp_BFloat16_NT,nt_64_32_256\n"
                  "GemmTunableOp_BFloat16_TN,tn_4096_16_1024_ld_2048_2048_4096\n"
                  "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_BFloat16_TN,tn_64_2_128_ld_128_"
                  "128_64_rw_1_bias_None\n"
                  "ScaledGemmTunableOp_Float8_e4m3fnuz_Float8_e4m3fnuz_BFloat16_TN,tn_64_2_128\n"
                  "GemmTunableOp_BFloat16_TN,tn_4096_");
    expect_json(loaded.given, "[{`m`: 16, `n`: 4096, `k`: 1024, `dtype`: `bf16`, `bias`: 0},"
                              " {`m`: 128, `n`: 768, `k`: 3072, `dtype`: `f16`, `bias`: 1},"
                              " {`m`: 32, `n`: 64, `k`: 256, `dtype`: `bf16`, `bias`: 0},"
                              " {`m`: 2, `n`: 64, `k`: 128, `dtype`: `f8e4m3`, `bias`: 0}]");
    assert_false(loaded.has_calls);
    for (const char *const *note =
             NAMES(":4: set aside, 1 row in all: ruled out by \"dtype in",
                   ":5: set aside, 1 row in all: batched", ":9: set aside, 1 row in all: of a type",
                   ":10: set aside, 1 row in all: not a product", "1 row whose layout");
         *note; note++)
        expect_text(notes(), *note);
    shape_list_free(&loaded);
    loaded = (ShapeList){0};
}

TEST(what_is_ambiguous_is_refused_with_its_line_and_cause) {
    static const char *const cases[][3] = {
        {"s.csv", "n;scale\n1;2\n4.096;1\n", "s.csv:3: n: \"4.096\" may mean 4.096 or 4096"},
        {"s.csv", "n,scale\n1,`1,125`\n", "s.csv:2: scale: \"1,125\" may mean 1125 or 1.125"},
        {"s.csv", "n\n4,096\n", "s.csv:2: column 2 has no heading on line 1"},
        {"s.csv", "n,scale\n1,2\n\n,3\n", "s.csv:4: n: the cell is empty"},
        {"s.csv", "n,scale\n1\n", "s.csv:2: scale: the cell is empty"},
        {"s.csv", "Title\nn,haed_dim\n1,2\n",
         "s.csv:2: unknown shape key \"haed_dim\"; did you mean \"head_dim\"?"},
        {"s.csv", "n,N\n1,2\n", "s.csv:1: columns 1 and 2 are both \"n\""},
        {"s.csv", "1,2\n3,4\n", "s.csv:1: expected a header that names some shape keys: n, head"},
        {"s.csv", "size\n1\nn\n2\n", "s.csv:2: these numbers stand above the header, on line 3"},
        {"s.csv", "n\n4k\n", "s.csv:2: n: expected a number, not \"4k\""},
        {"s.csv", "n\n#REF!\n", "s.csv:2: n: expected a number, not \"#REF!\""},
        {"s.csv", "n\n99999999999999999999\n", "s.csv:2: n: expected a number"},
        {"s.csv", "causal\n2\n", "s.csv:2: causal: expected true or false"},
        {"s.csv", "n,calls\n8,-1\n", "s.csv:2: calls: expected a number of calls"},
        {"s.csv", "n;count\n8;1.024\n", "s.csv:2: calls: \"1.024\" may mean"},
        {"s.json", "[{`n`: 1, `casual`: true}]", "unknown shape key \"casual\"; did you mean"},
        {"s.json", "[{`rows`: 1}]", "[0]: unknown shape key \"rows\""},
        {"s.csv", "GemmTunableOp_Half_TN,tn_1_2_3\n",
         "for a kernel with the shape keys m, n and k"},
        {"s.csv", "n\n1\n`2\n3\n", "s.csv:3: a quote is never closed"},
        {"s.csv", "n\n", "s.csv: it lists no shape"},
        {"s.csv", " \n", "s.csv: the file is empty"},
        {"s.csv", "n\n1 # caf\xe9\n", "s.csv:2:8: this is not UTF-8"},
        {"s.xlsx", "PK\x03\x04...",
         "a zip archive, not text; unpack it, or save a workbook as CSV"},
        {"s.json", "[{`n`: 1},\n {`n`: 2, `N`: 3}]", "s.json:2:11: [1].N: \"n\" is given twice"},
        {"s.json", "[{`n`: `4.096`}]", "s.json:1:3: [0].n: expected a number"},
        {"s.json", "[{`dtype`: 16}]", "[0].dtype: expected a string, not a number"},
        {"s.json", "[[1, 2]]", "s.json:1:2: [0]: expected an object, not a list"},
        {"s.json", "[{`n`: 1}] /*", "s.json:1:12: the comment is never closed"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(outcome(cases[i][0], cases[i][1]), cases[i][2]);
}

TEST(limits_are_kept) {
    AUTO_TEXT Text text = {0};
    text_add(&text, "n\n");
    for (int n = 1; n <= MOST_LISTED_SHAPES; n++)
        text_printf(&text, "%d\n", n);
    expect_text(outcome("s.csv", text.bytes), "{\"n\": 10000,");
    expect_text(outcome("s.csv", format("%s0\n", text.bytes)),
                "s.csv:10002: there are more than 10000 shapes");
    expect_text(outcome("s.csv", format("n\n1\n%*s", LARGEST_SHAPE_LIST, "")), "larger than 8 MiB");
    expect_text(outcome_of("/dev/zero"), "larger than 8 MiB");
    expect_text(outcome("s.csv", format("n\n1%s2", repeated(",", 1000))), "more than 1000 columns");
    expect_text(outcome("s.json", repeated("[", 65)), "nested more than 64 deep");
    expect_status(run_program("gzip", write_file("packed.csv", HEADER ROWS)), 0);
    expect_text(outcome_of(sandbox("packed.csv.gz")), "this is a gzip file, not text; unpack it");
}

RUN_TESTS(T(tables_read_the_same_however_they_are_typed),
          T(json_reads_the_same_however_it_is_typed), T(encodings_and_line_ends_make_no_difference),
          T(keys_that_are_left_out_come_from_the_model),
          T(what_is_ambiguous_is_refused_with_its_line_and_cause), T(limits_are_kept),
          T(other_columns_are_ignored_and_named), T(repeats_and_counts_add_up_to_calls),
          T(types_take_the_names_that_the_spec_has),
          T(tunable_ops_products_are_read_as_pytorch_called_them))
