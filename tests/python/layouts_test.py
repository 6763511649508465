import functools
import inspect
import json
import tempfile
from pathlib import Path
from unittest import mock

import numpy
import tiletune
import torch
from support import ROOT, operators, raises
from tiletune import NotTuned
from tiletune._call import Call
from torch.nn.functional import scaled_dot_product_attention
from torch.testing import assert_close


def without_copies():
    return mock.patch.object(Call, "launch_on_copies", side_effect=AssertionError("a copy"))


@functools.cache
def fixture(name):
    loaded = tiletune.load(tiletune.tune(ROOT / "tests/fixtures" / name, progress=False))
    return loaded[next(iter(loaded))]


def test_attention_takes_the_slices_of_a_fused_tensor():
    attention = operators("attention_cpu").attention_cpu

    def attend(product):
        return attention(*product.transpose(1, 2).split([4, 2, 2], 1), causal=1)

    compiled = torch.compile(attend, fullgraph=True, backend="aot_eager")
    for batch, length in [(2, 37), (1, 5), (3, 1)]:
        product = torch.randn(batch, length, 8, 128)
        q, k, v = product.transpose(1, 2).split([4, 2, 2], 1)
        wanted = scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        with without_copies():
            assert_close(attend(product), wanted)
            assert_close(compiled(product), wanted)
    with raises(NotTuned, "q has the strides", "dimension -1 was tuned with the stride 1"):
        attention(torch.randn(3, 4, 1, 256)[..., ::2], k, v, causal=1)


def test_free_strides_need_no_copy_and_others_are_explained():
    accumulate = fixture("free_strides")
    whole = torch.randn(5, 7, 16)
    for x, y in [
        (whole[:, 0, :8], whole[:, 0, 8:]),
        (whole[:, 1:4, 4:12], torch.randn(15, 12)[:, :8]),
        (whole[0, 0].expand(3, 16), whole[1:4, 6]),
    ]:
        wanted = y + x.reshape(y.shape)
        with without_copies():
            accumulate(x, y)
        assert_close(y, wanted)
    x, y = whole[0, :, 1:9], whole[1, :, 3:11]  # these are not aligned
    wanted = whole.clone()
    wanted[1, :, 3:11] += x
    accumulate(x, y)
    assert torch.equal(whole, wanted)

    x = torch.randn(6, 8)
    with raises(NotTuned, "y has the strides [9, 1]", "a multiple of 4", "y.contiguous()"):
        accumulate(x, torch.zeros(6, 9)[:, :8])
    with raises(NotTuned, "leading dimensions as one"):
        accumulate(x, torch.zeros(2, 4, 8)[:, :3])
    with raises(NotTuned, "its elements must be apart"):
        accumulate(x, torch.zeros(8).expand(6, 8))
    with raises(tiletune.Error, "x overlaps y"):
        accumulate(whole[0, :, 4:12], whole[0, :, :8])


def test_fixed_strides_are_required_of_inputs_and_given_to_outputs():
    twice = fixture("strided")
    x = torch.randn(200).as_strided((4, 7), (23, 3), 5)
    counts = torch.zeros(8, dtype=torch.int16)
    with without_copies():
        y = twice(x, counts[::2])
    assert torch.equal(y, 2 * x) and y.stride() == (1, 5)
    moved = torch.randn(200).as_strided((4, 7), (23, 3))
    assert torch.equal(twice(moved, counts[::2]), 2 * moved)
    assert counts.tolist() == [2, 0] * 4
    with raises(NotTuned, "of x has the stride 7, but must have 3 * columns + 2 = 23"):
        twice(x.contiguous(), counts[::2])
    torch.library.opcheck(twice, (x, counts[::2]), test_utils=["test_faketensor"])


def test_an_output_over_an_input_leaves_the_callers_input_alone():
    both, line = torch.randn(3, 10), torch.randn(7)
    before, (a, b) = both.clone(), both.chunk(2, 1)
    windows, bias = line.unfold(0, 5, 1), line[1:6].expand(3, 5)
    assert torch.equal(fixture("aliased")(a, b, windows, bias), a + b + windows + bias)
    assert torch.equal(both, before)


