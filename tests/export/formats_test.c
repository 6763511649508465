// Which rows are exported, and each format of them.
#include "tests/support/made_results.h"

static const char *column(Run run, const char *key) {
    Text text = {0};
    size_t index;
    json_t *rows = json_object_get(output_json(run), "rows"), *row;
    json_array_foreach (rows, index, row)
        text_printf(&text, "%s%g", index ? " " : "", json_number_at(row, key));
    return keep(text_take(&text));
}

#define as_json(...) succeed("export", "--format=json", __VA_ARGS__)

TEST(budgets_choose_among_the_rows_that_were_checked) {
    made_start("examples/saxpy", "tiers");
    Target *target = made_target("CPU", 0, 2, "n=100");
    made_row(target, "UNROLL=2", 0.5, 1e-9)->stage = STAGE_SEARCH;
    made_row(target, "UNROLL=4", 1, 0.5);
    made_row(target, "UNROLL=8", 2, 0.05);
    made_row(target, "TILE=256", 3, 0.005);
    made_row(target, "TILE=1024", 4, 0.01);
    made_row(target, "", 5, 1e-5);
    made_row(made_target("CPU", 0, 2, "n=200"), "", 6, 0)->stage = STAGE_SEARCH;
    made_store();
    Run run = as_json("tiers");
    assert_string_equal(column(run, "ms"), "2 3 5");
    expect_text(run.err, "n=200 on CPU: its winner is provisional");
    assert_string_equal(column(as_json("tiers", "--max-error=1"), "ms"), "1");
    run = as_json("tiers", "--max-error=1e-3", "--max-error=0.2", "--max-error=0.1");
    assert_string_equal(column(run, "ms"), "2 5");
    assert_string_equal(column(run, "max_error"), "0.1 0.001");
    assert_string_equal(column(run, "ms_high"), "2.02 5.05");
    assert_string_equal(
        run.out, as_json("tiers", "--max-error=0.1", "--max-error=1e-3", "--max-error=.2").out);
    expect_refusal(tiletune("export", "tiers", "--max-error=1e-6"), 1, "nothing to export");
    expect_refusal(tiletune("export", "tiers", "--max-error=1", "--max-error=x"), 2,
                   "\"x\" is not");
    expect_refusal(tiletune("export", "tiers", "tiers"), 2, "named twice");
    expect_refusal(tiletune("export"), 2, "name either");
}

static const char hostile_name[] = "*/ #error ''' \"tiletune_table\": $rows @ \xf0\x9f\x98\x80 \\";

static void store_hostile_campaign(void) {
    made_start(variant_of("examples/saxpy",
                          "{`shapes`: [{`n`: 5000000000, `Class`: `a\\`*/?\?/`, `rate`: 0.5}],"
                          " `check_shapes`: null,"
                          " `parameters`: {`INT`: [`=1+1`, `x)\\`y\\\\`], `RATE_`: [0.5, 1],"
                          "                `ON`: [true, false]},"
                          " `constraints`: [`Class != '*/\\`\xc3\xa9' or INT == ''`],"
                          " `default`: {`INT`: `=1+1`, `RATE_`: 1, `ON`: true}}"),
               hostile_name);
    Target *target = made_target("GPU \"one\" */", 0, 1, "");
    made_row(target, "RATE_=0.5", 1, 0.05);
    made_row(target, "TILE=256,INT=x)\"y\\", 2, 0.001);
    made_row(made_target("@two", 0, 2, "n=2,Class=b"), "TILE=1024", 3, 0);
    made_store();
}

