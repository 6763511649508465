// A model's campaign from its config to its header, on C kernels that only sleep.
#include <signal.h>

#include "tests/support/fleet.h"
#include "tests/support/needs.h"

static const char *own_kernels(const char *name) {
    expect_status(run_program("cp", "-r", "tests/fixtures/model_kernels", sandbox(name)), 0);
    return sandbox(name);
}

static const char *small_llama(void) {
    return write_file("config.json", "{\"model_type\": \"llama\", \"hidden_size\": 64, "
                                     "\"vocab_size\": 99, \"num_hidden_layers\": 20}");
}

#define MODEL(kernels) "tune", "--model", small_llama(), "--kernels", (kernels)
#define FIXTURES "tests/fixtures/model_kernels"
#define NORM "tests/fixtures/model_kernels/norm"

static void change_norm(const char *kernels, const char *changes) {
    json_t *spec = parse(read_file(NORM "/kernel.json"));
    merge_patch(spec, parse(changes));
    write_file(format("%s/norm/kernel.json", kernels), keep(json_to_line(spec)));
}

static size_t count_rows(const json_t *rows, const char *shape) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        count += json_equal(json_object_get(json_array_get(rows, i), "shape"), parse(shape));
    return count;
}

TEST(a_model_gives_one_header_that_compiles_and_is_gated) {
    const char *kernels = own_kernels("gated"), *header = sandbox("tiny.h");
    Run run =
        succeed(MODEL(kernels), "--name=tiny", "--tokens=8", "--trials=2", "--json", "-o", header);
    json_t *report = output_json(run), *winner = first_winner(run);
    assert_string_equal(json_text_at(report, "campaign"), "tiny");
    assert_string_equal(json_text_at(winner, "campaign"), "tiny/linear");
    assert_int_equal(json_integer_at(winner, "calls"), 40);
    assert_true(json_number_at(winner, "ms") >= 4);
    double sum = 0;
    size_t index;
    json_array_foreach (json_object_get(report, "best"), index, winner)
        sum += json_number_at(winner, "ms") * json_number_at(winner, "calls");
    assert_int_equal(index, 3);
    json_t *pass = json_array_get(json_object_get(report, "passes"), 0);
    assert_float_equal(json_number_at(pass, "ms"), sum, 1e-3);
    assert_true(json_number_at(pass, "default_ms") >= 41 * (8 + 0.4));

    assert_string_equal(read_file(header), succeed("export", "tiny").out);
    succeed("export", "tiny", "--prefix=other", "-o", sandbox("other.h"));
    expect_clean_program(write_file(
        "use.c",
        "#include \"tiny.h\"\n#include \"other.h\"\n#include \"tiny.h\"\nint main(void) {\n"
        "    linear_shape wide = {8, 99, \"bf16\"};\n    norm_shape rows = {9};\n"
        "    linear_config a;\n    norm_config b;\n"
        "    return linear_lookup(0, wide, 1, &a) != TILETUNE_MATCH_EXACT ||\n"
        "           norm_lookup(0, rows, 1, &b) != TILETUNE_MATCH_NEAREST ||\n"
        "           other_linear_rows[0].shape.n != 64;\n}\n"));

    expect_text(succeed("check", header, kernels).out, "is true of linear, norm.");
    expect_text(succeed("check", header, kernels, "--measure", "--tolerance=10000", "--json").out,
                "\"kernel\": \"norm\"");
    expect_refusal(tiletune("check", header), 2, "\"linear\" is not a built-in");
    expect_refusal(tiletune("check", header, "examples/saxpy"), 1, "not of \"saxpy\"");
    expect_refusal(tiletune("diff", header, header), 2, "the tables of 2 kernels");
    char *edited = (char *)format("%s", read_file(header));
    *strstr(edited, "norm_lookup") = 'N';
    expect_refusal(tiletune("check", write_file("edited.h", edited), kernels), 1,
                   "\n  norm: the header was edited");
    change_norm("gated", "{`flags`: [`-O1`]}");
    expect_refusal(tiletune("check", header, kernels), 1, "norm: flag \"-O1\" is new");
    succeed("check", header, sandbox("gated/linear"));
    expect_refusal(tiletune(MODEL(kernels), "--name=tiny", "--tokens=8"), 2,
                   "cannot resume campaign \"tiny/norm\"");
}

