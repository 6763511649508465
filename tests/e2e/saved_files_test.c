// Specs and shape lists as people save them, through the commands.
#include "tests/support/fleet.h"
#include "tests/support/fleet_campaigns.h"
#include "tests/support/needs.h"
#include "tests/support/saved_text.h"
#include "tests/support/tensor_files.h"

static const char spec[] =
    "// Caf\u00e9's kernel\n"
    "{\n"
    "  `format`: 1, `name`: `saxpy`, `language`: `c`, # a comment's `quote\n"
    "  `description`: `a // b /* c */ #d ,]`,\n"
    "  `source`: `mon noyau/d\u00e9j\u00e0 vu.c`, `include_dirs`: [`en-t\u00eates communs`,],\n"
    "  `shapes`: [{`n`: 40, `pass`: 0},],\n"
    "\n"
    "  /* `parameters`: {},\n"
    "   */ `parameters`: {`TILE`: [8, 16, /* 32 */], `UNROLL`: [1],},\n"
    "  `default`: {`TILE`: 8, `UNROLL`: 1},\n"
    "  `tensors`: {\n"
    "    `x`: {`type`: `f32`, `shape`: [`n // 1`], `role`: `input`,\n"
    "          `fill`: {`file`: `entr\u00e9e 1.npy`, `repeat`: true}},\n"
    "    `y`: {`type`: `f32`, `shape`: [`n`], `role`: `inout`},\n"
    "  },\n"
    "  `launches`: [{`function`: `saxpy`, `arguments`: [`y`, `x`, {`f32`: 2}, {`i32`: `n`}]}],\n"
    "  `reference`: {`source`: `r\u00e9f\u00e9rence.c`, `launches`: [\n"
    "    {`function`: `saxpy_reference`, `arguments`: [`y`, `x`, {`f32`: 2}, {`i32`: `n`}]}]},\n"
    "  `max_error`: 1e-5, // the last\n"
    "}\n";
static const char table[] = "Tailles \u00e0 r\u00e9gler;\n\nN;Pass\n1\u00a0024;0\n;\n33;1,0\n";

static const char *save_kernel(const char *folder, size_t way) {
    write_file(format("%s/en-t\u00eates communs/le c\u0153ur.h", folder),
               read_file("examples/saxpy/saxpy.c"));
    write_file(format("%s/mon noyau/d\u00e9j\u00e0 vu.c", folder), "#include \"le c\u0153ur.h\"\n");
    write_file(format("%s/r\u00e9f\u00e9rence.c", folder), read_file("examples/saxpy/reference.c"));
    write_npy(format("%s/entr\u00e9e 1.npy", folder),
              "{'descr': '<f4', 'fortran_order': False, 'shape': (2,)}", (float[]){1, 2}, 8);
    save_text(format("%s/kernel.json", folder), with_quotes(spec), way);
    return sandbox(folder);
}

static void expect_listed_shapes(const json_t *rows) {
    assert_int_equal(json_array_size(rows), 2);
    assert_true(json_equal(json_object_get(json_array_get(rows, 0), "shape"),
                           parse("{`n`: 1024, `pass`: 0}")));
    assert_true(json_equal(json_object_get(json_array_get(rows, 1), "shape"),
                           parse("{`n`: 33, `pass`: 1}")));
}

TEST(a_spec_reads_the_same_however_it_is_saved) {
    for (size_t way = 0; way < WAYS_TO_SAVE; way++) {
        json_t *space = output_json(succeed("space", save_kernel("saved", way), "--json"));
        assert_true(json_equal(json_object_get(space, "parameters"),
                               parse("{`TILE`: [8, 16], `UNROLL`: [1]}")));
        const char *faulty =
            save_text("faulty.json", "{ // a\n\n /* \u00e9 */ \"format\": 9}", way);
        expect_refusal(tiletune("space", faulty), 2, "faulty.json:3:10: format: ");
    }
}

