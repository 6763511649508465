// Kernels in Python: NumPy's and PyTorch's on the CPU, and Triton's as far as they go with no GPU.
#include "tests/support/fleet_campaigns.h"
#include "tests/support/needs.h"
#include "tests/support/own_kernels.h"

static const char fixture[] = "tests/fixtures/python";

static const char *with_module(const char *changes, const char *ending) {
    const char *kernel = variant_of(fixture, changes), *path = format("%s/scaled.py", kernel);
    write_file(path, format("%s\n%s\n", read_file(path), ending));
    return kernel;
}

TEST(the_numpy_example_is_tuned_exported_and_gated) {
    need_python("numpy");
    const char *kernel = "examples/numpy_distances";
    json_t *winner = first_winner(succeed("tune", kernel, "--name", "near", "--json"));
    assert_true(json_number_at(winner, "error") < 1e-5);
    json_t *rows = results_of("near"),
           *cancelling = row_with(rows, "{`ROWS`: 128, `METHOD`: `expand`}");
    assert_int_equal(json_array_size(rows), 9);
    assert_string_equal(json_text_at(cancelling, "status"),
                        "inaccurate"); // only on the fill's inputs
    expect_text(json_text_at(cancelling, "compiler"), ", numpy ");
    succeed("rerun", "near", format("%lld", json_integer_at(winner, "id")));

    succeed("export", "near", "-o", sandbox("near.h"));
    succeed("check", sandbox("near.h"), kernel);
    succeed("release", "near-1", "near");
    expect_text(succeed("export", "near", "--format=json").out, "\"language\": \"python\"");
    expect_refusal(tiletune("export", "near", "--format=library", "-o", sandbox("l.h")), 2,
                   "export its table as \"python\"");
    succeed("export", "near", "--format=python", "-o", sandbox("near_table.py"));
    set_variable("PYTHONPATH", format("%s:%s", sandbox(""), kernel));
    static const char use[] =
        "import numpy, distances, near_table\n"
        "x, out = numpy.eye(3, dtype='f4'), numpy.empty((3, 3), 'f4')\n"
        "config = near_table.lookup({'points': 3, 'centroids': 3, 'features': 3}).config\n"
        "distances.distances(out, x, x, **config)\n"
        "print(out.sum())";
    assert_string_equal(expect_status(run_program("python3", "-Bc", use), 0).out, "12.0\n");
}

TEST(each_fault_costs_one_trial) {
    need_quiet_machine();
    need_python("numpy");
    const char *kernel = variant_of(
        fixture,
        "{`parameters`: {`WAY`: [`plain`, `raises`, `exits`, `crashes`, `hangs`, `returns`, "
        "`overruns`, `rounds`, `spoils_input`, `slow_at_first`]}}");
    succeed("tune", kernel, "--name", "ways", "--timeout", "3");
    json_t *rows = results_of("ways");
    expect_way(rows, "plain", "ok", "");
    expect_way(rows, "raises", "launch_error",
               "ValueError: no such tile\n  File \"scaled.py\", line 17");
    expect_way(rows, "exits", "launch_error", "SystemExit");
    expect_text(json_text_at(expect_way(rows, "crashes", "crash", "SIGSEGV"), "message"),
                "line 21 in scaled");
    expect_way(rows, "hangs", "timeout", "");
    expect_way(rows, "returns", "ok", "");
    expect_way(rows, "overruns", "wrong", "past the end of \"y\"");
    expect_way(rows, "rounds", "inaccurate", "");
    expect_way(rows, "spoils_input", "wrong", "into the input \"x\"");
    assert_true(json_number_at(expect_way(rows, "slow_at_first", "ok", ""), "ms") < 100);
}

TEST(the_children_live_through_a_campaign_and_no_longer) {
    need_python("numpy");
    const char *log = write_file("imports.log", "");
    set_variable("PYTHON_LOG", log);
    succeed("tune", variant_of(fixture, "{`parameters`: {`X`: `list(range(30))`}}"), "--name",
            "many", "--strategy=exhaustive", "--jobs=2");
    assert_int_equal(json_array_size(results_of("many")), 30);
    assert_int_equal(occurrences(read_file(log), "by tiletune_compiler.py"), 1); // then copied
    // One runner does the whole search. Each finalist's checks and each final round get a new one.
    // How many of those there are depends on the noise.
    json_t *finals = query("SELECT to_json(count(*) FILTER (WHERE stage = 'check') + max(round))"
                           " FROM measurements");
    assert_in_range(occurrences(read_file(log), "by tiletune_runner.py"), 3,
                    1 + json_integer_value(finals));
    assert_int_equal(*processes_with("-Bu"), 0);
}

