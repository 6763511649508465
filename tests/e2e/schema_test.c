// The published JSON Schema, against the reader.
#include "tests/support/harness.h"
#include "tests/support/needs.h"

TEST(the_schema_and_the_reader_agree) {
    need_modules("jsonschema");
    Run run = run_program("python3", "-B", "tests/fixtures/schema/compare.py", tiletune_program(),
                          "docs/spec.schema.json");
    expect(run.status == 0, "%s%s", run.out, run.err);
}

TEST(the_command_prints_the_published_schema) {
    assert_string_equal(succeed("schema").out, read_file("docs/spec.schema.json"));
}

TEST(naming_the_schema_does_not_change_a_campaign) {
    succeed("tune", variant_of("examples/saxpy", "{}"), "--name", "same", "--trials", "1");
    succeed("tune", variant_of("examples/saxpy", "{`$schema`: `spec.schema.json`}"), "--name",
            "same", "--trials", "2");
    assert_int_equal(json_array_size(results_of("same")), 4);
}

TEST(a_spec_with_gaps_is_refused_with_their_places) {
    const char *kernel = variant_of("examples/saxpy", "{`shapes`: [{`n`: `FILL IN: how many`}],"
                                                      " `max_error`: `FILL IN: how close`}");
    for (const char *const *command = NAMES("space", "compile", "tune"); *command; command++) {
        Run run = tiletune(*command, kernel);
        expect_refusal(run, 2, "has 2 places left to fill in");
        expect_text(run.err, ": shapes[0].n: how many\n");
        expect_text(run.err, ": max_error: how close\n");
    }
}

RUN_TESTS(T(the_schema_and_the_reader_agree), T(the_command_prints_the_published_schema),
          T(naming_the_schema_does_not_change_a_campaign),
          T(a_spec_with_gaps_is_refused_with_their_places))
