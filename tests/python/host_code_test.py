import concurrent.futures
import functools
import shutil
from pathlib import Path

import tiletune
import torch
from support import ROOT, command, raises, variables
from torch.testing import assert_close


@functools.cache
def staged():
    shutil.copytree(ROOT / "tests/fixtures/host", "host")
    source = Path("host/staged.c")
    source.write_text(source.read_text().replace("WAY == declines)", "elements(call) == 7)"))
    return tiletune.tune("host", name="staged", progress=False)


def test_host_code_becomes_an_operator_that_prepares_and_releases_each_call():
    staged().export("staged.tiletune")
    assert command("check", "staged.tiletune", "host").returncode == 0
    operator = tiletune.load("staged.tiletune").staged
    with variables(STEP_LOG="steps"):
        for rows, n in ((3, 50), (3, 50), (40, 1000)):
            x, y = torch.randn(rows, n), torch.ones(rows, n)
            operator(x=x, y=y)
            assert_close(y, 0.5 * x - 2)
        with raises(tiletune.NotTuned, "staged declined: the tile does not divide the rows"):
            operator(x=torch.ones(1, 7), y=torch.ones(1, 7))
    assert Path("steps").read_text() == "()" * 4
    torch.library.opcheck(operator, (x, y), test_utils=("test_schema", "test_faketensor"))


def test_host_code_of_a_release_is_shared_by_threads():
    assert command("release", "staged-1", staged().name).returncode == 0
    operator = tiletune.load("staged-1").staged

    def call(value):
        y = torch.zeros(64, 2000)
        operator(x=torch.full_like(y, value), y=y)
        return y.unique().tolist()

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(0, 200, 2))) == [[value - 3] for value in range(100)]
