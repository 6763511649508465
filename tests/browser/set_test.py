"""The page of a set of campaigns."""

import json
import shutil

from service import ROOT, command

LISTED = ROOT / "tests/fixtures/listed"
NAME = "<b id=injected>my</b> calls/a&b"


def write_kernel(folder, name, **changes):
    """Its author lists only slow configurations."""
    spec = shutil.copytree(LISTED, folder / name) / "kernel.json"
    usual = {
        "name": name,
        "parameters": {"FAULT": [0], "PAUSE": [3000, 100], "LABEL": [0, 1, 2]},
        "default": {"FAULT": 0, "PAUSE": 3000, "LABEL": 0},
    }
    spec.write_text(json.dumps(json.loads(spec.read_text()) | usual | changes))


def test_a_set_shows_where_the_time_goes_and_what_was_gained(page, site):
    folder = site.fleet.home / "calls"
    write_kernel(folder, "a_seldom", calls=2)
    write_kernel(
        folder,
        "b_often",
        calls=5000,
        parameters={"FAULT": [0, 1], "PAUSE": [3000], "LABEL": [0, 1]},
        shortlist=[{}, {"LABEL": 1}, {"FAULT": 1}],
    )
    summary = json.loads(command("submit", folder, "--name", NAME, "--wait", "--json"))
    [device] = summary["devices"]
    try:
        page.open("campaigns")
        page.click(f"{NAME}/a_seldom")
        page.click("Its set", "main")
        assert page.text("h1") == NAME and not page.all("#injected")
        assert page.facts()["Gain"] == f"{device['gain']:.2f}×"
        often, seldom = page.table("Kernels")
        assert (often["Kernel"], often["Calls"], often["Gain"]) == ("b_often", "5,000", "1.00×")
        assert (often["State"], often["Share of the time"]) == ("done", "100%")
        assert seldom["Gain"] == f"{device['kernels'][1]['gain']:.2f}×" != "1.00×"
        kept, replaced = (row["Winner"] for row in page.table("Winners"))
        assert kept == "The author's best" and "PAUSE=100" in replaced
        [wrong] = page.table("Disagreeing")
        assert wrong["Configuration"] == "FAULT=1 PAUSE=3000 LABEL=0"
        page.click(wrong["Fault"], "main")
        assert "/trials/" in page.view()
        page.open("campaigns")
        page.click("set", "main")
        assert page.text("h1") == NAME
        page.open("sets/absent")
        assert 'There is no set of campaigns "absent"' in page.text()
        page.excuse("404")
    finally:
        page.leave()
        command("delete", NAME)
