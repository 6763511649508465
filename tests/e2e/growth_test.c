// Campaigns that gain shapes and values, and new ones that reuse what was measured.
#include <signal.h>
#include <sys/stat.h>

#include "core/package/package.h"
#include "db/database.h"
#include "tests/support/fleet_campaigns.h"
#include "tests/support/home_database.h"

static json_t *ask(const char *statement) {
    Error error;
    Database *database = database_open(NULL, &error);
    json_t *rows = database ? database_query(database, statement, NULL, &error) : NULL;
    database_close(database);
    expect_done(rows);
    return json_array_get(keep_json(rows), 0);
}

// Only a configuration with X = 9 is many times slower than another.
static const char *kernel_of(const char *values, const char *more) {
    return variant_of(
        made_kernel(1, false,
                    "if (X == setting(\"CRASH\") - 1) abort(); usleep(X == 9 ? 200000 : 1000)"),
        format("{`parameters`: {`X`: %s}%s}", values, more));
}

// Of the search, and not copied, as "n:X" in order.
static const char *measured_by(const char *name) {
    return json_string_value(ask(
        format("SELECT to_json(coalesce(string_agg((shape ->> 'n') || ':' || (config ->> 'X'), ' '"
               "    ORDER BY shape ->> 'n', config ->> 'X'), ''))"
               " FROM measurements JOIN targets ON targets.id = target_id"
               " JOIN campaigns ON campaigns.id = campaign_id"
               " WHERE name = '%s' AND stage = 'search' AND NOT details ? 'reused_from'",
               name)));
}

static json_int_t last_measurement(void) {
    return json_integer_value(ask("SELECT to_json(max(id)) FROM measurements"));
}

// Of the measurements after that one, as "n:X".
static const char *stages_since(json_int_t id, const char *stage) {
    return json_string_value(ask(
        format("SELECT to_json(coalesce(string_agg(DISTINCT (shape ->> 'n') || ':' || (config ->> "
               "'X'), ' '),"
               "    '')) FROM measurements JOIN targets ON targets.id = target_id"
               " WHERE measurements.id > %lld AND stage = '%s' AND NOT details ? 'reused_from'",
               id, stage)));
}

static bool is_finalist(const char *name, int x) {
    return json_is_true(
        json_object_get(row_with(results_of(name), format("{`X`: %d}", x)), "finalist"));
}

TEST(only_a_new_shape_or_value_is_measured) {
    use_new_home("grows");
    succeed("tune", kernel_of("[0, 2]", ""), "--name=c");
    json_int_t before = last_measurement();
    succeed("tune", kernel_of("[0, 2]", ""), "--name=c", "--shape=n=2");
    assert_string_equal(stages_since(before, "search"), "2:0 2:2");
    expect_no_text(stages_since(before, "final"), "1:");

    before = last_measurement();
    succeed("tune", kernel_of("[1, 0, 2]", ", `shapes`: [{`n`: 3}, {`n`: 1}]"), "--name=c");
    assert_string_equal(stages_since(before, "search"), "1:1 2:1 3:0 3:1 3:2");
    assert_int_equal(json_array_size(results_of("c")), 9);
    assert_int_equal(json_array_size(json_object_get(
                         output_json(succeed("export", "c", "--format=json")), "rows")),
                     3);
    expect_refusal(tiletune("tune", kernel_of("[0, 2]", ""), "--name=c"), 2,
                   "X has lost the value 1");
}

// The source does not read X, so all are one program, and each shares in the final round.
TEST(a_search_of_several_hundred_trials_resumes_with_all_of_them) {
    use_new_home("long");
    const char *kernel = variant_of(
        "examples/saxpy", "{`parameters`: {`TILE`: [64], `UNROLL`: [1], `X`: `range(450)`},"
                          " `default`: {`X`: 0}, `shapes`: [{`n`: 100}]}");
    succeed("tune", kernel, "--name=c", "--strategy=random", "--trials=420");
    assert_int_equal(occurrences(stages_since(0, "final"), ":"), 420);
    json_int_t before = last_measurement();
    succeed("tune", kernel, "--name=c", "--trials=440");
    assert_int_equal(occurrences(stages_since(before, "search"), ":"), 20);
    assert_int_equal(json_array_size(results_of("c")), 440);
}