TEST(a_stateless_kernel_needs_only_one_runner) {
    need_python("numpy");
    const char *log = write_file("stateless.log", "");
    set_variable("PYTHON_LOG", log);
    succeed("tune",
            variant_of(fixture,
                       "{`stateless`: true, `parameters`: {`WAY`: [`plain`, `rounds`, `raises`]}}"),
            "--name=stateless");
    json_t *rows = results_of("stateless");
    assert_true(json_is_true(json_object_get(expect_way(rows, "plain", "ok", ""), "finalist")));
    expect_way(rows, "rounds", "inaccurate", "");
    assert_int_equal(occurrences(read_file(log), "by tiletune_runner.py"), 1);
}

TEST(a_compiler_that_dies_or_hangs_is_replaced) {
    need_python("numpy");
    // Checking a call asks the function for its signature, which is where these strike.
    const char *kernel =
        with_module("{`parameters`: {`WAY`: [`plain`, `dies`, `leaves`, `stalls`, `later`]}}",
                    "import inspect\n"
                    "class Odd(inspect.Signature):\n"
                    "    def bind(self, *arguments, WAY, X):\n"
                    "        print('checking', WAY)\n"
                    "        {'dies': os.abort, 'leaves': lambda: os._exit(0), 'stalls': lambda: "
                    "time.sleep(60)}.get(WAY, int)()\n"
                    "scaled.__signature__ = Odd()");
    succeed("tune", kernel, "--name", "odd", "--strategy=exhaustive", "--jobs=1",
            "--compile-timeout=5");
    json_t *rows = results_of("odd");
    expect_way(rows, "dies", "compile_error", "SIGABRT (Aborted)\nchecking dies");
    expect_way(rows, "leaves", "compile_error", "left no binary");
    expect_way(rows, "stalls", "timeout", "the compiler ran for over 5 s");
    json_t *later = expect_way(rows, "later", "ok", "");
    assert_string_equal(json_string_value(detail(later, "compiler_log")), "checking later");
}

