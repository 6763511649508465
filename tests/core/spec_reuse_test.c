// Argument groups, tensors with "when", defaults that override, and constraints with a reason.
#include "core/package/package.h"
#include "core/plan/plan.h"
#include "core/space/space.h"
#include "tests/support/specs.h"

#define CUDA                                                                                       \
    "`language`: `cuda`, `reference`: `default`, "                                                 \
    "`launches`: [{`function`: `f`, `grid`: 1, `block`: 1, `arguments`: [%s]}]"

// The plan as JSON, or else the error.
static const char *plan_of(const char *changes, ProgramKind kind, const char *shape) {
    Spec *spec = saxpy_spec(changes);
    Variables variables =
        variables_make(spec, spec->variants[0].default_config, parse(shape), &(Device){0});
    Plan plan;
    Error error;
    const char *text = plan_make(spec, kind, &variables, &plan, &error)
                           ? keep(json_to_line(keep_json(plan_to_json(&plan))))
                           : format("%s", error.message);
    spec_free(spec);
    return text;
}

static const char *fault_of(const char *changes) {
    Error error;
    expect(!try_saxpy(changes, &error), "it was accepted: %s", changes);
    assert_int_equal(error.kind, ERROR_INPUT);
    return format("%s", error.message);
}

static const char *with_groups(const char *groups, const char *arguments) {
    return format("{`argument_groups`: {%s}, " CUDA "}", groups, arguments);
}

TEST(a_group_gives_the_plan_of_its_arguments_written_out) {
    const char *groups = "`sizes`: [{`i8`: 1}, {`i64`: `n`}], `all`: [`x`, {`group`: `sizes`}],"
                         "`packed`: [{`struct`: [{`group`: `all`}, {`i32`: `TILE`}]}]";
    const char *grouped = plan_of(with_groups(groups, "`y`, {`group`: `all`}, {`group`: `packed`}"),
                                  PROGRAM_KERNEL, "{`n`: 5}");
    assert_string_equal(
        grouped, plan_of(format("{" CUDA "}", "`y`, `x`, {`i8`: 1}, {`i64`: `n`}, {`struct`: "
                                              "[`x`, {`i8`: 1}, {`i64`: `n`}, {`i32`: `TILE`}]}"),
                         PROGRAM_KERNEL, "{`n`: 5}"));
    expect_text(grouped, "\"value\": 64, \"offset\": 24}], \"bytes\": 32");
}

