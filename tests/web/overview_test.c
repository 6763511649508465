// The views of whole campaigns, and across them.
#include "tests/support/fleet_campaigns.h"
#include "tests/support/made_results.h"
#include "tests/support/web_site.h"

static const char *counted_grid(void) {
    return variant_of("tests/fixtures/grid", "{`flops`: `2e6 * m`, `bytes`: `1e6`}");
}

// The default takes 8 ms, and the accurate configuration twice as long as the fast one.
static Target *add_target(const char *device, const char *shape, double ms) {
    Target *target = made_target(device, 90, 132, shape);
    made_row(target, "", 8, 0.001)->stage = STAGE_SEARCH;
    made_row(target, "TILE=2", ms, 0.05);
    made_row(target, "TILE=16", 2 * ms, 0.001);
    return target;
}

static void store_old_and_new(void) {
    const char *kernel = counted_grid();
    made_start(kernel, "old");
    add_target("H100", "m=1000", 4)->device.memory_gb_per_s = 3000;
    add_target("H100", "m=2000", 1);
    add_target("A100", "m=1000", 2);
    made_store();
    made_start(kernel, "New");
    made.campaign.max_error = 0.2;
    add_target("H100", "m=1000", 2);
    add_target("H100", "m=4000", 2);
    made_store();
}

static const char *listed(const char *query) {
    return column(at(site_get(format("overview?%s", query)), "items"), "name");
}

TEST(campaigns_are_listed_with_their_gain_state_and_origin) {
    site_open((WebSettings){0});
    expect_members(site_get("overview"), "{`items`: [], `next`: null}");
    store_old_and_new();
    succeed("tune", made_recording(5), "--name=recorded");
    site_submit("examples/saxpy", "{`name`: `waiting`, `orders`: {`priority`: 3}}");
    json_t *items = at(site_get("overview"), "items");
    expect_members(at(items, "0"),
                   "{`state`: `queued`, `local`: false, `priority`: 3, `gain`: null}");
    expect_members(at(items, "1"), "{`state`: `done`, `origin`: `replayed`, `timing`: `recorded`,"
                                   " `trials`: 5, `goal`: 5, `rate`: null}");
    expect_members(at(items, "3"),
                   "{`gain`: 4, `devices`: [`H100`, `A100`], `origin`: `measured`}");
    json_t *recorded = site_get("campaigns/recorded/overview");
    expect_members(at(recorded, "targets.0.winner"), "{`ms`: 1}");
    expect_no_text(column(at(recorded, "formats"), ""), "library");
    expect_members(site_get(format("campaigns/recorded/trials/%lld",
                                   json_integer_value(at(recorded, "targets.0.winner.id")))),
                   "{`command`: null, `origin`: `replayed`}");
    assert_string_equal(listed("search=nEW"), "New");
    assert_string_equal(listed("search=saxp"), "waiting");
    assert_string_equal(listed("search=%25"), "");
    assert_string_equal(listed("state=paused,done&limit=2"), "recorded New");
    const char *next = json_text_at(site_get("overview?limit=3"), "next");
    assert_string_equal(listed(format("after=%s", next)), "old");
    expect_reply(site_call("GET", "overview?state=local", NULL), 400, "unknown state");
    site_submit("tests/fixtures/host", "{`name`: `hosted`}");
    expect_no_text(column(at(site_get("campaigns/hosted/overview"), "formats"), ""), "library");
    site_close();
}

TEST(a_campaign_that_stopped_while_searching_has_its_gain_too) {
    site_open((WebSettings){0});
    made_start("tests/fixtures/grid", "early");
    Target *target = made_target("H100", 90, 132, "");
    made_row(target, "", 6, 0)->stage = STAGE_SEARCH;
    made_row(target, "TILE=2", 2, 0)->stage = STAGE_SEARCH;
    made_store();
    json_t *campaign = site_get("campaigns/early/overview");
    expect_members(campaign, "{`state`: `stopped`, `gain`: 3, `has_roofline`: false}");
    expect_members(at(campaign, "targets.0"), "{`provisional`: true, `phase`: null}");
    expect_members(site_get(format("campaigns/early/targets/%lld/winner",
                                   json_integer_value(at(campaign, "targets.0.id")))),
                   "{`gain`: 3}");
    expect_members(site_get("campaigns/early/roofline"), "{`devices`: []}");
    site_close();
}

