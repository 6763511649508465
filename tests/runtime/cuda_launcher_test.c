// An operator must ask the driver for the very launches that an exported library does. The driver
// here only records them. tests/gpu/operators_test.c runs them.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/api.h"
#include "tests/support/made_results.h"
#include "tests/support/needs.h"
#include "tests/support/specs.h"
#include "workers/backends/cuda/driver.h"

static const char recording_driver[] = "tests/fixtures/export/recording_driver.c";
// The driver reads on through this variable, so each launch's sizes are appended in place.
static char sizes_variable[8192] = "SIZES=";
static int *context_changes;

#define AS_WEAK_STUB(name, symbol, parameters)                                                     \
    "__attribute__((weak)) int " #symbol "(void) { return 0; }\n"

static void load_driver(void) {
    const char *include = cuda_include(), *path = sandbox("libcuda.so.1");
    set_variable("GPU", "90 132 H100");
    set_variable("CUBIN", sandbox("launched.cubin"));
    if (context_changes)
        return;
    expect_status(run_program("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-I", include,
                              recording_driver, "tests/fixtures/export/recording_contexts.c",
                              write_file("stubs.c", DRIVER_FUNCTIONS(AS_WEAK_STUB)
                                                        AS_WEAK_STUB(, cuDeviceGetUuid, )),
                              "-Wl,-soname,libcuda.so.1", "-o", path),
                  0);
    void *library = dlopen(path, RTLD_NOW);
    assert_non_null(library);
    context_changes = dlsym(library, "context_changes");
}

// Takes the request.
static json_t *ask(const char *question, json_t *request) {
    const char *answer = tiletune_ask(question, keep(json_to_line(keep_json(request))));
    expect(answer, "%s", tiletune_error()->message);
    return keep_json(json_loads(answer, JSON_DECODE_ANY, NULL));
}

// Exports the made campaign in both forms, and builds the library's program.
static json_int_t open_both(const char *campaign, const char *name, const char *main_source) {
    made_store();
    succeed("export", campaign, "--format=library", "-o", sandbox(format("%s_tuned.h", name)));
    succeed("export", campaign, "--format=operators", "-o", sandbox("operators"));
    expect_status(run_program("cc", "-D_GNU_SOURCE", "-I", cuda_include(), "-I", sandbox(""),
                              main_source, recording_driver, sandbox(format("%s_tuned.c", name)),
                              "-o", sandbox("launch")),
                  0);
    json_t *opened = ask("open", json_pack("{ss}", "path", sandbox("operators")));
    return json_integer_at(json_array_get(opened, 0), "kernel");
}

static json_t *request_for(json_int_t kernel, const char *call, const char *names) {
    json_t *request = json_deep_copy(parse(call));
    json_object_set_new(request, "kernel", json_integer(kernel));
    json_object_set(request, "device", ask("device", json_incref(request)));
    json_object_update(request, ask("infer", json_incref(request)));
    json_object_set_new(request, "names", json_split(names, ","));
    return request;
}

static void note_sizes(const Call *call) {
    const LaunchPlans *launches = &call->plan.launches[PHASE_RUN];
    AUTO_TEXT Text sizes = {0};
    text_add(&sizes, sizes_variable);
    for (size_t i = 0; i < launches->count; i++) {
        for (size_t j = 0; j < launches->items[i].launch->operand_count; j++)
            text_printf(&sizes, " %zu", launches->items[i].launch->operands[j].bytes);
        text_add(&sizes, " 0");
    }
    set_variable("SIZES", sizes.bytes + strlen(sizes_variable));
    string_copy_into(sizes_variable, sizeof sizes_variable, sizes.bytes);
}

