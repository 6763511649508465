"""A whole pass through the layers, and the CUDA graph that repeats a decoding step."""

import weakref
from collections.abc import Callable

import torch
from torch import Tensor

from tiletune._model.batch import Batch
from tiletune._model.kernels import TunedKernels
from tiletune._model.layers import Layer, Stream
from tiletune._model.operations import Angles, Norm
from tiletune._model.pages import Pages
from tiletune._model.products import WeightSource


class Step:
    """A decoding step of one cache, from and to fixed addresses."""

    def __init__(self, pages: Pages, embeddings: Tensor, positions: Tensor) -> None:
        self.table = pages.table
        self.inputs = embeddings.clone(), positions.clone()
        self.graph: torch.cuda.CUDAGraph | None = None

    def repeat(self, run: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        for own, given in zip(self.inputs, inputs, strict=True):
            own.copy_(given)
        if not self.table.is_cuda:
            return run(*self.inputs)
        with torch.cuda.device(self.table.device):
            if self.graph is None:
                graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
                with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                    self.output = run(*self.inputs)
                self.graph = graph
            self.graph.replay()
        return self.output.clone()


class Decoder:
    def __init__(
        self, model: torch.nn.Module, weights: WeightSource, kernels: TunedKernels
    ) -> None:
        config = model.config
        self.layers = [
            Layer(one, weights, kernels) for one in model.layers[: config.num_hidden_layers]
        ]
        self.norm = Norm(model.norm, config.model_type.startswith("gemma"), kernels)
        self.rotary = model.rotary_emb
        # Gemma 3 has other angles in its windowed layers.
        by_kind = config.model_type == "gemma3_text"
        self.kinds = [(config.layer_types[i],) if by_kind else () for i in range(len(self.layers))]
        self.steps: weakref.WeakKeyDictionary[Pages, Step] = weakref.WeakKeyDictionary()
        why_not = self.why_no_graph()
        self.can_repeat = not why_not
        if why_not:
            kernels.leave("cuda_graph", why_not)

    def why_no_graph(self) -> str:
        if any(word in str(self.rotary.rope_type) for word in ("dynamic", "longrope")):
            return "the frequencies of RoPE depend on the length"
        for layer in self.layers:
            if layer.experts is not None or any(not one.weights.kernel for one in layer.products):
                return "a module that PyTorch runs may wait for the GPU"
        return ""

    def angles(self, positions: Tensor) -> dict[tuple[str, ...], Angles]:
        """From the model's own module, so every scaling of RoPE is kept, and in FP32."""
        rows = torch.arange(len(positions), device=positions.device)
        like = torch.empty(0, dtype=torch.float32, device=positions.device)
        found: dict[tuple[str, ...], Angles] = {}
        for kind in dict.fromkeys(self.kinds):
            both = self.rotary(like, positions[None], *kind)
            found[kind] = Angles(rows, torch.cat([one[0].chunk(2, -1)[0] for one in both], -1))
        return found

    def run(self, batch: Batch, embeddings: Tensor, positions: Tensor) -> Tensor:
        """It may overwrite the embeddings."""
        batch.take_slots()
        angles = self.angles(positions)
        stream: Stream = embeddings, None
        for layer, kind in zip(self.layers, self.kinds, strict=True):
            stream = layer(stream, batch, angles[kind])
        return self.norm(*stream)

    def __call__(self, batch: Batch, embeddings: Tensor, positions: Tensor) -> Tensor:
        inputs, pages = (batch.pack(embeddings), batch.pack(positions)), batch.pages
        if pages and self.can_repeat and batch.is_decoding and batch.columns == 1:
            step = self.steps.get(pages)
            if step and step.table is pages.table:
                return batch.unpack(step.repeat(lambda *own: self.run(batch, *own), *inputs))
            # This step runs as usual, and loads all that the graph will launch.
            self.steps[pages] = Step(pages, *inputs)
        return batch.unpack(self.run(batch, *inputs))
