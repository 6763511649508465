"""Times maxsim beside flash-maxsim, for one query in FP16. It needs that package."""

import argparse

import torch
from candidates import fastest, programs_of, step_of
from decode_graphs import microseconds
from flash_maxsim import flash_maxsim
from gemm_peers import error
from torch.nn.functional import normalize

DIM = 128
RUNS = 8  # in a graph
CASES = [(128, 1024, "dense"), (128, 1024, "padded"), (32, 300, "dense"), (1024, 1024, "dense")]
CONFIGS = [
    "TILE_N=256,STAGES=4",
    "TILE_N=256,STAGES=4,STREAM_DOCUMENTS=1",
    "TILE_N=256,STAGES=4,WAVES=4",
    "TILE_N=256,STAGES=2,TILE_K=128,OVERLAP=0",
    "TILE_N=128,STAGES=6",
    "TILE_N=128,STAGES=6,STREAM_DOCUMENTS=1",
    "TILE_N=128,STAGES=3,TILE_K=128,OVERLAP=0",
    "TILE_N=128,STAGES=4,TILE_M=256",
    "TILE_N=160,STAGES=6,TILE_M=64,WARPGROUPS=1",
]


def exact(q: torch.Tensor, d: torch.Tensor, lengths: torch.Tensor) -> torch.Tensor:
    scores = []
    for own, own_lengths in zip(d.split(100), lengths.split(100), strict=True):
        is_padding = torch.arange(d.shape[1], device="cuda") >= own_lengths[:, None]
        products = (own.double() @ q.double().T).masked_fill(is_padding[..., None], -torch.inf)
        scores.append(products.amax(1).sum(1))
    return torch.cat(scores)


def compare(documents: int, query_tokens: int, document_tokens: int, layout: str) -> None:
    q = normalize(torch.randn(query_tokens, DIM, device="cuda"), dim=-1).half()
    d = normalize(torch.randn(documents, document_tokens, DIM, device="cuda"), dim=-1).half()
    shortest = document_tokens if layout == "dense" else 1
    lengths = torch.randint(shortest, document_tokens + 1, (documents,), device="cuda").int()
    sizes = dict(documents=documents, query_tokens=query_tokens, document_tokens=document_tokens)
    tensors = dict(q=q, d=d.flatten(0, 1), document_lengths=lengths)
    programs = programs_of("maxsim", sizes | dict(layout=layout, dtype="f16"), CONFIGS, tensors)
    best = fastest(programs, RUNS)
    # The peer is given its lengths, so that it does not make them at each call.
    peers = [lambda _: flash_maxsim(q, d, lengths)]
    if query_tokens > 128:
        peers.append(lambda _: flash_maxsim(q, d, lengths, query_chunk_size=None))
    ours, *theirs = microseconds([step_of(programs[best]), *peers], RUNS)
    expected = exact(q, d, lengths)
    cells = [
        f"{query_tokens} × {document_tokens}, {layout}",
        *(f"{time:.1f}" for time in (min(theirs), ours)),
        f"{min(theirs) / ours:.3f}",
        f"{int(lengths.sum()) * DIM * 2 / ours / 1e6:.2f}",
        f"{error(flash_maxsim(q, d, lengths), expected):.1e}",
        f"{error(programs[best].tensors['scores'], expected):.1e}",
        CONFIGS[best],
    ]
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=1000)
    documents = parser.parse_args().documents
    torch.manual_seed(0)
    print(torch.cuda.get_device_name(), "with PyTorch", torch.__version__)
    print("| Tokens | flash-maxsim, µs | Ours | × | TB/s | Peer's error | Ours | Configuration |")
    print("|---" * 8 + "|")
    for case in CASES:
        compare(documents, *case)


if __name__ == "__main__":
    main()
