import contextlib
import io
import json
import re
import shutil
import subprocess
import sys
import types
from pathlib import Path
from unittest import mock

import numpy
import tiletune
import torch
from support import ROOT, background, command, raises, variables
from tiletune._function_source import Module

OFFSET = 0.5


def shifted(x):
    return x + OFFSET


def blocked_sums(x, scale, BLOCK):
    """Wrong unless BLOCK divides the rows."""
    blocks = range(0, len(x) - BLOCK + 1, BLOCK)
    sums = numpy.zeros(len(x), x.dtype)
    for start in blocks:
        sums[start : start + BLOCK] = scale * shifted(x[start : start + BLOCK]).sum(1)
    return sums


def test_the_readmes_first_lines_work():
    """On a CPU, and for one trial. The README says that attention_cpu stands in for attention."""
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert len(code.splitlines()) < 10
    for old, new in [
        ('"attention"', '"attention_cpu"'),
        ("ops.attention", "ops.attention_cpu"),
        ("time=60", "trials=1"),
        (', dtype=torch.half, device="cuda"', ""),
    ]:
        assert old in code
        code = code.replace(old, new)
    exec(code, names := {})
    q, k, v, o = (names[name] for name in "qkvo")
    wanted = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    torch.testing.assert_close(o, wanted, atol=1e-4, rtol=1e-4)


def test_a_dict_is_a_spec_whose_paths_start_here():
    shutil.copytree(ROOT / "examples/saxpy", "sources")
    spec = json.loads(Path("sources/kernel.json").read_text())
    spec["source"], spec["reference"]["source"] = "sources/saxpy.c", Path("sources/reference.c")
    for trials in (1, 2):  # the second resumes
        results = tiletune.tune(
            spec, name="dict", shape=[{"n": 100}], trials=trials, progress=False
        )
    frame = results.to_dataframe()
    assert frame["status"].tolist() == ["ok"] * 2 and frame["shape.n"].tolist() == [100] * 2
    assert results.best[0]["config"]["TILE"] == frame["config.TILE"][0]
    assert not list(Path().glob(".spec-*"))
    for kernel, options, text in [
        (spec | {"tensor": {}}, {}, '"tensor"'),
        ("absent", {}, "absent"),
        ("--help", {}, "--help"),
        (spec, {"trails": 2}, "--trails"),
    ]:
        with raises(tiletune.Error, text):
            tiletune.tune(kernel, progress=False, **options)


def test_a_function_is_tuned_against_its_reference_and_becomes_an_operator():
    x = numpy.random.default_rng(0).random((12, 5), numpy.float32)
    results = tiletune.tune(
        blocked_sums,
        {"x": x, "scale": 3},
        space={"BLOCK": [4, 5, 6]},
        reference=lambda x, scale: scale * (x + OFFSET).sum(1),
        constraints=["BLOCK != 6"],
        progress=False,
    )
    assert [(row["config"]["BLOCK"], row["status"]) for row in results.trials] == [
        (4, "ok"),
        (5, "wrong"),
    ]
    operator = tiletune.load(results).blocked_sums
    for _ in range(2):
        other = torch.rand(12, 5)
        torch.testing.assert_close(operator(x=other), 3 * (other + OFFSET).sum(1))


def test_a_functions_spec_has_the_roles_that_its_reference_shows():
    from tiletune._function_spec import write_function_spec

    def roles(reference, **options):
        example = {"a": torch.ones(2, 3).bfloat16(), "b": torch.ones(2, 3).bfloat16()}
        folder = write_function_spec(shifted, example, {"T": [1]}, reference, **options)
        assert command("space", folder).returncode == 0 and (example["b"] == 1).all()
        tensors = json.loads((folder / "kernel.json").read_text())["tensors"]
        return {name: tensor["role"] for name, tensor in tensors.items() if name != "a"}

    assert roles(lambda a, b: b.add_(a)) == {"b": "inout"}
    assert roles(lambda a: a * 2, outputs=["b"]) == {"b": "output"}
    assert roles(lambda a, b: (a + b, a - b)) == {
        "b": "input",
        "result": "output",
        "result1": "output",
    }
    with raises(ValueError, "neither returns"):
        roles(lambda a, b: None)
    with raises(TypeError, "needs `example`"):
        tiletune.tune(shifted, space={})


