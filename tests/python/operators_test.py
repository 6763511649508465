import copy
import json
import runpy
import sys
import threading
from pathlib import Path
from unittest import mock

import numpy
import tiletune
import torch
from support import FIXTURES, ROOT, command, operators, raises, tuned, variables
from tiletune import NotTuned
from torch.nn.functional import scaled_dot_product_attention
from torch.testing import assert_close


def doubles(*sizes, **options):
    return torch.randn(*sizes, dtype=torch.float64, **options)


def power():
    return operators("power", "power_backward").power


def test_an_inout_tensor_is_updated_in_place():
    saxpy = operators("saxpy").saxpy
    for n in (4099, 1, 77, 77):
        x, y = torch.randn(n), torch.randn(n)
        wanted, version = 2 * x + y, y._version
        assert saxpy(x=x, y=y) is None
        assert_close(y, wanted)
        assert y._version > version and x._version == 0
        saxpy(y=y, x=x)
        saxpy(x, y)
        assert_close(y, wanted + 4 * x)
        assert saxpy.choose(x, y).match == ("exact" if n == 4099 else "nearest shape")
    with torch.inference_mode():
        y = torch.zeros(77)
        saxpy(x=x, y=y)
    assert_close(y, 2 * x)


def test_outputs_scratch_tables_and_optional_tensors_are_provided():
    x, weight, bias = doubles(3, 5, 16), doubles(16), doubles(16)
    y, sums = power()(x=x, weight=weight, exponent=3)
    assert_close((y, sums), (weight * x**3, (weight * x**3).sum(-1)))
    y, _ = power()(x=x, weight=weight, bias=bias, exponent=numpy.int64(2))
    assert_close(y, weight * x**2 + bias)
    assert copy.deepcopy(operators("power")).power is operators("power").power


def test_the_shape_comes_from_the_tensors():
    attention = operators("attention_cpu").attention_cpu
    for sizes, kv_sizes, shape in [
        ((4, 64), (2, 64), (1, 4, 2, 64)),
        ((2, 6, 37), (2, 3, 37), (2, 6, 3, 37)),
        ((12, 9), (6, 9), (3, 4, 2, 9)),
        ((6, 9), (2, 9), (1, 6, 2, 9)),
    ]:
        q, k, v = torch.randn(*sizes, 128), torch.randn(*kv_sizes, 128), torch.randn(*kv_sizes, 128)
        assert tuple(attention.choose(q, k, v).shape.values()) == (*shape, 1)
        wanted = scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        assert_close(attention(q=q, k=k, v=v), wanted, atol=1e-4, rtol=1e-4)
    assert attention.choose(q, k, v, batch=2).shape["heads"] == 3
    with raises(NotTuned, "several shapes fit", "batch=", "heads="):
        attention(q=torch.randn(8, 9, 128), k=torch.randn(8, 9, 128), v=torch.randn(8, 9, 128))