TEST(the_name_stands_for_all_of_its_kernels_campaigns) {
    use_new_home("names");
    expect_text(succeed(MODEL(FIXTURES), "--name=m", "--tokens=1", "--trials=1").out, "One pass");
    succeed("tune", NORM, "--name=m/other", "--trials=1", "-o", sandbox("one.h"));
    expect_text(read_file(sandbox("one.h")), "norm_lookup");
    json_t *rows = results_of("m");
    assert_int_equal(json_array_size(rows), 3);
    assert_string_equal(json_text_at(json_array_get(rows, 2), "kernel"), "norm");
    expect_text(succeed("results", "m").out, "\nCampaign \"m/norm\":\n");
    expect_text(succeed("status", "m").out, "Campaign \"m/norm\" of norm");
    const char *hint = "needs that of one kernel: m/linear, m/norm";
    expect_refusal(tiletune("results", "m", "--format=csv"), 2, hint);
    expect_refusal(tiletune("export", "m", "--format=python"), 2, hint);
    expect_refusal(tiletune("release", "v1", "m"), 2, hint);
    expect_refusal(tiletune("export", "m", "m/other"), 2, "\"m/other\" is not a set of campaigns");
    expect_refusal(tiletune("tune", NORM, "--name=m"), 2, "is a set of campaigns");
    expect_refusal(tiletune("submit", NORM, "--name=m"), 2, "is a set of campaigns");
    expect_refusal(tiletune(MODEL(FIXTURES), "--name=m/other"), 2, "the campaign of one kernel");
    expect_refusal(tiletune(MODEL(FIXTURES), "--name=m", "--tokens=2"), 2, "has other shapes");

    Server server = start_server(NO_OPTIONS);
    assert_string_equal(
        succeed("export", "m", "--server", server.url, "--token-file", read_token_file()).out,
        succeed("export", "m").out);
    stop_server(server);
    expect_text(succeed("delete", "m").err, "Deleted campaign \"m/norm\"");
    rows = output_json(succeed("campaigns", "--json"));
    assert_int_equal(json_array_size(rows), 1);
    assert_string_equal(json_text_at(json_array_get(rows, 0), "name"), "m/other");
}

TEST(the_costliest_shape_gets_the_most_trials_across_a_stop) {
    need_quiet_machine();
    // The two shapes of `linear` take equally long, and one is called 40 times as often. With a
    // count of trials, the searches' noisy estimates of their gains have no say.
    Run run = start_tiletune(MODEL(FIXTURES), "--name=costs", "--tokens=4", "--time=1h", "--jobs=1",
                             "--no-transfer", "--trials=1000");
    wait_for_rows("costs", 33);
    expect_refusal(tiletune(MODEL(FIXTURES), "--name=costs", "--tokens=4"), 2, "another process");
    kill(run.process, SIGINT);
    run = expect_status(finish(run), 130);
    expect_text(run.err, "the name \"costs\" resumes");
    expect_text(run.err, "By its cost, linear gets 5");
    json_t *rows = results_of("costs");
    size_t often = count_rows(rows, "{`m`: 4, `n`: 64, `dtype`: `bf16`}"),
           once = count_rows(rows, "{`m`: 4, `n`: 99, `dtype`: `bf16`}");
    expect(often > 3 * once, "%zu trials against %zu", often, once);
    assert_int_equal(count_rows(rows, "{`rows`: 4}"), 1);
    expect_text(succeed("export", "costs").out, "norm_lookup");

    run = succeed(MODEL(FIXTURES), "--name=costs", "--tokens=4", "--time=0.5s");
    expect_text(run.err, "No time is left to search norm");
    run = succeed(MODEL(FIXTURES), "--name=costs", "--tokens=4", "--trials=1", "--json");
    assert_true(json_integer_at(json_object_get(first_winner(run), "config"), "LABEL") > 0);
    assert_int_equal(json_array_size(results_of("costs")), json_array_size(rows));
}

TEST(a_kernel_that_was_never_tuned_keeps_the_header_from_being_written) {
    const char *kernels = own_kernels("broken");
    change_norm("broken", "{`reference`: {`flags`: [`-Dcopy=`]}}");
    Run run = expect_status(tiletune(MODEL(kernels), "--name=half", "--tokens=1", "--trials=1"), 2);
    expect_text(run.err, "\"half/norm\": the reference does not compile");
    expect_refusal(tiletune("export", "half"), 1, "norm: there is nothing to export");
    change_norm("broken", "{}");
    succeed(MODEL(kernels), "--name=half", "--tokens=1", "--trials=1");
    expect_text(succeed("export", "half").out, "norm_lookup");
}

