"""`tiletune.patch` against transformers' own models, with CPU kernels of the built-ins' specs."""

import copy
import functools
import importlib.util
import itertools
import json
import logging
import pickle
import sys
from pathlib import Path

import tiletune
import torch
from support import ROOT, Skip, command, raises

sys.path.append(str(ROOT / "tests/fixtures/patch"))
logging.getLogger("tiletune").addHandler(logging.NullHandler())

SIZES = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 64,
    "vocab_size": 48,
    "pad_token_id": 0,
    "eos_token_id": None,
    "initializer_range": 0.1,
    "rms_norm_eps": 1e-3,
}
WINDOWED = {"sliding_window": 5, "layer_types": ["sliding_attention", "full_attention"]}
YARN = {"rope_type": "yarn", "rope_theta": 100.0, "factor": 4.0}
EXPERTS = {"num_local_experts": 2, "num_experts_per_tok": 2, "moe_intermediate_size": 16}
FAMILIES = {
    "llama": {"rope_parameters": YARN, "attention_bias": True, "mlp_bias": True},
    "mistral": {"sliding_window": 5},
    "ministral": WINDOWED,
    "mixtral": EXPERTS | {"sliding_window": 5},
    "qwen2": WINDOWED | {"use_sliding_window": True},
    "qwen3": {"tie_word_embeddings": True},
    "qwen3_moe": EXPERTS | {"mlp_only_layers": [0]},
    "gemma": {},
    "gemma2": WINDOWED | {"query_pre_attn_scalar": 2},
    "gemma3_text": WINDOWED | {"query_pre_attn_scalar": 16},
}
# What other families need and a Llama does not. A row serves every size.
MORE_SHAPES = {
    "attention": ["heads=1,kv_heads=1,length=2,head_dim=64,dtype=bf16,score_mod=soft_cap"],
    "cache_append": ["tokens=1,heads=1,kv_heads=1,head_dim=64,max_positions=1,cache=int8"],
    "cross_entropy": ["rows=2,classes=8"],
    "decode_attention": ["batch=1,length=2,heads=1,kv_heads=1,head_dim=64,cache=int8"],
    "geglu": ["rows=1,columns=8,packed=1"],
    "gemm": [
        *(f"m=1,n=8,k=8,bias=1,{one}" for one in ("residual=0", "residual=1", "activation=swiglu")),
        "m=1,n=8,k=8,norm=1,add_one=1,epsilon=1e-5",
    ],
    "rmsnorm": [
        f"rows=1,columns=8,{more}" for more in ("residual=1", "add_one=1", "residual=1,add_one=1")
    ],
    "rope": ["tokens=1,heads=1,kv_heads=1,head_dim=64"],
}
ALWAYS_LEFT = {"embedding", "rope_angles"}


def transformers():
    if not importlib.util.find_spec("transformers"):
        raise Skip("It needs transformers")
    module = importlib.import_module("transformers")
    module.logging.set_verbosity_error()
    module.logging.disable_progress_bar()
    return module


def make_model(family="llama", **changes):
    """In BF16, and the same in FP32."""
    torch.manual_seed(0)
    config = transformers().AutoConfig.for_model(family, **SIZES | changes)
    model = transformers().AutoModelForCausalLM.from_config(
        config, attn_implementation="eager", experts_implementation="eager"
    )
    for one in model.requires_grad_(False).parameters():
        if one.dim() == 1:  # norms and biases start out as if they were not there
            one += 0.3 * torch.randn_like(one)
        one.data = one.data.bfloat16()
    exact = copy.deepcopy(model.eval()).float()
    return model, exact


def succeed(*words):
    done = command(*words)
    assert not done.returncode, done.stderr
    return done


@functools.cache
def llama_report():
    kernels = importlib.import_module("cpu_kernels").write("model_kernels")
    make_model()[0].config.save_pretrained("llama")
    options = ["--tokens=1,17", "--set=loss=0", "--trials=1", "--name=llama"]
    return json.loads(
        succeed("tune", "--model=llama", f"--kernels={kernels}", *options, "--json").stdout
    )


@functools.cache
def tuned_llama():
    llama_report()
    succeed("export", "llama", "--format=operators", "-o", "llama.tiletune")
    return Path("llama.tiletune")


@functools.cache
def tuned_for_all():
    tuned_llama()
    for kernel, shapes in MORE_SHAPES.items():
        options = [f"--shape={shape}" for shape in shapes]
        succeed("tune", f"model_kernels/{kernel}", f"--name=more/{kernel}", "--trials=1", *options)
    succeed("export", "llama", "more", "--format=operators", "-o", "all.tiletune")
    return Path("all.tiletune")


