import json
import runpy
import shutil
import sys
from pathlib import Path
from unittest import mock

import numpy
import tiletune
import torch
from support import ROOT, raises
from torch.testing import assert_close

KINDS = ROOT / "tests/fixtures/kinds"


def tune(file, name, **changes):
    shutil.copytree(KINDS, ".", dirs_exist_ok=True)
    spec = json.loads(Path(file).read_text()) | changes
    return tiletune.tune(spec, name=name, progress=False)


def test_operators_take_every_kind_of_tensor():
    tune("kernel.json", "row_sums")
    tune("stored.json", "stored", constraints=["OUT == 'f32'"])
    narrow = {"IN": "bf16", "OUT": "bf16", "FAULT": "none"}
    tune(
        "stored.json", "narrow", constraints=["IN == OUT == 'bf16'"], default=narrow, max_error=0.01
    )
    tune("packed.json", "weigh")
    with mock.patch.object(sys, "argv", ["", "cpu"]):
        runpy.run_path(str(KINDS / "use_operators.py"), run_name="__main__")


def test_an_empty_input_must_have_been_checked():
    row_sums = tiletune.load(tune("kernel.json", "unchecked", check_shapes=[{"rows": 3}])).row_sums
    with raises(tiletune.NotTuned, "x is empty", "check_shapes"):
        row_sums(x=torch.ones(3, 0, dtype=torch.complex64), keep=torch.ones(0, dtype=torch.bool))


def test_a_python_kernel_gets_its_tables_and_prepared_tensors():
    runpy.run_path(str(KINDS / "python_kernels.py"))["check_setup"]("cpu", ["table", "prepared"])


def masked(x, keep, extra, bias, TILE, limit):
    assert TILE == (2, 3) and limit is None and bias is None and not extra.size
    return x * keep


def test_a_function_takes_none_tuples_and_every_type():
    example = {
        "x": numpy.arange(6, dtype=numpy.complex64) * (1 + 2j),
        "keep": numpy.arange(6) % 2 == 0,
        "extra": numpy.ones((0, 3), numpy.float32),
        "bias": None,
    }
    space = {"TILE": [(2, 3)], "limit": [None]}
    results = tiletune.tune(
        masked, example, space=space, reference=lambda x, keep: x * keep, progress=False
    )
    x, keep = torch.randn(6, dtype=torch.complex64), torch.rand(6) > 0.5
    assert_close(tiletune.load(results).masked(x=x, keep=keep, extra=torch.ones(0, 3)), x * keep)