TEST(a_tune_that_was_killed_is_not_taken_at_its_last_word) {
    site_open((WebSettings){0});
    made_start("tests/fixtures/grid", "killed");
    made_row(made_target("H100", 90, 132, ""), "TILE=2", 2, 0)->stage = STAGE_SEARCH;
    made_store();
    site_sql("INSERT INTO local_runs SELECT campaign_id, 'running', 1, json_build_object('targets',"
             "    ARRAY[json_build_object('id', id, 'best_config', NULL)]), '' FROM targets");
    json_t *campaign = site_get("campaigns/killed/overview");
    expect_members(campaign, "{`state`: `stopped`}");
    expect_members(at(campaign, "targets.0.winner"), "{`ms`: 2}");
    site_close();
}

TEST(a_ceiling_says_where_it_comes_from) {
    site_open((WebSettings){0});
    store_old_and_new();
    expect_members(at(site_get("campaigns/old/overview"), "targets.0.device"),
                   "{`memory_gb_per_s`: 3000}");
    json_t *devices = at(site_get("campaigns/old/roofline"), "devices");
    assert_string_equal(column(devices, "label"), "H100 A100");
    expect_members(at(devices, "0.points.1"),
                   "{`intensity`: 4000, `tflops`: 4, `gb_per_s`: 1, `default_tflops`: 0.5}");
    expect_members(at(devices, "0.ceilings.0"),
                   "{`kind`: `compute`, `value`: 4, `source`: `measured`}");
    expect_members(at(devices, "0.ceilings.1"), "{`value`: 3000, `source`: `device`}");
    expect_members(at(devices, "1.ceilings.1"), "{`value`: 0.5, `source`: `measured`}");
    expect_members(at(site_get("campaigns/old/roofline?max_error=0.01"), "devices.0.points.1"),
                   "{`tflops`: 2}");
    site_close();
}

TEST(comparisons_pair_rows_and_name_what_differs) {
    site_open((WebSettings){0});
    store_old_and_new();
    json_t *answer = site_get("compare?a=campaign:old&b=campaign:New");
    assert_string_equal(column(at(answer, "rows"), "shape.m"), "1000 2000 1000 4000");
    assert_string_equal(column(at(answer, "rows"), "speedup"), "2.0 null null null");
    expect_members(at(answer, "rows.0"),
                   "{`differences`: [], `same_config`: true, `within_noise`: false}");
    expect_members(at(answer, "b"), "{`max_error`: 0.1, `devices`: [`H100`]}");
    answer = site_get(
        "compare?a=campaign:old&b=campaign:old&a_device=H100&b_device=A100&max_error=0.01");
    assert_string_equal(column(at(answer, "rows"), "b.ms"), "4.0 -");
    expect_text(column(at(answer, "rows.0.differences"), ""),
                "device: H100 (sm_90a, 132 SMs) against A100");

    succeed("release", "v:1", "old");
    answer = site_get("compare?a=release:v:1&b=campaign:old");
    expect_members(answer, "{`speedup`: 1}");
    assert_string_equal(column(at(answer, "rows"), "differences"), "[] [] []");
    expect_members(at(answer, "rows.0.a"), "{`id`: null, `target`: null, `ms`: 4}");
    made_start(variant_of("tests/fixtures/grid", "{`flags`: [`-DOTHER`]}"), "edited");
    made.campaign.timing.cold = true;
    add_target("H100", "m=1000", 4);
    made_store();
    json_t *row = at(site_get("compare?a=release:v:1&b=campaign:edited"), "rows.0");
    expect_text(column(at(row, "differences"), ""), "timing: warm against cold");
    expect_text(column(at(row, "differences"), ""), "-DOTHER");
    expect_members(row, "{`within_noise`: true}");

    site_submit("examples/saxpy", "{`name`: `saxpy`}");
    static const struct {
        const char *query;
        int status;
        const char *cause;
    } refusals[] = {{"a=campaign:old", 400, "b must be"},
                    {"a=old&b=campaign:old", 400, "a must be"},
                    {"a=campaign:old&b=release:old", 404, "b: unknown release"},
                    {"a=campaign:old&b=campaign:saxpy", 400, "another kernel"},
                    {"a=campaign:old&b=campaign:old&a_device=H100", 400, "go together"},
                    {"a=campaign:old&b=campaign:New&b_device=A100", 400, "b_device: unknown"}};
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        expect_reply(site_call("GET", format("compare?%s", refusals[i].query), NULL),
                     refusals[i].status, refusals[i].cause);
    site_close();
}

