"""Another tuner's results."""

import json

from page import panel
from site_under_test import command

MARKUP = "<img id=injected src=x>"


def result(tile, invalidity, ms):
    return {
        "configuration": {"tile": tile, "layout": "row" if tile % 3 else "column"},
        "times": {"compilation": 40, "runtimes": [ms - 0.25, ms + 0.25] if ms else []},
        "invalidity": invalidity,
        "correctness": 1,
        "measurements": [
            {"name": "time", "value": ms or "CompilationFailedConfig"},
            {"name": MARKUP, "value": 1234.5},
        ],
    }


def test_an_import_is_marked_and_can_be_browsed(page, site):
    results = [result(tile, "correct", 2 + abs(tile - 7)) for tile in range(1, 40)]
    path = site.fleet.home / "theirs.json"
    path.write_text(json.dumps({"results": [*results, result(40, "compile", None)]}))
    command("import", path, "--kernel", "blur", "--device", "A100")
    try:
        page.open("campaigns")
        [row] = [row for row in page.table("Campaigns") if row["Kernel"] == "blur"]
        assert row["Campaign"] == "theirs imported" and row["Devices"] == "A100 (imported)"

        page.open("campaigns/theirs")
        assert "imported" in page.text("h1") and "provisional" not in page.text()
        assert "Imported" in page.facts() and "Strategy" not in page.facts()
        assert "holds no errors" in page.text()
        best = page.table("Contenders")[0]
        assert (best["Error"], best["Measured on"]) == ("–", "unknown inputs")
        header = page.download("Download header")[1]
        assert b"TILETUNE_ORIGIN_IMPORTED, 0, 0, TILETUNE_INPUTS_UNKNOWN," in header
        page.open("campaigns/theirs/parameters")
        assert "tile" in page.text()
        page.open("campaigns/theirs/failures")
        assert "CompilationFailedConfig" in page.text()
        page.open("campaigns/theirs/export")
        assert b"A100 (imported)" in page.download("Download")[1]

        page.open(f"campaigns/theirs/trials/{site.results('theirs')[0]['id']}")
        assert "imported" in page.text("h1") and "cannot be run again" in page.text()
        assert [ms for _, ms in page.chart("Timing samples")["Samples"]] == [1.75, 2.25]
        assert "not measured" in page.text(panel("Relative error"))
        assert page.facts(panel("Other numbers in the file")) == {MARKUP: "1234.5"}
        assert not page.all("#injected")

        page.open("best")
        assert "theirs imported" in page.text()
    finally:
        page.leave()
        command("delete", "theirs")
