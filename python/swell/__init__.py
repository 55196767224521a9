"""Swell, a compiler for fast low-precision GPU kernels.

Importing it loads neither NumPy nor PyTorch; each is loaded when something first needs it.
"""

import importlib.util
from typing import TYPE_CHECKING, Any

# The repeated names tell type checkers that they are public.
from . import _core
from ._attention import attention as attention, paged_attention as paged_attention
from ._compile import (
    ArrayFacts as ArrayFacts,
    CacheCounts as CacheCounts,
    CompiledKernel as CompiledKernel,
    Explanation as Explanation,
    JitKernel as JitKernel,
    cache_counts as cache_counts,
    cache_directory as cache_directory,
    compile as compile,
    jit as jit,
)
from ._control import (
    branch as branch,
    iterate as iterate,
    repeat as repeat,
    repeat_while as repeat_while,
    when as when,
)
from ._convolution import conv2d as conv2d
from ._dims import Assumption as Assumption, Dim as Dim, dims as dims
from ._errors import Error as Error, Fault as Fault, InputError as InputError, InternalError as InternalError
from ._functions import (
    ceil as ceil,
    copysign as copysign,
    cos as cos,
    erf as erf,
    floor as floor,
    log as log,
    permute as permute,
    pow as pow,
    reshape as reshape,
    round as round,
    rsqrt as rsqrt,
    sin as sin,
    slice as slice,
    tanh as tanh,
    trunc as trunc,
)
from ._gemm import gemm as gemm
from ._kernel import (
    Encoding as Encoding,
    Kernel as Kernel,
    Part as Part,
    Tensor as Tensor,
    in_place as in_place,
    kernel as kernel,
)
from ._matrix import PackedMatrix as PackedMatrix, Packing as Packing
from ._moe import grouped_gemm as grouped_gemm, moe as moe
from ._operations import (
    bitcast as bitcast,
    block_scaled as block_scaled,
    broadcast as broadcast,
    cast as cast,
    ceil_div as ceil_div,
    divide as divide,
    exp as exp,
    exp2 as exp2,
    exp2_normal as exp2_normal,
    extent as extent,
    fma as fma,
    full as full,
    local_position as local_position,
    log2 as log2,
    max as max,
    maximum as maximum,
    min as min,
    minimum as minimum,
    mma as mma,
    named as named,
    origin as origin,
    position as position,
    reciprocal as reciprocal,
    remainder as remainder,
    scaled as scaled,
    select as select,
    sigmoid as sigmoid,
    size as size,
    sqrt as sqrt,
    sum as sum,
    tile_size as tile_size,
    zeros as zeros,
)
from ._print import Printed as Printed, capture as capture
from ._quantize import (
    dequantize as dequantize,
    pack as pack,
    quantize as quantize,
    save as save,
    unpack as unpack,
    wrap as wrap,
)
from ._ranking import arg_max as arg_max, arg_min as arg_min, prefix_sum as prefix_sum, top_k as top_k
from ._rows import layer_norm as layer_norm, rms_norm as rms_norm, rope as rope, softmax as softmax
from ._schedule import Schedule as Schedule, Work as Work
from ._tensors import (
    atomic_add as atomic_add,
    atomic_and as atomic_and,
    atomic_exchange as atomic_exchange,
    atomic_max as atomic_max,
    atomic_min as atomic_min,
    atomic_or as atomic_or,
    atomic_xor as atomic_xor,
    read as read,
    shared_tensor as shared_tensor,
    shared_view as shared_view,
    write as write,
)
from ._tune import Tuned as Tuned, TuningTrial as TuningTrial, tune as tune, tune_gemm as tune_gemm
from ._values import Index as Index, Tile as Tile

if TYPE_CHECKING:
    from ._checkpoint import Checkpoint as Checkpoint
    from ._experts import Experts as Experts
    from ._linear import Linear as Linear, warm_up as warm_up
    from ._load import load_model as load_model
    from ._models import quantize_model as quantize_model
    from ._parallel import (
        ColumnParallelLinear as ColumnParallelLinear,
        ParallelExperts as ParallelExperts,
        RowParallelLinear as RowParallelLinear,
    )
    from ._print import print as print

__version__ = _core.version

# Types, formats and a schedule's choices are their names.
u8, i8, u16, i16, u32, i32, i64 = "u8", "i8", "u16", "i16", "u32", "i32", "i64"
f16, bf16, f32 = "f16", "bf16", "f32"
e4m3, e5m2, e4m3fnuz, mxfp4, mxfp8 = "e4m3", "e5m2", "e4m3fnuz", "mxfp4", "mxfp8"
shared, registers, producer = "shared", "registers", "producer"

_LAZY = {
    "Checkpoint": "_checkpoint",
    "ColumnParallelLinear": "_parallel",
    "Experts": "_experts",
    "Linear": "_linear",
    "ParallelExperts": "_parallel",
    "RowParallelLinear": "_parallel",
    "load_model": "_load",
    "quantize_model": "_models",
    "warm_up": "_linear",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        # Never among the globals, so that `from swell import *` leaves Python's own alone.
        if name == "print":
            return importlib.import_module("swell._print").print
        if name not in _LAZY:
            raise AttributeError(f"module 'swell' has no attribute '{name}'")
        value = globals()[name] = getattr(importlib.import_module(f"swell.{_LAZY[name]}"), name)
        return value

    def __dir__() -> list[str]:
        # help() fetches every name, which without PyTorch would fail.
        return sorted(
            {*globals(), "print", *(_LAZY if importlib.util.find_spec("torch") else ["Checkpoint"])}
        )
