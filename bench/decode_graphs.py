"""Times decoding as a server runs it: a CUDA graph over many layers, whose caches exceed L2."""

import math
import random
import statistics
from collections.abc import Callable, Sequence

import torch
from launcher import Launches, Program, Tensors
from timing import interleaved

GRAPH_BYTES = 1 << 30
FEWEST_LAYERS = 4

Step = Callable[[int], object]  # one layer's


def layers_of(tensors: Tensors, cache_bytes: int) -> list[Tensors]:
    """Copies of the pools. The layers share the tables, the lengths and the queries."""
    pools = [name for name in tensors if name.partition("_")[0] in ("k", "v", "scales")]
    count = max(FEWEST_LAYERS, math.ceil(GRAPH_BYTES / cache_bytes))
    return [tensors | {name: tensors[name].clone() for name in pools} for _ in range(count)]


def step_of(program: Program, layers: list[Tensors]) -> Callable[[int], torch.Tensor]:
    """It binds at each call, so that the launches go to the stream that is being captured."""

    def attend(layer: int) -> torch.Tensor:
        Launches(program.plan, program.module, program.tensors | layers[layer])()
        return program.tensors["o"]

    return attend


def launch_in_current_stream(program: Program) -> None:
    Launches(program.plan | {"setup": []}, program.module, program.tensors)()


def captured(step: Step, layers: int) -> torch.cuda.CUDAGraph:
    step(0)
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        for layer in range(layers):
            step(layer)
        graph.capture_end()
    return graph


def microseconds(steps: Sequence[Step], layers: int, rounds: int = 15) -> list[float]:
    """Each step's median for a layer. In a round they take turns, and time a third replay."""
    graphs = [captured(step, layers) for step in steps]
    shuffler = random.Random(0)
    samples: list[list[float]] = [[] for _ in steps]
    for _ in range(rounds):
        for index in shuffler.sample(range(len(steps)), len(steps)):
            start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            graphs[index].replay()
            graphs[index].replay()
            start.record()
            graphs[index].replay()
            stop.record()
            stop.synchronize()
            samples[index].append(1000 * start.elapsed_time(stop) / layers)
    return [statistics.median(own) for own in samples]


def copy_rate() -> float:
    """TB/s, counting the bytes read and those written."""
    source = torch.randn(GRAPH_BYTES // 4, device="cuda")
    target = torch.empty_like(source)
    # Not in a graph, where the copy would go to a slower engine.
    return 2 * GRAPH_BYTES / interleaved([lambda: target.copy_(source)], 20)[0] / 1e9
