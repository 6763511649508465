// Campaigns from start to header, as a user runs them.
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/clock.h"
#include "tests/support/fault_suite.h"
#include "tests/support/needs.h"
#include "tests/support/tensor_files.h"

static const char *large_saxpy(void) {
    return variant_of("examples/saxpy",
                      "{`shapes`: [{`n`: 1000}], `parameters`: {`TILE`: `range(64, 64000, 8)`}}");
}

static void expect_kept(const json_t *before, const json_t *after) {
    size_t index;
    json_t *row;
    json_array_foreach (before, index, row) {
        json_t *same = row_with(after, keep(json_to_line(json_object_get(row, "config"))));
        assert_int_equal(json_integer_at(same, "id"), json_integer_at(row, "id"));
    }
}

TEST(the_fastest_configuration_within_the_budget_wins_and_is_exported) {
    need_quiet_machine();
    // The imprecise kernel is the fast one.
    const char *kernel = fixture(
        "faults",
        "{`parameters`: {`FAULT`: [`none`, `imprecise`], `DELAY_US`: [40000, 10000, 0]},"
        " `constraints`: [`DELAY_US or FAULT == 'imprecise'`], `default`: {`DELAY_US`: 40000},"
        " `flops`: `rows * 192`, `bytes`: `rows * 768`}");
    Run run = succeed("tune", kernel, "--name", "main", "--json");
    json_t *winner = first_winner(run);
    assert_true(json_equal(json_object_get(winner, "config"),
                           parse("{`FAULT`: `none`, `DELAY_US`: 10000}")));
    double ms = json_number_at(winner, "ms");
    assert_true(ms >= 10 && json_number_at(winner, "ms_low") <= ms &&
                ms <= json_number_at(winner, "ms_high"));
    assert_true(json_number_at(winner, "gain") > 1.5 &&
                json_number_at(winner, "sustained_ms") >= 10);
    assert_true(fabs(json_number_at(winner, "tflops") * ms * 1e9 - 1024 * 192) < 1);
    assert_true(fabs(json_number_at(winner, "gb_per_s") * ms * 1e6 - 1024 * 768) < 1);

    expect_text(succeed("export", "main").out, "{0, {1024}, {\"none\", 10000}, ");
    expect_no_text(succeed("export", "main").out, "imprecise");
    succeed("export", "main", "--max-error", "0.1", "-o", sandbox("loose.h"));
    expect_text(read_file(sandbox("loose.h")), "{\"imprecise\", 0}");
    assert_string_equal(read_file(sandbox("loose.h")),
                        succeed("export", "main", "--max-error", "0.1").out);

    // Nothing is left to do, so nothing is measured again; a new budget needs no new trial either.
    assert_string_equal(succeed("tune", kernel, "--name", "main", "--json").out, run.out);
    expect_text(succeed("tune", kernel, "--name", "main", "--max-error", "0.1").out,
                "FAULT=imprecise DELAY_US=0");
    expect_no_text(succeed("results", "main").out, "inaccurate");
}

TEST(a_failed_export_leaves_the_old_file) {
    succeed("tune", fixture("faults", "{}"), "--name", "strict");
    const char *path = write_file("old.h", "old");
    expect_refusal(tiletune("export", "strict", "--max-error", "0", "-o", path), 1,
                   "over the budget of 0");
    expect_refusal(tiletune("export", "strict", "-o", sandbox("absent/new.h")), 2,
                   "could not write");
    expect_refusal(tiletune("export", "strct", "-o", path), 2, "did you mean \"strict\"?");
    assert_string_equal(read_file(path), "old");
}

TEST(trials_count_for_each_shape_and_across_runs) {
    const char *kernel = large_saxpy();
    succeed("tune", kernel, "--name", "counted", "--trials", "3", "--shape", "n=10", "--shape",
            "n = 1e3");
    assert_int_equal(json_array_size(results_of("counted")), 6);
    succeed("tune", kernel, "--name", "counted", "--trials", "5");
    assert_int_equal(json_array_size(results_of("counted")), 10);
    expect_text(succeed("results", "counted", "--format", "csv").out, ",1000,64,1\r\n");
}

TEST(a_time_budget_ends_with_checked_winners) {
    need_quiet_machine();
    json_t *winner =
        first_winner(succeed("tune", large_saxpy(), "--name", "timed", "--time", "4s", "--json"));
    assert_true(json_is_true(json_object_get(winner, "finalist")));
    assert_in_range(json_array_size(results_of("timed")), 1, 2000);
}

TEST(ctrl_c_keeps_everything_and_the_name_resumes) {
    const char *kernel = large_saxpy();
    Run run = start_tiletune("tune", kernel, "--name", "interrupted", "--no-transfer");
    json_t *seen = wait_for_rows("interrupted", 5);
    expect_refusal(tiletune("tune", kernel, "--name", "interrupted"), 2,
                   "being tuned by another process");
    kill(-run.process, SIGINT);
    run = expect_status(finish(run), 130);
    expect_text(run.out, "(provisional)");
    assert_int_equal(*processes_with("internal"), 0);
    json_t *kept = results_of("interrupted");
    expect_kept(seen, kept);
    expect_refusal(tiletune("export", "interrupted"), 1, "provisional");

    size_t more = json_array_size(kept) + 3;
    expect_text(succeed("tune", kernel, "--name", "interrupted", "--no-transfer", "--trials",
                        format("%zu", more))
                    .err,
                "Resuming after");
    expect_kept(kept, results_of("interrupted"));
    assert_int_equal(json_array_size(results_of("interrupted")), more);
    assert_int_equal(json_array_size(keep_json(folder_list(sandbox("home/scratch")))), 0);
}

