"""Into narrow formats and out of them, and between layouts."""

import functools
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

from . import _arrays, _core
from ._arrays import Array
from ._errors import InputError
from ._library import operator_for, settings_text
from ._matrix import (
    FP8_FORMATS,
    MX_BLOCK,
    MX_FORMATS,
    PackedMatrix,
    Packing,
    adopt_matrix,
    part_shapes,
    require_matrix,
    row_major_parts,
)
from ._spelling import format_meant, layout_meant, scaling_meant, target_meant

_FOR_SOME_NUMBERS = ("sm90_native", "sm90_native_fp8")


def packing_of(x: Array, format: str, scaling: str | None, layout: str, scale_layout: str) -> Packing:
    """What a quantizer's arguments ask for."""
    if x.ndim == 0:
        raise InputError("'x' must have at least one axis")
    if format in MX_FORMATS and x.shape[-1] % MX_BLOCK != 0:
        raise InputError(f"'x' has rows of {x.shape[-1]}, and {format} needs a multiple of 32; pad them")
    if layout in _FOR_SOME_NUMBERS or layout == "native":
        raise InputError(f"whether the layout {layout} holds a matrix depends on its numbers; use swell.pack")
    if scale_layout != "row_major" and (format not in MX_FORMATS or layout.startswith("sm90")):
        raise InputError("only MX scales that are an array of their own can be shuffled")
    return Packing(format, layout, scale_layout, scaling or ("row" if format in FP8_FORMATS else "none"))


@functools.cache
def _quantizer(packing: Packing, rule: str) -> _core.Operator | None:
    if packing.format not in MX_FORMATS + FP8_FORMATS:
        return None
    return operator_for("quantize", settings_text(packing._asdict() | {"scale_rule": rule}))


def quantize_now(x: Array, packing: Packing, rule: str, device: str | None = None) -> PackedMatrix:
    """`quantize` with its arguments checked, and past PyTorch's dispatcher."""
    rows, columns = math.prod(x.shape[:-1]), x.shape[-1]
    quantizer = _quantizer(packing, rule) if (device or _arrays.on_gpu(x)) and x.itemsize < 8 else None
    if quantizer is None:
        if device:
            raise InputError(f"no kernel quantizes {x.dtype} to {packing.format}; leave the device out")
        row_major = Packing(packing.format, scaling=packing.scaling)
        given = _core.quantize(_arrays.on_host(x).reshape(rows, columns), row_major, rule)
        return adopt_matrix(given, _arrays.device_of(x), x.shape)._laid_out(packing)
    parts = tuple([_arrays.empty(x, shape, type) for type, shape in part_shapes(packing, rows, columns)])
    matrix = x if x.ndim == 2 else x.reshape(rows, columns)
    quantizer.call({"x": matrix}, {"y": (packing, (rows, columns), parts)}, device)
    return PackedMatrix(packing, x.shape, parts)


def quantize(
    x: Array,
    format: str,
    scaling: str | None = None,
    scale_rule: str = "floor",
    *,
    layout: str = "row_major",
    scale_layout: str = "row_major",
    device: str | None = None,
) -> PackedMatrix:
    """Rounds a float array [..., K] to a matrix in `format`, on the array's device.

    `scaling` is for 8-bit floats: "row" (the default), "tensor", "row_block128", "block128" or "none".
    `scale_rule` is for the MX formats: "floor", "rceil" or "even". For an array on the host, `device`
    can name a device whose kernel then does the work.
    """
    format, scaling = format_meant(format), scaling_meant(scaling)
    layout, scale_layout = layout_meant(layout), layout_meant(scale_layout)
    _arrays.require_array(x, "x")
    if x.ndim == 0 or _arrays.type_name(x.dtype, "x") not in ("f16", "bf16", "f32", "f64"):
        raise InputError(f"'x' must be an array of wide floats, but is {x.dtype} {tuple(x.shape)}")
    packing = packing_of(x, format, scaling, layout, scale_layout)
    if not _arrays.is_torch(x):
        return quantize_now(x, packing, scale_rule, device)
    from . import _operators

    return _operators.quantize(x, packing, scale_rule, device)


def dequantize_now(matrix: PackedMatrix, type: str) -> Array:
    if not _arrays.on_gpu(matrix.data) or type == "f64":
        given = _core.dequantize(matrix._host_operand(), type)
        return _arrays.adopt(given, matrix.device).reshape(matrix.shape)
    result = _arrays.empty(matrix.data, matrix._operand[1], type)
    _core.dequantize_on_device(matrix._operand, result)
    return result.view(matrix.shape)


def dequantize(matrix: PackedMatrix, dtype: Any = "f32") -> Array:
    """The numbers that a matrix in any layout stands for, on its device."""
    require_matrix(matrix, "matrix")
    type = _arrays.type_name(dtype, "dtype")
    if not _arrays.is_torch(matrix.data):
        return dequantize_now(matrix, type)
    from . import _operators

    return _operators.dequantize(matrix, type)


def packing_for(given: Packing, target: str, settings: Sequence[str], is_a: bool = False) -> Packing:
    """The packing that gemm's settings ask of a matrix. `cpu` is as fast on any, and so keeps its own."""
    named = any("layout=" in each and not each.lower().endswith("=native") for each in settings)
    if target == "cpu" and not named:
        return given
    wanted = Packing(*_core.gemm_packing(given, target, list(settings), is_a))
    return given if wanted.layout.startswith("sm90") and given.layout.startswith("sm90") else wanted


