"""Reports the error and time of tuned attention operators on a model's captured activations.

pip install . torch safetensors
python3 examples/pytorch/activation_report.py qkv.safetensors routed.tiletune uniform.tiletune

The file comes from examples/capture_attention.py, so the model's weights are not needed here.
"""

import argparse
import math
import random
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import tiletune
import torch
from baseline import baseline
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch.nn.functional import scaled_dot_product_attention
from tuned_attention import TunedAttention

ROUNDS = 11
BURST_MS = 100

Call = Callable[[], torch.Tensor]


def read_capture(path: Path) -> list[torch.Tensor]:
    try:
        tensors = load_file(path)
    except (OSError, SafetensorError) as error:
        raise ValueError(f'could not read "{path}": {error}') from error
    q, k, v = (tensors.get(name, torch.empty(0)) for name in "qkv")
    if not all(tensor.dim() == 3 and tensor.numel() for tensor in (q, k, v)):
        raise ValueError(f'"{path}" lacks q, k and v of [heads, length, head_dim]')
    if k.shape != v.shape or q.shape[1:] != k.shape[1:] or len(q) % len(k):
        raise ValueError(f'q, k and v in "{path}" do not fit: {q.shape}, {k.shape}, {v.shape}')
    return [q, k, v]


def exact_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    """Causal and in float64, a head at a time to bound memory."""
    heads, length, head_dim = q.shape
    later = torch.ones(length, length, dtype=torch.bool, device=q.device).triu(1)
    outputs = []
    for head, queries in enumerate(q):
        keys, values = (tensor[head * len(k) // heads].double() for tensor in (k, v))
        scores = queries.double() @ keys.T / math.sqrt(head_dim)
        outputs.append(scores.masked_fill_(later, -math.inf).softmax(-1) @ values)
    return torch.stack(outputs)


def call_ms(call: Call, count: int) -> float:
    start = time.perf_counter()
    for _ in range(count):
        output = call()
    if output.is_cuda:
        torch.cuda.synchronize()
    return 1e3 * (time.perf_counter() - start) / count


def sustained_ms(calls: list[Call]) -> list[float]:
    """They take turns in bursts, so each has the clocks that its own power draw allows."""
    count = math.ceil(BURST_MS / min(call_ms(calls[0], 1) for _ in range(3)))
    times: list[list[float]] = [[] for _ in calls]
    shuffler = random.Random(0)
    for _ in range(ROUNDS):
        for index in shuffler.sample(range(len(calls)), len(calls)):
            call_ms(calls[index], count)  # the clocks still follow the one before
            times[index].append(call_ms(calls[index], count))
    return [statistics.median(own) for own in times]


def report(labels: list[str], calls: list[Call], exact: torch.Tensor) -> None:
    # Rows of the batch are copies, so the worst of them shows a fault in any.
    errors = [torch.stack([(row - exact).norm() for row in call()]).max() for call in calls]
    times = sustained_ms(calls)
    print(f"| Attention | Error | ms | × {labels[0]} |\n|---|---|---|---|")
    for label, error, ms in zip(labels, errors, times, strict=True):
        print(f"| {label} | {error / exact.norm():.1e} | {ms:.3f} | {times[0] / ms:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("capture", type=Path, help="a safetensors file with q, k and v")
    parser.add_argument("files", nargs="+", type=Path, help="from `export --format operators`")
    parser.add_argument("--batch", type=int, default=1, help="copies, to fill a GPU (default: 1)")
    parser.add_argument("--max-error", type=float, help="default: each file's loosest budget")
    args = parser.parse_args()
    if args.batch < 1:
        parser.error(f"--batch: {args.batch} is not positive")
    try:
        captured = read_capture(args.capture)
        operators = [TunedAttention(file, args.max_error) for file in args.files]
        on_gpu = operators[0].on_gpu
        captured = [tensor.cuda() if on_gpu else tensor.float() for tensor in captured]
        q, k, v = (tensor.repeat(args.batch, 1, 1, 1) for tensor in captured)
        own = partial(scaled_dot_product_attention, is_causal=True, enable_gqa=q.shape != k.shape)
        calls: list[Call] = [partial(own, q, k, v), *(partial(one, q, k, v) for one in operators)]
        label, backend = baseline(on_gpu)
        labels = [label, *(file.stem for file in args.files)]
        with torch.inference_mode(), backend:
            report(labels, calls, exact_attention(*captured))
    except (OSError, ValueError, tiletune.Error) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