TEST(a_killed_worker_costs_no_trial) {
    Run run = start_tiletune("tune", large_saxpy(), "--name", "survivor", "--no-transfer",
                             "--trials", "60");
    wait_for_rows("survivor", 2);
    pid_t worker = *processes_with("worker");
    assert_true(worker > 0);
    kill(worker, SIGKILL);
    expect_status(finish(run), 0);
    assert_int_equal(json_array_size(results_of("survivor")), 60);
    expect_no_text(succeed("results", "survivor").out, "crash");
}

TEST(resuming_after_a_change_names_it) {
    const char *kernel = large_saxpy();
    succeed("tune", kernel, "--name", "pinned", "--trials", "1", "--seed", "3");
    expect_refusal(tiletune("tune", kernel, "--name", "pinned", "--seed", "4"), 2,
                   "--seed was 3 and is now 4");
    expect_refusal(tiletune("tune", kernel, "--name", "pinned", "--timing", "cold"), 2,
                   "--timing was warm");
    expect_refusal(tiletune("tune", "examples/saxpy", "--name", "pinned"), 2,
                   "the spec's \"parameters\" has changed");
    const char *compiler = write_file(
        "other-cc", "#!/bin/sh\n[ \"$1\" = --version ] && echo other 1.0 || exec cc \"$@\"\n");
    chmod(compiler, 0755);
    set_variable("CC", compiler);
    expect_refusal(tiletune("tune", kernel, "--name", "pinned"), 2, "and is now \"other 1.0\"");
    set_variable("CC", NULL);
    write_file(format("%s/saxpy.c", kernel), "// edited");
    expect_refusal(tiletune("tune", kernel, "--name", "pinned"), 2,
                   "source file \"saxpy.c\" has changed");
    assert_int_equal(json_array_size(results_of("pinned")), 1);
}

TEST(relative_paths_in_the_environment_hold_for_children) {
    const char *kernel = variant_of("examples/saxpy", "{`flags`: [`-DNOT_CACHED`]}");
    chmod(write_file("tools/cc", "#!/bin/sh\nexec cc \"$@\"\n"), 0755);
    expect_status(run_program("env", "-C", sandbox(""), "TILETUNE_HOME=home", "CC=tools/cc",
                              tiletune_program(), "tune", kernel, "--name", "relative", "--trials",
                              "1"),
                  0);
    assert_int_equal(json_array_size(results_of("relative")), 2);
}

TEST(the_reference_may_share_the_kernels_file) {
    const char *kernel = variant_of("examples/saxpy", "{`reference`: {`source`: `saxpy.c`}}");
    write_file(format("%s/saxpy.c", kernel), format("%s%s", read_file("examples/saxpy/saxpy.c"),
                                                    read_file("examples/saxpy/reference.c")));
    succeed("tune", kernel, "--trials", "2");
}

TEST(a_name_is_only_ever_text) {
    const char *name = "-x'; DROP TABLE campaigns; /* \xc3\xa9 $(touch a) \"%s";
    succeed("tune", "examples/saxpy", "--name", name, "--trials", "1", "--timing", "cold",
            "--shape", "n=9");
    assert_int_equal(json_array_size(results_of(name)), 1);
    succeed("export", "-o", sandbox("odd.h"), "--", name);
    expect_status(run_program("cc", "-Wall", "-Werror", "-fsyntax-only", sandbox("odd.h")), 0);
}

TEST(inputs_come_from_tensor_files) {
    // The kernel goes wrong unless it is given exactly these values.
    const double x[] = {1, 2, 3};
    const float y[] = {10, 20, 30};
    write_npy("x.npy", "{'descr': '<f8', 'fortran_order': False, 'shape': (3,), }\n", x, sizeof x);
    write_safetensors("y.safetensors",
                      "{`y`: {`dtype`: `F32`, `shape`: [3], `data_offsets`: [0, 12]}}", y,
                      sizeof y);
    const char *kernel = variant_of(
        "examples/saxpy", "{`shapes`: [{`n`: 3}], `tensors`: {`x`: {`fill`: {`file`: `../x.npy`}},"
                          " `y`: {`fill`: {`file`: `../y.safetensors`, `key`: `y`}}}}");
    write_file(format("%s/saxpy.c", kernel),
               "void saxpy(float *y, const float *x, float a, int n) { for (int i = 0; i < n; i++) "
               "y[i] = 12 * (i % 3 + 1); }");
    assert_true(json_number_at(first_winner(succeed("tune", kernel, "--name", "files", "--json")),
                               "error") == 0);
    expect_refusal(tiletune("tune", kernel, "--shape", "n=4"), 2,
                   "the tensor is 4, but \"../x.npy\" holds 3");
    write_npy("x.npy", "{'descr': '<f4', 'fortran_order': False, 'shape': (3,), }\n", y, sizeof y);
    expect_refusal(tiletune("tune", kernel, "--name", "files"), 2,
                   "the file of tensor \"x\" has changed");
}

