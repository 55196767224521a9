"""The PyTorch operators `swell::gemm`, `swell::quantize`, `swell::dequantize` and `swell::pack`.

A call that nothing traces or differentiates goes past the dispatcher, which would double its cost.
An operator takes a matrix as its tensors, its packing in one word, and its sizes.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _arrays, _core
from ._errors import InputError
from ._gemm import gemm_for
from ._matrix import PackedMatrix, Packing, part_shapes
from ._quantize import dequantize_now, packing_named, quantize_now

_TYPES = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32}
_PLAIN_CLASSES = (Tensor, torch.nn.Parameter)


def _word(packing: Packing) -> str:
    return "/".join(packing)


def _packing(word: str) -> Packing:
    return Packing(*word.split("/"))


def _operand(parts: Sequence[Tensor], word: str, shape: Sequence[int]) -> Any:
    """With no word, it is a plain tensor."""
    return PackedMatrix(_packing(word), shape, parts) if word else parts[0]


def apart(operand: Any, name: str) -> tuple[list[Tensor], str, list[int]]:
    is_packed = isinstance(operand, PackedMatrix)
    parts = list(operand.parts) if is_packed else [operand]
    if not isinstance(parts[0], Tensor):
        raise InputError(f"'{name}' is in NumPy's memory, and here PyTorch's is needed; convert it")
    return parts, _word(operand.packing) if is_packed else "", list(operand.shape)


def is_traced(tensor: Tensor) -> bool:
    """Whether anything records what is done with the tensor, or stands in for it."""
    return (
        torch.compiler.is_compiling()
        or type(tensor) not in _PLAIN_CLASSES
        or tensor.is_meta
        or torch._C._len_torch_dispatch_stack() > 0
        or torch._C._is_tracing()
    )


def multiply_now(
    a: Any,
    w: Any,
    bias: Tensor | None,
    out: Tensor,
    settings: str,
    device: str | None = None,
    rounded_to: Packing | None = None,
    to_warm_up: bool = False,
) -> Tensor:
    """Fills `out`. With `rounded_to`, it rounds a to that format first."""
    if rounded_to is not None and rounded_to.format in _TYPES:
        a = a.to(_TYPES[rounded_to.format], memory_format=torch.contiguous_format)
    elif rounded_to is not None:
        a = quantize_now(a, rounded_to, "floor")
    elif isinstance(a, Tensor) and a.ndim > 2:
        a = a.contiguous()
    gemm_for(settings).call(a, w, bias, out, device, to_warm_up)
    return out


@torch.library.custom_op("swell::gemm", mutates_args=())
def _gemm(
    a: list[Tensor],
    a_packing: str,
    a_shape: list[int],
    w: list[Tensor],
    w_packing: str,
    w_shape: list[int],
    bias: Tensor | None,
    dtype: torch.dtype,
    settings: str,
    device: str,
    rounded_to: str,
) -> Tensor:
    out = a[0].new_empty((*a_shape[:-1], w_shape[0]), dtype=dtype)
    operands = _operand(a, a_packing, a_shape), _operand(w, w_packing, w_shape)
    rounding = _packing(rounded_to) if rounded_to else None
    return multiply_now(*operands, bias, out, settings, device or None, rounding)


@_gemm.register_fake
def _(
    a: Any, _: str, a_shape: Any, w: Any, __: str, w_shape: Any, bias: Any, dtype: Any, *rest: str
) -> Tensor:
    return a[0].new_empty((*a_shape[:-1], w_shape[0]), dtype=dtype)


def _keep_for_backward(ctx: Any, inputs: Any, output: Tensor) -> None:
    a, a_packing, a_shape, w, w_packing, w_shape, bias = inputs[:7]
    ctx.a = (len(a), a_packing, a_shape, a[0].dtype if a[0].requires_grad else None)
    ctx.w = (len(w), w_packing, w_shape, w[0].dtype if w[0].requires_grad else None)
    ctx.bias_dtype = bias.dtype if bias is not None and bias.requires_grad else None
    # Over frozen weights, the activations need not be kept.
    ctx.save_for_backward(*w, *(a if w[0].requires_grad else []))


def _times(gradient: Tensor, parts: Sequence[Tensor], word: str, shape: list[int]) -> Tensor:
    """The gradient times an operand's numbers, which are decoded for the moment."""
    # f16 lacks the range of the scales.
    dtype = torch.float32 if word and gradient.dtype == torch.float16 else gradient.dtype
    numbers = _dequantize(list(parts), word, shape, dtype) if word else parts[0].to(dtype)
    return gradient.to(dtype) @ numbers.reshape(math.prod(shape[:-1]), shape[-1])