def test_what_was_not_tuned_is_refused_with_what_to_tune():
    saxpy, attention = operators("saxpy").saxpy, operators("attention_cpu").attention_cpu
    x, y, q, k = torch.randn(64), torch.zeros(64), torch.randn(4, 8, 128), torch.randn(2, 8, 128)
    wide = {"x": doubles(8, 16), "weight": doubles(16)}
    for operator, given, *texts in [
        (saxpy, {"x": x.double(), "y": y}, "x has the type f64", "takes f32", "tune"),
        (saxpy, {"x": x.bool(), "y": y}, "x has the type bool"),
        (saxpy, {"x": x.to("meta"), "y": y}, "x is on meta, but y is on cpu"),
        (saxpy, {"x": x[::2], "y": y[:32]}, "x.contiguous()"),
        (saxpy, {"x": x[:1].expand(64), "y": y}, "x.contiguous()"),
        (saxpy, {"x": x.to_sparse(), "y": y}, "dense"),
        (saxpy, {"x": x, "y": y[:32]}, "of y has the size 32, but must have n = 64"),
        (saxpy, {"x": x, "y": y, "n": 32}, "must have n = 32"),
        (saxpy, {"x": x, "y": y, "n": 0.5}, "n must be an integer"),
        (saxpy, {"x": x[0], "y": y[0]}, "x has 0 dimensions"),
        (saxpy, {"y": y}, "x is missing"),
        (saxpy, {}, "takes the tensors x, y"),
        (
            attention,
            {"q": q, "k": k, "v": k, "causal": 0},
            "tune attention_cpu --shape",
            "causal=0",
        ),
        (
            attention,
            {"q": q[..., :64].clone(), "k": k, "v": k},
            "has the size 64, but must have 128",
        ),
        (power(), wide, "pass exponent="),
        (power(), wide | {"exponent": 2, "has_bias": 1}, "bias is missing"),
        (power(), wide | {"exponent": 4}, "exponent=4"),
        # No binary adds a bias with this exponent, and the table is for 16 columns.
        (power(), wide | {"exponent": 3, "bias": doubles(16)}, "has_bias=1"),
        (power(), {"x": doubles(8, 9), "weight": doubles(9), "exponent": 2}, "columns=9"),
    ]:
        with raises(NotTuned, *texts):
            operator(**given)
    for given in ({"x": y, "y": y}, {"x": y[:32], "y": y[16:48]}, {"x": y[17:49], "y": y[1:33]}):
        with raises(tiletune.Error, "x overlaps y"):
            saxpy(**given)
    with raises(TypeError, 'no argument "o"'):
        attention(q=q, k=k, v=k, o=q)
    with raises(TypeError, "x must be a tensor"):
        saxpy(x=x.numpy(), y=y)
    assert not y.any()
    with torch._subclasses.FakeTensorMode(), raises(NotTuned, "tuned for cpu, but x is on cuda"):
        saxpy(x=torch.empty(64, device="cuda"), y=torch.empty(64, device="cuda"))


def test_a_slice_that_is_not_aligned_gives_the_right_result():
    x, whole = torch.randn(101)[1:], torch.ones(102)
    operators("saxpy").saxpy(x=x, y=whole[1:101])
    assert_close(whole, torch.cat([torch.ones(1), 2 * x + 1, torch.ones(1)]))
    x, weight = doubles(129)[1:].view(8, 16), doubles(16)
    assert_close(power()(x=x, weight=weight, exponent=2)[0], weight * x**2)


def test_the_backward_kernel_gives_the_gradients():
    x, weight = doubles(2, 2, 16, requires_grad=True), doubles(16, requires_grad=True)
    for exponent in (2, numpy.int32(3)):
        y, sums = power()(x=x, weight=weight, exponent=exponent)
        assert not sums.requires_grad
        wanted = torch.autograd.grad((weight * x**exponent).sin().sum(), (x, weight))
        assert_close(torch.autograd.grad(y.sin().sum(), (x, weight)), wanted)
    with raises(NotTuned, "power_backward has no grad_bias"):
        bias = doubles(16, requires_grad=True)
        power()(x=x, weight=weight, bias=bias, exponent=2)[0].sum().backward()
    with raises(NotTuned, 'needs the kernel "power_backward"'):
        operators("power").power(x=x, weight=weight, exponent=2)[0].sum().backward()


def test_gradients_from_the_forward_kernel_are_scaled_in_place():
    energy = operators("energy", "energy_backward").energy
    x, weight = doubles(9, requires_grad=True), doubles(9, requires_grad=True)
    wanted = 6 * weight * x, 3 * x * x
    loss, begun, _ = energy(x, weight, learns=1)
    (3 * loss).backward(retain_graph=True)
    assert_close((x.grad, weight.grad), wanted)
    assert x.grad.data_ptr() == begun.data_ptr()
    with raises(RuntimeError, "modified by an inplace operation"):
        loss.backward()

    compiled = torch.compile(
        lambda: energy(x, weight, learns=1), fullgraph=True, backend="aot_eager"
    )
    assert_close(torch.autograd.grad(3 * compiled()[0], (x, weight)), wanted)
    assert_close(torch.autograd.grad(3 * energy(x, weight.detach(), learns=0)[0], x), wanted[:1])
    with raises(NotTuned, "computes no grad_weight"):
        energy(x, weight, learns=0)[0].backward()


