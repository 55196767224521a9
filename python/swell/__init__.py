"""Swell, a compiler for fast low-precision GPU kernels.

Importing it loads neither NumPy nor PyTorch; each is loaded when something first needs it.
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import _core
from ._compile import (
    ArrayFacts,
    CacheCounts,
    CompiledKernel,
    Explanation,
    JitKernel,
    cache_counts,
    cache_directory,
    compile,
    jit,
)
from ._control import branch, iterate, repeat, when
from ._errors import Error, Fault, InputError, InternalError
from ._gemm import gemm
from ._kernel import Encoding, Kernel, Part, Tensor, in_place, kernel
from ._matrix import PackedMatrix, Packing
from ._operations import (
    bitcast,
    block_scaled,
    broadcast,
    cast,
    ceil_div,
    divide,
    exp,
    exp2,
    extent,
    full,
    local_position,
    log2,
    max,
    maximum,
    min,
    minimum,
    mma,
    named,
    origin,
    position,
    reciprocal,
    remainder,
    scaled,
    select,
    sigmoid,
    size,
    sqrt,
    sum,
    tile_size,
    zeros,
)
from ._quantize import dequantize, pack, quantize, save, unpack, wrap
from ._schedule import Schedule, Work
from ._tensors import atomic_add, read, shared_tensor, shared_view, write
from ._values import Assumption, Dim, Index, Tile, dims

if TYPE_CHECKING:
    from ._checkpoint import Checkpoint
    from ._linear import Linear, warm_up
    from ._load import load_model
    from ._models import quantize_model
    from ._parallel import ColumnParallelLinear, RowParallelLinear

__version__ = _core.version

# Types, formats and a schedule's choices are their names.
u8, i8, u16, i16, u32, i32, i64 = "u8", "i8", "u16", "i16", "u32", "i32", "i64"
f16, bf16, f32 = "f16", "bf16", "f32"
e4m3, e5m2, e4m3fnuz, mxfp4, mxfp8 = "e4m3", "e5m2", "e4m3fnuz", "mxfp4", "mxfp8"
shared, registers, producer = "shared", "registers", "producer"

_LAZY = {
    "Checkpoint": "_checkpoint",
    "ColumnParallelLinear": "_parallel",
    "Linear": "_linear",
    "RowParallelLinear": "_parallel",
    "load_model": "_load",
    "quantize_model": "_models",
    "warm_up": "_linear",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'swell' has no attribute '{name}'")
        value = globals()[name] = getattr(importlib.import_module(f"swell.{_LAZY[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *_LAZY})