// Gives what the driver printed, and leaves $SIZES set for the same launches in another process.
static const char *record(json_t *request, const uintptr_t *words, LaunchOutcome outcome) {
    AUTO_CLOSE int own = dup(STDOUT_FILENO);
    AUTO_CLOSE int file = open(sandbox("recorded"), O_WRONLY | O_CREAT | O_TRUNC, 0600);
    fflush(stdout);
    dup2(file, STDOUT_FILENO);
    const char *answer = tiletune_ask("prepare", keep(json_to_line(request)));
    LaunchOutcome got = LAUNCH_FAILED;
    if (answer) {
        json_auto_t *prepared = json_loads(answer, 0, NULL);
        // NOLINTNEXTLINE(performance-no-int-to-ptr): as Python does
        Call *call = (Call *)(uintptr_t)json_integer_at(prepared, "call");
        if (outcome == LAUNCH_DONE)
            note_sizes(call);
        const char *sizes = format("%s", getenv("SIZES") ? getenv("SIZES") : "");
        putenv(sizes_variable);
        got = tiletune_launch(call, (void *const *)words);
        setenv("SIZES", sizes, 1);
        tiletune_release(call);
    }
    fflush(stdout);
    dup2(own, STDOUT_FILENO);
    expect(got == outcome, "the outcome is %d: %s", got, tiletune_error()->message);
    return read_file(sandbox("recorded"));
}

// Without the last line, if that is the library program's own, and with a table's address as 0.
static const char *comparable(const char *printed, const char *last_line) {
    const char *end = strstr(printed, last_line), *upload = strstr(printed, "\"uploaded\": ");
    const char *rest =
        format("%.*s", (int)(end ? (size_t)(end - printed) : strlen(printed)), printed);
    const char *address = upload ? format("%lld", strtoll(strchr(upload, ' '), NULL, 10)) : "none";
    Text text = {0};
    for (const char *next; (next = strstr(rest, address)); rest = next + strlen(address))
        text_printf(&text, "%.*s0", (int)(next - rest), rest);
    text_add(&text, rest);
    return keep(text_take(&text));
}

#define AT(index) ((uintptr_t)(index) << 40)

TEST(attention_gets_the_librarys_maps_clusters_scratch_and_tables) {
    use_lasting_compile_cache();
    load_driver();
    made_start("kernels/attention", "attention");
    json_t *table = parse("{`calibration`: {`type`: `u32`, `shape`: [32], `values`: []}}");
    for (int head = 0; head < 32; head++)
        json_array_append_new(json_object_get(json_object_get(table, "calibration"), "values"),
                              json_integer(100 + head));
    Row *row = made_row(made_target("H100", 90, 132, ""),
                        "LOW=int8_fp8,LAYOUT=calibrated,CLUSTER=2", 1, 0.01);
    trial_note(&row->trial, "tables", json_incref(table));
    json_int_t kernel =
        open_both("attention", "attention", "tests/fixtures/export/launch_attention.c");
    json_t *request = keep_json(
        request_for(kernel,
                    "{`tensors`: {`q`: {`type`: `f16`, `shape`: [1, 32, 8192, 128]},"
                    " `k`: {`type`: `f16`, `shape`: [1, 8, 8192, 128]}}}",
                    "q,k,v,o,query_starts,key_starts,k_cache,v_cache,k_cache_scales,v_cache_scales,"
                    "sample_q,sample_k,sample_v,lse,kv_num_blocks,kv_indices,full_kv_num_blocks,"
                    "full_kv_indices,bias,decay,columns,diagonals"));
    uintptr_t words[2 + MOST_TENSORS] = {77, AT(1024)};
    for (int i = 1; i <= MOST_TENSORS; i++)
        words[1 + i] = AT(i);
    const char *own = comparable(record(request, words, LAUNCH_DONE), "{\"status");
    Run run = run_program(sandbox("launch"), "1", "32", "8192", "f16", "0", "0.1");
    assert_string_equal(own, comparable(run.out, "{\"status\": 0"));
    expect_text(own, "\"cluster\": [2, 1, 1]");
    expect_text(own, "\"last\": 131");

    words[3] += 8;
    assert_string_equal(record(request, words, LAUNCH_MISALIGNED), "");
    json_object_set_new(json_object_get(request, "shape"), "sequences", json_integer(2));
    expect_text(json_string_value(ask("objection", json_incref(request))), "sequences > 1");
}