TEST(a_terminal_gets_live_progress) {
    AUTO_CLOSE int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    assert_true(terminal >= 0 && unlockpt(terminal) == 0);
    int screen = open(ptsname(terminal), O_RDWR | O_NOCTTY | O_CLOEXEC);
    set_variable("TERM", "xterm");
    const char *kernel =
        fixture("faults",
                "{`parameters`: {`DELAY_US`: `range(2000, 2040)`}, `default`: {`DELAY_US`: 2000}}");
    Error error;
    pid_t process = process_start(
        &(Command){NAMES(tiletune_program(), "tune", kernel), .output = screen}, &error);
    close(screen);
    AUTO_TEXT Text shown = {0};
    char block[4096];
    for (ssize_t length; (length = read(terminal, block, sizeof block)) > 0;)
        text_append(&shown, block, (size_t)length);
    int status;
    assert_true(process_wait(process, 60, &status) && status == 0);
    for (const char *const *part = NAMES(" of 40 trials done", "/s, ", "s left", "rows=1024: best ",
                                         "\033[2A", "TFLOP/s", "gain");
         *part; part++)
        expect_text(text_string(&shown), *part);
}

TEST(cpu_attention_is_right_and_routing_buys_accuracy) {
    // The errors below are those on the spec's own inputs, and not on the worst kind.
    const char *kernel = variant_of(
        "kernels/attention_cpu",
        format("{`include_dirs`: [`%s`], `parameters`: {`TILE_M`: [16, 32], `TILE_N`: [64],"
               " `ROWS`: [2], `BAND`: {`values`: [0, 32, 999]}}, `tensors`: {"
               " `q`: {`varied`: false}, `k`: {`varied`: false}, `v`: {`varied`: false}}}",
               keep(realpath("kernels/include", NULL))));
    for (const char *const *causal = NAMES("causal=0", "causal=1"); *causal; causal++) {
        succeed("tune", kernel, "--name", *causal, "--shape",
                format("heads=2,kv_heads=1,length=523,%s", *causal));
        json_t *rows = results_of(*causal);
        expect_no_text(succeed("results", *causal).out, "wrong");
        const char *routed = "{`TILE_M`: 16, `LOW`: `int8`, `BAND`: %d, `SINK`: %d}";
        double uniform = json_number_at(row_with(rows, format(routed, 0, 0)), "error");
        assert_true(json_number_at(row_with(rows, "{`TILE_M`: 32, `LOW`: `none`}"), "error") <
                    2e-6);
        assert_true(json_number_at(row_with(rows, format(routed, 999, 0)), "error") < 2e-6);
        assert_true(uniform > 1e-3 && uniform < 3e-2);
        json_t *previews = detail(row_with(rows, format(routed, 32, 4)), "previews");
        // Rows 11 to 14 have the queries from 176 to 239, and columns have 64 keys each.
        const char *expected = string_equal(*causal, "causal=1")
                                   ? "212000000\n212200000\n212200000\n211200000\n"
                                   : "212211111\n212211111\n212211111\n211221111\n";
        assert_memory_equal(preview_cells(json_array_get(previews, 0)) + 11 * strlen("123456789\n"),
                            expected, strlen(expected));
        assert_null(detail(row_with(rows, "{`TILE_M`: 32, `LOW`: `none`}"), "previews"));
        assert_true(json_number_at(row_with(rows, format(routed, 32, 4)), "error") < uniform / 5);
    }
}

TEST(the_demo_falls_back_to_the_cpu_and_says_why) {
    set_variable("CUDA_VISIBLE_DEVICES", "");
    write_file("demo/build/.keep", "");
    assert_int_equal(symlink(tiletune_program(), sandbox("demo/build/tiletune")), 0);
    Run run =
        expect_status(run_program("examples/demo.sh", sandbox("demo/build"), "--trials=1"), 0);
    expect_text(run.out, "The demo runs on the CPU, because ");
    expect_text(run.out, "error <= 0.01: tiles of ");
}

RUN_TESTS(T(the_fastest_configuration_within_the_budget_wins_and_is_exported),
          T(a_failed_export_leaves_the_old_file), T(trials_count_for_each_shape_and_across_runs),
          T(a_time_budget_ends_with_checked_winners),
          T(ctrl_c_keeps_everything_and_the_name_resumes), T(a_killed_worker_costs_no_trial),
          T(resuming_after_a_change_names_it),
          T(relative_paths_in_the_environment_hold_for_children),
          T(the_reference_may_share_the_kernels_file), T(a_name_is_only_ever_text),
          T(inputs_come_from_tensor_files), T(a_terminal_gets_live_progress),
          T(cpu_attention_is_right_and_routing_buys_accuracy),
          T(the_demo_falls_back_to_the_cpu_and_says_why))