TEST(a_whole_campaign_runs_from_paths_with_spaces_and_accents) {
    const char *folder = "Mes documents/Zo\u00eb's (copie)";
    const char *kernel = save_kernel(folder, 0), *header = format("%s/r\u00e9gl\u00e9 1.h", kernel);
    const char *shapes = save_text(format("%s/mes tailles \u00e9.csv", folder), table, 0);
    use_new_home(format("%s/\u00e9tat", folder));
    Run run = succeed("tune", kernel, "--name=odd", "--shapes", shapes, "--json", "-o", header);
    expect_listed_shapes(json_object_get(output_json(run), "best"));
    assert_int_equal(json_array_size(results_of("odd")), 4);

    // Saving the files another way changes nothing that the campaign pins.
    save_kernel(folder, WAYS_TO_SAVE - 1);
    expect_text(succeed("check", header, kernel).out, "is true of");
    succeed("tune", kernel, "--name=odd", "--shape=n=1024", "--shape=n=33,pass=1");
    succeed("rerun", "odd", "--config=TILE=8", "--shapes", write_file("one.csv", "n\n33\n"));
    succeed("export", "odd", "--format=library", "-o", header);
    expect_status(run_program("cc", "-c", format("%s/r\u00e9gl\u00e9 1.c", kernel), "-o",
                              sandbox("library.o")),
                  0);
}

// Latin-1, as an old archive leaves it.
TEST(a_path_that_is_not_utf8_is_refused_by_name) {
    expect_refusal(tiletune("tune", save_kernel("caf\xe9 1", 0)), 2,
                   "caf? 1\" is not UTF-8; rename it");
    expect_refusal(
        tiletune("worker", "--connect=ipc://unused", "--key", write_file("cl\xe9", "{}")), 2,
        "cl?\" is not UTF-8; rename it");
}

TEST(a_fleet_takes_such_files_too) {
    use_new_home("fleet");
    Server server = start_server(NO_OPTIONS);
    start_worker(server, "w", NO_OPTIONS);
    Run run = succeed("submit", save_kernel("\u00e0 envoyer", 1), "--shapes",
                      save_text("t.csv", table, 1), "--name=sent", "--wait", "--json");
    expect_listed_shapes(json_object_get(output_json(run), "best"));

    const char *filter = write_file("filter.json", "[{\"pass\": 1}, {\"n\": 7}]");
    json_t *rows = output_json(succeed("results", "sent", "--json", "--shapes", filter));
    assert_int_equal(json_array_size(rows), 2);
    assert_int_equal(json_integer_at(json_object_get(row_with(rows, "{`TILE`: 8}"), "shape"), "n"),
                     33);
    expect_refusal(tiletune("results", "sent", "--shapes", write_file("no.csv", "n\n7\n")), 2,
                   "has no such shape");
    stop_server(server);
}

TEST(compile_takes_each_listed_shape) {
    const char *kernel = save_kernel("compiled", 5);
    const char *shapes = write_file("c.csv", "n,pass,Owner\n1024,0,me\n");
    Run run = succeed("compile", kernel, "--shapes", shapes, "--shape=n=33,pass=1", "--json");
    expect_listed_shapes(output_json(run));
    expect_text(run.err, "the column \"Owner\" is no shape key, and is ignored");
    expect_text(succeed("compile", kernel, "--shapes", shapes).out, "n=1024 pass=0:\nCompiled");
    expect_refusal(
        tiletune("compile", kernel, "--shapes", shapes, "--shape=n=1", "-o", sandbox("o")), 2,
        "one shape, not of 2");
    run = succeed("compile", kernel, "--shapes", write_file("log.csv", "n\n1024\n33\n1024\n"),
                  "--shape=n=33.0", "--json");
    assert_int_equal(json_array_size(output_json(run)), 2);
    expect_text(run.err, "its 3 rows are 2 distinct shapes");
    expect_refusal(tiletune("tune", kernel, "--shapes", sandbox("none.csv")), 2,
                   "could not open shape list");
}