def packing_named(
    given: Packing, device: Any, target: str | None, layout: str, scale_layout: str | None
) -> Packing:
    """The packing that `pack`'s arguments ask of a matrix."""
    if layout.startswith("sm90"):
        return given._replace(layout=layout, scale_layout="row_major")
    scale_layout = scale_layout or {"native": "native", "shuffled": "shuffled"}.get(layout, "row_major")
    settings = [f"scale_layout={scale_layout}"] + [f"b_layout={layout}"] * (layout != "native")
    return packing_for(given, target or _arrays.target_of(device), settings)


def pack(
    matrix: PackedMatrix, target: str | None = None, layout: str = "native", scale_layout: str | None = None
) -> PackedMatrix:
    """The same numbers in another layout, by default the fastest on the matrix's own device.

    Scales are shuffled with "shuffled" data and row-major with the others, unless `scale_layout` says.
    """
    target, layout, scale_layout = target_meant(target), layout_meant(layout), layout_meant(scale_layout)
    require_matrix(matrix, "matrix")
    if _arrays.is_compiling():
        from . import _operators

        return _operators.pack(matrix, target, layout, scale_layout)
    packing = packing_named(matrix.packing, matrix.device, target, layout, scale_layout)
    return matrix._laid_out(packing, is_final=target is not None or layout != "native")


def unpack(matrix: PackedMatrix) -> PackedMatrix:
    """The same matrix with row-major data and scales: the bytes that it was packed from."""
    require_matrix(matrix, "matrix")
    return matrix._row_major()


def _scaling_by_shape(format: str, scales: Array | None, rows: int, columns: int) -> str:
    if scales is None or format not in FP8_FORMATS:
        return "none"
    if math.prod(scales.shape) == 1:
        return "tensor"
    if tuple(scales.shape) in ((rows,), (rows, 1)):
        return "row"
    for scaling in ("block128", "row_block128"):
        if tuple(scales.shape) == row_major_parts(Packing(format, scaling=scaling), rows, columns)[1][1]:
            return scaling
    raise InputError(
        f"'scales' has the shape {tuple(scales.shape)}, but a {rows} x {columns} matrix has one scale, one "
        "for each row, for each 128 numbers of a row or for each 128 x 128 block"
    )


def wrap(
    data: Array,
    scales: Array | None,
    format: str,
    layout: str = "row_major",
    shape: Sequence[int] | None = None,
    scale_layout: str | None = None,
    scaling: str | None = None,
) -> PackedMatrix:
    """Copies arrays that already hold a matrix, whoever packed them.

    Any layout but row-major needs the true `shape`. MX scales are shuffled with "shuffled" data and
    row-major with the others, unless `scale_layout` says. The shape of f32 scales tells their scaling.
    """
    format, scaling = format_meant(format), scaling_meant(scaling)
    layout, scale_layout = layout_meant(layout), layout_meant(scale_layout)
    parts = [data] if scales is None else [data, scales]
    for part, name in zip(parts, ("data", "scales"), strict=False):
        _arrays.require_array(part, name)
        if _arrays.device_of(part) != _arrays.device_of(data):
            raise InputError("'scales' and 'data' are of different libraries or devices; move them to one")
    if shape is None and layout == "row_major" and data.ndim == 2:
        shape = (data.shape[0], data.shape[1] * (2 if format == "mxfp4" else 1))
    if shape is None or len(shape) != 2:
        raise InputError(f"{layout} data of shape {tuple(data.shape)} needs shape=(rows, columns)")
    rows, columns = shape
    is_shuffled = layout == "shuffled" and format in MX_FORMATS
    scale_layout = scale_layout or ("shuffled" if is_shuffled else "row_major")
    scaling = scaling or _scaling_by_shape(format, scales, rows, columns)
    packing = Packing(format, layout, scale_layout, scaling)

    given = [(_arrays.type_name(part.dtype, "data"), tuple(part.shape)) for part in parts]
    is_whole = format not in MX_FORMATS or (columns % MX_BLOCK == 0 and scaling == "none")
    if _arrays.on_gpu(data) and packing.is_row_major and is_whole:
        if given == row_major_parts(packing, rows, columns):
            copies = [_arrays.dense_copy(part) for part in parts]
            # Scales that lie block by block stay so, since a step's are then one run of memory.
            if scaling == "row_block128" and parts[1].stride(0) == 1 and rows % 4 == 0:
                copies[1] = _arrays.dense_copy(parts[1].T).T
            return PackedMatrix(packing, shape, copies)
    on_host = [_arrays.on_host(part) for part in parts]
    if layout.startswith("sm90") and given[0][0] == "i32":
        on_host[0] = _arrays.view_as(_arrays.move(data, None), "u32")
    return adopt_matrix(_core.wrap(packing, rows, columns, tuple(on_host)), _arrays.device_of(data))


def save(path: str | os.PathLike[str], tensors: Mapping[str, Array | PackedMatrix]) -> None:
    """Writes arrays and packed matrices as a safetensors file, which `Checkpoint` and `swell run` read."""
    arrays, matrices = {}, {}
    for name, value in tensors.items():
        if not isinstance(value, PackedMatrix):
            arrays[name] = _arrays.on_host(value)
        elif len(value.shape) == 2:
            matrices[name] = value._host_operand()
        else:
            raise InputError(f"'{name}' has the shape {value.shape}; save the matrices of a stack one by one")
    _core.save(os.fspath(path), arrays, matrices)
