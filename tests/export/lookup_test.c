// The exported lookup, in C, C++, CUDA and Python.
#include "core/space/space.h"
#include "export/templates/shared.h"
#include "tests/support/lookups.h"
#include "tests/support/made_results.h"
#include "tests/support/needs.h"

static const char grid[] = "tests/fixtures/grid";

static void make_fleet(const char *name) {
    made_start(grid, name);
    Target *target = made_target("H100", 90, 132, "m=4096,n=64");
    made_row(target, "TILE=128,SPLIT=120", 1, 0.05);
    made_row(target, "TILE=16,TYPE=unsigned int", 2, 0.001);
    made_row(target, "", 9, 0.002);
    made_row(made_target("H100", 90, 132, "m=64,n=4096"), "TILE=64", 3, 0.0001);
    made_row(made_target("H100", 90, 132, "m=64,n=64"), "TILE=64,SPLIT=100", 4, 0.5);
    made_row(made_target("H100", 90, 132, "m=4096,n=64,causal=1"), "TILE=64", 5, 0.01);
    made_row(made_target("H20", 90, 78, "m=4096,n=64"), "TILE=64", 6, 0.01);
    made_row(made_target("H20", 90, 78, "m=4096,n=64,dtype=f32"), "TILE=64", 7, 0.01);
    made_row(made_target("H200", 90, 132, "m=4096,n=64"), "TILE=2", 8, 0.01);
    made_store();
}

TEST(a_lookup_says_how_it_matched) {
    static const char *const cases[][2] = {
        {"H100 90 132 4096 64 64 f16 0 0.1", "exact, TILE=128 SPLIT=120, 1 ms, measured"},
        {"H100 0 0 4096 64 64 f16 0 0.01", "exact, TILE=16 SPLIT=1, 2 ms, measured"},
        // A shape's own rows miss the budget, though a neighbour's would meet it.
        {"H100 0 0 4096 64 64 f16 0 0.0005", "none"},
        {"H100 0 0 64 64 64 f16 0 0.1", "none"},
        // Tall and wide, of one size; then past a row, and a shape, whose constraints fail.
        {"H100 0 0 2048 128 64 f16 0 0.1", "nearest shape, TILE=128 SPLIT=120, 1 ms"},
        {"H100 0 0 128 2048 64 f16 0 0.1", "nearest shape, TILE=64 SPLIT=1, 3 ms"},
        {"H100 0 0 4112 64 64 f16 0 0.1", "nearest shape, TILE=16 SPLIT=1, 2 ms"},
        {"H100 0 0 80 4096 64 f16 0 0.1", "nearest shape, TILE=16 SPLIT=1, 2 ms"},
        {"H100 0 0 4096 65 64 f16 1 0.1", "nearest shape, TILE=64 SPLIT=1, 5 ms"},
        {"H100 0 0 4097 64 64 f16 0 0.1", "default, TILE=1 SPLIT=1, 0 ms"},
        {"H100 0 0 4097 64 64 f16 0 0.001", "none"},
        {"H100 0 0 4096 64 33 f16 0 0.1", "none"},
        {"H100 0 0 4096 64 64 bf16 0 0.1", "default, TILE=1 SPLIT=1, 0 ms"},
        {"H100 0 0 4096 64 64 bf16 0 0.01", "none"},
        {"H100 0 0 4096 64 64 f32 0 0.1", "same architecture, TILE=64 SPLIT=1, 7 ms, measured"},
        // Devices: by name, by hardware, by alias, and by architecture with the nearest SM count.
        {"H200 90 132 4096 64 64 f16 0 0.1", "exact, TILE=2 SPLIT=1, 8 ms, measured"},
        {"GH200 90 132 4096 64 64 f16 0 0.1", "exact, TILE=128 SPLIT=120, 1 ms, measured"},
        {"- 90 78 4096 64 64 f16 0 0.1", "exact, TILE=64 SPLIT=1, 6 ms, measured"},
        {"H800 0 0 4096 64 64 f16 0 0.1", "exact, TILE=128 SPLIT=120, 1 ms, measured"},
        {"H800 90 114 4096 64 64 f16 0 0.1", "exact, TILE=16 SPLIT=1, 2 ms, measured"},
        {"H100 90 60 4096 64 64 f16 0 0.1", "same architecture, TILE=64 SPLIT=1, 6 ms, measured"},
        {"NVL 90 114 4096 64 64 f16 0 0.1", "same architecture, TILE=16 SPLIT=1, 2 ms, measured"},
        {"NVL 90 114 64 4000 64 f16 0 0.1", "same architecture, TILE=64 SPLIT=1, 3 ms"},
        {"A100 80 108 4096 64 64 f16 0 0.1", "default, TILE=2 SPLIT=1, 0 ms"},
        {"A100 80 108 4096 64 64 f16 0 0.01", "none"},
        {"A100 80 108 4097 64 64 f16 0 0.1", "none"},
        {"T4 75 40 4096 64 64 f16 0 0.1", "none"},
        {"Unknown 0 0 4096 64 64 f16 0 0.1", "none"},
        {"- 90 0 4096 64 64 f16 0 0.1", "none"},
        {"null 0 0 4096 64 64 f16 0 0.1", "none"}};
    make_fleet("matches");
    expect_answers("matches", "--alias=H800=H100", cases, COUNT_OF(cases));
    expect_refusal(tiletune("export", "matches", "--alias", "H800=H101"), 2, "mean \"H100\"");
    expect_refusal(tiletune("export", "matches", "--alias", "H20=H100"), 2, "rows of its own");
}

