"""Counts the steady loop of a Triton MXFP4 GEMM for gfx950, to put beside `swell explain`. Needs no GPU."""

import re
import time

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


@triton.jit
def shuffled_scales(
    scales: tl.tensor,
    first_row: tl.tensor,
    k: tl.tensor,
    step: tl.tensor,
    rows: tl.constexpr,
) -> tl.tensor:
    """One step's scales, read as whole runs of 256 bytes and put in order in registers."""
    blocks = first_row // 32 + tl.arange(0, rows // 32)
    runs = tl.load(scales + blocks[:, None] * k + step * 256 + tl.arange(0, 256)[None, :])
    return runs.reshape(rows // 32, 4, 16, 2, 2).permute(0, 4, 2, 3, 1).reshape(rows, 8)


@triton.jit
def gemm(
    a: tl.tensor,
    a_scale: tl.tensor,
    b: tl.tensor,
    b_scale: tl.tensor,
    c: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    row_bytes: tl.tensor,
    tile_m: tl.constexpr,
    tile_n: tl.constexpr,
) -> None:
    first_m, first_n = tl.program_id(0) * tile_m, tl.program_id(1) * tile_n
    rows, columns, depth = (
        first_m + tl.arange(0, tile_m),
        first_n + tl.arange(0, tile_n),
        tl.arange(0, 128),
    )
    total = tl.zeros((tile_m, tile_n), tl.float32)
    for step in range(k // 256):
        left = tl.load(a + rows[:, None] * row_bytes + step * 128 + depth[None, :])
        right = tl.load(b + columns[None, :] * row_bytes + step * 128 + depth[:, None])
        left_scales = shuffled_scales(a_scale, first_m, k, step, tile_m)
        right_scales = shuffled_scales(b_scale, first_n, k, step, tile_n)
        total = tl.dot_scaled(left, left_scales, "e2m1", right, right_scales, "e2m1", total)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.bfloat16))


def steady_loop(assembly: str) -> list[str]:
    """The instructions of the loop with the most matrix instructions."""
    lines = [line.split(";")[0].strip() for line in assembly.splitlines()]
    loops = [
        [text for text in lines[lines.index(branch[1] + ":") : end + 1] if text and not text.startswith(".")]
        for end, line in enumerate(lines)
        if (branch := re.match(r"s_c?branch\w* (\S+)", line)) and branch[1] + ":" in lines[:end]
    ]
    return max(loops, key=lambda loop: sum("mfma" in text for text in loop))


def main() -> None:
    signature = dict.fromkeys(("a", "a_scale", "b", "b_scale"), "*u8") | {"c": "*bf16"}
    signature |= dict.fromkeys(("n", "k", "row_bytes"), "i32") | dict.fromkeys(
        ("tile_m", "tile_n"), "constexpr"
    )
    facts = {
        (i,): [["tt.divisibility", 16]] + ([["tt.pointer_range", 32]] if i < 5 else []) for i in range(8)
    }
    for tile_m, tile_n in ((256, 256), (128, 256), (128, 128)):
        for waves in (4, 8):
            start = time.perf_counter()
            source = triton.compiler.ASTSource(gemm, signature, {"tile_m": tile_m, "tile_n": tile_n}, facts)
            options = {"num_warps": waves, "num_stages": 2, "matrix_instr_nonkdim": 16}
            compiled = triton.compile(source, target=GPUTarget("hip", "gfx950", 64), options=options)
            loop = steady_loop(compiled.asm["amdgcn"])
            matrix = sum("mfma" in text for text in loop)
            print(
                f"{tile_m}x{tile_n}x256, {waves} waves: {matrix} matrix instructions, {len(loop) - matrix} others, "
                f"{(len(loop) - matrix) / matrix:.2f} for each; compiled in {time.perf_counter() - start:.1f} s"
            )


if __name__ == "__main__":
    main()