TEST(a_round_is_held_again_only_if_it_has_a_new_finalist) {
    use_new_home("rounds");
    succeed("tune", kernel_of("[0]", ""), "--name=c");
    json_int_t before = last_measurement();
    succeed("tune", kernel_of("[0, 9]", ""), "--name=c");
    assert_int_equal(last_measurement(), before + 1);

    succeed("tune", kernel_of("[9]", ", `default`: {`X`: 9}"), "--name=slow", "--no-transfer");
    succeed("tune", kernel_of("[9, 1]", ", `default`: {`X`: 9}"), "--name=slow", "--no-transfer");
    assert_true(is_finalist("slow", 1) && !is_finalist("slow", 9));
}

TEST(a_new_name_reuses_what_has_the_same_key) {
    use_new_home("reuses");
    set_variable("CRASH", "3");
    succeed("tune", kernel_of("[0, 1, 2]", ""), "--name=first");
    set_variable("CRASH", NULL);
    json_int_t before = last_measurement();
    expect_text(succeed("tune", kernel_of("[0, 1, 2]", ""), "--name=same").err, "Reusing 3 trials");
    for (const char *const *stage = NAMES("search", "check", "final"); *stage; stage++)
        assert_string_equal(stages_since(before, *stage), "");
    assert_string_equal(json_text_at(row_with(results_of("same"), "{`X`: 2}"), "status"), "crash");
    succeed("delete", "first");
    succeed("export", "same");

    succeed("tune", kernel_of("[0, 3]", ""), "--name=other", "--shape=n=1", "--shape=n=2");
    assert_string_equal(measured_by("other"), "1:3 2:0 2:3");
    assert_int_equal(json_array_size(results_of("other")), 4);
    succeed("tune", kernel_of("[0, 1, 3]", ""), "--name=both");
    assert_string_equal(measured_by("both"), "");

    const char *kernel = kernel_of("[0]", "");
    succeed("tune", kernel, "--name=seeded", "--seed=1");
    succeed("tune", kernel, "--name=alone", "--no-transfer");
    succeed("tune", kernel_of("[0]", ", `flags`: [`-O1`]"), "--name=flagged");
    for (const char *const *name = NAMES("seeded", "alone", "flagged"); *name; name++)
        assert_string_equal(measured_by(*name), "1:0");
}

TEST(nothing_is_reused_that_a_header_or_a_limit_may_have_decided) {
    use_new_home("doubts");
    const char *header = write_file("outside/setting.h", "#define SETTING 1\n");
    const char *kernel = kernel_of("[0, 9]", format(", `flags`: [`-include`, `%s`]", header));
    succeed("tune", kernel, "--name=hasty");
    run_sql("UPDATE measurements SET status = 'timeout', ms = NULL WHERE config ->> 'X' = '9'");
    succeed("tune", kernel, "--name=patient");
    assert_string_equal(measured_by("patient"), "1:9");
    write_file("outside/setting.h", "#define SETTING 2\n");
    succeed("tune", kernel, "--name=edited", "--trials=1");
    assert_string_equal(measured_by("edited"), "1:0");
    succeed("tune", kernel, "--name=copy", "--trials=1");
    write_file("outside/setting.h", "#define SETTING 3\n");
    expect_refusal(tiletune("tune", kernel, "--name=copy"), 2, "setting.h");
}