TEST(the_best_is_ranked_only_within_a_key) {
    site_open((WebSettings){0});
    store_old_and_new();
    made_start(counted_grid(), "lucky");
    made_row(made_target("H100", 90, 132, "m=1000"), "", 0.1, 0)->stage = STAGE_SEARCH;
    made_store();
    made_start(counted_grid(), "cold");
    made.campaign.timing.cold = true;
    add_target("H100", "m=1000", 3);
    made_store();
    json_t *items = at(site_get("best?kernel=grid&device=h1&shape=m=1e3,dtype=f16"), "items");
    assert_string_equal(column(items, "campaign"), "cold New");
    assert_string_equal(column(items, "campaigns"), "1 3");
    assert_string_equal(column(items, "differences"), "[] [\"timing: warm against cold\"]");
    json_t *all = site_get("best?max_error=0.01");
    expect_members(all, "{`kernels`: [`grid`], `devices`: [`A100`, `H100`], `next`: null}");
    assert_string_equal(column(at(all, "items"), "winner.ms"), "6.0 4.0 4.0 2.0 4.0");
    assert_string_equal(column(at(site_get("best?limit=1&after=1"), "items"), "shape.m"), "4000");
    expect_members(site_get("best?kernel=saxpy"), "{`items`: []}");
    expect_members(site_get("best?shape=absent=1"), "{`items`: []}");
    expect_reply(site_call("GET", "best?shape=m", NULL), 400, "expected key=value");
    site_close();
}

TEST(parameters_without_effect_are_named) {
    site_open((WebSettings){0});
    made_start(variant_of("tests/fixtures/grid",
                          "{`parameters`: {`SPLIT`: {`values`: [1, 100], `when`: `TILE > 2`}}}"),
               "when");
    add_target("H100", "", 1);
    made_store();
    json_t *winner = at(site_get("campaigns/when/overview"), "targets.0.winner");
    json_t *const shown[] = {
        winner, site_get(format("campaigns/when/trials/%lld", json_integer_at(winner, "id"))),
        at(site_get("best"), "items.0.winner"),
        at(site_get("compare?a=campaign:when&b=campaign:when"), "rows.0.b")};
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        expect_members(shown[i], "{`inactive`: [`SPLIT`]}");
    expect_members(at(site_get("best?max_error=0.01"), "items.0.winner"), "{`inactive`: []}");
    site_close();
}

RUN_TESTS(T(parameters_without_effect_are_named),
          T(campaigns_are_listed_with_their_gain_state_and_origin),
          T(a_campaign_that_stopped_while_searching_has_its_gain_too),
          T(a_tune_that_was_killed_is_not_taken_at_its_last_word),
          T(a_ceiling_says_where_it_comes_from), T(comparisons_pair_rows_and_name_what_differs),
          T(the_best_is_ranked_only_within_a_key))
