"""Are rotating times those of a deployed kernel?

Times the default configurations on Llama-8B's decoding shapes with `--timing cold` and `rotating`.
Then PyTorch replays the same kernels as one graph, each with weights of its own, as a model's
layers have. PyTorch's own kernel is timed in the same way.
"""

import traceback
from collections.abc import Callable

import torch
from cli import Row, Settings, as_option, tiletune
from decode_graphs import launch_in_current_stream, microseconds
from launcher import Program, Tensors

LAYERS = 64


def product(tensors: Tensors) -> torch.Tensor:
    return tensors["a"] @ tensors["b"].T


def norm(tensors: Tensors) -> torch.Tensor:
    x = tensors["x"]
    return torch.nn.functional.rms_norm(x, x.shape[-1:], tensors["weight"])


# The kernel, its shape, the input that all layers share, and the peer.
CASES: list[tuple[str, Settings, str, Callable[[Tensors], object]]] = [
    ("gemm", dict(m=1, n=6144, k=4096), "a", product),
    ("gemm", dict(m=32, n=4096, k=4096), "a", product),
    ("gemm", dict(m=1, n=4096, k=14336), "a", product),
    ("rmsnorm", dict(rows=1, columns=4096), "x", norm),
]


def tuned(kernel: str, shape: Settings, timing: str) -> Row:
    options = "--shape", as_option(shape), "--trials", 1, "--timing", timing
    winner: Row = tiletune("tune", kernel, *options)["best"][0]
    return winner


def compare(kernel: str, shape: Settings, shared: str, peer: Callable[[Tensors], object]) -> None:
    cold, rotating = (tuned(kernel, shape, timing) for timing in ("cold", "rotating"))
    layers = [Program(kernel, shape, rotating["config"], {})]
    given = {shared: layers[0].tensors[shared]}
    layers += [Program(kernel, shape, rotating["config"], given) for _ in range(LAYERS - 1)]
    ours, theirs = microseconds(
        [lambda i: launch_in_current_stream(layers[i]), lambda i: peer(layers[i].tensors)], LAYERS
    )
    cells = 1e3 * cold["ms"], 1e3 * rotating["ms"], ours, 1e3 * rotating["ms"] / ours, theirs
    figures = " | ".join(f"{cell:.4g}" for cell in cells)
    print(f"| {kernel} | {as_option(shape)} | {figures} |", flush=True)


def main() -> None:
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    print("| Kernel | Shape | Cold µs | Rotating | In a graph | Rotating over that | PyTorch's |")
    print("|---" * 7 + "|")
    for case in CASES:
        try:
            compare(*case)
        except Exception:  # the other cases may still work
            traceback.print_exc()


if __name__ == "__main__":
    main()
