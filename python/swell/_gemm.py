"""The library's matrix product."""

import functools
from typing import Any

from . import _arrays, _core
from ._arrays import Array
from ._errors import InputError
from ._library import settings_text, split_settings
from ._matrix import PackedMatrix
from ._quantize import packing_for

# A captured graph may hold their kernels.
_KEPT_FOR_GOOD: list[_core.Gemm] = []


@functools.cache
def gemm_for(settings: str) -> _core.Gemm:
    made = _core.Gemm(split_settings(settings))
    _KEPT_FOR_GOOD.append(made)
    return made


def forget_variants() -> None:
    """Makes later calls choose their schedules anew."""
    gemm_for.cache_clear()


def with_format_of_a(settings: str, format: str) -> str:
    """The settings to pack w by. With fast sums, its best layout depends on a's format."""
    is_narrow = format in ("e4m3", "e5m2", "mxfp4")
    return f"a={format};{settings}" if is_narrow and "accumulate=fast" in settings.lower() else settings


def ready_for_gemm(
    matrix: PackedMatrix, settings: str, device: str | None, is_a: bool = False
) -> PackedMatrix:
    """The matrix in the layouts that the settings name; else in the fastest, unless its owner chose one."""
    if "layout=" not in settings and (is_a or matrix._is_final or not matrix.packing.is_row_major):
        return matrix
    key = (f"a;{settings}" if is_a else settings, device)
    if key not in matrix._packed_copies:
        if _arrays.is_compiling():
            return matrix
        target = _arrays.target_of(matrix.device, device)
        packing = packing_for(matrix.packing, target, split_settings(settings), is_a)
        copy = None
        if packing != matrix.packing:
            # Settings that differ in other things share a copy.
            copy = matrix._packed_copies.get(packing) or matrix._laid_out(packing)
        matrix._packed_copies[key] = matrix._packed_copies[packing] = copy
    packed = matrix._packed_copies[key]
    return matrix if packed is None else packed


def ready_operands(a: Any, w: Any, settings: str, device: str | None) -> tuple[Any, Any]:
    """Both as `ready_for_gemm` gives them, if they are matrices."""
    if isinstance(w, PackedMatrix):
        w = ready_for_gemm(w, with_format_of_a(settings, _format_of(a)) if settings else "", device)
    return ready_for_gemm(a, settings, device, is_a=True) if isinstance(a, PackedMatrix) else a, w


def _format_of(a: Any) -> str:
    return a.format if isinstance(a, PackedMatrix) else _arrays.type_name(a.dtype, "a")


def _check_shapes(a: Any, w: Any, out: Array | None) -> tuple[int, ...]:
    if len(w.shape) != 2:
        raise InputError(f"'w' must be a matrix [N, K], but has the shape {tuple(w.shape)}")
    if len(a.shape) == 0 or a.shape[-1] != w.shape[1]:
        raise InputError(
            f"'a' has the shape {tuple(a.shape)} and 'w' {tuple(w.shape)}; their last sizes, K, must be equal"
        )
    shape = (*a.shape[:-1], w.shape[0])
    if out is not None and tuple(out.shape) != shape:
        raise InputError(f"'out' has the shape {tuple(out.shape)}, but the product has {shape}")
    return shape


def _result_type(a: Any, out: Array | None, out_dtype: Any) -> str:
    asked = None if out_dtype is None else _arrays.type_name(out_dtype, "out_dtype")
    type = asked if out is None else _arrays.type_name(out.dtype, "out")
    if asked is not None and asked != type:
        raise InputError(f"'out' is {type}, but 'out_dtype' is {asked}")
    if type is None:
        return "f16" if _format_of(a) == "f16" else "bf16"
    if type not in ("bf16", "f16", "f32"):
        raise InputError(f"'{'out_dtype' if out is None else 'out'}' is {type}; gemm writes bf16, f16 or f32")
    return type


def gemm(
    a: Array | PackedMatrix,
    w: Array | PackedMatrix,
    /,
    bias: Array | None = None,
    out: Array | None = None,
    out_dtype: Any = None,
    device: str | None = None,
    **settings: Any,
) -> Array:
    """`a @ w.T + bias`, summed in f32, for a [..., K] and w [N, K]. The result is of a's library.

    `out_dtype` defaults to a's type, or to bf16 where that is narrower. For arrays on the host,
    `device` can name a simulator or a GPU. The settings are the command line's, as `tile="64x128x64"`.
    """
    like = a.data if isinstance(a, PackedMatrix) else a
    _arrays.require_array(like, "a")
    _arrays.require_array(w.data if isinstance(w, PackedMatrix) else w, "w")
    for value, name in ((bias, "bias"), (out, "out")):
        if value is not None:
            _arrays.require_array(value, name)
    shape = _check_shapes(a, w, out)
    type = _result_type(a, out, settings.get("c") if out_dtype is None else out_dtype)
    text = settings_text(settings) if settings else ""
    a, w = ready_operands(a, w, text, device)
    if _arrays.is_torch(like):
        from . import _operators

        return _operators.gemm(a, w, bias, out, type, text, device)
    if out is None:
        out = _arrays.empty(like, shape, type)
    if not isinstance(a, PackedMatrix) and a.ndim > 2 and not a.flags.c_contiguous:
        a = a.copy()
    gemm_for(text).call(a, w, bias, out, device, False)
    return out