def _gemm_backward(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
    """Rounding the activations counts as the identity."""
    a_count, a_packing, a_shape, a_dtype = ctx.a
    w_count, w_packing, w_shape, w_dtype = ctx.w
    w, a = ctx.saved_tensors[:w_count], ctx.saved_tensors[w_count:]
    rows = gradient.reshape(math.prod(a_shape[:-1]), w_shape[0])
    of_a: list[Tensor | None] = [None] * a_count
    of_w: list[Tensor | None] = [None] * w_count
    if a_dtype is not None:
        of_a[0] = _times(rows, w, w_packing, w_shape).to(a_dtype).reshape(a_shape)
    if w_dtype is not None:
        of_w[0] = _times(rows.T, a, a_packing, a_shape).to(w_dtype)
    of_bias = None if ctx.bias_dtype is None else rows.sum(0, dtype=torch.float32).to(ctx.bias_dtype)
    return of_a, None, None, of_w, None, None, of_bias, None, None, None, None


_gemm.register_autograd(_gemm_backward, setup_context=_keep_for_backward)


def needs_operator(like: Tensor, w: Any, bias: Any) -> bool:
    if is_traced(like):
        return True
    return torch.is_grad_enabled() and (
        like.requires_grad or getattr(w, "requires_grad", False) or getattr(bias, "requires_grad", False)
    )


def gemm_operator(
    a: Any,
    w: Any,
    bias: Any,
    dtype: torch.dtype,
    settings: str,
    device: str | None,
    rounded_to: Packing | None,
) -> Tensor:
    rounding = "" if rounded_to is None else _word(rounded_to)
    return _gemm(*apart(a, "a"), *apart(w, "w"), bias, dtype, settings, device or "", rounding)


def gemm(a: Any, w: Any, bias: Any, out: Any, type: str, settings: str, device: str | None) -> Tensor:
    like = a.data if isinstance(a, PackedMatrix) else a
    if needs_operator(like, w, bias):
        result = gemm_operator(a, w, bias, _TYPES[type], settings, device, None)
        return result if out is None else out.copy_(result)
    if out is None:
        out = like.new_empty((*a.shape[:-1], w.shape[0]), dtype=_TYPES[type])
    elif isinstance(out, Tensor):
        # Autograd must learn that a tensor which it has saved is no longer the same.
        torch.autograd.graph.increment_version(out)
    return multiply_now(a, w, bias, out, settings, device)


@torch.library.custom_op("swell::quantize", mutates_args=())
def _quantize(x: Tensor, packing: str, rule: str, device: str = "") -> list[Tensor]:
    return list(quantize_now(x, _packing(packing), rule, device or None).parts)


@_quantize.register_fake
def _(x: Tensor, packing: str, rule: str, device: str = "") -> list[Tensor]:
    parts = part_shapes(_packing(packing), math.prod(x.shape[:-1]), x.shape[-1])
    return [_arrays.empty(x, shape, type) for type, shape in parts]


def quantize(x: Tensor, packing: Packing, rule: str, device: str | None) -> PackedMatrix:
    if is_traced(x):
        return PackedMatrix(packing, x.shape, _quantize(x.detach(), _word(packing), rule, device or ""))
    return quantize_now(x, packing, rule, device)


@torch.library.custom_op("swell::dequantize", mutates_args=())
def _dequantize(parts: list[Tensor], packing: str, shape: list[int], dtype: torch.dtype) -> Tensor:
    return dequantize_now(_operand(parts, packing, shape), _arrays.type_name(dtype, "dtype"))


@_dequantize.register_fake
def _(parts: list[Tensor], packing: str, shape: list[int], dtype: torch.dtype) -> Tensor:
    return parts[0].new_empty(shape, dtype=dtype)


def dequantize(matrix: PackedMatrix, type: str) -> Tensor:
    if is_traced(matrix.data):
        return _dequantize(*apart(matrix, "matrix"), _arrays.torch_type(type))
    return dequantize_now(matrix, type)


@torch.library.custom_op("swell::pack", mutates_args=())
def _pack(parts: list[Tensor], packing: str, shape: list[int], wanted: str) -> list[Tensor]:
    return list(_operand(parts, packing, shape)._laid_out(_packing(wanted)).parts)


@_pack.register_fake
def _(parts: list[Tensor], packing: str, shape: list[int], wanted: str) -> list[Tensor]:
    specs = _core.part_specs(_packing(wanted), int(math.prod(shape[:-1])), int(shape[-1]))
    return [_arrays.empty(parts[0], size, type) for type, size in specs]


def _static_packing(word: str, device: Any, target: str | None, layout: str, scale_layout: str | None) -> str:
    """A graph's shapes cannot depend on the numbers, so on sm_90a it takes the layout that holds any."""
    packing = packing_named(_packing(word), device, target, layout, scale_layout)
    if packing.layout in ("sm90_native", "sm90_native_fp8") and _word(packing) != word:
        packing = packing._replace(layout="sm90_native_wide")
    return _word(packing)


# What torch.compiler.assume_constant_result does, without the seconds that importing the compiler takes.
_static_packing._dynamo_marked_constant = True  # type: ignore[attr-defined]


def pack(matrix: PackedMatrix, target: str | None, layout: str, scale_layout: str | None) -> PackedMatrix:
    parts, word, shape = apart(matrix, "matrix")
    wanted = _static_packing(word, matrix.device, target, layout, scale_layout)
    if wanted != word:
        parts = _pack(parts, word, shape, wanted)
    return PackedMatrix(_packing(wanted), shape, parts, is_final=True)