def tokens(*sizes):
    return torch.randint(1, SIZES["vocab_size"], sizes, generator=torch.Generator().manual_seed(1))


def logits_of(model, ids, mask=None, parts=(18, 17, 3, 1, 1, 1)):
    """Two prompts, a few tokens at once, and single steps. Padding's logits are left out."""
    cache, logits, end = transformers().DynamicCache(), [], 0
    for part in ids.split(parts, 1):
        end += part.shape[1]
        logits.append(model(part, None if mask is None else mask[:, :end], None, cache).logits)
    logits = torch.cat(logits, 1).float()
    return logits if mask is None else logits[mask.bool()]


def error(own, right):
    return float((own.float() - right).norm() / right.norm())


def expect_no_worse(model, exact, source, run):
    """Than PyTorch's own BF16, both against FP32."""
    right = run(exact)
    before = error(run(model), right)
    patched = tiletune.patch(model, source)
    after = error(run(model), right)
    assert after <= before < 0.05, (model.config.model_type, after, before)
    return patched


def test_patched_families_agree_with_their_own_layers():
    from tiletune._model.patching import FAMILIES as SUPPORTED

    assert set(SUPPORTED) == set(FAMILIES)
    ids = tokens(3, 41)
    mask = (torch.arange(41) >= torch.tensor([[0], [7], [20]])).long()

    def run(model):
        whole = model(ids, use_cache=False).logits.flatten(0, 1)
        return torch.cat([whole, logits_of(model, ids).flatten(0, 1), logits_of(model, ids, mask)])

    for family, changes in FAMILIES.items():
        patched = expect_no_worse(*make_model(family, **changes), tuned_for_all(), run)
        experts = {"experts", "cuda_graph"} if "num_local_experts" in changes else set()
        assert set(patched.left) == ALWAYS_LEFT | experts, (family, patched.left)


def test_patched_operations_that_have_no_kernel_run_in_pytorch_and_are_listed():
    changes = FAMILIES["gemma2"] | {"head_dim": 24, "attn_logit_softcapping": 2.0}
    model, exact = make_model("gemma2", **changes, hidden_activation="relu")
    run = functools.partial(logits_of, ids=tokens(2, 41))
    patched = expect_no_worse(model, exact, tuned_llama(), run)
    lacking = "attention decode_attention cache_append rope rms_norm add_rms_norm nonlinearity"
    assert set(patched.left) == ALWAYS_LEFT | set(lacking.split()), patched.left
    assert "`tiletune tune rmsnorm --shape" in patched.left["rms_norm"]


