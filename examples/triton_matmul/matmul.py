"""c = a @ b for dense row-major matrices of any size."""

import torch
import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def matmul_kernel(
    c: tl.tensor,
    a: tl.tensor,
    b: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    GROUP: tl.constexpr,
) -> None:
    # Neighbouring programs go down GROUP rows of tiles before they go across, and so share b in L2.
    row_tiles, column_tiles = tl.cdiv(m, BLOCK_M), tl.cdiv(n, BLOCK_N)
    tile = tl.program_id(0)
    row_tile, column_tile = tl.swizzle2d(
        tile // column_tiles, tile % column_tiles, row_tiles, column_tiles, GROUP
    )
    rows = row_tile * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    columns = column_tile * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]
    steps = tl.arange(0, BLOCK_K)

    a_tile = a + rows * k + steps[None, :]
    b_tile = b + steps[:, None] * n + columns
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for done in range(0, k, BLOCK_K):
        left = tl.load(a_tile, mask=(rows < m) & (steps[None, :] < k - done), other=0)
        right = tl.load(b_tile, mask=(steps[:, None] < k - done) & (columns < n), other=0)
        total = tl.dot(left, right, total)
        a_tile += BLOCK_K
        b_tile += BLOCK_K * n
    tl.store(c + rows * n + columns, total.to(c.dtype.element_ty), mask=(rows < m) & (columns < n))


def matmul(c: torch.Tensor, a: torch.Tensor, b: torch.Tensor, **config: int) -> None:
    (m, k), n = a.shape, b.shape[1]
    tiles = triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"])
    matmul_kernel[(tiles,)](c, a, b, m, n, k, **config)


def exact_matmul(c: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> None:
    torch.mm(a.float(), b.float(), out=c)
