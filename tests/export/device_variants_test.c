// A half-upgraded fleet: one shape and device name under several drivers.
#include "export/formats.h"
#include "tests/support/made_results.h"

static Target *under(const char *driver, int n) {
    Target *target = made_target("GPU", 0, 2, format("n=%d", n));
    target->device = made.targets->device;
    string_copy_into(target->device.driver, sizeof target->device.driver, driver);
    return target;
}

// The older driver is the faster, and sorts last as text. It alone has a winner for n=2.
static void store(const char *name) {
    made_start("examples/saxpy", name);
    made_row(under("580.105", 1), "UNROLL=4", 9, 0);
    trial_fail(&made_row(under("580.105", 2), "UNROLL=4", 9, 0)->trial, STATUS_WRONG, "broken");
    made_row(under("580.95", 1), "UNROLL=2", 1, 0);
    made_row(under("580.95", 2), "UNROLL=2", 2, 0);
    made_store();
}

static void expect_newest_with_a_winner(Run run) {
    json_t *rows = json_object_get(output_json(run), "rows");
    assert_int_equal(json_array_size(rows), 2);
    assert_true(json_number_at(json_array_get(rows, 0), "ms") == 9);
    assert_true(json_number_at(json_array_get(rows, 1), "ms") == 2);
}

TEST(a_table_takes_the_newest_driver_that_has_a_winner_and_says_so) {
    store("upgrade");
    Run run = succeed("export", "upgrade", "--format=json");
    expect_newest_with_a_winner(run);
    expect_text(run.err, "For n=1, taking GPU (driver 580.105) and not GPU (driver 580.95)");
    expect_text(run.err, "For n=2, taking GPU (driver 580.95) and not GPU (driver 580.105)");
    expect_no_text(run.err, "No winner");
    expect_newest_with_a_winner(
        succeed("export", "upgrade", "--format=json", "--max-configs=2", "--no-measure"));
    expect_text(succeed("release", "v1", "upgrade").err, "taking GPU (driver 580.105)");
    expect_newest_with_a_winner(succeed("export", "--release=v1", "--format=json"));
}

TEST(results_tell_the_drivers_apart) {
    store("listed");
    const char *table = succeed("results", "listed").out;
    expect_text(table, "n=1 on GPU (driver 580.105) (");
    expect_text(table, "n=1 on GPU (driver 580.95) (");
    expect_text(succeed("results", "listed", "--frontier").out, "n=2 on GPU (driver 580.95)");
    json_t *rows = output_json(succeed("results", "listed", "--json", "--device=580.95"));
    assert_int_equal(json_array_size(rows), 2);
    assert_string_equal(json_text_at(json_array_get(rows, 0), "driver"), "580.95");
    expect_text(succeed("results", "listed", "--format=csv").out, ",580.105,");
}

TEST(winners_get_a_table_for_each_driver) {
    made_start("examples/saxpy", "shown");
    made_row(under("580.105", 1), "UNROLL=4", 9, 0);
    made_row(under("580.95", 1), "UNROLL=2", 1, 0);
    Text text = {0};
    write_winners_text(&made, &text);
    const char *table = keep(text_take(&text));
    results_free(&made);
    expect_text(table, "Winners on GPU (driver 580.105) (");
    expect_text(table, "Winners on GPU (driver 580.95) (");
}

RUN_TESTS(T(a_table_takes_the_newest_driver_that_has_a_winner_and_says_so),
          T(results_tell_the_drivers_apart), T(winners_get_a_table_for_each_driver))