static Bits draw(Bits below) {
    static Bits count;
    return random_bits(7, count++) % below;
}

// Powers of two make ties, and the others do not.
static long long draw_size(void) {
    return draw(2) ? 1LL << draw(20) : 1 + (long long)draw(1ULL << draw(20));
}

static int distance(const json_t *a, const json_t *b) {
    int sum = 0;
    for (const char *const *key = NAMES("m", "n", "k"); *key; key++)
        sum += abs(tiletune_magnitude(json_integer_at(a, *key)) -
                   tiletune_magnitude(json_integer_at(b, *key)));
    return sum;
}

// By the spec's own evaluator, and a look at every row.
static double expected_ms(const json_t *shape, double max_error) {
    const Spec *spec = made.campaign.package->spec;
    double ms = 0;
    int least = INT32_MAX;
    for (const Target *target = made.targets; target < made.targets + made.target_count; target++) {
        const Row *row = target->rows;
        if (json_equal(target->shape, shape))
            return row->trial.error <= max_error ? row->trial.ms : 0;
        if (row->trial.error > max_error || distance(target->shape, shape) >= least ||
            json_integer_at(target->shape, "causal") != json_integer_at(shape, "causal"))
            continue;
        Space space = space_make(spec, shape, &target->device);
        const Formula *broken;
        Error error;
        if (space_test(&space, space_point(spec, row->config), &broken, &error) && !broken) {
            least = distance(target->shape, shape);
            ms = row->trial.ms;
        }
    }
    return ms;
}