def test_a_saved_output_is_computed_for_training_and_returned_on_request():
    ops = operators("normalise", "normalise_backward")
    x, y_weights = doubles(2, 3, 16, requires_grad=True), doubles(2, 3, 16)
    norms = x.norm(dim=-1)
    y = x / norms[..., None]

    def expect_gradients(loss, wanted):
        assert_close(*(torch.autograd.grad(one, x, retain_graph=True) for one in (loss, wanted)))

    assert ops.normalise.choose(x).shape["with_norms"] == 1
    with torch.no_grad():
        assert ops.normalise.choose(x).shape["with_norms"] == 0
        assert_close(ops.normalise(x), y)
        assert_close(ops.normalise.prepare(x)(), y)
        assert_close(ops.normalise(x, with_norms=1), (y, norms))
    compiled = torch.compile(lambda x: ops.normalise(x), fullgraph=True, backend="aot_eager")
    for normalise in (ops.normalise, compiled, lambda x: ops.normalise(x, with_norms=0)):
        expect_gradients((normalise(x) * y_weights).sum(), (y * y_weights).sum())
    both = ops.normalise(x, with_norms=1)
    expect_gradients(both[0].sum() + both[1].sin().sum(), y.sum() + norms.sin().sum())
    with raises(NotTuned, "needs norms; call normalise with with_norms=1"):
        getattr(torch.ops.tiletune, ops.normalise.name)(x, with_norms=0)[0].sum().backward()


def test_the_backward_kernel_follows_pytorchs_deterministic_mode():
    normalise = operators("normalise", "normalise_backward").normalise
    loss = normalise(doubles(3, 16, requires_grad=True)).sum()
    loss.backward(retain_graph=True)
    torch.use_deterministic_algorithms(True)
    try:
        with raises(NotTuned, "tiletune tune normalise_backward", "deterministic=1"):
            loss.backward()
    finally:
        torch.use_deterministic_algorithms(False)


def test_no_derivative_is_dropped():
    q, k = torch.randn(4, 8, 128, requires_grad=True), torch.randn(2, 8, 128)
    attention, saxpy = operators("attention_cpu").attention_cpu, operators("saxpy").saxpy
    with raises(NotTuned, 'names no "backward" kernel'):
        attention(q=q, k=k, v=k).sum().backward()
    x, y = torch.nn.Parameter(torch.ones(9)), torch.ones(9)
    with raises(NotTuned, "no gradient", "no_grad"):
        saxpy(x=x, y=y)
    with raises(NotTuned, "no gradient", "no_grad"):
        getattr(torch.ops.tiletune, saxpy.name)(x, y)
    with torch.no_grad():
        saxpy(x=x, y=y)
    assert_close(y, torch.full((9,), 3.0))
    with torch.autograd.forward_ad.dual_level(), raises(NotTuned, "no forward derivative"):
        dual = torch.autograd.forward_ad.make_dual(k, k)
        getattr(torch.ops.tiletune, attention.name)(q.detach(), dual, k)


def test_operators_pass_opcheck():
    torch.library.opcheck(operators("saxpy").saxpy, (), {"x": torch.randn(9), "y": torch.randn(9)})
    tensors = doubles(3, 16, requires_grad=True), doubles(16, requires_grad=True)
    torch.library.opcheck(power(), tensors, {"exponent": 2})


