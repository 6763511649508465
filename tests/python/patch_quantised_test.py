"""`tiletune.patch` on quantised weights. Each model is compared with its weights' exact values."""

import functools

import tiletune
import torch
from patch_test import ALWAYS_LEFT, error, make_model, succeed, tokens, tuned_llama

GPTQ = {"quant_method": "gptq", "bits": 4, "group_size": 32, "desc_act": True, "sym": False}


class Repacked(torch.nn.Module):
    """As a library's module is: it does the product, and keeps its weights in a form of its own."""

    def __init__(self, weights):
        super().__init__()
        self.out_features, self.in_features = weights.shape
        self.register_buffer("own", weights.T.bfloat16())

    def forward(self, x):
        return x @ self.own


def linear_layers(model, exact):
    for name, module in list(exact.named_modules()):
        if name.endswith("_proj"):
            yield name, module.weight, functools.partial(model.set_submodule, name)


def in_words(codes):
    """Each eight of a row, from the low end."""
    return (codes.unflatten(1, (-1, 8)) << torch.arange(0, 32, 4)).sum(-1).int()


def test_patched_gptq_model_takes_the_codes_of_its_file():
    model, exact = make_model()
    from safetensors.torch import save_file

    stored = {}
    for name, weight, replace in linear_layers(model, exact):
        n, k = weight.shape
        groups = torch.randperm(k, generator=torch.Generator().manual_seed(k)) // 32
        codes, zeros = torch.randint(16, (n, k)), torch.randint(6, 10, (k // 32, n))
        scales = (0.01 + 0.02 * torch.rand(k // 32, n)).bfloat16().half()
        weight.copy_((codes - zeros[groups].T) * scales[groups].T.float())
        own = {
            "qweight": in_words(codes).T,
            "qzeros": in_words(zeros - 1),
            "scales": scales,
            "g_idx": groups.int(),
        }
        stored |= {f"{name}.{key}": one.contiguous() for key, one in own.items()}
        replace(Repacked(weight))
    model.config.quantization_config = GPTQ
    model.config.save_pretrained("gptq")
    save_file(stored, "gptq/model.safetensors")
    model.name_or_path = "gptq"
    tuned_llama()
    options = "--tokens=1", "--set=loss=0,fuse_swiglu=1", "--trials=1", "--no-whole-pass"
    succeed("tune", "--model=gptq", "--kernels=model_kernels", "--name=gptq", *options)

    patched, ids = tiletune.patch(model, "gptq"), tokens(1, 9)
    assert set(patched.left) == ALWAYS_LEFT | {"attention"}, patched.left
    assert error(model(ids).logits, exact(ids).logits) < 0.03
    model.model.layers[1].mlp.down_proj.own.neg_()
    exact.model.layers[1].mlp.down_proj.weight.neg_()
    assert error(model(ids).logits, exact(ids).logits) < 0.03
    assert "disagrees with the checkpoint's file" in patched.left["down"]


@functools.cache
def tuned_fp8():
    tuned_llama()
    shape = "--shape=n=64,k=128,weights=fp8,group_size=32"
    for kernel, shapes in {
        "pack_weights": [f"{shape},scale_type=f32,source={one}" for one in ("plain", "dense")],
        "quantised_gemm": [f"{shape},m=1"],
    }.items():
        succeed("tune", f"model_kernels/{kernel}", f"--name=fp8/{kernel}", *shapes)
    succeed("export", "llama", "fp8", "--format=operators", "-o", "fp8.tiletune")
    return "fp8.tiletune"


def test_patched_fp8_model_takes_the_blocks_of_its_modules():
    model, exact = make_model()
    from transformers.integrations.finegrained_fp8 import FP8Linear

    for _, weight, replace in linear_layers(model, exact):
        module = FP8Linear(*weight.shape[::-1], block_size=(16, 32)).requires_grad_(False)
        module.weight.data = torch.randn(weight.shape).to(torch.float8_e4m3fn)
        scales = module.weight_scale_inv.uniform_(0.03, 0.15)
        weight.copy_(module.weight.float() * torch.kron(scales, torch.ones(16, 32)))
        replace(module)
    assert set(tiletune.patch(model, tuned_fp8()).left) == ALWAYS_LEFT
    assert error(model(tokens(2, 9)).logits, exact(tokens(2, 9)).logits) < 0.03


def test_patched_weights_are_rounded_only_within_a_budget():
    model, exact = make_model()
    ids, text = tokens(2, 9), tokens(32)
    for budget in ({}, {"max_error": 0.02, "text": text}):
        assert not tiletune.patch(model, tuned_fp8(), **budget).approximations
        assert error(model(ids).logits, exact(ids).logits) < 0.02
    patched = tiletune.patch(model, tuned_fp8(), max_error=0.2, text=text)
    assert patched.approximations == ["fp8 weights"]
    assert 0.02 < error(model(ids).logits, exact(ids).logits) < 0.2
