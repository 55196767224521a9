"""The pairs of formats, and who multiplies each."""

import copy
import functools
import importlib.util
import json
from collections.abc import Callable
from typing import Any, NamedTuple

import field_triton
import swell
import torch
from torch import Tensor

# Twice the L2 cache.
COLD_BYTES = 100 << 20

# Multiplies input set i into c.
Call = Callable[[int, Tensor], Any]


class Work(NamedTuple):
    """Formats as `FORMAT` or `FORMAT/SCALING`, how sums are kept, the least M, and the peers."""

    a: str
    b: str
    accumulate: str
    least_m: int
    peers: tuple[str, ...]


WORKS = {
    "bf16 x mxfp4": Work("bf16", "mxfp4", "precise", 1, ("cublas bf16", "humming")),
    "e4m3 x mxfp4, fast": Work("e4m3/row", "mxfp4", "fast", 1024, ("cublas bf16",)),
    "mxfp4 x mxfp4, fast": Work("mxfp4", "mxfp4", "fast", 1024, ("triton",)),
    "e4m3, tensor scales, fast": Work("e4m3/tensor", "e4m3/tensor", "fast", 1, ("cublas fp8",)),
    "e4m3, row scales, precise": Work("e4m3/row", "e4m3/row", "precise", 1, ("cublas fp8",)),
    "e4m3, block scales": Work("e4m3/row_block128", "e4m3/block128", "precise", 1, ("cublas fp8",)),
    "bf16 x bf16": Work("bf16", "bf16", "precise", 1024, ("cublas bf16",)),
}


class Operand:
    """Random normal numbers in a format. Each form of them comes in enough copies to be cold."""

    def __init__(self, rows: int, columns: int, name: str) -> None:
        self.numbers = self.stored = torch.randn(rows, columns, device="cuda", dtype=torch.bfloat16)
        self.parts = [self.numbers]
        format, _, scaling = name.partition("/")
        if format != "bf16":
            self.stored = swell.quantize(self.numbers, format, scaling or None)
            self.numbers, self.parts = swell.dequantize(self.stored), list(self.stored.parts)
        if scaling == "row_block128":
            # cuBLAS takes a's scales only block by block, and so both sides get them that way.
            self.stored = swell.wrap(self.parts[0], self.parts[1].T.contiguous().T, format, scaling=scaling)
        self.bytes = sum(part.nbytes for part in self.parts)
        self._copies: dict[str, list[Any]] = {}

    def copies(self, form: str, count: int, make: Callable[[], Any]) -> list[Any]:
        if form not in self._copies:
            self._copies[form] = [make()]
        made = self._copies[form]
        made += [copy.deepcopy(made[0]) for _ in range(count - len(made))]
        return made


def _swell(work: Work, a: Operand, b: Operand, count: int, tuning: str) -> list[Call]:
    settings: dict[str, Any] = {"accumulate": work.accumulate, "tuning": tuning}
    layout = "sm90_native_fp8" if work.accumulate == "fast" and work.b == "mxfp4" else "native"
    left = a.copies("stored", count, lambda: a.stored)
    right = b.copies(
        layout, count, lambda: b.stored if work.b == "bf16" else swell.pack(b.stored, layout=layout)
    )
    return [lambda i, c: swell.gemm(left[i], right[i], out=c, **settings)]


def _cublas_bf16(_: Work, a: Operand, b: Operand, count: int) -> list[Call]:
    left, right = (each.copies("bf16", count, each.numbers.bfloat16) for each in (a, b))
    return [lambda i, c: torch.mm(left[i], right[i].T, out=c)]


def _cublas_fp8(work: Work, a: Operand, b: Operand, count: int) -> list[Call]:
    def scales(operand: Operand, is_b: bool) -> Tensor:
        given = operand.parts[1]
        if work.b == "e4m3/block128" and is_b:
            # cuBLAS reads rows that are padded to four scales, whatever strides PyTorch asks for.
            padded = torch.nn.functional.pad(given, (0, -given.shape[1] % 4))
            return padded.as_strided(given.shape, given.stride()).T
        if work.b == "e4m3/block128":
            return given.T.contiguous().T
        return given.reshape(1, -1) if is_b else given.reshape(-1, 1)

    def parts(operand: Operand, is_b: bool) -> tuple[Tensor, Tensor]:
        return operand.parts[0].view(torch.float8_e4m3fn), scales(operand, is_b)

    left, right = (each.copies("fp8", count, functools.partial(parts, each, each is b)) for each in (a, b))

    def call(i: int, c: Tensor) -> None:
        (x, x_scale), (w, w_scale) = left[i], right[i]
        fast = work.accumulate == "fast"
        torch._scaled_mm(x, w.T, x_scale, w_scale, out_dtype=c.dtype, use_fast_accum=fast, out=c)

    return [call]


def _humming(_: Work, a: Operand, b: Operand, count: int) -> list[Call]:
    if importlib.util.find_spec("humming") is None:
        raise RuntimeError("humming-kernels is not installed")
    layers = importlib.import_module("humming.layer")

    def make() -> Any:
        layer = layers.HummingLayer(
            *b.numbers.shape, {"quant_method": "mxfp4"}, pad_n_to_multiple=256, pad_k_to_multiple=128
        ).cuda()
        layer.load_from_tensors(dict(zip(("weight", "weight_scale"), b.parts, strict=True)))
        layer.transform()
        return layer

    left, right = a.copies("stored", count, lambda: a.stored), b.copies("humming", count, make)
    # Humming would compile a kernel for every range of batch sizes. This is the one of those that it would call.
    ranges = importlib.import_module("humming.tune").get_heuristics_config(right[0].humming_config)
    own = json.dumps([each for each in ranges if each[0] < a.numbers.shape[0] <= each[1]])
    return [lambda i, c: right[i](left[i], outputs=c, use_pdl=False, tuning_config=own)]


def _triton(_: Work, a: Operand, b: Operand, count: int) -> list[Call]:
    left, right = (each.copies("parts", count, each.parts.copy) for each in (a, b))

    def call(configuration: tuple[int, ...], i: int, c: Tensor) -> None:
        field_triton.multiply(left[i], right[i], c, configuration)

    fitting = [each for each in field_triton.CONFIGURATIONS if a.numbers.shape[1] % each[2] == 0]
    return [functools.partial(call, each) for each in fitting]


def calls_of(name: str, work: Work, a: Operand, b: Operand, count: int, tuning: str) -> list[Call]:
    """One call for each of a contender's configurations."""
    if name == "swell":
        return _swell(work, a, b, count, tuning)
    peers = {"cublas bf16": _cublas_bf16, "cublas fp8": _cublas_fp8, "humming": _humming, "triton": _triton}
    return peers[name](work, a, b, count)