def test_a_stride_gives_its_shape_key():
    folder = ROOT / "tests/fixtures/free_strides"
    spec = json.loads((folder / "kernel.json").read_text())
    spec |= {"source": str(folder / "rows.c"), "shapes": [{"rows": 6, "columns": 20, "pitch": 0}]}
    spec["tensors"]["y"] |= {"free_strides": [], "strides": ["pitch or columns", 1]}
    accumulate = tiletune.load(tiletune.tune(spec, progress=False)).accumulate
    x, y = torch.randn(3, 8), torch.zeros(3, 11)[:, :8]
    assert accumulate.choose(x, y).shape == {"rows": 3, "columns": 8, "pitch": 11}
    accumulate(x, y)
    assert torch.equal(x, y)


def add_views(y, a, b, WAY):
    assert y.strides == (8, 40) and a.strides == (96, 16) and b.strides == (0, 8)
    assert a.ctypes.data % 16 == 8
    if WAY == "returns":
        return a + b
    y[...] = a + b


def test_a_function_is_tuned_on_the_views_of_its_example():
    whole = numpy.random.default_rng(0).normal(size=(5, 12))
    example = {
        "y": numpy.empty((4, 5)).T,
        "a": whole[:, 1:9:2],
        "b": numpy.broadcast_to(whole[0, :4], (5, 4)),
    }
    options = {"reference": lambda a, b: a + b, "outputs": ["y"], "progress": False}
    results = tiletune.tune(add_views, example, space={"WAY": ["writes", "returns"]}, **options)
    assert [row["status"] for row in results.trials] == ["ok", "ok"], results.trials
    a, b = torch.randn(5, 12).double()[:, :8:2], torch.randn(4).double().expand(5, 4)
    assert torch.equal(tiletune.load(results).add_views(a=a, b=b), a + b)
    with raises(ValueError, "a has a negative stride"):
        tiletune.tune(add_views, example | {"a": example["a"][::-1]}, space={}, **options)


def double_into(y, x, FACTOR):
    numpy.multiply(x, FACTOR, out=y)


def test_a_functions_output_may_lie_over_its_input():
    x = numpy.arange(9.0)
    options = {"reference": lambda x: 2 * x, "outputs": ["y"], "progress": False}
    results = tiletune.tune(double_into, {"y": x, "x": x}, space={"FACTOR": [2]}, **options)
    x = torch.randn(9).double()
    assert torch.equal(tiletune.load(results).double_into(x=x), 2 * x)


def add_right_to_left(left, right, STRAYS):
    assert right.data_ptr() == left.data_ptr() + 12
    left += right
    if STRAYS:
        left.as_strided([1], [1], 6).zero_()


def test_a_function_that_updates_a_slice_keeps_its_neighbours():
    whole = torch.randn(4, 7)
    example = {"left": whole[:, :3], "right": whole[:, 3:6]}
    results = tiletune.tune(
        add_right_to_left,
        example,
        space={"STRAYS": [0, 1]},
        reference=lambda left, right: left.add_(right),
        progress=False,
    )
    rows = {row["config"]["STRAYS"]: row for row in results.trials}
    assert rows[0]["status"] == "ok" and "wrote into a gap" in rows[1]["message"], rows
    wanted = torch.cat([whole[:, :3] + whole[:, 3:6], whole[:, 3:]], 1)
    with without_copies():
        tiletune.load(results).add_right_to_left(**example)
    assert torch.equal(whole, wanted)


def sum_rows(x, pitch, FAULT):
    return x.as_strided(x.shape, (x.shape[1] if FAULT else pitch, 1)).sum(1)


def test_a_python_kernel_may_leave_strides_free():
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "rows.py")
        source.write_text(inspect.getsource(sum_rows))
        x = {"type": "f32", "shape": ["rows", 6], "role": "input"}
        spec = {
            **{"format": 1, "name": "sum_rows", "language": "python", "source": str(source)},
            **{"device": "cpu", "arrays": "torch", "reference": "default", "max_error": 1e-6},
            "shapes": [{"rows": 5}],
            "parameters": {"FAULT": [0, 1]},
            "default": {"FAULT": 0},
            "tensors": {
                "x": x | {"free_strides": [0], "alignment": 4},
                "y": {"type": "f32", "shape": ["rows"], "role": "output"},
            },
            "launches": [{"function": "sum_rows", "arguments": ["x", {"stride": ["x", 0]}]}],
        }
        results = tiletune.tune(spec, progress=False)
        assert {row["config"]["FAULT"]: row["status"] for row in results.trials} == {
            0: "ok",
            1: "wrong",
        }, results.trials
        x = torch.randn(3, 11)[:, 1:7]
        with without_copies():
            assert_close(tiletune.load(results).sum_rows(x), x.sum(1))
