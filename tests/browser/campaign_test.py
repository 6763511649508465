"""The list of campaigns, and one campaign's summary, failures and roofline."""

import json
import re
import shutil
from itertools import accumulate

from page import panel, until
from selenium.webdriver.common.keys import Keys
from site_under_test import GRADED, HTML_NAME, command, path_of


def fastest(rows, budget=float("inf")):
    sound = [row for row in rows if row["ms"] and row["error"] <= budget]
    return min(sound, key=lambda row: row["ms"])


def shown_winner(page):
    return int(page.text(".headline a").removeprefix("Trial "))


def test_campaigns_are_listed_and_searched(page, site):
    page.open("")
    rows = {row["Campaign"]: row for row in page.table("Campaigns")}
    recorded, results = rows["recorded replayed"], site.results("recorded")
    default = min(results, key=lambda row: row["id"])
    assert (recorded["State"], recorded["Trials"]) == ("done", "300")
    assert recorded["Gain"] == f"{default['ms'] / fastest(results)['ms']:.2f}×"
    assert rows[HTML_NAME]["Failures"] == "12 (67%)"

    page.press("/", *"grade")
    until(lambda: [row["Kernel"] for row in page.table("Campaigns")] == ["graded"])
    page.choose("state", "Failed")
    page.reload()
    assert page.find("[name=search]").get_attribute("value") == "grade"
    assert "No campaign matches" in page.text()


def test_summary_has_the_winner_and_the_best_so_far(page, site):
    page.open("campaigns/recorded")
    results = sorted(site.results("recorded"), key=lambda row: row["id"])
    best = fastest(results)
    assert "replayed" in page.text("h1")
    assert (shown_winner(page), page.text(".headline strong")) == (
        best["id"],
        f"{best['ms']:.4f} ms",
    )

    history = page.chart("Best time so far")
    minima = accumulate((row["ms"] for row in results), min)
    assert {ms for _, ms in history["Best within the budget"]} == set(minima)
    assert history["axes"][1] == "Time (ms)" and len(history["Trials"]) == 300
    page.choose("over", "Time")
    assert page.chart("Best time so far")["axes"][0].endswith("(s)")

    frontier = {(row["error"], row["ms"]) for row in results if row["frontier"]}
    assert set(map(tuple, page.chart("Time against error")["Frontier"])) == frontier


def test_a_slower_row_is_on_the_frontier_for_its_footprint(page, site):
    site.tune_graded("sized", footprint="1500 if MOOD else 2e6", DIGITS=[2], MOOD=[0, 100_000])
    try:
        page.open("campaigns/sized")
        assert [(row["Is"], row["Footprint"]) for row in page.table("Contenders")] == [
            ("winner frontier default", "2 MB"),
            ("smaller", "1.5 kB"),
        ]
        small = site.results("sized")[1]
        assert page.chart("Time against error")["Smaller"] == [[small["error"], small["ms"]]]
        page.open(f"campaigns/sized/trials/{small['id']}")
        until(lambda: page.facts().get("Footprint") == "1.5 kB")
    finally:
        page.leave()
        command("delete", "sized")


def test_each_shape_has_its_winner_and_interval(page, site):
    page.open(path_of(HTML_NAME))
    assert [row["Shape"] for row in page.table("Targets")] == ["n=1", "n=2"]
    page.press("]")
    page.reload()
    best = site.results(HTML_NAME, "--shape", "n=2")[0]
    assert shown_winner(page) == best["id"]
    low, high = map(float, re.findall(r"\d+\.\d+", page.text(".interval")))
    assert abs(low / best["ms_low"] - 1) < 1e-3 and abs(high / best["ms_high"] - 1) < 1e-3
    assert "No other finalist ties with it" in page.text(panel("Winner"))
    assert [row["Is"] for row in page.table("Contenders")] == [
        "winner frontier",
        "frontier",
        "frontier default",
    ]


def test_rows_name_their_inputs_and_shapes_have_their_own_budgets(page, site):
    folder = shutil.copytree(GRADED, site.fleet.home / "by-shape")
    spec = json.loads((folder / "kernel.json").read_text())
    spec |= {"name": "by_shape", "approximate": "DIGITS == 2", "max_error": "0.1 / n**8"}
    spec["parameters"]["MOOD"] = [0]
    (folder / "kernel.json").write_text(json.dumps(spec))
    site.fleet.submit(folder, "--name", "by-shape", "--strategy", "exhaustive")
    site.await_state("by-shape", "done")
    varied, plain = "spec, Gaussian, heavy-tailed approximate", "the spec's inputs"
    try:
        page.open("campaigns/by-shape")
        targets = [(row["Budget"], row["Measured on"]) for row in page.table("Targets")]
        assert targets == [("1e-1", varied), ("3.906e-4", plain)]
        assert varied in page.text(panel("Winner"))
        assert [row["Measured on"] for row in page.table("Contenders")] == [varied, plain, plain]
        assert page.download("Download header")[1].decode() == command("export", "by-shape")
        page.click(f"Trial {shown_winner(page)}")
        assert "approximate" in page.text("h1") and "Gaussian" in page.facts()["Measured on"]
        both = "a=campaign:by-shape&b=campaign:by-shape"
        for view in "campaigns/by-shape/trials", "best?kernel=by_shape", f"compare?{both}":
            page.open(view)
            assert varied in page.text() and plain in page.text(), view
        page.leave()
    finally:
        command("delete", "by-shape")