TEST(faults_of_the_module_are_named) {
    need_python("numpy");
    static const char *const cases[][3] = {
        {"{}", "def broken(:", "File \"scaled.py\", line"},
        {"{}", "import no_such_library", "No module named 'no_such_library'"},
        {"{}", "def scaled(y, x, a, n, **config): misspelt(y)", "uses 'misspelt'"},
        {"{}", "del scaled", "\"scaled.py\" has no function \"scaled\""},
        {"{`parameters`: {`Y`: [1]}, `default`: {`Y`: 1}}", "",
         "scaled must take its launch's 4 arguments, and each parameter by name: got an unexpected "
         "keyword argument 'Y'"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(tiletune("compile", with_module(cases[i][0], cases[i][1])), 1, cases[i][2]);
    expect_text(expect_status(tiletune("tune", with_module("{}", "def exact(y, x): 1 / 0")), 2).err,
                "the reference failed: ZeroDivisionError");
    expect_text(
        expect_status(tiletune("tune", variant_of(fixture, "{`tensors`: {`x`: {`type`: `bf16`}}}")),
                      2)
            .err,
        "NumPy has no bf16");
}

TEST(faults_of_the_spec_and_the_machine_are_named) {
    static const char *const cases[][2] = {
        {"{`device`: null}", "device: missing"},
        {"{`device`: `cuda`, `arrays`: `numpy`}", "arrays: NumPy's arrays cannot be on a GPU"},
        {"{`arrays`: `pytorch`}", "unknown array library"},
        {"{`flags`: [`-O`]}", "flags: is not for Python kernels"},
        {"{`defines`: {`A`: 1}}", "defines: is not for Python kernels"},
        {"{`reference`: {`build`: `nvcc`}}", "reference.build: is not for Python kernels"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_refusal(tiletune("space", variant_of(fixture, cases[i][0])), 2, cases[i][1]);
    set_variable("TILETUNE_PYTHON", "no-such-python");
    expect_refusal(tiletune("tune", fixture), 3, "there is no program \"no-such-python\"");
    need_python("venv");
    expect_status(run_program("python3", "-m", "venv", "--without-pip", sandbox("bare")), 0);
    set_variable("TILETUNE_PYTHON", sandbox("bare/bin/python"));
    expect_refusal(tiletune("tune", fixture), 3,
                   "needs Python with numpy, and this machine has Python 3.");
}

TEST(imported_modules_and_listed_files_travel_and_are_pinned) {
    need_python("numpy");
    use_new_home("caf\xc3\xa9 home");
    const char *kernel = with_module("{`files`: [`half.txt`], `reference`: `default`}",
                                     "from tools.weights import HALF\nassert HALF == 0.5");
    write_file(format("%s/half.txt", kernel), "0.5");
    write_file(format("%s/tools/__init__.py", kernel), "");
    write_file(format("%s/tools/weights.py", kernel),
               "from . import reading\nHALF = reading.half()");
    const char *reading =
        write_file(format("%s/tools/reading.py", kernel),
                   "import pathlib\ndef half(): return float((pathlib.Path(__file__).parents[1] / "
                   "'half.txt').read_text())");
    succeed("tune", kernel, "--name", "whole");
    write_file(reading, "def half(): return 0.5");
    expect_refusal(tiletune("tune", kernel, "--name", "whole"), 2,
                   "\"tools/reading.py\" has changed");
}

TEST(pytorch_gets_every_type) {
    need_python("torch");
    const char *kernel = with_module(
        "{`arrays`: `torch`, `shapes`: [{`n`: 20, `t`: `bf16`}, {`n`: 20, `t`: `f8e4m3`}, {`n`: "
        "20, `t`: `f8e5m2`},"
        " {`n`: 20, `t`: `i8`}, {`n`: 20, `t`: `u16`}], `tensors`: {`x`: {`type`: `t`, `fill`: 3}, "
        "`y`: {`fill`: 1, `constant`: true}}}",
        "def scaled(y, x, a, n, **config): y += a * x.float()\ndef exact(y, x): y.fill_(2.5)");
    succeed("tune", kernel, "--name", "types");
    json_t *rows = results_of("types");
    assert_int_equal(json_array_size(rows), 5);
    for (size_t i = 0; i < json_array_size(rows); i++)
        assert_true(json_number_at(json_array_get(rows, i), "error") == 0);
}

TEST(the_triton_example_is_right_in_tritons_interpreter) {
    need_python("numpy, torch, triton");
    set_variable("TRITON_INTERPRET", "1");
    const char *kernel =
        variant_of("examples/triton_matmul",
                   "{`device`: `cpu`, `arrays`: `torch`, `shapes`: [{`m`: 300, `n`: 70, `k`: 50}], "
                   "`check_shapes`: null,"
                   " `parameters`: {`BLOCK_M`: [64], `BLOCK_N`: [64], `BLOCK_K`: [32], `GROUP`: "
                   "[4], `num_warps`: [4],"
                   " `num_stages`: [3]}, `default`: {`BLOCK_M`: 64, `BLOCK_N`: 64}}");
    json_t *winner = first_winner(succeed("tune", kernel, "--json", "--timeout=60"));
    assert_true(json_number_at(winner, "error") > 0 && json_number_at(winner, "error") < 1e-3);
}

TEST(tritons_errors_are_compile_errors_but_needing_the_gpu_is_not) {
    need_python("torch, triton");
    const char *kernel =
        variant_of("examples/triton_matmul", "{`parameters`: {`BLOCK_K`: [32, 48]}}");
    expect_refusal(tiletune("compile", kernel, "--arch=sm_80", "--config=BLOCK_K=48"), 1,
                   "must be a power of 2");
    const char *path = format("%s/matmul.py", kernel);
    write_file(path,
               format("%s\ndef matmul(c, a, b, **config): a[0, 0].item()\n", read_file(path)));
    expect_refusal(tiletune("compile", kernel, "--arch=sm_80"), 1, "meta tensors");
    write_file(path, format("%s\ndef matmul(c, a, b, **config): misspelt(c)\n", read_file(path)));
    expect_refusal(tiletune("compile", kernel, "--arch=sm_80"), 1,
                   "NameError: name 'misspelt' is not defined\n  File \"matmul.py\"");
    write_file(path, format("%s\ndef matmul(c, a, b, **config): c.zero_()\n", read_file(path)));
    expect_refusal(tiletune("compile", kernel, "--arch=sm_80"), 1, "nothing was compiled");
}

TEST(results_may_be_returned) {
    need_python("numpy");
    const char *kernel = with_module(
        "{`fill`: {`launches`: [{`function`: `fill`, `arguments`: [`x`]}]},"
        " `parameters`: {`WAY`: [`plain`, `tuple`, `named`, `both`, `itself`, `wrong`, `flat`]}}",
        "def scaled(y, x, a, n, *, WAY, X):\n"
        "    new = y + a * x\n"
        "    if WAY in ('both', 'itself'): y[...] = new\n"
        "    return {'plain': new, 'tuple': (new,), 'named': {'y': new}, 'both': x, 'itself': y,\n"
        "            'wrong': new + 1, 'flat': new[0]}[WAY]\n"
        "def fill(x): return x[0]\n"
        "def exact(y, x): return y + x / 2");
    succeed("tune", kernel, "--name", "returned");
    json_t *rows = results_of("returned");
    for (const char *const *way = NAMES("plain", "tuple", "named", "both", "itself"); *way; way++)
        expect_way(rows, *way, "ok", "");
    assert_string_not_equal(json_text_at(row_with(rows, "{`WAY`: `wrong`}"), "status"), "ok");
    expect_way(rows, "flat", "launch_error", "returned an array of");
}

TEST(the_installed_modules_that_are_used_are_pinned) {
    need_python("numpy");
    write_file("site/lib/__init__.py", "");
    const char *eager = write_file("site/lib/eager.py", "HALF = 0.5\n");
    const char *lazy = write_file("site/lib/lazy.py", "ONE = 1\n");
    const char *unused = write_file("site/lib/unused.py", "");
    set_variable("PYTHONPATH", sandbox("site"));
    const char *kernel = with_module("{}", "import importlib, lib.eager\n"
                                           "try: import faster\n"
                                           "except ImportError: pass\n"
                                           "def scaled(y, x, a, n, **config):\n"
                                           "    lazy = importlib.import_module('lib.lazy')\n"
                                           "    y += lib.eager.HALF * lazy.ONE * x");
    const char *header = sandbox("installed.h");
    succeed("tune", kernel, "--name", "installed", "-o", header);
    write_file(unused, "changed = True");
    expect_status(run_program("cp", "-r", sandbox("site"), sandbox("moved")), 0);
    set_variable("PYTHONPATH", sandbox("moved"));
    succeed("check", header, kernel, "--strict");
    succeed("tune", kernel, "--name", "installed");

    set_variable("PYTHONPATH", sandbox("site"));
    write_file(lazy, "ONE = 2\n");
    expect_refusal(tiletune("tune", kernel, "--name", "installed"), 2,
                   "module \"lib.lazy\" has changed");
    write_file(eager, "HALF = 0.6\n");
    write_file("site/faster.py", "");
    set_variable("TRITON_F32_DEFAULT", "ieee");
    Run run = expect_status(tiletune("check", header, kernel), 1);
    expect_text(run.err, "module \"lib.eager\" has changed");
    expect_text(run.err, "module \"faster\" is new");
    expect_text(run.err, "variable \"TRITON_*\" has changed");
}

RUN_TESTS(T(results_may_be_returned), T(the_installed_modules_that_are_used_are_pinned),
          T(the_numpy_example_is_tuned_exported_and_gated), T(each_fault_costs_one_trial),
          T(the_children_live_through_a_campaign_and_no_longer),
          T(a_stateless_kernel_needs_only_one_runner), T(a_compiler_that_dies_or_hangs_is_replaced),
          T(faults_of_the_module_are_named), T(faults_of_the_spec_and_the_machine_are_named),
          T(imported_modules_and_listed_files_travel_and_are_pinned), T(pytorch_gets_every_type),
          T(the_triton_example_is_right_in_tritons_interpreter),
          T(tritons_errors_are_compile_errors_but_needing_the_gpu_is_not))
