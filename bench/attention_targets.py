"""Times attention's soft cap, block mask, head dim 256 and routing beside peers.

Nothing is tuned. Each contestant is the fastest of a few configurations in a short first round, and
is then checked against float64 and timed afresh. Times count every launch.
"""

import argparse
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import attention_guarded
import launcher
import torch
from attention_definition import one_head
from attention_fp8_peer import cudnn_fp8
from attention_inputs import read_inputs, repeated
from attention_peers import cudnn, describe_machine, error, flash_attention_2
from cli import Settings, as_option, from_option
from launcher import Launches, Program, Tensors
from timing import Contestant, in_turn_and_sustained, interleaved
from torch.nn.attention.flex_attention import BlockMask, flex_attention

PLAIN = from_option("batch=1,heads=32,kv_heads=8,length=8192,head_dim=128,causal=1")
LONG = PLAIN | {"length": 32768, "causal": 0}
CAPPED = PLAIN | {"score_mod": "soft_cap"}
SPARSE = LONG | {"mask_block": 128}
WIDE = PLAIN | {"heads": 16, "head_dim": 256}
BUDGETED = PLAIN | {"error_budget": 1e-2}
STRICT = PLAIN | {"error_budget": 3e-3}
DENSITY = 0.1
FP16_ERROR, UNIFORM_ERROR = 5e-4, 1e-1

PAIRED = "PERSISTENT=1,ORDER=paired"
FP16 = [f"{PAIRED},RESCALE=8,SPECULATE={s},CLUSTER={c}" for s in (0, 1) for c in (1, 2)]
FP16_SPARSE = [
    f"PERSISTENT={p},ORDER=natural,RESCALE=8,SPECULATE={s}" for p in (0, 1) for s in (0, 1)
]
FP16_WIDE = [f"{PAIRED},RESCALE=8,TILE_N={n},CLUSTER={c}" for n in (64, 80) for c in (1, 2)]
ALL = "LINEAR_EXP=1,SPLIT_STAGES=1"
CHANGES = [ALL, "LINEAR_EXP=1", "LINEAR_EXP=0"]
LOW = [f"LOW=int8_fp8,SPECULATE={s},{change}" for s in (0, 1) for change in CHANGES]
UNIFORM = [f"{low},LAYOUT=none,{PAIRED},RESCALE=8" for low in LOW]
GUARD = "LAYOUT=guarded,PERSISTENT=1,ORDER=balanced"
PLANS = [
    "PROBES=16,PLANNED=15",
    "PROBES=16,PLANNED=30",
    "PROBES=32,PLANNED=30",
    "PROBES=32,PLANNED=60",
]
GUARDED = [f"LOW=int8_fp8,SPECULATE=1,{one},{GUARD},{plan}" for one in CHANGES for plan in PLANS]
CHECKED = ["LOW=int8_fp8,LAYOUT=guarded", f"LOW=int8_fp8,SPECULATE=1,{ALL},{GUARD},PROBES=16"]

failures: list[str] = []


def gaussian(shape: Settings) -> Tensors:
    heads = {"q": shape["heads"], "k": shape["kv_heads"], "v": shape["kv_heads"]}
    return {
        name: torch.randn(count, shape["length"], shape["head_dim"], device="cuda").half()
        for name, count in heads.items()
    }


def described(program: Program) -> str:
    share = attention_guarded.narrowed_share(program)
    redone = int(program.tensors["redone"][0])
    return f"guarded, {share:.0%} of tiles narrowed, {redone} stripes redone"


def fastest(shape: Settings, configs: list[str], inputs: Tensors, limit: float) -> Program:
    """Of those that are right on the first head, or under a budget on all heads together."""
    heads = shape["heads"] if "error_budget" in shape else 1
    exact = torch.cat([one_head(inputs, shape, head)[0] for head in range(heads)])
    right, errors = {}, {}
    print(as_option(shape))
    for config in configs:
        program = Program("attention", shape, from_option(config), inputs)
        program.tensors["o"].fill_(torch.nan)
        program()
        errors[config] = error(program.tensors["o"], exact)
        if errors[config] <= limit:
            right[config] = program
        else:
            failures.append(f"{config} errs by {errors[config]:.1e} on {as_option(shape)}")
    times = dict(zip(right, interleaved([*right.values()], rounds=15), strict=True))
    for config, ms in times.items():
        routes = f", {described(right[config])}" if "error_budget" in shape else ""
        print(f"    {ms:.3f} ms, error {errors[config]:.1e}{routes}: {config}", flush=True)
    return right[min(times, key=times.__getitem__)]


