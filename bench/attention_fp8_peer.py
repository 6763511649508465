"""cuDNN's FP8 attention, which PyTorch does not expose. It needs nvidia-cudnn-frontend."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from cli import Settings
from launcher import Tensors

FP8 = torch.float8_e4m3fn
LARGEST = torch.finfo(FP8).max


class Fp8Peer(NamedTuple):
    run: Callable[[], object]
    output: Callable[[], torch.Tensor]  # of the last run, in FP32


def cudnn_fp8(inputs: Tensors, shape: Settings) -> Fp8Peer:
    """Each tensor gets one scale, and is quantised here, so a run does not count that."""
    import cudnn

    handle = cudnn.create_handle()
    cudnn.set_stream(handle=handle, stream=torch.cuda.current_stream().cuda_stream)
    graph = cudnn.pygraph(
        io_data_type=cudnn.data_type.FP8_E4M3,
        intermediate_data_type=cudnn.data_type.FLOAT,
        compute_data_type=cudnn.data_type.FLOAT,
        handle=handle,
    )
    steps = {name: float(inputs[name].abs().max()) / LARGEST for name in "qkv"}
    given = {
        name: (inputs[name].float() / steps[name]).to(FP8).unflatten(0, (shape["batch"], -1))
        for name in "qkv"
    }
    # No output is larger than the largest value, and no weight than 1.
    factors = {f"descale_{name}": step for name, step in steps.items()}
    factors |= {"scale_s": 256, "descale_s": 1 / 256, "scale_o": 1 / steps["v"]}
    for name, factor in factors.items():
        given[name] = torch.full((1, 1, 1, 1), float(factor), device="cuda")

    def type_of(tensor: torch.Tensor) -> object:
        return cudnn.data_type.FP8_E4M3 if tensor.dtype == FP8 else cudnn.data_type.FLOAT

    nodes = {
        name: graph.tensor([*one.shape], [*one.stride()], type_of(one), name=name)
        for name, one in given.items()
    }
    o_node, _, *maxima = graph.sdpa_fp8(
        **nodes,
        generate_stats=False,
        attn_scale=shape["head_dim"] ** -0.5,
        use_causal_mask=bool(shape["causal"]),
    )
    o = torch.empty_like(given["q"])
    outputs = {o_node: o} | {node: torch.zeros(1, 1, 1, 1, device="cuda") for node in maxima}
    for node, one in outputs.items():
        node.set_output(True).set_dim([*one.shape]).set_stride([*one.stride()])
        node.set_data_type(type_of(one))
    graph.validate()
    graph.build_operation_graph()
    graph.create_execution_plans([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
    graph.check_support()
    graph.build_plans()

    tensors = {nodes[name]: one for name, one in given.items()} | outputs
    workspace = torch.empty(max(1, graph.get_workspace_size()), dtype=torch.uint8, device="cuda")
    return Fp8Peer(
        lambda: graph.execute(tensors, workspace, handle=handle), lambda: o.float() * steps["v"]
    )