TEST(a_struct_and_a_constant_are_passed_and_calls_take_turns) {
    load_driver();
    made_start("tests/fixtures/cpp", "smooth");
    made_row(made_target("H100", 90, 132, ""), "TILE=128,DOUBLED=true", 1, 1e-7);
    json_int_t kernel = open_both("smooth", "smooth", "tests/fixtures/export/launch_smooth.c");
    json_t *request = keep_json(request_for(kernel,
                                            "{`tensors`: {`x`: {`type`: `f32`, `shape`: [307]},"
                                            " `weights`: {`type`: `f32`, `shape`: [7]}}}",
                                            "x,weights,y"));
    set_variable("DRIVER", "11080");
    record(request, NULL, LAUNCH_FAILED);
    expect_text(tiletune_error()->message, "update the driver");
    set_variable("DRIVER", "99000");
    // The second stream is being captured. Events are numbered in the order of their making.
    for (uintptr_t stream = 77; stream < 200; stream += 100) {
        int changes = *context_changes;
        const char *own =
            record(request, (uintptr_t[]){stream, 0, 0x100, 0x200, 0x3000}, LAUNCH_DONE);
        const char *theirs = run_program(sandbox("launch"), "7", format("%zu", stream)).out;
        const char *copy = strstr(theirs, "{\"to\""), *after = strstr(theirs, "{\"record\"");
        expect_text(own, format("%.*s", (int)(after - copy), copy));
        assert_true(string_starts_with(own, "{\"wait\""));
        for (const char *const *part = NAMES("\"wait\"", "\"record\"", "\"external\": 1"); *part;
             part++)
            assert_int_equal(occurrences(own, *part), occurrences(theirs, *part));
        // This thread had no context, so each entry set one, and took it away again.
        assert_true(*context_changes > changes && (*context_changes - changes) % 2 == 0);
    }
    json_object_set_new(json_object_get(request, "shape"), "taps", json_integer(17));
    record(request, NULL, LAUNCH_FAILED);
    expect_text(tiletune_error()->message, "holds 64 bytes, not 68");
    json_object_set_new(json_object_get(request, "device"), "capability", json_integer(80));
    expect_text(json_string_value(ask("objection", json_incref(request))), "compiled for sm_90");
}

// The fixture does not wait for earlier kernels, but nothing runs here.
TEST(a_dependent_launch_follows_the_shape_and_needs_sm_90) {
    load_driver();
    json_t *spec = spec_json_in("tests/fixtures/cpp");
    json_t *launch = json_array_get(json_object_get(spec, "launches"), 0);
    json_object_update(
        launch, parse("{`dependent_launch`: `taps < 7`, `cluster`: [`2 if arch >= 90 else 1`],"
                      " `grid`: [`2 * ceil_div(n, 2 * TILE)`]}"));
    const char *kernel = sandbox("dependent");
    expect_status(run_program("cp", "-r", "tests/fixtures/cpp", kernel), 0);
    write_file("dependent/kernel.json", keep(json_to_line(spec)));
    made_start(kernel, "dependent");
    made_row(made_target("H100", 90, 132, ""), "", 1, 1e-7);
    made_row(made_target("A100", 80, 108, ""), "", 1, 1e-7);
    json_int_t opened = open_both("dependent", "smooth", "tests/fixtures/export/launch_smooth.c");
    const struct {
        const char *gpu;
        int taps;
        size_t dependent_launches;
    } cases[] = {{"90 132 H100", 5, 1}, {"90 132 H100", 7, 0}, {"80 108 A100", 5, 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        set_variable("GPU", cases[i].gpu);
        json_t *request =
            keep_json(request_for(opened,
                                  format("{`tensors`: {`x`: {`type`: `f32`, `shape`: [%d]},"
                                         " `weights`: {`type`: `f32`, `shape`: [%d]}}}",
                                         300 + cases[i].taps, cases[i].taps),
                                  "x,weights,y"));
        json_object_set_new(request, "row", json_integer(i == 2));
        const char *own = record(request, (uintptr_t[]){77, 0, 0x100, 0x200, 0x3000}, LAUNCH_DONE);
        const char *theirs = run_program(sandbox("launch"), format("%d", cases[i].taps), "77").out;
        for (const char *const *printed = NAMES(own, theirs); *printed; printed++) {
            expect_text(*printed, i < 2 ? "\"cluster\": [2, 1, 1]" : "\"cluster\": [1, 1, 1]");
            assert_int_equal(occurrences(*printed, "dependent_launch"),
                             cases[i].dependent_launches);
        }
    }
}

RUN_TESTS(T(a_dependent_launch_follows_the_shape_and_needs_sm_90),
          T(attention_gets_the_librarys_maps_clusters_scratch_and_tables),
          T(a_struct_and_a_constant_are_passed_and_calls_take_turns))