TEST(users_text_stays_text_in_every_format) {
    store_hostile_campaign();
    succeed("export", hostile_name, "--alias=*/\\=@two", "-o", sandbox("saxpy.h"));
    made_start(
        variant_of(
            "examples/saxpy",
            "{`name`: `bare`, `shapes`: [{}], `check_shapes`: null, `flops`: null, `bytes`: null,"
            " `constraints`: [], `parameters`: {`TILE`: null, `UNROLL`: null},"
            " `default`: {`TILE`: null, `UNROLL`: null},"
            " `tensors`: {`x`: {`shape`: 1}, `y`: {`shape`: 1}},"
            " `launches`: [{`function`: `f`, `arguments`: []}],"
            " `reference`: {`launches`: [{`function`: `f`, `arguments`: []}]}}"),
        "bare");
    made_row(made_target("only", 0, 1, ""), "", 1, 0);
    made_store();
    succeed("export", "bare", "-o", sandbox("bare.h"));
    expect_clean_program(write_file("use.c", read_file("tests/fixtures/export/hostile.c")));
    expect_no_text(read_file(sandbox("saxpy.h")), "#include");
    expect_text(succeed("diff", sandbox("saxpy.h"), sandbox("saxpy.h")).out, "the same: 3.");

    const char *csv = succeed("export", hostile_name, "--format=csv").out;
    expect_text(csv, "\r\n\"GPU \"\"one\"\" */\",");
    expect_text(csv, "\r\n'@two,");
    expect_text(csv, ",64,1,'=1+1,0.5,true\r\n");

    succeed("export", hostile_name, "--format=python", "-o", sandbox("hostile.py"));
    set_variable("PYTHONPATH", sandbox(""));
    set_variable("PYTHONUTF8", "1");
    Run run =
        run_program("python3", "-B", "-W", "error", "-c",
                    "from hostile import *\n"
                    "print(TABLE['campaigns'][0]['name'])\n"
                    "for name in 'c', '*/\"\\xe9':\n"
                    "    found = lookup({'n': 1, 'Class': name, 'rate': 2}, 1, Device('@two'))\n"
                    "    print(found and found.kind)");
    assert_string_equal(expect_status(run, 0).out, format("%s\ndefault\nNone\n", hostile_name));
}

TEST(names_that_c_would_confuse_are_refused) {
    made_start(variant_of("examples/saxpy", "{`parameters`: {`CLASS`: [1], `class_`: [1]},"
                                            " `default`: {`CLASS`: 1, `class_`: 1}}"),
               "twins");
    made_row(made_target("CPU", 0, 1, ""), "", 1, 0);
    made_store();
    expect_refusal(tiletune("export", "twins"), 2, "would both be \"class_\"");
}

TEST(vllm_gets_a_file_for_each_device_and_problem) {
    const char *kernel = variant_of("tests/fixtures/grid", "{`constraints`: []}");
    made_start(kernel, "experts");
    for (int m = 1024; m >= 16; m /= 8)
        made_row(made_target("NVIDIA H100", 90, 132, format("m=%d", m)),
                 format("TILE=%d", m > 128 ? 128 : m), 1, 0);
    made_row(made_target("NVIDIA H100", 90, 132, "n=8,dtype=../x"), "", 1, 0);
    made_store();
    const char *folder = sandbox("configs");
    expect_refusal(tiletune("export", "experts", "--format=vllm"), 2, "needs -o FOLDER");
    expect_refusal(tiletune("export", "experts", "--format=vllm", "-o", folder), 2, "--size-key");
    expect_refusal(tiletune("export", "experts", "--format=vllm", "-o", folder, "--size-key=m",
                            "--file-name={device}.json"),
                   2, "two configurations for m=1024");
    assert_false(is_folder(folder));
    succeed("export", "experts", "--format=vllm", "-o", folder, "--size-key=m");
    assert_true(json_equal(keep_json(folder_list(folder)),
                           parse("[`n=8,k=64,causal=0,device_name=NVIDIA_H100,dtype=.._x.json`,"
                                 " `n=1024,k=64,causal=0,device_name=NVIDIA_H100,dtype=f16.json`,"
                                 " `tiletune-provenance.json`]")));
    succeed("export", "experts", "--format=vllm", "-o", folder, "--size-key=m",
            "--file-name=N={n},device_name={device}.json");
    assert_string_equal(read_file(sandbox("configs/N=1024,device_name=NVIDIA_H100.json")),
                        "{\n  \"16\": {\"TILE\": 16, \"SPLIT\": 1, \"TYPE\": \"float\"},\n"
                        "  \"128\": {\"TILE\": 128, \"SPLIT\": 1, \"TYPE\": \"float\"},\n"
                        "  \"1024\": {\"TILE\": 128, \"SPLIT\": 1, \"TYPE\": \"float\"}\n}\n");
    succeed("check", sandbox("configs/tiletune-provenance.json"), kernel);
}