// Schema 5 had no `key_base`, and a target's key began with the digest of the whole package.
TEST(a_campaign_with_the_old_keys_grows_but_is_not_reused) {
    use_new_home("old");
    succeed("tune", kernel_of("[0]", ""), "--name=old");
    Error error;
    Package *package = package_from_json(ask("SELECT package FROM campaigns"), &error);
    expect_done(package);
    Device device = device_from_json(ask("SELECT device FROM targets"));
    json_t *keyed = json_pack("[sisOo]", package_digest(package).hex, 0, "warm", parse("{`n`: 1}"),
                              device_model_to_json(&device));
    package_free(package);
    run_sql(format("UPDATE campaigns SET key_base = NULL; UPDATE targets SET key = '%s'",
                   hash_json(keep_json(keyed)).hex));
    json_int_t before = last_measurement();
    succeed("tune", kernel_of("[0, 1]", ""), "--name=old");
    succeed("tune", kernel_of("[0, 1]", ""), "--name=old");
    assert_string_equal(stages_since(before, "search"), "1:1");
    succeed("tune", kernel_of("[0]", ""), "--name=new");
    assert_string_equal(measured_by("new"), "1:0");
}

TEST(a_submitted_campaign_grows_and_reuses_too) {
    use_new_home("fleet");
    Server server = start_server(NO_OPTIONS);
    Run worker = start_worker(server, "a", "--device", "cpu");
    succeed("submit", kernel_of("[0]", ""), "--name=c", "--wait");
    json_int_t before = last_measurement();
    succeed("submit", kernel_of("[1, 0]", ""), "--name=c", "--shape=n=2", "--wait");
    assert_string_equal(stages_since(before, "search"), "1:1 2:0 2:1");
    succeed("submit", kernel_of("[2, 0]", ""), "--name=new", "--wait");
    assert_string_equal(measured_by("new"), "1:2");

    kill(worker.process, SIGTERM);
    expect_status(finish(worker), 0);
    set_variable("CC", "cc -DOTHER");
    start_worker(server, "b", "--device", "cpu");
    succeed("submit", kernel_of("[0]", ""), "--name=rebuilt", "--wait");
    assert_string_equal(measured_by("rebuilt"), "1:0");
    stop_server(server);
}

static size_t compiles_for(const char *kernel, const char *cause) {
    write_file("compiles", "");
    expect_refusal(tiletune("compile", kernel), 1, cause);
    return occurrences(read_file(sandbox("compiles")), "made.c");
}

TEST(a_failed_compile_is_cached_unless_the_machine_caused_it) {
    const char *compiler = write_file(
        "cc",
        format("#!/bin/sh\necho \"$*\" >>'%s'\n[ \"$1\" = --version ] || . '%s'\nexec cc \"$@\"\n",
               sandbox("compiles"), write_file("trouble", "")));
    chmod(compiler, 0755);
    set_variable("CC", compiler);
    const char *header = write_file("outside/limit.h", "#define LIMIT 0\n");
    const char *kernel =
        variant_of(made_kernel(1, false, "_Static_assert(X < LIMIT, \"too large\")"),
                   format("{`flags`: [`-include`, `%s`]}", header));
    assert_true(compiles_for(kernel, "too large") > 0);
    assert_int_equal(compiles_for(kernel, "too large"), 0);
    write_file("outside/limit.h", "#define LIMIT 1\n");
    const char *troubles[][2] = {{"kill -9 $$", "killed"},
                                 {"cc \"$@\"; echo 'cc1: out of memory'; exit 1", "out of memory"},
                                 {"set -- \"$@\" -include absent.h", "absent.h"},
                                 {"set -- \"$@\" -labsent", "-labsent"}};
    for (size_t i = 0; i < COUNT_OF(troubles); i++) {
        write_file("trouble", troubles[i][0]);
        assert_true(compiles_for(kernel, troubles[i][1]) > 0);
    }
    write_file("trouble", "");
    succeed("compile", kernel);
}

RUN_TESTS(T(only_a_new_shape_or_value_is_measured),
          T(a_search_of_several_hundred_trials_resumes_with_all_of_them),
          T(a_round_is_held_again_only_if_it_has_a_new_finalist),
          T(a_new_name_reuses_what_has_the_same_key),
          T(nothing_is_reused_that_a_header_or_a_limit_may_have_decided),
          T(a_campaign_with_the_old_keys_grows_but_is_not_reused),
          T(a_submitted_campaign_grows_and_reuses_too),
          T(a_failed_compile_is_cached_unless_the_machine_caused_it))