TEST(faulty_groups_are_refused_with_their_place) {
    static const char *const cases[][3] = {
        {"`sizes`: [`x`]", "{`group`: `size`}",
         "arguments[0].group: unknown argument group \"size\"; did you mean \"sizes\"?"},
        {"", "{`group`: `a`}", "the spec has no \"argument_groups\""},
        {"`a`: [`x`]", "{`group`: 1}", "group: expected a string"},
        {"`a`: [`x`]", "{`group`: `a`, `i32`: 1}", "arguments[0]: expected a tensor's name"},
        {"`a`: []", "`y`", "argument_groups.a: a group needs an argument"},
        {"`a`: `x`", "`y`", "argument_groups.a: expected a list"},
        {"`a b`: [`x`]", "`y`", "\"a b\" is not a name"},
        {"`a`: [{`group`: `a`}]", "{`group`: `a`}", "only the groups before it"},
        {"`a`: [{`struct`: [{`group`: `a`}]}]", "{`group`: `a`}", "only the groups before it"},
        {"`a`: [{`group`: `b`}], `b`: [`x`]", "{`group`: `a`}",
         "argument_groups.a[0].group: a group can"},
        {"`unused`: [`z`]", "`y`", "argument_groups.unused[0]: unknown tensor \"z\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(fault_of(with_groups(cases[i][0], cases[i][1])), cases[i][2]);
}

TEST(a_group_is_held_to_the_rules_of_each_program_that_uses_it) {
    const char *fault =
        fault_of("{`argument_groups`: {`a`: [`y`, {`i32`: `TILE`}]}, `reference`: "
                 "{`launches`: [{`function`: `f`, `arguments`: [{`group`: `a`}]}]}}");
    expect_text(fault, "reference.launches[0].arguments: ");
    expect_text(fault, "argument_groups.a[1].i32: \"TILE\" cannot depend on a parameter");
    expect_text(
        plan_of("{`argument_groups`: {`a`: [`x`, {`i64`: `0 * seed + 7`}]}, `fill`: {`source`: "
                "`f.c`, `launches`: [{`function`: `f`, `arguments`: [{`group`: `a`}]}]}}",
                PROGRAM_FILL, "{`n`: 5}"),
        "\"value\": 7");
}

TEST(groups_cannot_multiply_a_spec_past_its_limits) {
    const char *doubling = "`g0`: [`x`]";
    for (int i = 1; i < 64; i++)
        doubling =
            format("%s, `g%d`: [{`group`: `g%d`}, {`group`: `g%d`}]", doubling, i, i - 1, i - 1);
    expect_text(fault_of(with_groups(doubling, "{`group`: `g63`}")), "more than 64 arguments");
    expect_text(fault_of(with_groups(format("%s, `more`: [`x`]", doubling), "`y`")),
                "argument_groups: has more than 64");
    expect_text(fault_of(with_groups(format("`a`: [{`i32`: `%600000d`}]", 1),
                                     "{`group`: `a`}, {`group`: `a`}")),
                "the groups would be longer than 1 MiB");
}

static const char *with_tensor(const char *tensor, const char *arguments) {
    return format("{`tensors`: {`t`: {`type`: `f32`, %s}}, `tensor_maps`: {`map`: {`tensor`: `t`, "
                  "`box`: [1, 1]}}, " CUDA "}",
                  tensor, arguments);
}

TEST(an_unused_tensor_has_one_element_and_its_sizes_are_not_evaluated) {
    const char *changes = with_tensor("`role`: `output`, `when`: `n > 1`, `shape`: [`n - 1`, `8 // "
                                      "(n - 1)`], `written`: [`n - 1`, 2]",
                                      "`t`");
    expect_text(plan_of(changes, PROGRAM_KERNEL, "{`n`: 3}"),
                "\"t\": {\"type\": \"f32\", \"shape\": [2, 4]}");
    expect_text(plan_of(changes, PROGRAM_KERNEL, "{`n`: 1}"),
                "\"t\": {\"type\": \"f32\", \"shape\": [1, 1]}");
    expect_text(
        plan_of(with_tensor("`role`: `scratch`, `when`: `TILE > 64`, `shape`: [9, 9]", "`t`"),
                PROGRAM_KERNEL, "{`n`: 1}"),
        "\"shape\": [1, 1]");
}

TEST(what_would_need_an_unused_tensor_is_refused) {
    const char *mapped = with_tensor("`role`: `input`, `when`: `n > 1`, `shape`: [4, 4]", "`map`");
    expect_text(plan_of(mapped, PROGRAM_KERNEL, "{`n`: 2}"), "\"box\": [1, 1]");
    expect_text(plan_of(mapped, PROGRAM_KERNEL, "{`n`: 1}"),
                "tensors.t.when: is false, but f takes \"t\" as a tensor map");
    expect_text(plan_of("{`tensors`: {`y`: {`when`: `n > 1`}}}", PROGRAM_KERNEL, "{`n`: 1}"),
                "there is nothing to check");
    static const char *const cases[][2] = {
        {"{`tensors`: {`x`: {`when`: `TILE > 64`}}}",
         "tensors.x.when: \"TILE > 64\" cannot depend on a parameter"},
        {"{`tensors`: {`x`: {`role`: `scratch`, `fill`: null, `when`: `TILE > 64`}}}",
         "the reference cannot take \"x\", whose \"when\""},
        {"{`tensors`: {`t`: {`type`: `u8`, `shape`: 1, `role`: `table`, `when`: `n`}}}",
         "tensors.t.when: a table exists only if"},
        {"{`tensors`: {`y`: {`role`: `output`, `fill`: null, `shape`: [2, 2], `when`: `n`}},"
         "`reference`: {`sample`: {`tensor`: `y`, `rows`: 2}}}",
         "a sampled output cannot have \"when\""},
        {"{`reference`: `default`, `tensors`: {`y`: {`when`: `n`, `expected`: `x`}}}",
         "\"x\" must have the same \"when\""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_text(fault_of(cases[i][0]), cases[i][1]);
}

static const char *with_architectures(const char *base, const char *ampere) {
    return format("{`default`: %s, `architectures`: {`sm_80`: {`default`: %s}}, " CUDA "}", base,
                  ampere, "`y`");
}

static void expect_default(const char *changes, const char *config) {
    Spec *spec = saxpy_spec(changes);
    assert_true(json_equal(spec->variants[0].default_config, parse(config)));
    spec_free(spec);
}

TEST(an_architectures_default_overrides_only_the_values_that_it_gives) {
    expect_default(with_architectures("{`TILE`: 256}", "{`UNROLL`: 4}"),
                   "{`TILE`: 256, `UNROLL`: 4}");
    expect_default(with_architectures("{}", "{}"), "{`TILE`: 64, `UNROLL`: 1}");
    expect_default(with_architectures("null", "{`TILE`: 256, `UNROLL`: 2}"),
                   "{`TILE`: 256, `UNROLL`: 2}");
    expect_text(fault_of(with_architectures("null", "{`UNROLL`: 2}")),
                "architectures.sm_80.default.TILE: missing");
    expect_text(fault_of(with_architectures("{`TILE`: 65}", "{`UNROLL`: 2}")),
                " default.TILE: 65 is not among");
    expect_text(fault_of(with_architectures("{}", "{`UNROL`: 2}")), "did you mean \"UNROLL\"?");
}

TEST(errors_give_a_constraints_reason) {
    expect_text(fault_of("{`constraints`: [{`require`: `TILE > 64`, `why`: `100% slower`}]}"),
                "default: breaks the constraint \"TILE > 64\": 100% slower");
    Spec *spec = saxpy_spec("{`constraints`: [{`require`: `TILE > 0`}, {`require`: `TILE <= n`, "
                            "`why`: `no ragged tiles`}]}");
    Space space = space_make(spec, parse("{`n`: 5}"), NULL);
    Error error;
    space_explain_empty(&space, &error);
    expect_text(error.message,
                "constraints[1].require: \"TILE <= n\" leaves no configuration: no ragged tiles");
    spec_free(spec);
    expect_text(fault_of("{`constraints`: [{`why`: `a`}]}"), "constraints[0].require: missing");
    expect_text(fault_of("{`constraints`: [{`require`: 1, `why`: 2}]}"), "why: expected a string");
    expect_text(fault_of("{`constraints`: [{`require`: 1, `wy`: `a`}]}"), "did you mean \"why\"?");
}

static Digest digest_with(const char *constraint) {
    Error error;
    const char *folder = variant_of("examples/saxpy", format("{`constraints`: [%s]}", constraint));
    Package *package = package_load(format("%s/kernel.json", folder), &error);
    expect(package, "%s", error.message);
    Digest digest = package_digest(package);
    package_free(package);
    return digest;
}

TEST(a_reason_does_not_change_a_campaign) {
    Digest plain = digest_with("`TILE > 1`");
    assert_string_equal(plain.hex, digest_with("{`require`: `TILE > 1`, `why`: `a`}").hex);
    assert_string_not_equal(plain.hex, digest_with("{`require`: `TILE > 2`, `why`: `a`}").hex);
}

TEST(a_saved_output_must_be_switched_by_its_key) {
    const char *saving = "{`backward`: {`kernel`: `b`, `saved`: {`%s`: `%s`}}, `tensors`: {`z`: "
                         "{`when`: `n`, `type`: `f32`, `shape`: [1], `role`: `output`}}}";
    expect_text(fault_of(format(saving, "x", "n")),
                "backward.saved.x: expected the name of an output");
    expect_text(fault_of(format(saving, "z", "TILE")), "\"TILE\" is not a shape key");
    expect_text(fault_of("{`backward`: {`saved`: {}}}"), "backward.kernel: missing");
}

RUN_TESTS(T(a_saved_output_must_be_switched_by_its_key),
          T(a_group_gives_the_plan_of_its_arguments_written_out),
          T(faulty_groups_are_refused_with_their_place),
          T(a_group_is_held_to_the_rules_of_each_program_that_uses_it),
          T(groups_cannot_multiply_a_spec_past_its_limits),
          T(an_unused_tensor_has_one_element_and_its_sizes_are_not_evaluated),
          T(what_would_need_an_unused_tensor_is_refused),
          T(an_architectures_default_overrides_only_the_values_that_it_gives),
          T(errors_give_a_constraints_reason), T(a_reason_does_not_change_a_campaign))