// The configuration that is best alone is in no best pair, so a greedy choice would miss it.
static void store_portfolio_campaign(void) {
    static const double ms[][3] = {{10, 20, 11}, {200, 100, 120}, {1, 9, 1.1}};
    made_start("examples/saxpy", "few");
    for (size_t shape = 0; shape < COUNT_OF(ms); shape++) {
        Target *target = made_target("CPU", 0, 1, format("n=%zu", shape + 1));
        for (size_t i = 0; i < 3; i++)
            made_row(target, format("UNROLL=%d", 1 << i), ms[shape][i],
                     shape == 0 && i != 1 ? 1e-3 : 0);
    }
    made_store();
}

TEST(a_few_configurations_are_chosen_to_lose_least) {
    store_portfolio_campaign();
    Run run = as_json("few", "--max-configs=1");
    assert_string_equal(column(run, "ms"), "11 120 1.1");
    expect_text(run.err, "1 of 3 configurations lose 13.33% on average, and 20.00% on the worst");
    assert_string_equal(column(as_json("few", "--max-configs=2", "--max-error=1"), "ms"),
                        "10 100 1");
    assert_string_equal(
        column(as_json("few", "--max-configs=1", "--max-error=1", "--max-error=0"), "ms"),
        "20 100 9");

    const char *traffic = write_file("traffic.json", "{\"n=1\": 1, \"n=2\": 10}");
    run = as_json("few", "--max-configs=1", "--traffic", traffic);
    assert_string_equal(column(run, "ms"), "20 100 9");
    expect_text(run.err, "lose 0.99% of the traffic's time, and 800.00% on the worst");
    static const char *const faults[][2] = {
        {"{\"n=9\": 1}", "traffic.json:1:2: n=9: this shape was not"},
        {"{\"m=1\": 1}", "unknown shape key \"m\""},
        {"{\"n=1\": -1}", "cannot be negative"},
        {"{\"n=1\": 0}", "no shape has any calls"},
        {"[]", "expected an object"}};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        expect_refusal(tiletune("export", "few", "--max-configs=1", "--traffic",
                                write_file("traffic.json", faults[i][0])),
                       2, faults[i][1]);
    expect_refusal(tiletune("export", "few", "--traffic", traffic), 2, "needs --max-configs");
}

TEST(missing_pairs_need_their_device) {
    made_start("examples/saxpy", "elsewhere");
    made_row(made_target("Another CPU", 0, 1, "n=1"), "UNROLL=2", 1, 0);
    made_row(made_target("Another CPU", 0, 1, "n=2"), "UNROLL=4", 1, 0);
    made_store();
    expect_refusal(tiletune("export", "elsewhere", "--max-configs=1"), 3, "on Another CPU");
    expect_refusal(tiletune("export", "elsewhere", "--max-configs=1", "--no-measure"), 1,
                   "leaves 1 of 2 shapes");
    succeed("export", "elsewhere", "--max-configs=2", "--no-measure");
}

RUN_TESTS(T(budgets_choose_among_the_rows_that_were_checked),
          T(users_text_stays_text_in_every_format), T(names_that_c_would_confuse_are_refused),
          T(vllm_gets_a_file_for_each_device_and_problem),
          T(a_few_configurations_are_chosen_to_lose_least), T(missing_pairs_need_their_device))