def test_ties_are_named(page, site):
    # Identical programs tie however busy the machine is.
    site.tune_graded("tied", DIGITS=[4], MOOD=[0], UNUSED=[0, 1, 2])
    page.open("campaigns/tied")
    [best] = site.get("campaigns/tied")["report"]["best"]
    ties = {f"UNUSED={config['UNUSED']}" for config in best["ties"]}
    rows = [row for row in page.table("Contenders") if row["Is"].startswith("tie")]
    assert len(ties) == 2 and ties == {row["Differs from the winner in"] for row in rows}
    assert f"It ties with {len(ties)} other" in page.text(panel("Winner"))


def test_a_campaign_with_no_sound_trial_points_to_its_failures(page, site):
    site.tune_graded("hopeless", DIGITS=[2], MOOD=[1, 2])
    page.open("campaigns/hopeless/parameters")
    assert "No sound trials" in page.text() and "needs two parameters" in page.text()
    page.click("Summary")
    page.click("See why they failed")
    assert len(page.table("Causes")) == 2


def test_a_sample_of_the_trials_says_that_it_is_one(page, site):
    page.open("campaigns/big")
    big = site.get("campaigns/big")
    assert f" of {big['trials'] - big['failed']:,} drawn" in page.text(
        panel("Speed-error frontier")
    )


def test_slider_changes_the_winner_and_the_header(page, site):
    page.open(path_of(HTML_NAME))
    assert "DIGITS=2" in page.text(panel("Winner"))
    name, loose = page.download("Download header")
    assert name == "graded_tuned.h"
    assert loose.decode() == command("export", HTML_NAME, "--max-error", "1e-1")

    slider = page.find("#budget")
    page.mouse().click_and_hold(slider).move_by_offset(-20, 0).release().perform()
    page.sees("DIGITS=4", panel("Winner"))
    page.reload()
    budget = page.find("[name=max_error]").get_attribute("value")
    assert 1e-4 < float(budget) < 1e-2 and "DIGITS=4" in page.text(panel("Winner"))
    _, tight = page.download("Download header")
    assert tight != loose
    assert tight.decode() == command("export", HTML_NAME, "--max-error", budget)

    page.fill("max_error", "1e-12" + Keys.ENTER)
    assert "No winner" in page.text(panel("Winner"))
    page.click("Download header")
    page.sees("nothing to export", ".notices")
    page.excuse("422")


def test_slider_reaches_every_row_of_the_frontier_by_keys(page, site):
    page.open("campaigns/recorded")
    results, slider, winners = site.results("recorded"), page.find("#budget"), set()
    page.focus(slider)
    page.press(Keys.HOME)
    while True:
        winners.add(shown_winner(page))
        budget = float(slider.get_attribute("aria-valuetext"))
        assert shown_winner(page) == fastest(results, budget)["id"]
        if slider.get_attribute("value") == slider.get_attribute("max"):
            break
        page.press(Keys.RIGHT)
    assert winners == {row["id"] for row in results if row["frontier"]}
    assert b"replayed" in page.download("Download header")[1]


def test_a_point_leads_to_its_trial(page, site):
    page.open("campaigns/recorded")
    winner, canvas = shown_winner(page), page.find('canvas[aria-label="Time against error"]')
    x, y = page.run(
        """const chart = Chart.getChart(arguments[0]), [point] = chart.getDatasetMeta(0).data;
           return [point.x - chart.width / 2, point.y - chart.height / 2];""",
        canvas,
    )
    page.mouse().move_to_element_with_offset(canvas, x, y).click().perform()
    page.sees(f"Trial {winner}", "h1")


def test_failures_are_grouped_by_cause(page, site):
    page.open(f"{path_of(HTML_NAME)}/failures")
    causes = {
        row["Status"]: (row["Trials"], row["All of them have"]) for row in page.table("Causes")
    }
    assert causes == {"compile error": ("3", "MOOD=1"), "wrong": ("3", "MOOD=2")}
    page.click("3", "table")
    assert len({row["Status"] for row in page.table("Trials")}) == 1
    assert len(page.table("Trials")) == 3
    page.open("campaigns/recorded/failures")
    assert "No failures" in page.text()


def test_roofline_places_each_shape(page, site):
    page.open(f"{path_of(HTML_NAME)}/roofline")
    chart = page.chart("Roofline")
    assert "FLOP/byte" in chart["axes"][0] and "TFLOP/s" in chart["axes"][1]
    for n, (intensity, tflops) in zip((1, 2), chart["Winners"], strict=True):
        ms = site.results(HTML_NAME, "--shape", f"n={n}")[0]["ms"]
        assert intensity == 100 * n and abs(tflops * ms / n**2 - 1) < 1e-6
    page.open("campaigns/recorded/roofline")
    assert "has no roofline" in page.text()