// The reference has the values written out, and the kernel copies them from the files.
TEST(a_transposed_array_and_an_archive_reach_the_kernel) {
    need_python("numpy");
    write_file("arrays/k.c",
               "void run(float *y, const float *x) { for (int i = 0; i < 6; i++) y[i] = x[i]; }\n");
    write_file("arrays/r.c",
               "void right(float *y) { for (int i = 0; i < 6; i++) y[i] = i % 2 * 3 + i / 2; }\n");
    const char *kernel =
        write_file("arrays/kernel.json",
                   with_quotes("{`format`: 1, `name`: `k`, `language`: `c`, `source`: `k.c`, "
                               "`shapes`: [{}], `max_error`: 0,"
                               " `parameters`: {`A`: [1]}, `default`: {`A`: 1}, `launches`: "
                               "[{`function`: `run`, `arguments`: [`y`, `x`]}],"
                               " `tensors`: {`x`: {`type`: `f32`, `shape`: [3, 2], `role`: "
                               "`input`, `fill`: {`file`: `x.npy`}},"
                               "  `y`: {`type`: `f32`, `shape`: [6], `role`: `output`}},"
                               " `reference`: {`source`: `r.c`, `launches`: [{`function`: `right`, "
                               "`arguments`: [`y`]}]}}"));
    const char *save = "import os, sys, numpy as np\nos.chdir(sys.argv[1])\n"
                       "x = np.arange(6.0).reshape(2, 3).T\n"
                       "np.save('x', x); np.savez_compressed('inputs', other=-x, x=x)";
    expect_status(run_program("python3", "-c", save, sandbox("arrays")), 0);
    succeed("tune", kernel, "--name=transposed");
    Run run = succeed("tune", kernel, "--name=archived", "--inputs", sandbox("arrays/inputs.npz"));
    expect_text(run.err, "inputs.npz: x");
}

TEST(a_logs_repeated_rows_are_stored_as_calls_and_weigh_an_export) {
    const char *kernel = save_kernel("logged", 0);
    succeed("tune", kernel, "--name=logged", "--shapes",
            write_file("log.csv", "n\n1024\n33\n1024\n1024\n"));
    succeed("tune", kernel, "--name=logged", "--shapes", write_file("more.csv", "n,calls\n33,5\n"));
    assert_true(json_equal(query("SELECT json_agg(value::float8::int ORDER BY value) FROM "
                                 "campaigns, jsonb_each_text(calls) WHERE name = 'logged'"),
                           parse("[3, 5]")));
    expect_text(succeed("export", "logged", "--max-configs=1").err, "of the traffic's time");
}

// The budget never runs out, so the order of the trials shows who would have had the time.
TEST(the_shape_with_the_most_calls_is_searched_first) {
    write_file("busy/k.c", "void k(float *y, int n) { *y = STEP > n; }\n");
    const char *kernel = write_file(
        "busy/kernel.json",
        with_quotes(
            "{`format`: 1, `name`: `k`, `language`: `c`, `source`: `k.c`, `shapes`: [{`n`: 0}],"
            " `parameters`: {`STEP`: [3, 4, 5, 6, 7, 8, 9, 10]}, `default`: {`STEP`: 3},"
            " `tensors`: {`y`: {`type`: `f32`, `shape`: [1], `role`: `output`}},"
            " `launches`: [{`function`: `k`, `arguments`: [`y`, {`i32`: `n`}]}],"
            " `reference`: `default`, `max_error`: 0}"));
    succeed("tune", kernel, "--name=busy", "--jobs=1", "--time=1h", "--shapes",
            write_file("calls.csv", "n,calls\n1,1\n2,1000\n"));
    json_t *rows = results_of("busy"), *row;
    assert_int_equal(json_array_size(rows), 16);
    json_int_t first = INT64_MAX;
    size_t index, busy = 0;
    json_array_foreach (rows, index, row)
        first = json_integer_at(row, "id") < first ? json_integer_at(row, "id") : first;
    json_array_foreach (rows, index, row)
        busy += json_integer_at(row, "id") < first + 7 &&
                json_integer_at(json_object_get(row, "shape"), "n") == 2;
    expect(busy >= 5, "it had %zu of the first 7 trials", busy);
}

RUN_TESTS(T(the_shape_with_the_most_calls_is_searched_first),
          T(a_logs_repeated_rows_are_stored_as_calls_and_weigh_an_export),
          T(a_transposed_array_and_an_archive_reach_the_kernel),
          T(a_spec_reads_the_same_however_it_is_saved),
          T(a_whole_campaign_runs_from_paths_with_spaces_and_accents),
          T(a_path_that_is_not_utf8_is_refused_by_name), T(a_fleet_takes_such_files_too),
          T(compile_takes_each_listed_shape))