def test_a_function_is_copied_with_what_it_uses():
    import triton
    import triton.language as tl

    factor, kind, table = 3, torch.float64, torch.ones(3)

    @triton.autotune([triton.Config({})], key=[])
    @triton.jit
    def fill(x, BLOCK: tl.constexpr):
        tl.store(x + tl.arange(0, BLOCK), 1)

    pair = lambda x: shifted(x).to(kind) * factor, lambda x: x - factor  # noqa: E731
    module = Module()
    module.bind("first", pair[0])
    module.bind("second", pair[1])
    exec(module.source(), names := {})
    assert names["first"](torch.ones(())).item() == 4.5 and names["second"](5) == 2
    module.bind("kernel", fill)
    for text in ("import triton.language as tl", "@triton.autotune(", "@triton.jit\ndef fill"):
        assert text in module.source()
    with raises(ValueError, '"table" is a Tensor', "example"):
        module.bind("third", lambda x: x * table)


def test_a_notebook_shows_progress_in_one_cell():
    frames = []
    cell = types.SimpleNamespace(update=lambda data, raw: frames.append(data["text/plain"]))
    ipython = types.SimpleNamespace(
        get_ipython=lambda: types.SimpleNamespace(kernel=object()), display=lambda *_, **__: cell
    )
    with mock.patch.dict(sys.modules, {"IPython": ipython, "IPython.display": ipython}):
        tiletune.tune(ROOT / "examples/saxpy", shape={"n": 9}, trials=2)
    assert any("trials done" in frame and "n=9" in frame for frame in frames), frames
    assert all(frame.count("trials done") <= 1 and "\x1b" not in frame for frame in frames), frames

    with contextlib.redirect_stderr(io.StringIO()) as log:
        tiletune.tune(ROOT / "examples/saxpy", shape={"n": 9}, trials=1)
    assert "saxpy" in log.getvalue() and "\x1b" not in log.getvalue(), log.getvalue()


def test_a_client_submits_to_a_fleet_and_reads_from_it():
    token = command("grant", "write", "me").stdout.strip()
    command("grant", "worker", "node", "-o", "node.key", check=True)
    addresses = "--http=127.0.0.1:0", "--listen=tcp://127.0.0.1:*"
    with background("serve", *addresses, stderr=subprocess.PIPE) as server:
        events = (json.loads(line) for line in server.stderr if line.startswith("{"))
        serving = next(event for event in events if event["event"] == "serving")
        with raises(tiletune.Error, "token"):
            tiletune.Client(serving["http"], "wrong").campaigns()
        client = tiletune.Client(serving["http"], token)
        name = client.submit(ROOT / "examples/saxpy", name="far", shape={"n": 50}, trials=2)
        client.pause(name)
        assert client.status(name)["state"] == "paused"
        client.resume(name)
        joining = (
            "--connect",
            serving["listen"][0],
            "--key=node.key",
            "--device=cpu",
            "--unconfined",
        )
        with background("worker", *joining, stderr=subprocess.DEVNULL):
            results = client.wait(name, progress=False)
            assert len(client.workers()) == 1
        assert len(results.to_dataframe()) == 2 and results.best[0]["shape"] == {"n": 50}
        assert client.results(name).best[0]["config"] == results.best[0]["config"]
        client.release("far-1", name)
        client.delete(name)
        assert name not in [campaign["name"] for campaign in client.campaigns()]
        with variables(TILETUNE_HOME=str(Path("elsewhere").absolute())):
            client.load("far-1").saxpy(x=torch.ones(50), y=(y := torch.ones(50)))
        assert y.tolist() == [3] * 50