def compare(title: str, contestants: dict[str, Contestant]) -> None:
    """The first is the subject. Its speed is given as a multiple of each other's."""
    in_turn, sustained = in_turn_and_sustained([*contestants.values()])
    print(f"\n| {title} | In turn, ms | The first's speed | Sustained, ms | The first's speed |")
    print("|---" * 5 + "|")
    for name, brief, long in zip(contestants, in_turn, sustained, strict=True):
        cells = f"{brief:.3f} | {brief / in_turn[0]:.3f} | {long:.3f} | {long / sustained[0]:.3f}"
        print(f"| {name} | {cells} |")
    print(flush=True)


def soft_cap(_: argparse.Namespace) -> None:
    inputs = gaussian(PLAIN)
    loud = inputs | {"q": inputs["q"] * 12}
    compare(
        "Soft cap",
        {
            "plain": fastest(PLAIN, FP16, inputs, FP16_ERROR),
            "capped": fastest(CAPPED, FP16, inputs, FP16_ERROR),
            "capped, scores beyond the polynomial": fastest(CAPPED, FP16, loud, FP16_ERROR),
            "cuDNN, plain": cudnn(inputs, PLAIN),
        },
    )


def random_blocks(length: int) -> BlockMask:
    """All heads share it. Each block of queries has its own keys and others at random, all full."""
    blocks = length // SPARSE["mask_block"]
    ranks = (torch.rand(blocks, blocks) - torch.eye(blocks)).argsort().argsort()
    is_hidden = ranks >= max(1, round(DENSITY * blocks))
    indices = is_hidden.int().argsort(stable=True).int()[None, None].cuda()
    counts = (~is_hidden).sum(-1).int()[None, None].cuda()
    print(f"{1 - is_hidden.float().mean():.1%} of the blocks are visible")
    table, size = (~is_hidden).cuda(), SPARSE["mask_block"]

    def is_visible(batch: int, head: int, query: torch.Tensor, key: torch.Tensor) -> torch.Tensor:
        return table[query // size, key // size]

    return BlockMask.from_kv_blocks(counts * 0, indices * 0, counts, indices, size, is_visible)


def block_mask(_: argparse.Namespace) -> None:
    inputs, mask = gaussian(LONG), random_blocks(LONG["length"])
    names = ("kv_num_blocks", "kv_indices", "full_kv_num_blocks", "full_kv_indices")
    lists = {name: getattr(mask, name) for name in names}
    sparse = fastest(SPARSE, FP16_SPARSE, inputs | lists, FP16_ERROR)
    compare("Block mask", {"sparse": sparse, "dense": fastest(LONG, FP16, inputs, FP16_ERROR)})

    q, k, v = (inputs[name][None] for name in "qkv")
    compiled = torch.compile(flex_attention, dynamic=False)

    def flex() -> torch.Tensor:
        return compiled(q, k, v, block_mask=mask, enable_gqa=True)

    if not error(flex(), sparse.tensors["o"][0].double()) < 2 * FP16_ERROR:
        raise ArithmeticError("FlexAttention reads this block mask differently")
    compare("Block mask", {"sparse": sparse, "compiled FlexAttention": flex})


def head_dim_256(_: argparse.Namespace) -> None:
    inputs = gaussian(WIDE)
    own = fastest(WIDE, FP16_WIDE, inputs, FP16_ERROR)
    peers = {"cuDNN": cudnn(inputs, WIDE), "FlashAttention-2": flash_attention_2(inputs, WIDE)}
    compare("Head dim 256", {"tiletune": own, **peers})


def profile(title: str, program: Program) -> None:
    """Each launch's cost is what it adds to those before it."""
    launches = program.plan["launches"]
    beginnings = [
        Launches(program.plan | {"launches": launches[:count]}, program.module, program.tensors)
        for count in range(len(launches) + 1)
    ]
    steps = zip(launches, pairwise(interleaved(beginnings, rounds=31)), strict=True)
    costs = (f"{one['function']} {1e3 * (end - start):.1f}" for one, (start, end) in steps)
    print(f"Launches of {title}, in µs:", ", ".join(costs), "\n", flush=True)


def compare_with_fp8(inputs: Tensors, contestants: dict[str, Program]) -> None:
    try:
        peer = cudnn_fp8(inputs, PLAIN)
        peer.run()
    except Exception as problem:  # its errors have no type in common
        print(f"cuDNN's FP8 attention could not be called: {problem!r}\n")
        return
    exact = one_head(inputs, PLAIN, 0)[0]
    rows: dict[str, Contestant] = {
        f"cuDNN FP8, quantising not counted, error {error(peer.output(), exact):.1e}": peer.run
    }
    for name, program in contestants.items():
        rows[f"{name}, error {error(program.tensors['o'], exact):.1e}"] = program
    compare("FP8, with the first head's error", rows)


def routing(arguments: argparse.Namespace) -> None:
    source = arguments.timed or f"local:{PLAIN['length']}"
    captured = read_inputs(source, PLAIN["heads"] // PLAIN["kv_heads"])
    if captured["q"].shape[1:] != (PLAIN["length"], PLAIN["head_dim"]):
        raise ValueError(f"{source} must have {PLAIN['length']} tokens and head dim 128")
    inputs = {
        one: repeated(captured[one], PLAIN["heads" if one == "q" else "kv_heads"]) for one in "qkv"
    }
    fp16 = fastest(PLAIN, FP16, inputs, 2 * FP16_ERROR)
    guarded = fastest(BUDGETED, GUARDED, inputs, BUDGETED["error_budget"])
    uniform = fastest(PLAIN, UNIFORM, inputs, UNIFORM_ERROR)
    peers: dict[str, Contestant] = {"cuDNN": cudnn(inputs, PLAIN), "FP16": fp16}
    compare(f"Routing, {source}", {described(guarded): guarded, **peers, "uniform": uniform})
    compare(f"Uniform, {source}", {"uniform": uniform, "FP16": fp16})
    profile("guarded", guarded)
    profile("uniform", uniform)

    noise = gaussian(PLAIN)
    strict = fastest(STRICT, GUARDED, noise, STRICT["error_budget"])
    plain = fastest(PLAIN, FP16, noise, FP16_ERROR)
    compare("Routing, Gaussian", {described(strict): strict, "FP16": plain})
    # Last, since a fault in it would end every later launch.
    compare_with_fp8(inputs, {"uniform": uniform, "guarded": guarded})


def budgets(arguments: argparse.Namespace) -> None:
    calls = [one for path in arguments.captures for one in attention_guarded.captured_calls(path)]
    calls += attention_guarded.synthetic_calls(PLAIN["length"])
    over = 0
    for config in CHECKED:
        print(f"\n{config}")
        over += attention_guarded.report_errors(calls, from_option(config))
    if over:
        raise ArithmeticError(f"{over} calls were over their budget")


Part = Callable[[argparse.Namespace], None]
# Each with the programs to compile for it.
PARTS: dict[Part, list[tuple[Settings, list[str]]]] = {
    soft_cap: [(PLAIN, FP16), (CAPPED, FP16)],
    head_dim_256: [(WIDE, FP16_WIDE)],
    block_mask: [(SPARSE, FP16_SPARSE), (LONG, FP16)],
    budgets: [(BUDGETED | {"head_dim": dim}, CHECKED) for dim in (64, 128)],
    routing: [(PLAIN, FP16 + UNIFORM), (BUDGETED, GUARDED), (STRICT, GUARDED)],
}


def main() -> None:
    names = [part.__name__ for part in PARTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captures", type=Path, nargs="*", help="to check `guarded` on, by layer")
    parser.add_argument("--timed", help="a capture to time routing on; default: synthetic inputs")
    parser.add_argument("--parts", nargs="+", choices=names, default=names)
    arguments = parser.parse_args()
    parts = [part for part in PARTS if part.__name__ in arguments.parts]
    programs = {
        (as_option(shape), config): None
        for part in parts
        for shape, configs in PARTS[part]
        for config in configs
    }
    with ThreadPoolExecutor() as pool:
        for program in programs:  # a failure shows again in its own part
            pool.submit(launcher.compiled, "attention", *program, "kernel")

    describe_machine()
    for part in parts:
        torch.manual_seed(0)
        try:
            part(arguments)
        except Exception:  # the other parts' figures are still wanted
            traceback.print_exc()
            failures.append(f"the part {part.__name__} failed")
    if failures:
        sys.exit("\n".join(f"attention_targets.py: {failure}" for failure in failures))


if __name__ == "__main__":
    main()