def test_one_compiled_graph_serves_every_size():
    ops, graphs = operators("saxpy", "power", "power_backward"), []

    def block(x, weight, total):
        y, sums = ops.power(x=x.cos(), weight=weight, exponent=3)
        ops.saxpy(x=sums.detach().float(), y=total)
        return y.sin()

    def counting(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    compiled = torch.compile(block, fullgraph=True, backend=counting)
    for rows in (3, 5, 12, 40):
        x, weight, total = doubles(rows, 16, requires_grad=True), doubles(16), torch.ones(rows)
        y, exact = compiled(x, weight, total), weight * x.cos() ** 3
        assert_close((y, total), (exact.sin(), 1 + 2 * exact.sum(-1).float()))
        assert_close(*(torch.autograd.grad(one.sum(), x) for one in (y, exact.sin())))
    assert len(graphs) == 2  # for the first size, and then for any


def test_an_exported_file_needs_no_compiler_or_database():
    tuned("saxpy").export("saxpy.tiletune")
    assert command("check", "saxpy.tiletune", ROOT / "examples/saxpy").returncode == 0
    # Under another release's name it is a new operator, which has loaded nothing yet.
    table = json.loads(Path("saxpy.tiletune").read_text())
    Path("copy.tiletune").write_text(json.dumps(table | {"release": "copy"}))
    with variables(PATH="/nowhere", CC="/nowhere", TILETUNE_HOME="/proc/nowhere"):
        saxpy, y = tiletune.load("copy.tiletune").saxpy, torch.ones(5)
        saxpy(x=torch.ones(5), y=y)
    assert saxpy is not operators("saxpy").saxpy and y.tolist() == [3] * 5
    assert tiletune.load(Path("saxpy.tiletune")).saxpy is operators("saxpy").saxpy

    table["devices"][0]["driver"] = "features 00000000"
    Path("foreign.tiletune").write_text(json.dumps(table))
    with raises(NotTuned, "another CPU"):
        tiletune.load("foreign.tiletune").saxpy(x=torch.ones(5), y=y)


def test_load_takes_a_release_and_explains_a_bad_source():
    assert command("release", "v1", tuned("saxpy").name).returncode == 0
    with variables(PATH="/nowhere", CC="/nowhere"):  # the compile cache has its binary
        assert list(tiletune.load("v1")) == ["saxpy"]
    with raises(tiletune.Error, "absent"):
        tiletune.load("absent")
    tuned("saxpy").export("saxpy.h", "header")
    with raises(tiletune.Error, "--format operators"):
        tiletune.load("saxpy.h")
    tuned("attention_cpu").export("whole")
    Path("cut").write_bytes(Path("whole").read_bytes()[:5000])
    with raises(tiletune.Error, "damaged"):
        tiletune.load("cut")
    q, k = torch.randn(4, 64, 128), torch.randn(2, 64, 128)
    with raises(NotTuned, "--max-error 1e-12"):
        tiletune.load("whole", max_error=1e-12).attention_cpu(q=q, k=k, v=k)
    with raises(AttributeError, "among saxpy"):
        operators("saxpy").gemm  # noqa: B018


def test_threads_share_an_operator_across_more_shapes_than_it_keeps():
    saxpy, wrong = operators("saxpy").saxpy, []

    def work(first):
        for n in range(first, first + 300):
            y = torch.ones(n)
            saxpy(x=torch.ones(n), y=y)
            wrong.append(bool((y != 3).any()))

    threads = [threading.Thread(target=work, args=[first]) for first in (1, 200, 400)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == [False] * 900 and len(saxpy.calls) < 520


def test_the_example_fits_a_models_attention_to_the_operator():
    tuned("attention_cpu").export("attention.tiletune")
    path = [str(ROOT / "examples/pytorch"), *sys.path]
    with mock.patch.multiple(sys, argv=["", "attention.tiletune"], path=path):
        runpy.run_path(str(FIXTURES / "attention_example.py"))


def test_a_models_campaign_gives_an_operator_for_each_kernel():
    config = {"model_type": "llama", "hidden_size": 64, "vocab_size": 99, "num_hidden_layers": 2}
    Path("config.json").write_text(json.dumps(config))
    kernels = FIXTURES.parent / "model_kernels"
    options = "--name=model", "--tokens=4", "--trials=1"
    command("tune", "--model=config.json", "--kernels", kernels, *options, check=True)
    ops = tiletune.load("model")
    assert sorted(ops) == ["linear", "norm"] and all(ops[name].shapes for name in ops)
