"""A peer: Triton's `dot_scaled` on two MXFP4 matrices."""

import triton
import triton.language as tl
from torch import Tensor

# Tiles along M, N and K, warps and stages. The fastest for a shape counts.
CONFIGURATIONS = (
    (128, 128, 64, 4, 4),
    (128, 128, 128, 8, 3),
    (128, 256, 64, 8, 4),
    (256, 128, 64, 8, 4),
    (128, 256, 128, 8, 3),
    (256, 128, 128, 8, 3),
)


@triton.jit
def _product(
    a: tl.tensor,
    a_scale: tl.tensor,
    b: tl.tensor,
    b_scale: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.constexpr,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
    tile_k: tl.constexpr,
) -> None:
    across, down = tl.cdiv(n, tile_n), tl.cdiv(m, tile_m)
    row, column = tl.swizzle2d(tl.program_id(0) // across, tl.program_id(0) % across, down, across, 8)
    rows, columns = row * tile_m + tl.arange(0, tile_m), column * tile_n + tl.arange(0, tile_n)
    pairs, blocks = tl.arange(0, tile_k // 2), tl.arange(0, tile_k // 32)
    left = a + (rows % m)[:, None] * (k // 2) + pairs[None, :]
    right = b + (columns % n)[None, :] * (k // 2) + pairs[:, None]
    left_scales = a_scale + (rows % m)[:, None] * (k // 32) + blocks[None, :]
    right_scales = b_scale + (columns % n)[:, None] * (k // 32) + blocks[None, :]
    total = tl.zeros((tile_m, tile_n), tl.float32)
    for step in range(k // tile_k):
        total = tl.dot_scaled(
            tl.load(left + step * (tile_k // 2)),
            tl.load(left_scales + step * (tile_k // 32)),
            "e2m1",
            tl.load(right + step * (tile_k // 2)),
            tl.load(right_scales + step * (tile_k // 32)),
            "e2m1",
            total,
            fast_math=True,
        )
    inside = (rows < m)[:, None] & (columns < n)[None, :]
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.bfloat16), inside)


def multiply(a: list[Tensor], b: list[Tensor], c: Tensor, configuration: tuple[int, ...]) -> None:
    """a and b are each row-major codes and scales. The tile must divide K."""
    *tile, warps, stages = configuration
    grid = (triton.cdiv(c.shape[0], tile[0]) * triton.cdiv(c.shape[1], tile[1]),)
    _product[grid](*a, *b, c, *c.shape, a[0].shape[1] * 2, *tile, num_warps=warps, num_stages=stages)