TEST(the_index_finds_what_a_scan_would) {
    enum { SHAPES = 400, QUERIES = 1500 };
    made_start(grid, "many");
    while (made.target_count < SHAPES) {
        long long m = draw_size();
        // Neighbours of large sizes have one magnitude.
        const char *shape = made.target_count < 4
                                ? format("m=%zu,n=8,k=8", 1000000 + made.target_count)
                                : format("m=%lld,n=%lld,k=%lld,causal=%d", m, draw_size(),
                                         2 * draw_size(), (int)draw(2));
        size_t known = json_array_size(made.campaign.shapes);
        Target *target = made_target("H100", 90, 132, shape);
        bool rough = !draw(4);
        made_row(target,
                 format("%s,TYPE=%s",
                        known < 4 || m % 2 ? "SPLIT=100"
                        : m % 16           ? "TILE=2"
                                           : "TILE=16",
                        rough ? "unsigned int" : "float"),
                 (double)made.target_count, rough ? 0.05 : 0.001);
        if (json_array_size(made.campaign.shapes) == known)
            target_free(&made.targets[--made.target_count]);
    }
    AUTO_TEXT Text queries = {0};
    double expected[QUERIES];
    for (size_t i = 0; i < QUERIES; i++) {
        json_auto_t *shape = json_copy(made.targets[i % SHAPES].shape);
        for (const char *const *key = NAMES("m", "n", "k"); i >= SHAPES && *key; key++)
            json_object_set_new(shape, *key, json_integer(draw_size() << draw(3)));
        double max_error = draw(3) ? 0.1 : 0.01;
        expected[i] = expected_ms(shape, max_error);
        text_printf(&queries, "null 0 0 %lld %lld %lld f16 %lld %g\n", json_integer_at(shape, "m"),
                    json_integer_at(shape, "n"), json_integer_at(shape, "k"),
                    json_integer_at(shape, "causal"), max_error);
    }
    made_store();
    AUTO_FREE char *answers = string_copy(ask_exports("many", queries.bytes, "--max-error=0.1"));
    char *rest = answers;
    for (size_t i = 0; i < QUERIES; i++) {
        const char *answer = strsep(&rest, "\n");
        expect(strstr(answer, expected[i] ? format(", %g ms", expected[i]) : "none"),
               "query %zu gave \"%s\", not %g ms", i + 1, answer, expected[i]);
    }
}

TEST(a_magnitude_follows_the_logarithm) {
    for (long long x = 1; x < INT64_MAX / 2; x += x / 37 + 1) {
        assert_true(fabs(tiletune_magnitude(x) - 256 * (1 + log2((double)x))) < 4);
        assert_int_equal(tiletune_magnitude(-x), -tiletune_magnitude(x));
    }
}

static void export_side_by_side(const char *name) {
    make_fleet(name);
    succeed("export", name, "-o", sandbox("grid.h"));
    succeed("export", name, "--prefix", "other", "--max-error", "0.01", "-o", sandbox("other.h"));
}

TEST(cpp_looks_up_and_instantiates_at_compile_time) {
    export_side_by_side("cpp");
    expect_status(run_program("c++", "-xc++", "-std=c++17", "-Wall", "-Wextra", "-pedantic",
                              "-Werror", "-I", sandbox(""), "tests/fixtures/export/constant.cu",
                              "-o", sandbox("constant")),
                  0);
    expect_status(run_program(sandbox("constant")), 0);
    expect_clean_program(write_file(
        "both.c", "#include \"grid.h\"\n#include \"other.h\"\nint main(void) { return 0; }\n"));
    expect_refusal(tiletune("export", "cpp", "--prefix", "a b"), 2, "not a C identifier");
}

TEST(so_does_cuda) {
    need_program("nvcc");
    export_side_by_side("cuda");
    Run run =
        expect_status(run_program("nvcc", "-std=c++17", "-arch=sm_90a", "-Werror", "all-warnings",
                                  "-Xcompiler=-Wall,-Wextra", "-I", sandbox(""), "-c",
                                  "tests/fixtures/export/constant.cu", "-o", sandbox("constant.o")),
                      0);
    assert_string_equal(run.err, "");
}

TEST(what_c_cannot_test_is_not_guessed) {
    made_start(variant_of("examples/saxpy",
                          "{`constraints`: [`len([i for i in range(n) if i % TILE == 0]) < 99`]}"),
               "opaque");
    made_row(made_target("CPU", 0, 2, "n=100"), "TILE=256", 1, 0);
    made_store();
    succeed("export", "opaque", "-o", sandbox("opaque.h"));
    expect_clean_program(write_file(
        "opaque.c", "#include \"opaque.h\"\nint main(void) {\n"
                    "    saxpy_shape tuned = {100}, near = {101};\n"
                    "    return saxpy_find(0, tuned, 1).match != TILETUNE_MATCH_EXACT ||\n"
                    "           saxpy_find(0, near, 1).match != TILETUNE_MATCH_NONE;\n}\n"));
}

RUN_TESTS(T(a_lookup_says_how_it_matched), T(the_index_finds_what_a_scan_would),
          T(a_magnitude_follows_the_logarithm), T(cpp_looks_up_and_instantiates_at_compile_time),
          T(so_does_cuda), T(what_c_cannot_test_is_not_guessed))