TEST(too_short_a_budget_lists_the_shapes_and_the_name_resumes_with_more) {
    Run run = tiletune(MODEL(FIXTURES), "--name=brief", "--tokens=7", "--time=0.001s");
    expect_text(expect_status(run, 1).err, "Not reached: norm rows=7");
    succeed(MODEL(FIXTURES), "--name=brief", "--tokens=7", "--trials=1");
    json_t *before = results_of("brief/norm");
    succeed(MODEL(FIXTURES), "--name=brief", "--tokens=3,7", "--trials=1");
    json_t *after = results_of("brief/norm");
    assert_int_equal(json_array_size(after), 2);
    assert_true(json_array_find(after, json_array_get(before, 0)) >= 0);
}

TEST(a_python_kernels_results_are_keyed_by_its_python) {
    need_python("numpy");
    const char *kernels = own_kernels("python");
    write_file(format("%s/norm/norm.py", kernels), "def copy(y, x, LABEL=0): y[:] = x\n");
    change_norm(kernels, "{`language`: `python`, `device`: `cpu`, `arrays`: `numpy`, `source`: "
                         "`norm.py`, `reference`: `default`,"
                         " `launches`: [{`function`: `copy`, `arguments`: [`y`, `x`]}]}");
    succeed(MODEL(kernels), "--name=python", "--tokens=8", "--trials=1");
    expect_text(json_text_at(json_array_get(results_of("python/norm"), 0), "compiler"), "numpy");
}

TEST(a_pass_takes_the_faster_of_two_kernels) {
    need_python("numpy");
    const char *kernels = own_kernels("rivals");
    json_t *spec = parse(read_file(NORM "/kernel.json"));
    json_object_set_new(spec, "name", json_string("rival"));
    write_file("rivals/rival/kernel.json", keep(json_to_line(spec)));
    write_file("rivals/rival/model.json", "{\"format\": 1, \"operations\": {\"lm_head\": {}}}");
    Run run = succeed(MODEL(kernels), "--name=rivals", "--tokens=8", "--trials=1", "--json");
    expect_text(run.err, "No whole pass was timed: tiletune.patch needs gemm");
    json_t *report = output_json(run), *item, *fastest = NULL;
    double others = 0;
    size_t index, heads = 0;
    json_array_foreach (json_object_get(report, "best"), index, item) {
        bool is_head = strstr(keep(json_to_line(item)), "lm_head");
        heads += is_head;
        if (!is_head)
            others += json_number_at(item, "ms") * json_number_at(item, "calls");
        else if (!fastest || json_number_at(item, "ms") < json_number_at(fastest, "ms"))
            fastest = item;
    }
    assert_int_equal(heads, 2);
    json_t *pass = json_array_get(json_object_get(report, "passes"), 0);
    assert_float_equal(json_number_at(pass, "ms"), others + json_number_at(fastest, "ms"), 1e-3);
    expect_text(keep(json_to_line(pass)), format("\"lm_head\", \"calls\": 1, \"kernel\": \"%s\"",
                                                 json_text_at(fastest, "kernel")));
}

TEST(a_way_that_lost_the_first_pass_gets_less_of_the_search) {
    const char *kernels = own_kernels("losers");
    json_t *spec = parse(read_file(FIXTURES "/linear/kernel.json"));
    merge_patch(spec, parse("{`name`: `rival`, `launches`: [{`function`: `nap`, `arguments`:"
                            " [`y`, `x`, {`i32`: `250 * m`}, {`i32`: 0}, {`i32`: `LABEL`}]}]}"));
    write_file("losers/rival/kernel.json", keep(json_to_line(spec)));
    write_file("losers/rival/model.json", read_file(FIXTURES "/linear/model.json"));
    Run run = start_tiletune(MODEL(kernels), "--name=losers", "--tokens=40", "--time=1h");
    wait_for_text(run.err_path, "By its cost");
    kill(run.process, SIGINT);
    run = expect_status(finish(run), 130);
    expect_text(run.err, "By its cost, rival gets"); // though `linear` takes twice as long
    expect_no_text(run.err, "By its cost, linear");
}

RUN_TESTS(T(a_pass_takes_the_faster_of_two_kernels),
          T(a_way_that_lost_the_first_pass_gets_less_of_the_search),
          T(a_python_kernels_results_are_keyed_by_its_python),
          T(too_short_a_budget_lists_the_shapes_and_the_name_resumes_with_more),
          T(a_kernel_that_was_never_tuned_keeps_the_header_from_being_written),
          T(a_model_gives_one_header_that_compiles_and_is_gated),
          T(the_costliest_shape_gets_the_most_trials_across_a_stop),
          T(the_name_stands_for_all_of_its_kernels_campaigns))
