"""Times the row kernels beside torch.compile and a copy of as many bytes.

Their configurations are in row_kernels.json, which --tune rewrites.
"""

import argparse
import json
import random
import statistics
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from campaigns import campaign, winners_of
from cli import Settings, as_option, from_option
from launcher import Program, Tensors
from row_peers import OPERATIONS, whole_shape
from single_configuration import report_gains
from timing import Contestant, time_in_order

TUNED = Path(__file__).with_suffix(".json")
ROUNDS = 41
PAUSE_CYCLES = 300_000  # lets the host stay ahead of short kernels

# Changes to each spec's shape.
VARIANTS: dict[str, list[Settings]] = {
    "rmsnorm": [dict(residual=added, fp8_output=fp8) for fp8 in (0, 1) for added in (0, 1)],
    "layernorm": [dict(rows=16384, columns=8192), dict(rows=65536, columns=768)],
    "swiglu": [dict(packed=packed) for packed in (0, 1)],
    "geglu": [dict(packed=1, activation=form) for form in ("gelu", "gelu_erf")],
    "rope": [dict(interleaved=interleaved) for interleaved in (0, 1)],
    "cross_entropy": [dict(gradient=gradient) for gradient in (0, 1)],
}
MATRICES = [(1, 4096), (64, 16384), (131072, 128), (8192, 1024), (2048, 8192)]
SPREADS: dict[str, list[Settings]] = {
    "rmsnorm": [dict(rows=rows, columns=columns, residual=1) for rows, columns in MATRICES],
    **{
        kernel: [dict(rows=rows, columns=columns) for rows, columns in MATRICES]
        for kernel in ("layernorm", "swiglu", "geglu")
    },
    "rope": [
        dict(tokens=tokens, heads=heads, kv_heads=kv_heads, head_dim=dim)
        for tokens, heads, kv_heads, dim in [
            (1, 32, 8, 128),
            (256, 64, 8, 128),
            (16384, 14, 2, 64),
            (4096, 32, 8, 128),
        ]
    ],
    "cross_entropy": [
        dict(rows=rows, classes=classes, gradient=1)
        for rows, classes in [(1, 128256), (32, 256000), (16384, 1000), (512, 50257), (512, 128256)]
    ],
}


def tune(kernel: str, trials: int) -> None:
    rows = campaign(kernel, f"{kernel}-variants", VARIANTS[kernel], "--trials", trials)
    winners = winners_of(rows, VARIANTS[kernel])
    TUNED.write_text(json.dumps(json.loads(TUNED.read_text()) | {kernel: winners}, indent=2) + "\n")


def restorer(tensors: Tensors) -> Callable[[], None]:
    """Puts back what kernels overwrite. A gradient of a gradient would be all but zeros."""
    kept = {
        name: tensors[name].clone() for name in ("logits", "residual_stream") if name in tensors
    }

    def restore() -> None:
        for name, original in kept.items():
            tensors[name].copy_(original)
        torch.cuda._sleep(PAUSE_CYCLES)

    return restore


def time_restored(contestants: Sequence[Contestant], tensors: Tensors) -> list[float]:
    """Medians of single runs in a shuffled order, each after the inputs are restored."""
    shuffler, indices = random.Random(0), range(1, len(contestants) + 1)
    turns = [index for _ in range(ROUNDS) for index in shuffler.sample(indices, len(indices))]
    order = [step for index in turns for step in (0, index)]
    times = [*zip(order, time_in_order([restorer(tensors), *contestants], order), strict=True)]
    return [statistics.median(ms for own, ms in times if own == index) for index in indices]


def compiled_peer(kernel: str, shape: Settings, tensors: Tensors) -> Callable[[], Tensors]:
    """It writes to new tensors, which spares it any copy back."""
    function = torch.compile(OPERATIONS[kernel].definition, dynamic=False, fullgraph=True)
    return lambda: function(tensors, shape, torch.float32)


def compare(kernel: str, variant: Settings) -> None:
    shape = whole_shape(kernel, variant)
    tensors = OPERATIONS[kernel].tensors(shape)
    peer = compiled_peer(kernel, shape, tensors)
    expected = peer()
    config = json.loads(TUNED.read_text())[kernel][as_option(variant)]
    program = Program(kernel, shape, from_option(config), tensors)
    read = [tensor for name, tensor in tensors.items() if name not in ("y", "scales", "losses")]
    moved = sum(tensor.nbytes for tensor in [*read, *expected.values()])
    source = torch.randn(moved // 8, device="cuda")
    copy = torch.empty_like(source)

    restore = restorer(tensors)
    program()
    difference = max(
        float((tensors[name].float() - own.float()).norm() / own.float().norm())
        for name, own in expected.items()
    )
    restore()
    copy_ms, peer_ms, ms = time_restored([lambda: copy.copy_(source), peer, program], tensors)
    rates = " | ".join(f"{moved / own / 1e9:.2f}" for own in (ms, peer_ms, copy_ms))
    ratios = f"{copy_ms / ms:.1%} | {peer_ms / ms:.3f}"
    print(f"| {kernel} | {as_option(variant)} | {ms:.4f} | {rates} | {ratios} | {difference:.0e} |")


def show_gains(kernel: str, trials: int) -> None:
    report_gains(
        kernel,
        SPREADS[kernel],
        campaign(kernel, f"{kernel}-spread", SPREADS[kernel], "--trials", trials),
        lambda shape: OPERATIONS[kernel].tensors(whole_shape(kernel, shape)),
        lambda programs: time_restored(programs, programs[0].tensors),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", choices=OPERATIONS, action="append", help="all, unless given")
    parser.add_argument("--tune", type=int, metavar="TRIALS", help="tune first, with these a shape")
    parser.add_argument(
        "--gains",
        type=int,
        metavar="TRIALS",
        help="instead, tune several shapes, and compare with the best single configuration",
    )
    arguments = parser.parse_args()
    kernels = arguments.kernel or [*OPERATIONS]
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__, "\n")
    for kernel in kernels:
        if arguments.tune:
            tune(kernel, arguments.tune)
        if arguments.gains:
            show_gains(kernel, arguments.gains)
    if not arguments.gains:
        print("| Kernel | Variant | ms | TB/s | Peer | Copy | Of copy | Speed-up | Difference |")
        print("|---" * 9 + "|")
        for kernel in kernels:
            for variant in VARIANTS[kernel]:
                compare(kernel, variant)


if __name__ == "__main__":
    main()
