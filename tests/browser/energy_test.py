"""A campaign that minimises energy, on the stand-in GPU of the end-to-end tests."""

import os
import subprocess
from pathlib import Path

from page import until
from service import PROGRAM, ROOT, command

STAND_IN = ROOT / "tests/fixtures/stand_in_gpu"


def tune_on_stand_in(folder, *options):
    include = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "include"
    folder.mkdir()
    subprocess.run(["sh", STAND_IN / "build.sh", folder, include], cwd=ROOT, check=True)
    libraries = [str(folder), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    stand_in = {"LD_LIBRARY_PATH": ":".join(libraries), "STAND_IN_UUID": "browser"}
    done = subprocess.run(
        [PROGRAM, "tune", STAND_IN, *options], env=os.environ | stand_in, capture_output=True
    )
    assert done.returncode == 0, done.stderr


def test_energy_is_charted_against_time(page, site):
    tune_on_stand_in(site.fleet.home / "stand-in", "--name=frugal", "--objective=energy")
    try:
        rows = {row["config"]["KIND"]: row for row in site.results("frugal")}
        fast, frugal = ([rows[kind]["ms"], rows[kind]["joules"]] for kind in ("fast", "frugal"))
        page.open("campaigns/frugal")
        chart = page.chart("Energy against time")
        assert (chart["Winner"], chart["Fastest"]) == ([frugal], [fast])
        assert chart["axes"] == ["Time (ms)", "Energy of a run (mJ)"]
        assert chart["Slowest allowed"][0][0] == 1.5 * fast[0]
        assert page.facts()["Objective"] == "Least energy at up to 50% more time"
        contenders = {row["Is"]: row["Energy"] for row in page.table("Contenders")}
        assert contenders["fastest default"].endswith(" mJ")
        page.open(f"campaigns/frugal/trials/{rows['frugal']['id']}")
        until(lambda: page.facts().get("Power", "").endswith(" W"))
    finally:
        page.leave()
        command("delete", "frugal")
