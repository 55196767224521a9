"""Compiles small Triton kernels for AMD's chips, as foreign code for the emulator's tests. Needs no GPU.

Usage: triton_kernels.py FOLDER CHIP. Writes NAME.CHIP.hsaco, and NAME.CHIP.txt with its dynamic LDS bytes.
A process serves one chip, since Triton keeps the first chip's conversions for all later ones.
"""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

CHIPS = ("gfx950", "gfx942")


@triton.jit
def masked_axpy(x: tl.tensor, y: tl.tensor, out: tl.tensor, n: tl.tensor) -> None:
    i = tl.program_id(0) * 512 + tl.arange(0, 512)
    tl.store(out + i, 3 * tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)


@triton.jit
def divide(x: tl.tensor, y: tl.tensor, out: tl.tensor) -> None:
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    a, b = tl.load(x + i), tl.load(y + i)
    tl.store(out + 2 * i, a // b)
    tl.store(out + 2 * i + 1, a % b)


@triton.jit
def row_statistics(x: tl.tensor, sums: tl.tensor, places: tl.tensor, n: tl.tensor) -> None:
    row, i = tl.program_id(0), tl.arange(0, 1024)
    values = tl.load(x + row * n + i, i < n, other=0).to(tl.float32)
    tl.store(sums + row, tl.sum(values))
    tl.store(places + row, tl.argmax(tl.where(i < n, values, -float("inf")), 0))


@triton.jit
def softmax(x: tl.tensor, out: tl.tensor, n: tl.tensor) -> None:
    row, i = tl.program_id(0), tl.arange(0, 512)
    values = tl.load(x + row * n + i, i < n, other=-float("inf"))
    weights = tl.exp(values - tl.max(values))
    tl.store(out + row * n + i, weights / tl.sum(weights), i < n)


@triton.jit
def prefix_sums(x: tl.tensor, out: tl.tensor) -> None:
    i = tl.arange(0, 1024)
    tl.store(out + i, tl.cumsum(tl.load(x + i)))


@triton.jit
def transpose(x: tl.tensor, out: tl.tensor) -> None:
    i = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tl.store(out + i, tl.trans(tl.load(x + i)))


@triton.jit
def convert(x: tl.tensor, out: tl.tensor) -> None:
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + i, tl.load(x + i).to(out.dtype.element_ty))


@triton.jit
def histogram(x: tl.tensor, counts: tl.tensor, sums: tl.tensor, largest: tl.tensor, n: tl.tensor) -> None:
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    values = tl.load(x + i, i < n)
    tl.atomic_add(counts + (values & 15), 1, i < n)
    tl.atomic_add(sums + (values & 15), values.to(tl.float32), i < n)
    # Triton 3.6 combines a wave's signed maxima with v_max_u32, so these must not be negative.
    tl.atomic_max(largest + (values & 15), tl.abs(values), i < n)


@triton.jit
def column_sums(x: tl.tensor, sums: tl.tensor) -> None:
    i = tl.arange(0, 512)
    tl.atomic_add(sums + i, tl.load(x + tl.program_id(0) * 512 + i), sem="relaxed")