def test_patched_pass_has_no_copy_between_its_launches():
    """All that PyTorch computes is the same for one layer as for two."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class Computed(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), options=None):
            if not function.is_view and "empty" not in str(function):
                seen.append(str(function))
            return function(*arguments, **options or {})

    both = []
    for layers in (1, 2):
        model, seen = make_model("qwen3", num_hidden_layers=layers)[0], []
        tiletune.patch(model, tuned_llama())
        cache = model(tokens(2, 3)).cache
        with Computed():
            for count in (17, 1, 1):
                model(tokens(2, count), cache=cache)
        both.append(seen)
    assert both[0] == both[1] and both[0], both


def test_patched_pass_is_timed_for_the_report_which_chooses_the_fastest_fusions():
    report = llama_report()

    def ms(tokens, operation, **keys):
        (found,) = (
            row["ms"]
            for row in report["best"]
            if str(tokens) in row["calls_by_tokens"] and operation in row["operations"]
            if keys.items() <= row["shape"].items()
        )
        return found

    for one in report["passes"]:
        own, ways = functools.partial(ms, one["tokens"]), []
        norms = {"": own("rms_norm")} | ({"norm_": 0} if one["tokens"] == 1 else {})
        for first, second, activation in itertools.product(norms, norms, ("swiglu", "none")):
            total = own(f"{first}qkv") + own(f"{second}gate_up", activation=activation)
            total += norms[first] + norms[second] + (activation == "none") * own("swiglu")
            changes = {"fuse_qkv_norm": 1} if first else {}
            changes |= {"fuse_gate_norm": 1} if second else {}
            ways.append((total, changes | ({"fuse_swiglu": 0} if activation == "none" else {})))
        least = min(total for total, _ in ways)
        assert one["settings"] in [changes for total, changes in ways if total <= least * 1.0001]
        assert one["measured_ms"] > 0


def test_patched_gate_and_norms_are_fused_only_where_that_was_faster():
    for family, is_norm_faster in (("llama", True), ("llama", False), ("gemma", True)):
        model, exact = make_model(family)
        patched = tiletune.patch(model, tuned_for_all())
        for row in patched.kernels.rows("gemm"):
            shape = row["shape"]
            row["ms"] = 1e6 if shape["norm"] == is_norm_faster else 2e6
            if shape["activation"] == "swiglu":
                row["ms"] += 1e5 if shape["m"] == 1 else -1e5
        patched.build()
        for count in (1, 2, 30):
            patched.kernels.calls.clear()
            assert error(model(tokens(1, count)).logits, exact(tokens(1, count)).logits) < 0.02
            made = [key for key, call in patched.kernels.calls.items() if not isinstance(call, str)]
            assert any(key[0] == "swiglu" for key in made) == (family == "llama" and count < 30)
            assert sum("norm_weight" in key for key in made) == 2 * (is_norm_faster and count == 1)


def test_patched_generate_scores_its_tokens_as_the_model_does():
    model, exact = make_model()
    assert set(tiletune.patch(model, tuned_llama()).left) == ALWAYS_LEFT
    ids = tokens(2, 6)
    mask = torch.tensor([[1] * 6, [0, 0, 1, 1, 1, 1]])
    options = {"return_dict_in_generate": True, "output_logits": True, "max_new_tokens": 6}
    cases = [
        (ids, mask, {"max_new_tokens": 270}),  # the cache grows
        (ids, mask, {"num_beams": 3}),
        (ids, mask, {"do_sample": True, "num_return_sequences": 2, "prefill_chunk_size": 4}),
        (ids[:1].repeat(1, 2), torch.ones(1, 12), {"prompt_lookup_num_tokens": 3}),
    ]
    for prompt, real, more in cases:
        made = model.generate(prompt, attention_mask=real, **options | more)
        assert type(made.cache.layers[0]).__name__ == "PagedLayer"
        logits = torch.stack(made.logits)
        steps = torch.arange(len(logits))
        rows = made.get("beam_indices", torch.arange(len(made.sequences))[:, None])
        real = real.repeat_interleave(len(made.sequences) // len(real), 0)
        real = torch.nn.functional.pad(real, (0, len(logits)), value=1)
        right = exact(made.sequences, real, (real.cumsum(1).long() - 1).clamp(0)).logits
        assert error(logits[steps, rows], right[:, prompt.shape[1] - 1 : -1]) < 0.02, more


def test_patched_loss_is_the_models_own():
    model, _ = make_model()
    patched, ids = tiletune.patch(model, tuned_for_all()), tokens(2, 9)
    labels = ids.masked_fill(ids % 3 == 0, -100)
    own = model(ids, labels=labels)
    assert any(call[0] == "cross_entropy" for call in patched.kernels.calls)
    assert "loss" not in patched.left
    assert model(ids, labels=labels + 1000).loss.isnan()
    tiletune.unpatch(model)
    assert error(own.loss, model.loss_function(own.logits, labels, SIZES["vocab_size"])) < 1e-5


def test_patched_cache_can_be_copied_cut_and_handed_to_pytorch():
    model, exact = make_model()
    tiletune.patch(model, tuned_llama())
    ids, mask = tokens(2, 9), torch.tensor([[1] * 9, [0] * 3 + [1] * 6])
    right = exact(ids, mask)
    with torch.inference_mode():
        cache = model(ids[:, :8], mask[:, :8]).cache
    assert error(cache.layers[1].keys[1, :, 3:], right.cache.layers[1].keys[1, :, 3:8]) < 0.02
    other = copy.deepcopy(cache)
    other.crop(-2)
    other.batch_select_indices(torch.tensor([1]))
    assert error(model(ids[1:, 6:], mask[1:], cache=other).logits, right.logits[1:, 6:]) < 0.02
    tiletune.unpatch(model)
    assert error(model(ids[:, 8:], mask, cache=cache).logits, right.logits[:, 8:]) < 0.02


def test_patched_model_gives_pytorch_the_calls_that_the_kernels_cannot_take():
    model, _ = make_model()
    plain, ids = copy.deepcopy(model), tokens(1, 6)
    patched = tiletune.patch(model, tuned_llama())
    packed = {"position_ids": torch.tensor([[0, 1, 2, 0, 1, 2]]), "use_cache": False}
    static = functools.partial(transformers().StaticCache, model.config, 8)
    for options, why in [
        (lambda: {"output_hidden_states": True}, "output_hidden_states"),
        (lambda: {"attention_mask": torch.tensor([[1, 1, 0, 1, 1, 1]])}, "pad on the left"),
        (lambda: {"attention_mask": torch.tensor([[1, 1, 1, 1, 0, 0]])}, "pad on the left"),
        (lambda: {"cache": static()}, "StaticCache"),
        (lambda: packed, "several sequences"),
    ]:
        own, right = (one.model(ids, **options()).last_hidden_state for one in (model, plain))
        assert own.equal(right) and why in patched.left["a whole pass"]
    seen = []
    hook = model.model.layers[1].mlp.register_forward_hook(lambda *given: seen.append(given))
    model(ids)
    hook.remove()
    assert len(seen) == 1
    for one in (model, plain):
        one.requires_grad_()(ids, labels=ids).loss.backward()
    pairs = zip(model.parameters(), plain.parameters(), strict=True)
    assert all(own.grad.equal(right.grad) for own, right in pairs)


def test_patched_model_follows_its_weights_and_is_restored():
    model, exact = make_model()
    ids = tokens(1, 5)
    before, saved = model(ids).logits, copy.deepcopy(model.state_dict())
    tiletune.patch(model, tuned_llama())
    tiletune.patch(model, "llama")
    assert copy.deepcopy(model)(ids).logits.equal(before)
    assert pickle.loads(pickle.dumps(model))(ids).logits.equal(before)
    assert not model(ids).logits.equal(before)
    embeddings = model.model.embed_tokens(ids)
    assert model(inputs_embeds=embeddings).logits.equal(model(ids).logits)
    model.save_pretrained("saved")
    again = type(model).from_pretrained("saved").state_dict()
    assert all(again[name].equal(saved[name]) for name in saved)
    for one in (model, exact):
        one.model.layers[0].self_attn.k_proj.weight.neg_()
        for module in (one.model.layers[1].mlp.up_proj, one.lm_head):
            module.weight = torch.nn.Parameter(2 * module.weight, False)
    assert error(model(ids).logits, exact(ids).logits) < 0.02
    model.load_state_dict(saved)
    tiletune.unpatch(model)
    assert model(ids).logits.equal(before) and "forward" not in vars(model.model)
    assert all(one.untyped_storage().nbytes() == one.nbytes for one in model.parameters())


def test_patched_model_follows_changes_to_its_layers():
    class Doubled(torch.nn.Sequential):
        def forward(self, x):
            return 2 * super().forward(x)

    def drop_layer(decoder):
        decoder.layers = torch.nn.ModuleList(list(decoder.layers)[:1])

    def swap_layers(decoder):
        decoder.layers[0], decoder.layers[1] = decoder.layers[1], decoder.layers[0]

    def wrap_module(decoder):
        decoder.layers[1].mlp = Doubled(decoder.layers[1].mlp)

    def replace_forward(decoder):
        decoder.layers[0].mlp.forward = torch.zeros_like

    for change, why in [
        (drop_layer, ""),
        (swap_layers, "layer_idx"),
        (wrap_module, "Doubled"),
        (replace_forward, "hooks"),
        (torch.nn.Module.float, "torch.float32"),
    ]:
        model, exact = make_model()
        patched, ids = tiletune.patch(model, tuned_llama()), tokens(1, 5)
        for one in (model, exact):
            change(one.model)
            one.lm_head.to(one.model.dtype)
        assert error(model(ids).logits, exact(ids).logits) < 0.02, change
        assert why in patched.left["a whole pass"] if why else "a whole pass" not in patched.left


def test_patched_cache_is_narrow_only_within_a_budget():
    model, exact = make_model()
    text, ids = tokens(40), tokens(2, 41)
    assert not tiletune.patch(model, tuned_for_all()).approximations
    wide = logits_of(model, ids)
    assert not tiletune.patch(model, tuned_for_all(), max_error=1e-4, text=text).approximations
    assert logits_of(model, ids).equal(wide)
    patched = tiletune.patch(model, tuned_for_all(), max_error=0.05, text=text)
    assert patched.approximations == ["int8 cache"] and 1e-4 < patched.error < 0.05
    assert set(patched.left) == ALWAYS_LEFT
    narrow = logits_of(model, ids)
    assert not narrow.equal(wide) and error(narrow, logits_of(exact, ids)) < 0.05
    with raises(ValueError, "go together"):
        tiletune.patch(model, tuned_for_all(), max_error=0.05)


def test_patched_model_must_be_one_that_the_kernels_can_run():
    model, exact = make_model()
    with raises(tiletune.Error, "torch.float32", "dtype=torch.bfloat16"):
        tiletune.patch(exact, tuned_llama())
    with raises(tiletune.Error, '"phi3"', "llama"):
        tiletune.patch(make_model("phi3")[0], tuned_llama())
    with raises(tiletune.NotTuned, "any of this model's products", "dtype"):
        tiletune.patch(model.half(), tuned_llama())
    assert "forward" not in vars(model.model) and "forward" not in vars(model.lm_head)
