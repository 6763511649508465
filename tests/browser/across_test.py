"""The views across campaigns: compare, best known, releases and the fleet."""

import gzip
import json

from page import until
from selenium.webdriver.common.keys import Keys
from service import sql
from site_under_test import HTML_NAME, RECORDING, command


def test_two_campaigns_are_compared(page, site):
    page.open("campaigns/few")
    page.click("Compare", "main")
    page.choose("b", "recorded (attention campaign)")
    page.reload()
    few, recorded = (site.results(name)[0] for name in ("few", "recorded"))
    [row] = page.table("Comparison")
    assert (row["Speed of B"], row["B is"]) == (f"{few['ms'] / recorded['ms']:.2f}×", "faster")
    assert page.facts()["A"] == "few replayed"
    for name, value in few["config"].items():
        change = f"{name} {value} → {recorded['config'][name]}"
        assert (change in row["Configuration, A → B"]) == (value != recorded["config"][name])
    page.click("Swap")
    assert page.table("Comparison")[0]["B is"] == "slower"


def test_a_release_is_compared_on_chosen_devices(page, site):
    page.open("releases")
    page.click("v1")
    assert len(page.table("Rows")) == 6
    page.click("Compare", "main")
    page.choose("b", f"{HTML_NAME} (graded campaign)")
    page.choose("a_device", site.results(HTML_NAME)[0]["device"])
    assert "b_device=" in page.view()
    rows = [(row["Shape"], row["Speed of B"], row["B is"]) for row in page.table("Comparison")]
    assert rows == [("n=1", "1.00×", "within noise"), ("n=2", "1.00×", "within noise")]
    page.choose("a", "few (attention campaign)")
    assert "Choose A and B" in page.text()


def test_two_devices_are_compared(page, site):
    recording = json.loads(gzip.decompress(RECORDING.read_bytes()))
    renamed = site.fleet.home / "renamed.json"
    renamed.write_text(json.dumps(recording | {"device_name": "Another GPU"}))
    site.fleet.submit(renamed, "--name", "elsewhere", "--strategy", "random", "--trials", 3)
    try:
        site.await_state("elsewhere", "done")
        here, there = (site.results(name)[0] for name in ("recorded", "elsewhere"))
        page.open("compare?a=campaign:recorded&b=campaign:elsewhere")
        [row] = page.table("Comparison")
        assert row["Device"] == f"{here['device']} → {there['device']}"
        assert row["Speed of B"] == f"{here['ms'] / there['ms']:.2f}×"
    finally:
        page.leave()
        command("delete", "elsewhere")


def test_best_known_is_searched(page, site):
    page.open("best")
    page.choose("kernel", "attention")
    [row] = page.table("Best known")
    assert row["Campaign"].split() == ["recorded", "replayed", "best", "of", "2"]
    page.choose("kernel", "graded")
    page.fill("shape", "n=2" + Keys.ENTER)
    page.fill("max_error", "1e-3" + Keys.ENTER)
    page.reload()
    [row] = page.table("Best known")
    assert (row["Kernel and shape"], row["Configuration"]) == ("graded\nn=2", "DIGITS=4 MOOD=0")
    page.choose("device", "NVIDIA H100 80GB HBM3 (replayed)")
    assert "No winner matches" in page.text()


def test_fleet_follows_its_workers_and_queue(page, site):
    def states_on(campaign):
        return [row["State"] for row in page.table("Workers") if row["Campaign"] == campaign]

    page.open("fleet")
    assert {row["Worker"] for row in page.table("Workers")} == {w["name"] for w in site.workers()}
    page.sees("The queue is empty")
    with site.slow_campaign("queued up"):
        until(lambda: [row["State"] for row in page.table("Queue")] == ["running"])
        until(lambda: states_on("queued up") == ["working"])  # it is idle between two leases
        command("pause", "queued up")
        until(lambda: page.table("Queue")[0]["State"] == "paused")
    page.sees("The queue is empty")


def test_fleet_shows_clocks_and_flags(page, site):
    """No worker here has a GPU, so a second coordinator's report is stored by hand."""
    worker = site.workers()[0]
    device = worker["device"] | {"max_sm_mhz": 1980}
    slow = {"name": "hot", "device": device, "flag": "slow", "slowdown": 1.25, "clock_mhz": 1410}
    builder = {"name": "builder", "device": None, "compile_only": True}
    report = json.dumps([worker | slow, worker | builder])
    sql(site.fleet, f"INSERT INTO coordinators VALUES ('other', now(), $${report}$$, '{{}}')")
    try:
        page.open("fleet")
        rows = {row["Worker"]: row for row in page.table("Workers")}
        assert rows["hot"]["SM clock"] == "1,410 MHz of 1,980"
        assert rows["hot"]["Flags"] == "slow 1.25× the fastest's time"
        assert rows["builder"]["Flags"] == "compile only"
        assert page.facts()["Flagged"] == "1"
    finally:
        sql(site.fleet, "DELETE FROM coordinators WHERE name = 'other'")