@triton.jit
def dot(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    B_IS_NK: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    columns = tl.program_id(1) * 64 + tl.arange(0, 64)[None, :]
    total = tl.zeros((64, 64), tl.float32)
    for start in range(0, k, 128):
        i = start + tl.arange(0, 128)
        left = tl.load(a + rows * k + i[None, :], (rows < m) & (i[None, :] < k), other=0.0)
        offsets = columns * k + i[:, None] if B_IS_NK else i[:, None] * n + columns
        total = tl.dot(
            left,
            tl.load(b + offsets, (columns < n) & (i[:, None] < k), other=0.0),
            total,
        )
    tl.store(c + rows * n + columns, total, (rows < m) & (columns < n))


@triton.jit
def dot_scaled(
    a: tl.tensor,
    a_scale: tl.tensor,
    b: tl.tensor,
    b_scale: tl.tensor,
    c: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    A: tl.constexpr,
    B: tl.constexpr,
    B_IS_NK: tl.constexpr,
) -> None:
    A_PACK: tl.constexpr = 2 if A == "e2m1" else 1
    B_PACK: tl.constexpr = 2 if B == "e2m1" else 1
    rows = tl.program_id(0) * 64 + tl.arange(0, 64)
    columns = tl.program_id(1) * 64 + tl.arange(0, 64)
    total = tl.zeros((64, 64), tl.float32)
    for step in range(k // 256):
        i = step * (256 // A_PACK) + tl.arange(0, 256 // A_PACK)
        left = tl.load(a + rows[:, None] * (k // 256 * (256 // A_PACK)) + i[None, :])
        if B_IS_NK:
            j = step * (256 // B_PACK) + tl.arange(0, 256 // B_PACK)
            right = tl.load(b + columns[None, :] * (k // 256 * (256 // B_PACK)) + j[:, None])
        else:
            j = step * 256 + tl.arange(0, 256)
            packed = tl.program_id(1) * (64 // B_PACK) + tl.arange(0, 64 // B_PACK)
            right = tl.load(b + j[:, None] * (n // 64 * (64 // B_PACK)) + packed[None, :])
        groups = step * 8 + tl.arange(0, 8)[None, :]
        left_scale = tl.load(a_scale + rows[:, None] * (k // 32) + groups)
        right_scale = tl.load(b_scale + columns[:, None] * (k // 32) + groups)
        total = tl.dot_scaled(left, left_scale, A, right, right_scale, B, total, rhs_k_pack=B_IS_NK)
    tl.store(c + rows[:, None] * n + columns[None, :], total)


@dataclass
class Variant:
    """One code object for each of `chips`. A type that ends in ! is known to be a multiple of 16."""

    name: str
    kernel: Any
    types: str
    constants: dict[str, object] = field(default_factory=dict)
    # The side of the matrix instructions, or 0 to leave it to Triton.
    side: int = 0
    chips: tuple[str, ...] = CHIPS
    # Whether loads go straight to LDS.
    direct: bool = False


def dots(name: str, a: str, b: str, b_is_nk: bool = True, **options: Any) -> list[Variant]:
    types = f"*{a}! *{b}! *fp32! i32 i32! i32!"
    return [Variant(f"{name}_{side}", dot, types, {"B_IS_NK": b_is_nk}, side, **options) for side in (16, 32)]


def scaled_dots(name: str, a: str, b: str, b_is_nk: bool = True, **options: Any) -> list[Variant]:
    types = "*u8! *u8! *u8! *u8! *fp32! i32! i32!"
    constants = {"A": a, "B": b, "B_IS_NK": b_is_nk}
    return [Variant(f"{name}_{side}", dot_scaled, types, constants, side, **options) for side in (16, 32)]


NEW, OLD = ("gfx950",), ("gfx942",)
VARIANTS = [
    Variant("masked_axpy", masked_axpy, "*fp32! *fp32! *fp32! i32"),
    Variant("divide_i32", divide, "*i32 *i32 *i32"),
    Variant("divide_i64", divide, "*i64 *i64 *i64"),
    Variant("row_statistics", row_statistics, "*fp16! *fp32! *i32! i32"),
    Variant("softmax", softmax, "*fp32! *fp32! i32"),
    Variant("prefix_sums", prefix_sums, "*i32! *i32!"),
    Variant("transpose", transpose, "*bf16! *bf16!"),
    Variant("histogram", histogram, "*i32! *i32! *fp32! *i32! i32"),
    Variant("column_sums_bf16", column_sums, "*bf16! *bf16!"),
    Variant("column_sums_f16", column_sums, "*fp16! *fp16!"),
    Variant("f32_to_bf16", convert, "*fp32! *bf16!"),
    Variant("f32_to_e4m3", convert, "*fp32! *fp8e4nv!"),
    Variant("f32_to_e4m3fnuz", convert, "*fp32! *fp8e4b8!", chips=OLD),
    Variant("e4m3_to_bf16", convert, "*fp8e4nv! *bf16!"),
    Variant("e4m3fnuz_to_f32", convert, "*fp8e4b8! *fp32!", chips=OLD),
    *dots("dot_f16", "fp16", "fp16"),
    *dots("dot_bf16_kn", "bf16", "bf16", False),
    *dots("dot_bf16_direct", "bf16", "bf16", chips=NEW, direct=True),
    *dots("dot_e4m3_e5m2_kn", "fp8e4nv", "fp8e5", False, chips=NEW),
    *dots("dot_e4m3fnuz", "fp8e4b8", "fp8e4b8", chips=OLD),
    *scaled_dots("mxfp4", "e2m1", "e2m1", chips=NEW),
    *scaled_dots("mxfp4_kn", "e2m1", "e2m1", False, chips=NEW),
    *scaled_dots("mxfp8_mxfp4", "e4m3", "e2m1", chips=NEW),
]


def build(variant: Variant, chip: str, folder: Path) -> None:
    types = variant.types.split()
    signature = {name: kind.rstrip("!") for name, kind in zip(variant.kernel.arg_names, types, strict=False)}
    signature |= dict.fromkeys(variant.constants, "constexpr")
    attributes = {
        (place,): [["tt.divisibility", 16]] + ([["tt.pointer_range", 32]] if kind[0] == "*" else [])
        for place, kind in enumerate(types)
        if kind.endswith("!")
    }
    os.environ["TRITON_HIP_USE_ASYNC_COPY"] = str(int(variant.direct))
    compiled = triton.compile(
        triton.compiler.ASTSource(variant.kernel, signature, variant.constants, attributes),
        target=GPUTarget("hip", chip, 64),
        options={"num_warps": 4, "matrix_instr_nonkdim": variant.side},
    )
    (folder / f"{variant.name}.{chip}.hsaco").write_bytes(compiled.asm["hsaco"])
    (folder / f"{variant.name}.{chip}.txt").write_text(f"{compiled.metadata.shared}\n")


def main() -> None:
    folder, chip = Path(sys.argv[1]), sys.argv[2]
    folder.mkdir(parents=True, exist_ok=True)
    os.environ["TRITON_CACHE_DIR"] = str(folder / "cache" / chip)
    for variant in VARIANTS:
        if chip in variant.chips:
            build(variant, chip, folder)


if __name__ == "__main__":
    main()
