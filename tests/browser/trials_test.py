"""The table of trials, and one trial."""

import shlex

from page import panel
from selenium.webdriver.common.keys import Keys
from site_under_test import HTML_NAME, command, path_of


def listed(page):
    return [int(row["Trial"]) for row in page.table("Trials")]


def test_trials_are_sorted_filtered_and_paged(page, site):
    page.open("campaigns/recorded/trials")
    results = site.results("recorded")
    assert listed(page) == [row["id"] for row in results[:50]]

    page.focus(page.control("Time", "thead"))
    page.press(Keys.ENTER, Keys.ENTER)
    assert page.text("[aria-sort=descending]") == "Time"
    page.choose("where", "LOW = int8")
    page.fill("ms_to", "0.95" + Keys.ENTER)
    page.click("Next")
    page.reload()
    wanted = [row for row in results[::-1] if row["config"]["LOW"] == "int8" and row["ms"] <= 0.95]
    times = {row["id"]: row["ms"] for row in wanted}
    assert [times[trial] for trial in listed(page)] == [row["ms"] for row in wanted[50:100]]
    assert page.text(".pager span").startswith("51–")

    page.click("Time", "thead")
    assert not page.all("[aria-sort]") and page.text(".pager span").startswith("1–")
    page.choose("status", "any failure")
    assert "None matches the filters" in page.text()


def test_a_bad_number_is_refused_where_it_is_typed(page, site):
    page.open("campaigns/recorded/trials")
    page.fill("ms_to", "soon" + Keys.ENTER)
    assert '"soon" is not a number' in page.find("[name=ms_to]").get_attribute("validationMessage")
    assert page.view() == "campaigns/recorded/trials"


def test_a_trial_shows_what_was_measured(page, site):
    best = site.results(HTML_NAME)[0]
    page.open(f"{path_of(HTML_NAME)}/trials")
    page.click(str(best["id"]))
    assert [ms for _, ms in page.chart("Timing samples")["Samples"]] == best["details"]["samples"]
    assert abs(float(page.facts(panel("Relative error"))["Worst row"]) - 1e-2) < 1e-4
    assert page.facts(panel("Binary"))["Compile time"].endswith("s")
    assert [row["Stage"] for row in page.table("Measurements")][:2] == ["search", "check"]

    # The command must survive a shell, whatever the campaign's name.
    words = shlex.split(page.text(f"{panel('Repeat it')} pre"))
    assert words == ["tiletune", "rerun", HTML_NAME, str(best["id"])]
    assert "DIGITS=2" in command(*words[1:])


def test_a_trial_shows_registers_spills_and_clocks(page, site):
    best = site.results("big")[0]
    page.open(f"campaigns/big/trials/{best['id']}")
    facts, details = page.facts(), best["details"]
    assert facts["Registers a thread"] == str(details["registers"])
    assert facts["Spills"] == f"{details['spill_bytes']} bytes"
    assert facts["SM clock"] == f"{details['sm_mhz']:,} MHz"


def test_a_trial_names_the_one_that_was_measured_for_it(page, site):
    site.tune_graded("twins", DIGITS=[4], MOOD=[0], UNUSED=[0, 1])
    [twin] = [row for row in site.results("twins") if "same_as" in row["details"]]
    page.open(f"campaigns/twins/trials/{twin['id']}")
    assert page.facts()["Same binary as"] == twin["details"]["same_as"]


def test_a_replayed_trial_is_marked(page, site):
    page.open(f"campaigns/recorded/trials/{site.results('recorded')[0]['id']}")
    assert "replayed" in page.text("h1") and "cannot be run again" in page.text()


def test_a_check_against_the_default_is_marked(page, site):
    site.tune_graded("unproven", reference="default", DIGITS=[4, 2], MOOD=[0])
    for name, marked in ("unproven", True), (HTML_NAME, False):
        for view in path_of(name), f"{path_of(name)}/trials/{site.results(name)[0]['id']}":
            page.open(view)
            assert ("checked against the default" in page.text("h1")) == marked
